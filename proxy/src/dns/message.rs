//! DNS questions and answers, as RFC 1035 lays them out.

use std::net::IpAddr;

pub const TYPE_A: u16 = 1;
pub const TYPE_AAAA: u16 = 28;
const CLASS_INTERNET: u16 = 1;

const IS_RESPONSE: u16 = 0x8000;
const AUTHORITATIVE: u16 = 0x0400;
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;
const RESPONSE_CODE: u16 = 0x000f;
const NO_ERROR: u16 = 0;
const NO_SUCH_NAME: u16 = 3;
/// A label whose length has these bits is a pointer to the rest of the name.
const POINTER: u8 = 0xc0;

pub struct Question {
    id: u16,
    /// The name, type and class, which an answer repeats.
    text: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    /// None at all if the name has none of this type, or does not exist.
    Addresses(Vec<IpAddr>),
    /// It is too long for UDP, and no address fitted.
    Truncated,
    ServerFailed,
}

impl Question {
    /// `name` is that of a [`crate::Host`], so its labels are short enough.
    pub fn new(id: u16, name: &str, record_type: u16) -> Self {
        let mut text = Vec::new();
        for label in name.split('.').chain([""]) {
            text.push(label.len() as u8);
            text.extend(label.as_bytes());
        }
        text.extend(words(&[record_type, CLASS_INTERNET]));
        Self { id, text }
    }

    /// Without EDNS, which some servers refuse or drop. A long answer is fetched over TCP.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = words(&[self.id, RECURSION_DESIRED, 1, 0, 0, 0]);
        [&header[..], &self.text].concat()
    }

    /// `None` if `packet` is no answer to this question.
    pub fn read_answer(&self, packet: &[u8]) -> Option<Answer> {
        let mut packet = Reader(packet);
        let [id, flags, questions, answers, _authorities, _additional] = packet.words()?;
        if id != self.id || flags & IS_RESPONSE == 0 {
            return None;
        }
        let code = flags & RESPONSE_CODE;
        let failed = code != NO_ERROR && code != NO_SUCH_NAME;
        // A server that fails need not repeat the question.
        if !(failed && questions == 0
            || packet
                .take(self.text.len())?
                .eq_ignore_ascii_case(&self.text))
        {
            return None;
        }
        // A recursive server follows aliases itself, and puts their addresses among the answers.
        let addresses: Vec<_> = (0..answers)
            .map_while(|_| packet.record())
            .flatten()
            .collect();
        // Such a server has not looked for the name, so the next one may know it.
        let only_refers =
            code == NO_ERROR && answers == 0 && flags & (AUTHORITATIVE | RECURSION_AVAILABLE) == 0;
        Some(if flags & TRUNCATED != 0 && addresses.is_empty() {
            Answer::Truncated
        } else if failed || only_refers {
            Answer::ServerFailed
        } else {
            Answer::Addresses(addresses)
        })
    }
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn words<const N: usize>(&mut self) -> Option<[u16; N]> {
        let (pairs, _) = self.take(2 * N)?.as_chunks();
        Some(std::array::from_fn(|index| {
            u16::from_be_bytes(pairs[index])
        }))
    }

    fn skip_name(&mut self) -> Option<()> {
        loop {
            match self.take(1)?[0] {
                0 => return Some(()),
                POINTER.. => return self.take(1).map(drop),
                length => self.take(length.into())?,
            };
        }
    }

    /// The next record's address, if it holds one. `None` at the packet's end.
    fn record(&mut self) -> Option<Option<IpAddr>> {
        self.skip_name()?;
        let [record_type, _class, _ttl_high, _ttl_low, length] = self.words()?;
        let data = self.take(length.into())?;
        Some(match record_type {
            TYPE_A => <[u8; 4]>::try_from(data).ok().map(IpAddr::from),
            TYPE_AAAA => <[u8; 16]>::try_from(data).ok().map(IpAddr::from),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a.test: an alias, and then the alias's address.
    const ANSWER: &[u8] = b"\0\x07\x81\x80\0\x01\0\x02\0\0\0\0\x01A\x04test\0\0\x01\0\x01\
        \xc0\x0c\0\x05\0\x01\0\0\0\x3c\0\x04\x01b\xc0\x0e\
        \x01b\xc0\x0e\0\x01\0\x01\0\0\0\x3c\0\x04\xc0\0\x02\x01";

    #[test]
    fn an_answer_counts_only_for_its_question() {
        let read = |id, name, kind| Question::new(id, name, kind).read_answer(ANSWER);
        let addresses = vec![[192, 0, 2, 1].into()];
        assert_eq!(
            read(7, "a.test", TYPE_A),
            Some(Answer::Addresses(addresses))
        );
        assert_eq!(read(8, "a.test", TYPE_A), None);
        assert_eq!(read(7, "b.test", TYPE_A), None);
        assert_eq!(read(7, "a.test", TYPE_AAAA), None);
    }

    #[test]
    fn the_flags_say_why_there_is_no_address() {
        let question = Question::new(7, "a.test", TYPE_A);
        for (flags, expected) in [
            (0x8180, Answer::Addresses(vec![])),
            (0x8003, Answer::Addresses(vec![])),
            (0x8380, Answer::Truncated),
            (0x8182, Answer::ServerFailed),
            (0x8100, Answer::ServerFailed),
        ] {
            let packet = [words(&[7, flags, 1, 0, 0, 0]), question.text.clone()].concat();
            assert_eq!(question.read_answer(&packet), Some(expected), "{flags:x}");
        }
        let bare = |flags| question.read_answer(&words(&[7, flags, 0, 0, 0, 0]));
        assert_eq!(
            [bare(0x8181), bare(0x8183)],
            [Some(Answer::ServerFailed), None]
        );
    }

    #[test]
    fn a_cut_answer_gives_no_address() {
        let question = Question::new(7, "a.test", TYPE_A);
        for cut in 0..ANSWER.len() {
            let answer = question.read_answer(&ANSWER[..cut]);
            assert!(answer.is_none_or(|answer| answer == Answer::Addresses(vec![])));
        }
    }
}
