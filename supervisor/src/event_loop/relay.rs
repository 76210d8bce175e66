//! All that we carry for the job: its two streams, their copy and its input.

use super::registry::{Event, Registry};
use crate::lifeline::{Cancel, Receiver};
use crate::output::{LAST_CALL, Stream, Summary, Tee, TeeSummary};
use crate::stdio::JobIo;
use crate::terminal::Pty;
use rustix::fs::Stat;
use std::io;
use std::time::{Duration, Instant};

/// After this much silence, an unfinished line under `--plain` is taken for a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(200);

/// After the wall clock's end, how long a reader may take nothing before a job that ended in time
/// loses the rest of its output.
const READER_STALL: Duration = Duration::from_secs(10);

pub struct Relay {
    io: JobIo,
    tee: Option<Tee>,
    /// `None` while the job waits for a reader, which is not idle time.
    last_output: Option<Instant>,
}

impl Relay {
    pub fn new(io: JobIo, tee: Option<Tee>, now: Instant) -> Self {
        Self {
            io,
            tee,
            last_output: Some(now),
        }
    }

    pub fn register(&self, registry: &mut Registry) -> io::Result<()> {
        for (index, stream) in self.io.streams.iter().enumerate() {
            let Some(source) = stream.source() else {
                continue;
            };
            registry.on_readable(source, Event::Output(index))?;
            if let Some(sink) = stream.sink() {
                registry.on_writable(sink, Event::Room(index), Event::ReaderClosed(index))?;
            }
        }
        if let Some(tee) = &self.tee {
            registry.on_writable(tee.fd(), Event::TeeRoom, Event::TeeRoom)?;
        }
        if let Some(input) = &self.io.input {
            if let Some(source) = input.source() {
                registry.on_readable(source, Event::Input)?;
            }
            if let Some(target) = input.target() {
                registry.on_writable(target, Event::Input, Event::Input)?;
            }
        }
        Ok(())
    }

    pub fn stdout(&mut self) -> &mut Stream {
        &mut self.io.streams[0]
    }

    pub fn is_done_with_stdout(&self) -> bool {
        self.io.streams[0].is_done()
    }

    pub fn job_input(&self) -> Option<&Stat> {
        self.io.job_input.as_ref()
    }

    pub fn pty(&self) -> Option<&Pty> {
        self.io.pty.as_ref()
    }

    /// Whether the job's pty is to get what is typed on the caller's terminal.
    pub fn read_keyboard(&mut self, wanted: bool) {
        if let Some(input) = &mut self.io.input {
            input.set_paused(!wanted);
        }
    }

    /// Closes a pty whose output has lost its reader. Returns whether it did so just now.
    pub fn hang_up_if_unread(&mut self) -> bool {
        let unread = self.io.pty.is_some() && self.io.streams[0].reader_is_gone();
        if unread {
            self.close_input();
        }
        unread
    }

    pub fn silent_since(&self) -> Option<Instant> {
        self.last_output
    }

    /// The most that counts against the cap on one stream.
    pub fn longest(&self) -> u64 {
        let [out, errors] = self.io.streams.each_ref().map(Stream::counted);
        out.max(errors)
    }

