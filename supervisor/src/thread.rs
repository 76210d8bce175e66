//! A further thread of the keeper, for work that its event loop must never wait for.
//!
//! A panic aborts the process, which would cost the job its result. So on these threads the panic
//! hook, which runs before the abort, never returns: it notes the failure, runs the thread's
//! stand-in, and sleeps for good. Nothing is unwound, so nothing half-changed is used or dropped.
//! The keeper's main thread must therefore share no lock with them.

use crate::error::{Context, Error};
use crate::log::BestEffort;
use crate::sys::signal::SignalSet;
use curfew_proxy::Record;
use rustix::process::Pid;
use std::cell::Cell;
use std::panic::PanicHookInfo;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

const STACK: usize = 256 << 10;

type Task = Box<dyn FnOnce() + Send>;

/// Set, along with the panic hook, when the first thread starts.
static FAILURES: OnceLock<Record<Failure>> = OnceLock::new();

thread_local! {
    /// `None` on a thread that is not one of these.
    static STAND_IN: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

/// A thread that stopped serving the job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the supervisor's thread {thread} failed, and served the job no further ({cause})")]
pub struct Failure {
    thread: String,
    cause: String,
}

pub fn failures() -> Vec<Failure> {
    FAILURES.get().map(Record::list).unwrap_or_default()
}

/// Notes that the calling thread gives up.
pub fn note_failure(cause: String) {
    let thread = std::thread::current().name().unwrap_or_default().into();
    if let Some(failures) = FAILURES.get() {
        failures.add(Failure { thread, cause });
    }
}

/// Sets what the calling task does in place of the rest of its work if it panics. That must release
/// whoever waits for the task, and use none of the data that the task changes.
pub fn on_panic(stand_in: impl FnOnce() + 'static) {
    STAND_IN.set(Some(Box::new(stand_in)));
}

/// It blocks every signal, and ends once this is dropped and its tasks are done. Nobody joins it.
pub struct Thread {
    tasks: Sender<Task>,
    id: Arc<OnceLock<Pid>>,
}

impl Thread {
    pub fn start(name: &str) -> Result<Self, Error> {
        FAILURES.get_or_init(|| {
            set_panic_hook();
            Record::default()
        });
        let (tasks, queue) = channel::<Task>();
        let builder = std::thread::Builder::new()
            .name(name.into())
            .stack_size(STACK);
        let id = Arc::new(OnceLock::new());
        let own_id = id.clone();
        let run = move || {
            own_id.get_or_init(rustix::thread::gettid);
            SignalSet::all().block();
            for task in queue {
                on_panic(|| {});
                task();
            }
        };
        crate::sys::fork::spawn_thread(builder, run).cannot("start a thread")?;
        Ok(Self { tasks, id })
    }

    /// `kill` takes this for the keeper's own id.
    pub fn id(&self) -> Pid {
        *self.id.wait()
    }

    /// Runs a task on the thread, and waits for its result. The task's panic is the caller's too.
    pub fn call<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, result) = channel();
        self.send(Box::new(move || {
            let on_failure = sender.clone();
            on_panic(move || drop(on_failure.send(None)));
            sender.send(Some(task())).or_log("return a task's result");
        }));
        result.recv().ok().flatten().expect("a task panicked")
    }

    pub fn finish_with(self, task: impl FnOnce() + Send + 'static) {
        self.send(Box::new(task));
    }

    fn send(&self, task: Task) {
        self.tasks.send(task).or_log("give a thread its task");
    }
}

fn set_panic_hook() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match STAND_IN.take() {
        Some(stand_in) => retire(panic, stand_in),
        None => usual(panic),
    }));
}

fn retire(panic: &PanicHookInfo<'_>, stand_in: Box<dyn FnOnce()>) -> ! {
    // First, so that the result has it by the time that the job notices.
    note_failure(panic.to_string().replace('\n', " "));
    stand_in();
    loop {
        std::thread::park();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It runs in a process of its own: the test runner would wait for ever for the panic hook.
    #[test]
    fn a_panic_is_noted_and_releases_whoever_waits() {
        const INNER: &str = "CURFEW_PANIC_TEST";
        if std::env::var_os(INNER).is_none() {
            let name = std::thread::current().name().unwrap().to_owned();
            let mut inner = std::process::Command::new(std::env::current_exe().unwrap());
            let output = inner.args(["--exact", &name]).env(INNER, "1").output();
            return assert_eq!(output.unwrap().status.code(), Some(7));
        }
        let (sender, stood_in) = channel();
        Thread::start("doomed").unwrap().finish_with(move || {
            on_panic(move || sender.send(()).unwrap());
            panic!("on\npurpose");
        });
        stood_in.recv().unwrap();
        assert!(failures()[0].cause.ends_with("on purpose"));
        let call = || Thread::start("called").unwrap().call(|| panic!());
        assert!(std::panic::catch_unwind(call).is_err());
        std::process::exit(7);
    }
}
