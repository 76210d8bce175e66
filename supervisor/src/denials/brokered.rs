//! `--explain`, for the calls that go to the broker: seccomp does not stop those for the tracer too.
//! The broker never learns how a call that it let proceed has ended, so the job's rules tell.

use super::Access;
use super::tracer::{attempts_of, open_flags};
use crate::broker::{Caller, Handler};
use crate::paths::{Kind, Resolver};
use crate::plan::files::{FileRules, Level};
use crate::seccomp::{calls, legacy_calls};
use crate::sys::notify::{Listener, Notification};
use curfew_proxy::Record;
use std::path::PathBuf;

/// It only looks on, and leaves each call to the handlers after it.
pub struct BrokeredAttempts {
    pub rules: FileRules,
    pub refused: Record<(PathBuf, Access)>,
}

impl Handler for BrokeredAttempts {
    fn take(&mut self, _: &Listener, notification: &Notification) -> bool {
        let (caller, call) = (Caller(notification.pid), &notification.data);
        let flags = open_flags(caller, call).unwrap_or(0);
        let is_link = calls![linkat][0].is(call) || legacy_calls![link][0].is(call);
        for (path, access) in attempts_of(caller, call).unwrap_or_default() {
            // The job has its own devices and /proc/self, which no rule on paths describes.
            if access == Access::ChangeMetadata
                || path.starts_with("/dev")
                || path.starts_with("/proc")
            {
                continue;
            }
            let Ok(found) = Resolver::default().resolve(&path) else {
                continue;
            };
            let fails_anyway = match found.kind {
                Kind::Missing => !is_link && flags & libc::O_CREAT == 0,
                _ => is_link || flags & libc::O_EXCL != 0,
            };
            let needed = if access == Access::Read {
                Level::Read
            } else {
                Level::Write
            };
            if !fails_anyway && self.rules.level_at(&found.path) < needed {
                self.refused.add((path, access));
            }
        }
        false
    }
}
