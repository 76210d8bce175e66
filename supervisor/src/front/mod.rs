//! The front: the process that the caller started. It starts the keeper, passes signals on to it,
//! and exits with its status. Each of the two cleans up if the other is killed.

mod attend;

use crate::cli::Arguments;
use crate::contain::Front;
use crate::error::{Context, Error, error};
use crate::host::Host;
use crate::job::{self, Bystanders};
use crate::keeper::{self, Order};
use crate::lifeline;
use crate::result::{Outlet, Record, Waiting};
use crate::scratch::Scratch;
use crate::settings::{Command, Input, Settings};
use crate::signals::{self, CANCELLING, PASSED};
use crate::start::launcher;
use crate::sys::signal::{SignalQueue, SignalSet, restore_default};
use crate::sys::{self, process::group_of};
use crate::terminal::Terminal;
use attend::Attendant;
use rustix::fd::AsFd;
use rustix::process::{
    DumpableBehavior, Pid, Signal, getpid, getppid, set_dumpable_behavior,
    set_parent_process_death_signal,
};

/// Runs one job, and returns the exit status.
pub fn run(arguments: &Arguments) -> u8 {
    let caller = getppid();
    // Failed writes are handled as errors, and the terminal may be touched from the background.
    let unwanted = [Signal::PIPE, Signal::XFSZ, Signal::TTOU];
    SignalSet::of(awaited().chain(unwanted)).block();
    // If it is ignored, the kernel throws our children's statuses away.
    restore_default(Signal::CHILD);

    let (outlet, opened) = Outlet::open(arguments);
    let supervised = Settings::read(arguments).and_then(|settings| {
        opened?;
        supervise(&settings, &Command::read(arguments)?, &outlet, caller)
    });
    supervised.unwrap_or_else(|error| report(&outlet, Record::failed(error)))
}

fn awaited() -> impl Iterator<Item = Signal> {
    CANCELLING
        .into_iter()
        .chain(PASSED)
        .chain([Signal::CHILD, Signal::CONT])
}

fn supervise(
    settings: &Settings,
    command: &Command,
    outlet: &Outlet,
    caller: Option<Pid>,
) -> Result<u8, Error> {
    let caller = if settings.die_with_parent {
        Some(follow(caller)?)
    } else {
        None
    };
    if settings.containment.shield {
        // This hides our environment and memory from the job, even where there is no Landlock.
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    }
    let scratch = settings
        .scratch
        .then(|| Scratch::name(settings.containment.user))
        .transpose()?;
    let terminal = (settings.input == Input::Inherit)
        .then(Terminal::on_stdin)
        .flatten();
    let front = Front {
        pid: getpid(),
        group: group_of(None),
    };
    // Our own /proc entry is cached already, and the keeper's would have to be made.
    let (launcher, proc) = (
        launcher::locate(settings.launcher.as_deref())?,
        crate::procfs::is_usable(),
    );
    let order = Order {
        settings,
        command,
        launcher: &launcher,
        proc,
        outlet,
        scratch: scratch.as_ref(),
        terminal: terminal.as_ref(),
        front,
    };
    let (adopts_orphans, bystanders) = (Host::adopt_orphans(), Bystanders::list());
    let (sender, receiver) = lifeline::new()?;

    let lent = order.lent_terminal();
    let signals = SignalQueue::new(&SignalSet::of(awaited().chain(lent.map(|_| Signal::TSTP))))
        .cannot("wait for signals")?;
    let mut attendant = Attendant {
        signals,
        lifeline: &sender,
        caller,
        terminal: lent,
    };

    let keep = || keeper::run(&order, &receiver);
    #[allow(unsafe_code)]
    // SAFETY: the front starts no thread, and `attend` is written to this contract.
    let end = unsafe { sys::twin::run(&keep, sender.as_fd(), |keeper| attendant.attend(keeper)) }
        .cannot("fork")?;
    let Some(signal) = end.terminating_signal() else {
        sys::process::exit(end.exit_status().unwrap_or_default() as u8);
    };

    let mut record = Record::lost(error!(
        "the supervisor's keeper process died of {}, which ends the job",
        signals::name(signal)
    ));
    let destroyed = if adopts_orphans {
        job::destroy_orphans(bystanders)
    } else {
        Err("without a subreaper, only the command itself dies with the keeper".into())
    };
    record.note_cleanup(destroyed.and(order.tidy()));
    Ok(report(outlet, record))
}

/// Arranges to be woken when the calling process may have ended.
fn follow(caller: Option<Pid>) -> Result<Pid, Error> {
    // It also comes when only the spawning thread ends, so it is just a cue to look. SIGCONT gets
    // through even if we are stopped.
    set_parent_process_death_signal(Some(Signal::CONT)).cannot("arrange --die-with-parent")?;
    caller.ok_or_else(|| {
        error!(
            "--die-with-parent can't see the calling process, which is outside this PID namespace"
        )
    })
}

/// With no job left, a signal may as well end a wait for the reader in the usual way.
fn report(outlet: &Outlet, record: Record) -> u8 {
    SignalSet::of(CANCELLING).unblock();
    outlet.deliver(record, Waiting::default())
}
