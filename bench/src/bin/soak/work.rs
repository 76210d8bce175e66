//! The jobs, as steps of the `job` fixture, and the ways in which each may end when left alone.

use fastrand::Rng;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    /// The result's `limit`, or else its `outcome`.
    pub name: &'static str,
    pub status: i32,
}

pub const fn ending(name: &'static str, status: i32) -> Ending {
    Ending { name, status }
}

pub const ERROR: Ending = ending("error", 125);
pub const WALL: Ending = ending("wall_time", 124);
pub const OUTPUT: Ending = ending("output", 122);

pub struct Work {
    pub kind: &'static str,
    pub flags: String,
    pub command: String,
    pub endings: Vec<Ending>,
    /// The status if it gets to exit by itself.
    pub code: i32,
    /// The bytes that it writes to stdout and then stderr. `None` where the fixture may complain.
    pub writes: [Option<usize>; 2],
    pub cap: usize,
    pub truncate: bool,
    pub wall: Option<Duration>,
}

impl Work {
    /// A job that takes `steps`, writes a little and exits.
    fn new(rng: &mut Rng, kind: &'static str, steps: &str) -> Self {
        let (bytes, code) = (rng.usize(..5000), rng.i32(0..90));
        Self {
            kind,
            flags: String::new(),
            command: format!("job {steps} out {bytes} exit {code}"),
            endings: vec![ending("exited", code)],
            code,
            writes: [Some(bytes), None],
            cap: 1 << 20,
            truncate: false,
            wall: None,
        }
    }

    pub fn flood(rng: &mut Rng) -> Self {
        let scale = rng.u32(4..=21);
        let cap = rng.usize(1 << (scale - 1)..1 << scale);
        let [out, err] = [(); 2].map(|()| match rng.u8(..8) {
            0 => cap,
            1 => cap + 1,
            2 => rng.usize(cap..2 * cap),
            _ => rng.usize(..cap),
        });
        let mut work = Self::new(rng, "flood", "");
        work.command = format!("job out {out} err {err} exit {}", work.code);
        (work.writes, work.cap) = ([Some(out), Some(err)], cap);
        work.truncate = rng.bool();
        if out.max(err) > cap && !work.truncate {
            work.endings = vec![OUTPUT];
        }
        work
    }

    pub fn daemon(rng: &mut Rng) -> Self {
        let habits = ["ignore 15", "setsid", "orphan", "quiet", "threads 2"];
        let habits: Vec<_> = habits.into_iter().filter(|_| rng.bool()).collect();
        let lives = [
            "hang",
            "raise 19 hang",
            "behead hang",
            "storm-sessions 3 hang",
        ];
        let (habits, life) = (habits.join(" "), rng.choice(lives).unwrap());
        Self::new(
            rng,
            "daemon",
            &format!("leave {habits} settled {life} then"),
        )
    }

    pub fn reforker(rng: &mut Rng) -> Self {
        let (hops, millis) = (rng.choice(["plain", "sessions"]).unwrap(), rng.u8(..20));
        let mut work = Self::new(rng, "re-forker", &format!("sleep {millis}"));
        work.command = format!("hopper {hops} {}", work.command);
        // On a busy machine, many of its parents can be waiting for their turn to exit.
        work.flags = "--processes 400".into();
        work
    }

    /// It exits at about its deadline.
    pub fn race(rng: &mut Rng) -> Self {
        let (deaf, millis) = (if rng.bool() { "ignore 15" } else { "" }, rng.u64(1..50));
        let mut work = Self::new(rng, "race", &format!("{deaf} sleep {millis}"));
        let scale = rng.u32(8..17);
        work.wall = Some(Duration::from_micros(millis * 1000 + rng.u64(..1 << scale)));
        work.endings.push(WALL);
        work
    }

    /// Only a limit can end it.
    pub fn overrun(rng: &mut Rng) -> Self {
        let (flags, steps, end) = match rng.u8(..5) {
            0 => ("--cpu 20ms", "fork 2 spin 50000", ending("cpu_time", 123)),
            1 => ("--memory 6M", "fork 1 alloc 4 hang", ending("memory", 123)),
            2 => (
                "--processes 6",
                "storm-sessions 4 hang",
                ending("processes", 123),
            ),
            3 => ("--idle 20ms", "ignore 15 hang", ending("idle_time", 124)),
            _ => ("", "ignore 15 storm-sessions 3 hang", WALL),
        };
        let mut work = Self::new(rng, "overrun", steps);
        (work.flags, work.endings) = (flags.into(), vec![end]);
        work.wall = (end == WALL).then(|| Duration::from_millis(rng.u64(1..50)));
        work
    }

    /// Only a signal can end it.
    pub fn endless(rng: &mut Rng) -> Self {
        let steps = [
            "hang",
            "ignore 15 hang",
            "storm-sessions 3 hang",
            "raise 19 hang",
        ];
        let steps = rng.choice(steps).unwrap();
        let mut work = Self::new(rng, "endless", steps);
        work.endings.clear();
        work
    }

    /// It forks once, and the fixture exits 99 if that fails.
    pub fn forker(rng: &mut Rng, end: Ending) -> Self {
        let mut work = Self::new(rng, "forker", "children 1");
        (work.endings, work.writes) = (vec![end], [None; 2]);
        work
    }
}
