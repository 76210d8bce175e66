//! The fds that the proxy and the broker may hold, so that the keeper never runs out of its own.

use super::copies::MAX_COPIES;
use crate::log::BestEffort;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::Once;

const WANTED: u64 = (curfew_proxy::MAX_FDS + MAX_COPIES) as u64;
/// Under a low hard limit, the keeper has these and half of the others.
const RESERVED: u64 = 64;

#[derive(Clone, Copy)]
pub struct FdBudget {
    fds: usize,
    raised: Rlimit,
}

impl FdBudget {
    pub fn new() -> Self {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let [soft, hard] = [current, maximum].map(|limit| limit.unwrap_or(u64::MAX));
        let fds = (hard - soft)
            .max(hard.saturating_sub(RESERVED) / 2)
            .min(WANTED);
        let current = Some(soft.saturating_add(fds).min(hard));
        Self {
            fds: fds as usize,
            raised: Rlimit { current, maximum },
        }
    }

    /// Raises the keeper's soft limit. Call it only once the job runs, which would inherit that.
    pub fn claim(self) {
        static RAISED: Once = Once::new();
        RAISED.call_once(|| {
            setrlimit(Resource::Nofile, self.raised).or_log("raise the limit on open files")
        });
    }

    pub fn for_broker(self) -> usize {
        (self.fds * MAX_COPIES / WANTED as usize).max(1)
    }

    pub fn for_proxy(self) -> usize {
        self.fds.saturating_sub(self.for_broker())
    }
}
