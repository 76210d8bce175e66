//! Runs one job under limits, says what happened, and leaves nothing behind.
//!
//! Data flows one way: `cli` gives `settings`, `probe` gives `host`, `plan` decides from the two, `start`
//! and `event_loop` run the job to its `outcome`, and `report` words that. `docs/architecture.md` has
//! the layers, and draws the processes.

mod accounts;
mod broker;
mod check;
pub mod cli;
mod command;
mod delivery;
mod denial;
mod denials;
mod doctor;
mod environment;
mod error;
mod event_loop;
mod front;
mod git;
mod host;
mod keeper;
mod launch;
mod lifeline;
pub mod limit;
mod log;
mod network;
mod outcome;
mod output;
mod paths;
mod plan;
mod policy;
mod preview;
mod probe;
mod report;
mod run;
mod sandbox;
mod scratch;
mod seccomp;
mod secrets;
mod session;
mod settings;
mod signals;
mod start;
mod stdio;
#[allow(unsafe_code)]
mod sys;
mod terminal;
mod thread;
mod track;
pub mod units;

pub use sys::allocator::Allocator;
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
        Mode::Plan => preview::run(&arguments, &caller),
        Mode::Check => check::run(&arguments, &caller),
        Mode::Doctor => doctor::run(&arguments),
        Mode::Profile => cli::profile::print_built_in(&arguments),
        Mode::Settings => cli::read::settings(&arguments, &caller).and_then(|settings| {
            show(cli::read::to_variables(
                &settings,
                arguments.profile.as_deref(),
            ))
        }),
        Mode::Help => show(cli::help(arguments.has(Id::HelpAll))),
        Mode::Version => show(format!("supervisor (Curfew) {VERSION}\n")),
    };
    sys::process::exit(status.unwrap_or_else(|error| {
        complain(&error);
        exit::ERROR
    }))
}
