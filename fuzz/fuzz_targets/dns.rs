//! The proxy's reader of DNS answers.
#![no_main]

use curfew_proxy::dns::message::{Answer, Question};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    const IPV4: u16 = 1;
    let question = Question::new(7, "a.test", IPV4);
    question.read_answer(bytes);

    // With the question's own header and text, the input is read as its records.
    let Some(([flags, count], records)) = bytes.split_first_chunk() else {
        return;
    };
    let mut packet = question.to_bytes();
    (packet[2], packet[7]) = (0x80 | flags, *count);
    packet.extend(records);
    if let Some(Answer::Addresses(addresses)) = question.read_answer(&packet) {
        assert!(addresses.len() <= usize::from(*count));
    }
    assert_eq!(Question::new(8, "a.test", IPV4).read_answer(&packet), None);
});
