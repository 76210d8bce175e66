//! The flags that a client's caller can give.

use curfew_supervisor::cli::Mode;
use curfew_supervisor::cli::flags::{self, Flag};

/// The flags that each client gives by itself.
const CLIENTS_OWN: [&str; 4] = ["json", "die-with-parent", "parent", "session-fd"];

pub struct ClientOption {
    /// The flag's long name, without its dashes.
    pub name: String,
    pub help: String,
    /// What a value can be. It is empty for a switch.
    pub values: Vec<Value>,
    pub is_list: bool,
    /// The flag that is given if the option is false.
    pub negation: Option<String>,
    pub applies_to_check: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Duration,
    Path,
    Text,
    Integer,
    /// `NAME=VALUE`, which can be given as a mapping.
    Assignment,
    Word(&'static str),
}

/// Each flag, followed by its negation.
pub fn all() -> Vec<ClientOption> {
    let offered = flags::all().filter(|flag| {
        let is_setting = !flag.is_action || flag.long == "script";
        is_setting && flag.applies_to(Mode::Run) && !CLIENTS_OWN.contains(&flag.long)
    });
    offered
        .flat_map(|flag| [Some(option(flag)), negation(flag)])
        .flatten()
        .collect()
}

impl ClientOption {
    pub fn kind(&self) -> &'static str {
        match (self.values.is_empty(), self.is_list) {
            (true, _) => "switch",
            (false, false) => "single",
            (false, true) => "list",
        }
    }

    /// The clients join a list of CPUs into one value.
    pub fn takes_several(&self) -> bool {
        self.is_list || self.name == "cpus"
    }

    pub fn takes(&self, value: Value) -> bool {
        self.values.contains(&value)
    }
}

fn option(flag: &Flag) -> ClientOption {
    let default = match flag.default {
        "" => String::new(),
        default => format!(" (default: {default})"),
    };
    let usage = format!("{} {}", flag.name(), flag.value);
    ClientOption {
        name: flag.long.into(),
        help: format!("`{}`: {}{default}.", usage.trim_end(), flag.help),
        values: values(flag),
        is_list: flag.is_list,
        negation: flag.negation(),
        applies_to_check: flag.applies_to(Mode::Check),
    }
}

fn negation(flag: &Flag) -> Option<ClientOption> {
    let name = flag.negation()?;
    Some(ClientOption {
        help: format!("`--{name}`: undo `{}`.", flag.name()),
        name,
        values: Vec::new(),
        is_list: false,
        negation: flag.value.is_empty().then(|| flag.long.into()),
        applies_to_check: flag.applies_to(Mode::Check),
    })
}

fn values(flag: &Flag) -> Vec<Value> {
    let is_word = |choice: &str| !choice.contains(|letter: char| letter.is_ascii_uppercase());
    match flag.value {
        "" => Vec::new(),
        "TIME" => vec![Value::Duration],
        _ if flag.takes_path() => vec![Value::Path],
        value if value.contains('=') => vec![Value::Text, Value::Assignment],
        value if value.split('|').all(is_word) => value.split('|').map(Value::Word).collect(),
        "N" | "N|all" | "SIZE" | "LIST" | "USER[:GROUP]" | "SIG[,SIG]" => {
            vec![Value::Text, Value::Integer]
        }
        _ => vec![Value::Text],
    }
}
