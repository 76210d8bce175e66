//! Which bytes of a stream are kept under the output cap.

use super::plain::is_continuation;
use std::collections::VecDeque;

#[derive(Default)]
pub struct Window {
    cap: u64,
    /// How many bytes pass as they come. The rest of the cap is for the tail.
    head: u64,
    keeps_tail: bool,
    tail: VecDeque<u8>,
    total: u64,
}

impl Window {
    pub fn new(cap: Option<u64>, keeps_tail: bool) -> Self {
        let keeps_tail = keeps_tail && cap.is_some();
        let cap = cap.unwrap_or(u64::MAX);
        let head = if keeps_tail { cap / 2 } else { cap };
        Self {
            cap,
            head,
            keeps_tail,
            tail: VecDeque::new(),
            total: 0,
        }
    }

    /// The bytes that have come, kept or not.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The bytes that count toward ending the job: none if the tail is kept.
    pub fn fatal_total(&self) -> u64 {
        if self.keeps_tail { 0 } else { self.total }
    }

    pub fn exceeded(&self) -> bool {
        self.total > self.cap
    }

    /// How many more bytes pass as they come.
    pub fn room(&self) -> u64 {
        self.head.saturating_sub(self.total)
    }

    /// Counts bytes that did not go through [`Self::admit`].
    pub fn count(&mut self, bytes: u64) {
        self.total += bytes;
    }

    /// Returns the part of `chunk` that passes now.
    pub fn admit<'a>(&mut self, chunk: &'a [u8]) -> &'a [u8] {
        let (passing, rest) = chunk.split_at(self.room().min(chunk.len() as u64) as usize);
        self.total += chunk.len() as u64;
        let size = (self.cap - self.head) as usize;
        let rest = &rest[rest.len().saturating_sub(size)..];
        self.tail
            .drain(..(self.tail.len() + rest.len()).saturating_sub(size));
        let needed = self.tail.len() + rest.len();
        if needed > self.tail.capacity() {
            // A ring touches all of its capacity in time, so that must not double past the size.
            self.tail
                .reserve_exact((needed * 2).min(size) - self.tail.len());
        }
        self.tail.extend(rest);
        passing
    }

    /// Appends what was held back to `kept`, the end of what has passed. For `text`, a cut is moved
    /// so that it splits no character.
    pub fn finish(&mut self, kept: &mut Vec<u8>, text: bool, mut mid_line: bool) {
        let mut tail = std::mem::take(&mut self.tail);
        if self.exceeded() {
            let mut left_out = self.total - self.cap;
            if text {
                let unfinished = unfinished_character(kept);
                kept.truncate(kept.len() - unfinished);
                let continuation = tail
                    .iter()
                    .take(3)
                    .take_while(|&&byte| is_continuation(byte))
                    .count();
                tail.drain(..continuation);
                left_out += (unfinished + continuation) as u64;
                mid_line = kept.last().is_some_and(|&byte| byte != b'\n');
            }
            if self.keeps_tail {
                kept.extend(mid_line.then_some(b'\n'));
                kept.extend(format!("[... {left_out} bytes left out ...]\n").bytes());
            }
        }
        kept.extend(tail);
    }
}

/// How many bytes at the end are the start of a character.
fn unfinished_character(bytes: &[u8]) -> usize {
    let unfinished = |&len: &usize| {
        str::from_utf8(&bytes[bytes.len() - len..]).is_err_and(|error| error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(unfinished).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn keep(bytes: &[u8], cap: u64, keeps_tail: bool, chunk: usize) -> Vec<u8> {
        let (mut window, mut kept) = (Window::new(Some(cap), keeps_tail), Vec::new());
        for chunk in bytes.chunks(chunk) {
            kept.extend(window.admit(chunk));
        }
        window.finish(&mut kept, true, false);
        assert_eq!(window.total(), bytes.len() as u64);
        kept
    }

    #[test]
    fn a_cut_splits_no_character() {
        assert_eq!(keep("€€".as_bytes(), 4, false, 9), "€".as_bytes());
        assert_eq!(
            keep("€€€€".as_bytes(), 8, true, 1),
            "€\n[... 6 bytes left out ...]\n€".as_bytes()
        );
    }

    proptest! {
        #![proptest_config(super::super::seeded_tests())]

        #[test]
        fn head_marker_and_tail_account_for_every_byte(text in "[a€é😀]{0,40}", cap in 1..90u64, chunk in 1..50usize) {
            let kept = String::from_utf8(keep(text.as_bytes(), cap, true, chunk)).unwrap();
            if let Some((head, rest)) = kept.split_once("[... ") {
                let (left_out, tail) = rest.split_once(" bytes left out ...]\n").unwrap();
                let head = head.trim_end();
                prop_assert!(text.starts_with(head) && text.ends_with(tail));
                prop_assert!((head.len() + tail.len()) as u64 <= cap && text.len() as u64 > cap);
                prop_assert_eq!(head.len() + left_out.parse::<usize>().unwrap() + tail.len(), text.len());
            } else {
                prop_assert!(kept == text && text.len() as u64 <= cap);
            }
        }
    }
}
