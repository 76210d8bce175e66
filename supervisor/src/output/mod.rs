//! The job's stdout and stderr, our own, and the input that we pass on.

pub mod complaints;
mod input;
mod plain;
mod sink;
mod stream;
mod tee;
mod typing;
mod window;
mod writer;

pub use complaints::Complaint;
pub use input::InputRelay;
pub use plain::{LONGEST_LINE, PlainText};
pub use sink::{file_type, is_pipe_or_socket, share_a_file};
pub use stream::{Stream, Summary};
pub use tee::{Tee, TeeFile, TeeSummary};
pub use window::Window;
pub use writer::{LAST_CALL, WriteDeadline, Writer, complain, print, say};

use crate::log::BestEffort;

pub const NAMES: [&str; 2] = ["stdout", "stderr"];

/// Lets go of the caller's stdout, so that its reader can see the end. Fd 1 becomes a copy of
/// stderr, which we hold anyway, so that no file that is opened later gets that number.
pub fn release_stdout() {
    rustix::stdio::dup2_stdout(rustix::stdio::stderr()).or_log("close stdout");
}

#[cfg(test)]
fn seeded_tests() -> proptest::prelude::ProptestConfig {
    proptest::prelude::ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
