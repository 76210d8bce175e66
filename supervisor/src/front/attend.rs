//! What the front does while the keeper runs: it passes signals on.
//!
//! The keeper has the use of the heap and of `errno`, so nothing here may allocate, or make a libc
//! call that can fail.

use crate::lifeline::Sender;
use crate::sys::signal::{SignalQueue, SignalSet, is_ignored};
use crate::terminal::Terminal;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, getppid, kill_current_process_group, kill_process, wait,
};

pub struct Attendant<'a> {
    pub signals: SignalQueue,
    pub lifeline: &'a Sender,
    /// The process whose end cancels the job.
    pub caller: Option<Pid>,
    /// The terminal, if the job gets its foreground.
    pub terminal: Option<&'a Terminal>,
}

impl Attendant<'_> {
    /// Returns the keeper's end, once it is reaped.
    pub fn attend(&mut self, keeper: Pid) -> WaitStatus {
        loop {
            if self
                .caller
                .take_if(|caller| getppid() != Some(*caller))
                .is_some()
            {
                self.lifeline.caller_gone();
            }
            match (self.signals.next(), self.terminal) {
                (Some(Signal::CHILD), _) => {
                    if let Some(end) = reap(keeper) {
                        return end;
                    }
                }
                (Some(Signal::TSTP), Some(terminal)) => self.suspend(terminal),
                (None, _) | (Some(Signal::CONT), None) => {}
                // A blocked signal is queued even if the caller ignored it, as `nohup` does.
                (Some(signal), _) if is_ignored(signal) => {}
                (Some(signal), _) => self.lifeline.signal(signal),
            }
        }
    }

    /// Stops our group, as the terminal would have if the job had not been its foreground.
    fn suspend(&self, terminal: &Terminal) {
        let stop = SignalSet::of([Signal::TSTP]);
        let _ = kill_current_process_group(Signal::TSTP);
        stop.unblock();
        stop.block();
        // With no shell to stop for, the kernel drops the signal, and no SIGCONT will come.
        if terminal.caller_is_foreground() {
            self.lifeline.signal(Signal::CONT);
        }
    }
}

/// Reaps every child, as PID 1 must, and returns the keeper's end if it is among them.
fn reap(keeper: Pid) -> Option<WaitStatus> {
    loop {
        match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED).ok()?? {
            (pid, _) if pid != keeper => {}
            (_, status) if status.stopped() => _ = kill_process(keeper, Signal::CONT),
            (_, status) => return Some(status),
        }
    }
}
