//! Moves the bytes of one direction of a connection, and then its end.
//!
//! Bytes stay in the source's socket until the destination has room, or in one of a few pipes. So
//! memory does not grow with the data, nor with the number of slow readers.

use crate::buffers::{Buffers, PIPE_SIZE, Pipe};
use crate::head::Parsed;
use crate::request::MAX_HEAD;
use crate::response::{Response, SWITCHING_PROTOCOLS, TUNNEL_OPEN};
use crate::socket::Socket;
use rustix::pipe::{SpliceFlags, splice};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;

/// The steps that a flow takes before the others get their turn.
const STEPS_PER_TURN: usize = 32;

/// What the source sends next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Bytes to pass on unread, until the source closes.
    Anything,
    /// This many more bytes of a request's body.
    Body(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    ResponseHead,
    /// Another proxy's answer to CONNECT.
    TunnelAnswer,
    /// What comes is left unread, until the answer says whether it may be passed on.
    Paused,
    /// Whatever comes is thrown away.
    Nothing,
    /// The source has ended. The destination has yet to send all that it was given, which a reset
    /// would drop.
    Flush,
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// All data was passed on, and then the source's clean end.
    Clean,
    /// All data was passed on, and the source's reset is next.
    Reset,
    /// The destination takes no more.
    Undeliverable,
}

/// Why a step was not taken. `WouldBlock` is among the errors.
pub enum Stop {
    Source(io::Error),
    Destination(io::Error),
    /// The source broke the protocol.
    Invalid(String),
}

pub struct Flow {
    pub expect: Expect,
    /// What follows a request's body.
    pub after_body: Expect,
    /// The status of the final answer, once that has come.
    pub status: Option<u16>,
    /// Text of the proxy's own making, which is written first.
    text: Vec<u8>,
    /// The start of a head or line.
    partial: Vec<u8>,
    /// Held only while there are bytes in it.
    pipe: Option<Pipe>,
}

impl Flow {
    pub fn new(text: Vec<u8>, expect: Expect) -> Self {
        Self {
            expect,
            after_body: Expect::Nothing,
            status: None,
            text,
            partial: Vec::new(),
            pipe: None,
        }
    }

    pub fn end(&self) -> Option<End> {
        match self.expect {
            Expect::Ended(end) => Some(end),
            _ => None,
        }
    }

    pub fn has_text_to_write(&self) -> bool {
        !self.text.is_empty()
    }

    /// Returns whether it stopped with more to do. If not, a socket's event says when to go on.
    /// The error says how the source broke the protocol.
    pub fn run(
        &mut self,
        from: &Socket,
        to: &Socket,
        buffers: &mut Buffers,
    ) -> Result<bool, String> {
        for _ in 0..STEPS_PER_TURN {
            match self.step(from, to, buffers) {
                Ok(()) => {}
                Err(Stop::Source(error) | Stop::Destination(error))
                    if error.kind() == ErrorKind::WouldBlock =>
                {
                    return Ok(false);
                }
                Err(Stop::Invalid(why)) => return Err(why),
                Err(_) if self.expect == Expect::TunnelAnswer => {
                    return Err("it closed the connection".into());
                }
                Err(Stop::Source(error)) => {
                    if error.kind() != ErrorKind::UnexpectedEof {
                        from.note(&error);
                    }
                    self.expect = Expect::Flush;
                }
                Err(Stop::Destination(error)) => {
                    to.note(&error);
                    *self = Self::new(Vec::new(), Expect::Ended(End::Undeliverable));
                }
            }
        }
        Ok(true)
    }

