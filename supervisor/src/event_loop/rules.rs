//! All that the event loop needs to know of a run.

use crate::git::Guard;
use crate::limit::Limits;
use crate::output::TeeFile;
use crate::signals::SignalRouting;
use crate::terminal::{StopReports, Terminal};
use std::cell::RefCell;
use std::time::Duration;

pub struct Rules<'a> {
    pub limits: Limits,
    /// From SIGTERM to SIGKILL, when a limit or the command's exit ends the job.
    pub grace: Duration,
    /// The same after a cancel; `None` to wait for as long as the job takes.
    pub cancel_grace: Option<Duration>,
    /// How long a leftover may go on working off the job's data.
    pub linger: Duration,
    pub signals: &'a SignalRouting,
    /// Whether the job was asked to stay in the caller's process group.
    pub same_group: bool,
    /// Whether a result is written anywhere.
    pub wants_result: bool,
    /// False for one that `--launcher` names, which may be any program.
    pub has_own_launcher: bool,
    /// Whether we write to our stdout after the job, so that it must stay open.
    pub keeps_stdout: bool,
    /// Whether the job's output reaches our stdout as it was written.
    pub relays_raw: bool,
    /// Where the copy of the output goes, and its greatest length.
    pub tee: Option<TeeFile>,
    pub tee_limit: Option<u64>,
    /// The terminal on stdin, under `-i`.
    pub terminal: Option<&'a Terminal>,
    pub has_pty: bool,
    /// Present if the caller's shell does job control on that terminal.
    pub stop_reports: Option<&'a StopReports>,
    /// It is asked to check now and then.
    pub git_guard: Option<&'a RefCell<Guard>>,
}
