//! Says what happened.

mod diagnosis;
mod ending;
mod enforcement;
mod json;
mod outlet;
mod place;

pub use ending::Cause;
pub use outlet::{Outlet, Waiting};

use crate::error::{Error, reason};
use crate::event_loop::{Finished, Stop};
use crate::job::Status;
use crate::output::{NAMES, Summary};
use crate::start::{Controls, Plan};
use crate::watch::Usage;
use curfew_common::note::Step;
use curfew_policy::Verdict;
use ending::Ending;
use enforcement::Enforcement;

/// Everything that the result is made from.
pub struct Record {
    ending: Ending,
    /// Whether the message is also for stderr: we ended or refused the job, or lost something.
    announce: bool,
    /// `None` if the command never ran.
    status: Option<Status>,
    streams: [Summary; 2],
    cleanup_error: Option<String>,
    controls: Option<serde_json::Value>,
    usage: Usage,
    enforcement: Enforcement,
    pub verdict: Verdict,
}

impl Record {
    /// For a job that never had a process.
    pub fn unstarted(cause: Cause) -> Self {
        let signal = match &cause {
            Cause::Cancelled(cancel) => cancel.signal(),
            _ => None,
        };
        let status = signal.map_or(libc::SIGTERM, |signal| signal.as_raw());
        Self {
            ending: Ending::new(Some(&cause), Some(Status::Signaled(status))),
            announce: true,
            status: None,
            streams: Default::default(),
            cleanup_error: None,
            controls: None,
            usage: Usage::default(),
            enforcement: Enforcement::default(),
            verdict: Verdict::default(),
        }
    }

    pub fn failed(error: Error) -> Self {
        Self::unstarted(Cause::Failed(error))
    }

    /// For a job whose keeper died, and took all that was known of it along.
    pub fn lost(error: Error) -> Self {
        let uncounted = || Summary {
            uncounted: true,
            ..Summary::default()
        };
        Self {
            streams: [uncounted(), uncounted()],
            controls: Some(Controls::default().into_json()),
            ..Self::failed(error)
        }
    }

    pub fn finished(plan: &Plan<'_>, finished: Finished) -> Self {
        let Finished {
            stop,
            status,
            streams,
            controls,
            usage,
            cleanup,
            outstayed_cancel,
            ..
        } = finished;
        let cause = match stop {
            Some(Stop::Limit(breach)) => Some(Cause::Limit(breach)),
            Some(Stop::Cancel(cancel)) => Some(Cause::Cancelled(cancel)),
            Some(Stop::Launch) => Some(diagnosis::unlaunched(plan, &controls)),
            Some(Stop::Fault(error)) => Some(Cause::Failed(error)),
            None => status
                .and_then(|status| diagnosis::fatal_rlimit(status, &controls, &usage))
                .map(Cause::Limit),
        };
        let mut ending = Ending::new(cause.as_ref(), status);
        if outstayed_cancel {
            ending.add("it was killed when --cancel-grace ran out");
        }
        if cause.is_none() && ending.exit_status != 0 {
            diagnosis::hints(plan.settings).for_each(|hint| ending.add(hint));
        }
        let launched = [Step::Setup, Step::Directory, Step::Launcher]
            .iter()
            .all(|&step| controls.failure(step).is_none());
        let mut record = Self {
            ending,
            announce: cause.is_some(),
            status: status.filter(|_| controls.ran()),
            streams,
            cleanup_error: None,
            usage: if launched { usage } else { Usage::default() },
            enforcement: if plan.settings.wants_result {
                Enforcement::new(plan, &controls)
            } else {
                Enforcement::default()
            },
            controls: launched.then(|| controls.into_json()),
            verdict: Verdict::default(),
        };
        record.note_lost_output();
        record.note_cleanup(cleanup);
        record
    }

    pub fn note_cleanup(&mut self, cleanup: Result<(), String>) {
        if let Err(error) = cleanup {
            self.fail(&format!("cleanup failed: {error}"));
            self.cleanup_error = Some(error);
        }
    }

    fn note_lost_output(&mut self) {
        for (index, name) in NAMES.into_iter().enumerate() {
            let Summary {
                error, undelivered, ..
            } = self.streams[index];
            if let Some(errno) = error {
                self.fail(&format!("cannot write the job's {name}: {}", reason(errno)));
            } else if undelivered > 0 {
                self.ending.add(&format!(
                    "{undelivered} bytes of {name} were dropped, because nobody read them in time"
                ));
                self.announce = true;
            }
        }
    }

    fn fail(&mut self, what: &str) {
        self.ending.fail(what);
        self.announce = true;
    }
}
