//! Holds each `fallocate` until it is known to fit `--disk`.

use super::{Caller, Handler};
use crate::seccomp::{calls, is_compat};
use crate::sys::notify::{Answer, Listener, Notification};
use crate::track::Reservations;
use rustix::fd::{AsFd, RawFd};
use rustix::io::Errno;
use std::collections::VecDeque;

pub struct Fallocate {
    reservations: Reservations,
    waiting: VecDeque<Notification>,
}

impl Fallocate {
    pub fn new(reservations: Reservations) -> Self {
        Self {
            reservations,
            waiting: VecDeque::new(),
        }
    }
}

impl Handler for Fallocate {
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool {
        let is_ours = calls![fallocate][0].is(&call.data);
        if is_ours {
            self.waiting.push_back(*call);
            self.catch_up(listener);
        }
        is_ours
    }

    fn is_busy(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn catch_up(&mut self, listener: &Listener) {
        while let Some(call) = self.waiting.front() {
            let [fd, _, _, length, low, high] = call.data.args;
            let length = if is_compat(&call.data) {
                high << 32 | low & 0xffff_ffff
            } else {
                length
            };
            // Where the fd can't be looked at, the next walk finds what the call took.
            let file = Caller(call.pid).open_fd(fd as RawFd);
            let answer = match file.map_or(Some(true), |file| {
                self.reservations.allows(file.as_fd(), length)
            }) {
                None => return,
                Some(true) => Answer::Proceed,
                Some(false) => Answer::Return(Err(Errno::NOSPC)),
            };
            listener.answer(call.id, answer);
            self.waiting.pop_front();
        }
    }
}
