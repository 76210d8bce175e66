//! Buffered writing to an fd.

use crate::sys;
use curfew_common::note::{Note, Step};
use curfew_launcher::errno::Errno;
use curfew_launcher::text::Write;

pub struct Stream {
    fd: Option<u32>,
    buffer: [u8; 512],
    len: usize,
    result: Result<(), Errno>,
}

impl Stream {
    /// With no fd, what is written is dropped.
    pub fn new(fd: Option<u32>) -> Self {
        Self {
            fd,
            buffer: [0; _],
            len: 0,
            result: Ok(()),
        }
    }

    pub fn note(&mut self, step: Step, result: Result<(), Errno>) {
        let errno = result.err().map_or(0, |errno| errno.0 as u8);
        self.put(&Note { step, errno }.encode());
    }

    /// Fails if this write or any earlier one did.
    pub fn flush(&mut self) -> Result<(), Errno> {
        if let (Some(fd), Some(bytes), Ok(())) = (self.fd, self.buffer.get(..self.len), self.result)
        {
            self.result = sys::write_all(fd, bytes);
        }
        self.len = 0;
        self.result
    }
}

impl Write for Stream {
    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(slot) = self.buffer.get_mut(self.len) {
                *slot = byte;
                self.len += 1;
            }
            if self.len == self.buffer.len() {
                let _ = self.flush();
            }
        }
    }
}
