//! The rules, and the names by which `--allow` lifts them.

use std::str::FromStr;

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    /// Why it matters, as a clause that follows what was found.
    pub why: &'static str,
}

const fn rule(id: &'static str, why: &'static str) -> Rule {
    Rule { id, why }
}

const BLOCKED_COMMAND: &str = "shell.blocked_command.";
const SIGNALS: &str = "can signal processes that are not the job's";
const BY_NAME: &str = "signals processes by name, the job's or not";
const DETACHES: &str = "detaches a process, which is still killed when the job ends";

/// Programs that are not to be run. The last part of the id is the program's name.
static BLOCKED_COMMANDS: [Rule; 5] = [
    rule("shell.blocked_command.kill", SIGNALS),
    rule("shell.blocked_command.killall", BY_NAME),
    rule("shell.blocked_command.nohup", DETACHES),
    rule("shell.blocked_command.pkill", BY_NAME),
    rule("shell.blocked_command.setsid", DETACHES),
];
pub static FORCE_REMOVE: Rule = rule(
    "shell.recursive_force_remove",
    "deletes a whole tree and hides mistakes in its path",
);
pub static BACKGROUND: Rule = rule(
    "shell.background_process",
    "starts a background process, which is killed when the job ends",
);
pub static PROCESS_CONTROL: Rule = rule(
    "python.process_control",
    "can signal processes that are not the job's, or leave its session",
);
pub static DETACHED: Rule = rule("python.detached_process", DETACHES);
pub static CWD_OUTSIDE: Rule = rule(
    "path.cwd_outside_workspace",
    "is outside the workspace, so relative paths would be too",
);
pub static REMOVE_OUTSIDE: Rule = rule(
    "path.destructive_outside_workspace",
    "deletes a tree outside the workspace",
);

pub fn blocked_command(program: &[u8]) -> Option<&'static Rule> {
    BLOCKED_COMMANDS
        .iter()
        .find(|rule| &rule.id.as_bytes()[BLOCKED_COMMAND.len()..] == program)
}

/// The id of every rule.
pub fn rule_ids() -> impl Iterator<Item = &'static str> {
    let others = [
        &FORCE_REMOVE,
        &BACKGROUND,
        &PROCESS_CONTROL,
        &DETACHED,
        &CWD_OUTSIDE,
        &REMOVE_OUTSIDE,
    ];
    BLOCKED_COMMANDS.iter().chain(others).map(|rule| rule.id)
}

/// A rule id, or a dotted prefix that covers several.
#[derive(Clone, Debug)]
pub struct Allow(String);

impl Allow {
    pub(crate) fn covers(&self, id: &str) -> bool {
        id.strip_prefix(&self.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl FromStr for Allow {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let allow = Self(name.trim().to_ascii_lowercase());
        if rule_ids().any(|id| allow.covers(id)) {
            return Ok(allow);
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
        let allow: Allow = name.parse().unwrap();
        rule_ids().filter(|id| allow.covers(id)).count()
    }

    #[test]
    fn a_prefix_ends_at_a_dot() {
        assert_eq!(covered("shell.blocked_command.kill"), 1);
        assert_eq!(covered(" Shell.Blocked_Command "), 5);
        assert_eq!(covered("python"), 2);
        for name in ["", "shell.block", "kill", "shell.blocked_command.ls"] {
            assert!(name.parse::<Allow>().is_err(), "{name}");
        }
    }
}
