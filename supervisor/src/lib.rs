//! Runs one job under limits, says what happened, and leaves nothing behind.
//!
//! Data flows one way: `cli` → `settings` → `spec` → `front` → `keeper` (policy, `contain`, `start`,
//! `event_loop` with `track`) → `result`. `docs/architecture.md` draws the processes.

mod accounts;
mod broker;
mod check;
pub mod cli;
mod command;
mod contain;
mod context;
mod denial;
mod doctor;
mod environment;
mod error;
mod event_loop;
mod front;
mod hints;
mod keeper;
mod lifeline;
pub mod limit;
mod log;
mod memory_share;
mod network;
mod outcome;
mod output;
mod policy;
mod result;
mod scratch;
mod settings;
mod signals;
mod spare_uid;
mod spec;
mod start;
#[allow(unsafe_code)]
mod sys;
mod terminal;
mod thread;
mod track;
pub mod units;

pub use sys::process::arguments;

use cli::{Arguments, Id, Mode};
use curfew_common::{VERSION, exit};
use output::{complain, print};
use std::ffi::OsString;

/// [`run`], for a program with Rust's usual start-up.
pub fn main() -> ! {
    run(std::env::args_os())
}

/// Does what the command line asks, and exits. The first word is the program's name.
pub fn run(words: impl Iterator<Item = OsString>) -> ! {
    sys::fd::fill_standard();
    let caller = sys::process::environment();
    let arguments = Arguments::parse(words.skip(1), &caller);
    let show = |text: String| print(text.as_bytes()).map(|()| 0);
    let status = match arguments.mode {
        Mode::Run => Ok(front::run(&arguments, &caller)),
        Mode::Check => check::run(&arguments, &caller),
        Mode::Doctor => doctor::run(&arguments),
        Mode::Profile => cli::profile::print_built_in(&arguments),
        Mode::Settings => settings::read(&arguments, &caller)
            .and_then(|spec| show(settings::to_variables(&spec, arguments.profile.as_deref()))),
        Mode::Help => show(cli::help(arguments.has(Id::HelpAll))),
        Mode::Version => show(format!("supervisor (Curfew) {VERSION}\n")),
    };
    sys::process::exit(status.unwrap_or_else(|error| {
        complain(&error);
        exit::ERROR
    }))
}
