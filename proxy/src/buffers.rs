//! The memory and the pipes that all connections share.

use crate::flow::{Stop, received};
use crate::head::Parsed;
use crate::socket::Socket;
use rustix::fd::OwnedFd;
use rustix::pipe::{PipeFlags, fcntl_setpipe_size, pipe_with};
use std::io::Read;
use std::sync::Arc;

pub const MAX_PIPES: usize = 8;
pub const PIPE_SIZE: usize = 1 << 20;
const SCRATCH_SIZE: usize = 32 << 10;

pub struct Pipe {
    pub reader: OwnedFd,
    pub writer: OwnedFd,
    pub held: usize,
    _counted: Arc<()>,
}

pub struct Buffers {
    pub scratch: Box<[u8]>,
    idle_pipes: Vec<Pipe>,
    /// Each pipe holds a clone, so a pipe that is dropped with its connection can be replaced.
    pipe_count: Arc<()>,
    /// The bytes that have left the pipes, for the server to read and reset.
    pub moved: usize,
}

impl Buffers {
    pub fn new() -> Self {
        Self {
            scratch: vec![0; SCRATCH_SIZE].into(),
            idle_pipes: Vec::new(),
            pipe_count: Arc::new(()),
            moved: 0,
        }
    }

    pub fn lend_pipe(&mut self) -> Option<Pipe> {
        if !self.idle_pipes.is_empty() || Arc::strong_count(&self.pipe_count) > MAX_PIPES {
            return self.idle_pipes.pop();
        }
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).ok()?;
        // A pipe of the default size is only slower.
        _ = fcntl_setpipe_size(&writer, PIPE_SIZE);
        Some(Pipe {
            reader,
            writer,
            held: 0,
            _counted: self.pipe_count.clone(),
        })
    }

    /// Takes an empty pipe back, and returns one that has bytes in it.
    pub fn keep_if_filled(&mut self, pipe: Pipe) -> Option<Pipe> {
        if pipe.held > 0 {
            return Some(pipe);
        }
        self.idle_pipes.push(pipe);
        None
    }

    /// Takes one head or line from `source`, and leaves what follows it there. `partial` keeps its
    /// start from one call to the next, and `parse` must fail before that grows too long.
    pub fn take<T>(
        &mut self,
        source: &Socket,
        partial: &mut Vec<u8>,
        parse: impl Fn(&[u8]) -> Result<Parsed<T>, String>,
    ) -> Result<T, Stop> {
        loop {
            let (before, size) = (
                partial.len(),
                received(source.stream().peek(&mut self.scratch))?,
            );
            partial.extend(&self.scratch[..size]);
            let parsed = parse(partial).map_err(Stop::Invalid)?;
            let used = parsed
                .as_ref()
                .map_or(size, |(_, end)| end.saturating_sub(before));
            source
                .stream()
                .read_exact(&mut self.scratch[..used])
                .map_err(Stop::Source)?;
            if let Some((value, _)) = parsed {
                *partial = Vec::new();
                return Ok(value);
            }
        }
    }
}