    /// When [`Self::pump`] has work that no event will announce.
    pub fn next_deadline(&self) -> Option<Instant> {
        let backlog = self.io.streams.iter().any(|stream| stream.ready);
        let full_tee = self.tee.as_ref().filter(|tee| tee.is_full());
        [
            backlog.then(Instant::now),
            self.tee.as_ref().and_then(Tee::replacement_time),
            full_tee.and_then(Tee::stall_deadline),
            self.io
                .input
                .as_ref()
                .and_then(|input| input.next_deadline()),
            self.prompt_deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub fn handle(&mut self, event: Event) {
        let streams = &mut self.io.streams;
        match (event, &mut self.io.input) {
            (Event::Output(index), _) => streams[index].ready = true,
            (Event::Room(index), _) => streams[index].ready |= streams[index].waits_for_reader(),
            (Event::ReaderClosed(index), _) => streams[index].reader_closed(&mut self.tee),
            (Event::Input, Some(input)) => input.ready = true,
            _ => {}
        }
    }

    /// Moves input and output along, and returns the time after it.
    pub fn pump(&mut self) -> Instant {
        if let Some(input) = &mut self.io.input {
            input.pump();
        }
        let before = self.io.streams.each_ref().map(Stream::written);
        for stream in &mut self.io.streams {
            stream.pump(&mut self.tee);
        }
        let waits_for_tee = self.pump_tee();
        let now = Instant::now();
        if waits_for_tee || self.io.streams.iter().any(Stream::waits_for_reader) {
            self.last_output = None;
        } else if self.last_output.is_none()
            || self.io.streams.each_ref().map(Stream::written) != before
        {
            self.last_output = Some(now);
        }
        if self.prompt_deadline().is_some_and(|time| now >= time) {
            let streams = self.io.streams.iter_mut();
            streams
                .filter(|stream| stream.holds_prompt())
                .for_each(Stream::show_prompt);
        }
        now
    }

    /// Whether some process still holds one of the job's pipes after `wait`, once the job is gone.
    pub fn has_writer(&mut self, wait: Duration) -> bool {
        // gVisor, which is where we ask this, never reports the hang-up of a pty.
        let mut streams = self.io.streams.iter_mut();
        streams.any(|stream| !stream.from_pty && stream.has_writer(wait))
    }

    /// The job is gone: takes what it left, and waits for no more.
    pub fn seal(&mut self) {
        self.close_input();
        for stream in &mut self.io.streams {
            stream.seal(&mut self.tee);
        }
        self.tee.iter_mut().for_each(Tee::replace_old_content);
    }

    /// A limit has ended the job, so the caller is waiting for the news.
    pub fn hurry_tee(&mut self) {
        self.tee.iter_mut().for_each(Tee::hurry);
    }

    /// The job is gone. Waits for slow readers until `deadline` or a cancel, and returns the time at
    /// which they are given up. If the job `ended_by_itself`, a reader that still reads has longer.
    pub fn deliver(
        &mut self,
        registry: &mut Registry,
        lifeline: &Receiver,
        cancel: &mut Option<Cancel>,
        deadline: Option<Instant>,
        ended_by_itself: bool,
    ) -> Option<Instant> {
        let mut deadline = deadline.map(|deadline| deadline.max(Instant::now() + LAST_CALL));
        let mut last_owed = None;
        loop {
            let now = self.pump();
            let owed = self.owed();
            if cancel.is_some() {
                deadline = deadline.into_iter().chain([now + LAST_CALL]).min();
            } else if ended_by_itself && last_owed.replace(owed) != Some(owed) && owed > 0 {
                deadline = deadline.map(|deadline| deadline.max(now + READER_STALL));
            }
            let tee_deadline = self.tee.as_ref().and_then(Tee::stall_deadline);
            let tee_deadline = tee_deadline.filter(|&time| now < time);
            let done = tee_deadline.is_none() && self.io.streams.iter().all(Stream::is_done);
            if done || deadline.is_some_and(|deadline| now >= deadline) {
                return deadline;
            }
            let wake_ups = [self.next_deadline(), tee_deadline, deadline];
            let Ok(events) = registry.wait(wake_ups.into_iter().flatten().min(), None) else {
                return deadline;
            };
            events.into_iter().for_each(|event| self.handle(event));
            *cancel = lifeline.cancel().or(*cancel);
        }
    }

    pub fn into_summaries(self) -> ([Summary; 2], Option<TeeSummary>) {
        (
            self.io.streams.map(Stream::into_summary),
            self.tee.map(Tee::into_summary),
        )
    }

    /// How many bytes the readers have yet to take.
    fn owed(&self) -> usize {
        let streams: usize = self.io.streams.iter().map(Stream::owed).sum();
        streams + self.tee.as_ref().map_or(0, Tee::owed)
    }

    /// Returns whether the job must wait for the copy's reader.
    fn pump_tee(&mut self) -> bool {
        let Some(tee) = &mut self.tee else {
            return false;
        };
        let was_full = tee.is_full();
        tee.deliver();
        for stream in &mut self.io.streams {
            stream.ready |= was_full && !tee.is_full();
        }
        tee.is_full()
    }

    fn prompt_deadline(&self) -> Option<Instant> {
        // Without input, nobody could answer it.
        let holds_one = self.io.has_input && self.io.streams.iter().any(Stream::holds_prompt);
        Some(self.last_output.filter(|_| holds_one)? + PROMPT_DELAY)
    }

    fn close_input(&mut self) {
        if let Some(input) = self.io.input.take() {
            input.close();
        }
        (self.io.pty, self.io.readable_pipe) = (None, None);
    }
}
