//! The keeper's half of job control: it stops and continues the job, and hands it the terminal. The
//! front decides when, in its module of the same name.

use super::EventLoop;
use crate::terminal::Terminal;
use rustix::process::Signal;
use rustix::stdio::stdout;
use rustix::termios::isatty;

impl<'a> EventLoop<'a> {
    /// The caller's terminal, if its keys go to the job's pty.
    fn keyboard(&self) -> Option<&'a Terminal> {
        if self.rules.has_pty {
            self.rules.terminal
        } else {
            None
        }
    }

    pub(super) fn start_job_control(&mut self) {
        if self.keyboard().is_some_and(|keys| keys.given_at_start) {
            self.give_terminal();
        }
    }

    /// The command has been stopped by `signal`.
    pub(super) fn on_stop(&mut self, signal: i32) {
        let by_terminal = [Signal::TSTP, Signal::TTIN, Signal::TTOU]
            .into_iter()
            .find(|known| known.as_raw() == signal);
        let Some(signal) =
            by_terminal.filter(|_| !self.suspended && self.shutdown.cancel.is_none())
        else {
            return;
        };
        if let Some(stops) = self.rules.stop_reports {
            // The caller's shell waits for the front process, so that must stop too.
            self.leave_keyboard();
            stops.send(signal);
        } else if self.rules.has_pty && signal == Signal::TSTP {
            // There is no shell that could ever resume it.
            self.job.signal_group(&[Signal::CONT]);
        }
    }

    /// The front is stopping.
    pub(super) fn suspend(&mut self) {
        self.suspended = true;
        // A pause for measuring would otherwise end in a SIGCONT.
        self.job.resume();
        self.leave_keyboard();
        if self.rules.stop_reports.is_some() {
            self.job.signal_group(&[Signal::TSTP]);
        } else if self.job.group().is_some() {
            // The kernel discards SIGTSTP for a group with no parent in its session.
            self.job.signal_all(&[Signal::STOP], u64::MAX, false);
        }
    }

    /// The front runs again, or has been sent SIGCONT.
    pub(super) fn resume(&mut self, foreground: bool) {
        // A terminal that is not our controlling one has no background.
        if foreground || self.keyboard().is_some_and(|keys| !keys.controlling) {
            self.give_terminal();
        } else {
            self.leave_keyboard();
        }
        if std::mem::take(&mut self.suspended) && self.rules.stop_reports.is_none() {
            self.job.signal_all(&[Signal::CONT], u64::MAX, false);
        } else {
            self.job.signal_group(&[Signal::CONT]);
        }
    }

    /// As when a terminal's window is closed.
    pub(super) fn hang_up(&mut self) {
        self.leave_keyboard();
        // The kernel tells only the session's leader, which is the keeper.
        self.job.signal_group(&[Signal::HUP, Signal::CONT]);
    }

    /// The job is gone.
    pub(super) fn restore_terminal(&self) {
        match self.rules.terminal {
            Some(terminal) if self.rules.has_pty => terminal.restore_modes(),
            Some(terminal) => terminal.restore(true),
            None => {}
        }
    }

    fn give_terminal(&mut self) {
        let (Some(terminal), Some(group)) = (self.rules.terminal, self.job.group()) else {
            return;
        };
        if !self.rules.has_pty {
            terminal.lend(group);
        } else if let Some(pty) = self.relay.pty() {
            terminal.make_raw(self.rules.relays_raw && isatty(stdout()));
            pty.follow_window();
            pty.set_foreground(group, true);
            self.relay.read_keyboard(true);
        }
    }

    /// Stops reading the caller's terminal for the pty, and puts its modes back.
    fn leave_keyboard(&mut self) {
        let Some(terminal) = self.keyboard() else {
            return;
        };
        terminal.restore_modes();
        self.relay.read_keyboard(false);
        if let Some((pty, group)) = self.relay.pty().zip(self.job.group()) {
            pty.set_foreground(group, false);
        }
    }
}
