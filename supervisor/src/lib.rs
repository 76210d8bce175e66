//! Runs one job under limits, says what happened, and leaves nothing behind.
//!
//! Data flows one way: `cli` → `settings` → `front` → `keeper` (policy, `start`, `event_loop`,
//! cleanup) → `result`. `docs/architecture.md` draws the processes.

mod check;
pub mod cli;
mod contain;
mod doctor;
mod error;
mod event_loop;
mod front;
mod host;
mod job;
mod keeper;
mod lifeline;
pub mod limit;
mod output;
mod procfs;
mod result;
mod scratch;
mod settings;
mod signals;
mod start;
#[allow(unsafe_code)]
mod sys;
mod terminal;
pub mod units;
mod watch;

use cli::{Arguments, Mode};
use curfew_common::{VERSION, exit};
use error::Error;
use output::{complain, print};
use settings::Settings;

/// Does what the command line asks, and exits.
pub fn main() -> ! {
    sys::fd::fill_standard();
    let arguments = Arguments::parse(std::env::args_os().skip(1));
    let status = match arguments.mode {
        Mode::Run => Ok(front::run(&arguments)),
        Mode::Check => check::run(&arguments),
        Mode::Doctor => doctor::run(&arguments),
        Mode::Settings => print_settings(&arguments),
        Mode::Help => print(cli::help().as_bytes()).map(|()| 0),
        Mode::Version => print(format!("supervisor (Curfew) {VERSION}\n").as_bytes()).map(|()| 0),
    };
    sys::process::exit(status.unwrap_or_else(|error| {
        complain(&error);
        exit::ERROR
    }))
}

fn print_settings(arguments: &Arguments) -> Result<u8, Error> {
    print(Settings::read(arguments)?.to_variables().as_bytes()).map(|()| 0)
}