    /// The source's end is `UnexpectedEof`.
    fn step(&mut self, from: &Socket, to: &Socket, buffers: &mut Buffers) -> Result<(), Stop> {
        if !self.text.is_empty() {
            let written = to.stream().write(&self.text).map_err(Stop::Destination)?;
            self.text = self.text.split_off(written);
            return Ok(());
        }
        if let Some(mut pipe) = self.pipe.take() {
            let moved = splice(
                &pipe.reader,
                None,
                to.stream(),
                None,
                pipe.held,
                SpliceFlags::NONBLOCK,
            );
            pipe.held -= moved.unwrap_or(0);
            self.pipe = buffers.keep_if_filled(pipe);
            buffers.moved += moved.map_err(|errno| Stop::Destination(errno.into()))?;
            return Ok(());
        }
        let wait = || Err(Stop::Source(ErrorKind::WouldBlock.into()));
        self.expect = match self.expect {
            Expect::Ended(_) => return wait(),
            Expect::Paused => {
                received(from.stream().peek(&mut [0]))?;
                return wait();
            }
            Expect::Nothing => {
                received(from.stream().read(&mut buffers.scratch))?;
                Expect::Nothing
            }
            Expect::Anything => {
                self.pass(from, to, u64::MAX, buffers)?;
                Expect::Anything
            }
            Expect::Body(0) => self.after_body,
            Expect::Body(left) => Expect::Body(left - self.pass(from, to, left, buffers)?),
            Expect::Chunk(0) => Expect::ChunkEnd,
            Expect::Chunk(left) => Expect::Chunk(left - self.pass(from, to, left, buffers)?),
            // Extensions and trailers are dropped, so that no server can read the chunks differently.
            Expect::ChunkSize => match buffers.take(from, &mut self.partial, chunk_size)? {
                0 => self.send(b"0\r\n\r\n".into(), Expect::Nothing),
                size => self.send(format!("{size:x}\r\n").into(), Expect::Chunk(size)),
            },
            Expect::ChunkEnd => {
                buffers.take(from, &mut self.partial, chunk_end)?;
                self.send(b"\r\n".into(), Expect::ChunkSize)
            }
            Expect::ResponseHead => {
                let response = buffers.take(from, &mut self.partial, Response::parse)?;
                if response.status < 200 && response.status != SWITCHING_PROTOCOLS {
                    self.send(response.head, Expect::ResponseHead)
                } else {
                    self.status = Some(response.status);
                    self.send(response.head, Expect::Anything)
                }
            }
            Expect::TunnelAnswer => {
                match buffers
                    .take(from, &mut self.partial, Response::parse)?
                    .status
                {
                    ..200 => Expect::TunnelAnswer,
                    status @ 200..300 => {
                        self.status = Some(status);
                        self.send(TUNNEL_OPEN.into(), Expect::Anything)
                    }
                    status => return Err(Stop::Invalid(format!("that proxy answered {status}"))),
                }
            }
            Expect::Flush if !to.is_flushed() => return wait(),
            Expect::Flush if from.is_broken() => Expect::Ended(End::Reset),
            Expect::Flush => {
                to.stream()
                    .shutdown(Shutdown::Write)
                    // The destination is gone, and its own error says how.
                    .map_err(|_| Stop::Destination(ErrorKind::BrokenPipe.into()))?;
                Expect::Ended(End::Clean)
            }
        };
        Ok(())
    }

    fn send(&mut self, text: Vec<u8>, next: Expect) -> Expect {
        self.text = text;
        next
    }

    /// Moves up to `limit` bytes, and returns how many.
    fn pass(
        &mut self,
        from: &Socket,
        to: &Socket,
        limit: u64,
        buffers: &mut Buffers,
    ) -> Result<u64, Stop> {
        let wanted = limit.min(PIPE_SIZE as u64) as usize;
        let moved = if let Some(mut pipe) = buffers.lend_pipe() {
            let moved = splice(
                from.stream(),
                None,
                &pipe.writer,
                None,
                wanted,
                SpliceFlags::NONBLOCK,
            );
            pipe.held = moved.unwrap_or(0);
            self.pipe = buffers.keep_if_filled(pipe);
            received(moved.map_err(io::Error::from))?
        } else {
            // Slow readers hold every pipe. Copy, and consume only what the destination took.
            let wanted = wanted.min(buffers.scratch.len());
            let scratch = &mut buffers.scratch[..wanted];
            let size = received(from.stream().peek(scratch))?;
            let written = to
                .stream()
                .write(&scratch[..size])
                .map_err(Stop::Destination)?;
            from.stream()
                .read_exact(&mut scratch[..written])
                .map_err(Stop::Source)?;
            written
        };
        Ok(moved as u64)
    }
}

/// The size of a read that brought something.
pub fn received(read: io::Result<usize>) -> Result<usize, Stop> {
    match read {
        Ok(0) => Err(Stop::Source(ErrorKind::UnexpectedEof.into())),
        other => other.map_err(Stop::Source),
    }
}

fn chunk_size(bytes: &[u8]) -> Result<Parsed<u64>, String> {
    match httparse::parse_chunk_size(bytes) {
        Ok(httparse::Status::Complete((taken, size))) => Ok(Some((size, taken))),
        Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD => Ok(None),
        _ => Err("a chunk's size is not valid".into()),
    }
}

fn chunk_end(bytes: &[u8]) -> Result<Parsed<()>, String> {
    match bytes.first_chunk() {
        None => Ok(None),
        Some(end @ b"\r\n") => Ok(Some(((), end.len()))),
        Some(_) => Err("a chunk is longer than its size".into()),
    }
}
