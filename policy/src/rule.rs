//! The rules, and the names by which `--rule` sets their levels.

use std::fmt;
use std::str::FromStr;

use crate::levels::Level;

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    /// Why it matters, as a clause that follows what was found. Empty if that says it already.
    pub why: &'static str,
    /// What to do instead, for a reader who can't change the flags.
    pub advice: &'static str,
    /// What it does unless it is given another level.
    pub level: Level,
    /// Whether it judges only what the code spells out, and not the values of variables.
    pub is_literal: bool,
}

/// One of ksadk's rules.
const fn rule(id: &'static str, why: &'static str, advice: &'static str) -> Rule {
    Rule {
        id,
        why,
        advice,
        level: Level::Block,
        is_literal: true,
    }
}

/// A rule against harm that outlasts the job.
const fn harm(id: &'static str, why: &'static str, advice: &'static str) -> Rule {
    Rule {
        is_literal: false,
        ..rule(id, why, advice)
    }
}

const BLOCKED_COMMAND: &str = "shell.blocked_command.";
const SIGNALS: &str = "can signal processes that are not the job's";
const BY_NAME: &str = "signals processes by name, the job's or not";
const DETACHES: &str = "detaches a process, which is still killed when the job ends";
const LET_IT_END: &str = "let the process end by itself, or run it under `timeout`";
const BY_PID: &str =
    "save the pid when you start the process, as in `server & pid=$!`, and use `kill $pid`";
const FOREGROUND: &str = "run it in the foreground and wait for it";
const STAY_INSIDE: &str = "work only on paths inside the workspace";

/// Programs that are not to be run. The last part of the id is the program's name.
static BLOCKED_COMMANDS: [Rule; 5] = [
    rule("shell.blocked_command.kill", SIGNALS, LET_IT_END),
    rule("shell.blocked_command.killall", BY_NAME, BY_PID),
    rule("shell.blocked_command.nohup", DETACHES, FOREGROUND),
    rule("shell.blocked_command.pkill", BY_NAME, BY_PID),
    rule("shell.blocked_command.setsid", DETACHES, FOREGROUND),
];
pub static FORCE_REMOVE: Rule = rule(
    "shell.recursive_force_remove",
    "deletes a whole tree and hides mistakes in its path",
    "use `rm -r` without `-f`",
);
pub static BACKGROUND: Rule = rule(
    "shell.background_process",
    "starts a background process, which is killed when the job ends",
    FOREGROUND,
);
pub static PROCESS_CONTROL: Rule = rule(
    "python.process_control",
    "can signal processes that are not the job's, or leave its session",
    "end a child with `Popen.terminate()`, and leave it in the job's session",
);
pub static DETACHED: Rule = rule("python.detached_process", DETACHES, FOREGROUND);
pub static CWD_OUTSIDE: Rule = rule(
    "path.cwd_outside_workspace",
    "is outside the workspace, so relative paths would be too",
    "start the command in a folder inside the workspace, or add this one with --root",
);
pub static REMOVE_OUTSIDE: Rule = rule(
    "path.destructive_outside_workspace",
    "deletes a tree outside the workspace",
    STAY_INSIDE,
);
pub static RISKY_TARGET: Rule = harm(
    "path.risky_target",
    "",
    "name a path inside the workspace or below /tmp, and write a variable in it as \"${name:?}\"; leave anything else to the user",
);
pub static REPOSITORY: Rule = harm(
    "path.repository",
    "",
    "name only the files and folders to remove, or work on a copy below /tmp",
);
pub static DEVICE_WRITE: Rule = harm(
    "system.device_write",
    "writes to a disk device",
    "write to an image file in the workspace, and leave real disks to the user",
);
pub static REWRITES_REMOTE: Rule = harm(
    "git.rewrites_remote",
    "can overwrite or delete commits on the remote",
    "push to a new branch or use `git push --force-with-lease`, and leave deleting remote branches to the user",
);
pub static DISCARDS_WORK: Rule = Rule {
    level: Level::Warn,
    ..harm(
        "git.discards_work",
        "can discard changes or commits that exist nowhere else",
        "first save them with `git stash -u` or on a branch",
    )
};

pub fn blocked_command(program: &[u8]) -> Option<&'static Rule> {
    BLOCKED_COMMANDS
        .iter()
        .find(|rule| &rule.id.as_bytes()[BLOCKED_COMMAND.len()..] == program)
}

fn rules() -> impl Iterator<Item = &'static Rule> {
    let others = [
        &FORCE_REMOVE,
        &BACKGROUND,
        &PROCESS_CONTROL,
        &DETACHED,
        &CWD_OUTSIDE,
        &REMOVE_OUTSIDE,
        &RISKY_TARGET,
        &REPOSITORY,
        &DEVICE_WRITE,
        &REWRITES_REMOTE,
        &DISCARDS_WORK,
    ];
    BLOCKED_COMMANDS.iter().chain(others)
}

/// The id of every rule.
pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    rules().map(|rule| rule.id)
}

/// A rule id, or a dotted prefix that covers several.
#[derive(Clone, Debug)]
pub struct RuleSet(String);

impl RuleSet {
    pub(crate) fn covers(&self, id: &str) -> bool {
        id.strip_prefix(&self.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl fmt::Display for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for RuleSet {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let set = Self(name.trim().to_ascii_lowercase());
        if rule_ids().any(|id| set.covers(id)) {
            return Ok(set);
        }
        let ids = rule_ids().collect::<Vec<_>>().join(", ");
        Err(format!(
            "expected a rule, or a prefix of one such as shell.blocked_command; the rules are {ids}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered(name: &str) -> usize {
        let set: RuleSet = name.parse().unwrap();
        rule_ids().filter(|id| set.covers(id)).count()
    }

    #[test]
    fn a_prefix_ends_at_a_dot() {
        assert_eq!(covered("shell.blocked_command.kill"), 1);
        assert_eq!(covered(" Shell.Blocked_Command "), 5);
        assert_eq!(covered("python"), 2);
        for name in ["", "shell.block", "kill", "shell.blocked_command.ls"] {
            assert!(name.parse::<RuleSet>().is_err(), "{name}");
        }
    }
}
