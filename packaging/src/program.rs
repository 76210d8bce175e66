//! Each binary's command line, read from the definitions that the binary itself uses.

use curfew_launcher::arguments::HELP;
use curfew_supervisor::cli::flags::{self, SECTIONS, SUBCOMMANDS};
use curfew_supervisor::cli::{Mode, help};

/// The name of the form that has no subcommand.
pub const RUN: &str = "run";

pub struct Program {
    pub name: &'static str,
    pub summary: &'static str,
    /// The other binary.
    pub partner: &'static str,
    /// What may follow the name.
    pub synopses: Vec<&'static str>,
    /// Each name and purpose.
    pub subcommands: Vec<(&'static str, &'static str)>,
    pub flags: Vec<Flag>,
    /// A paragraph on the flags' values.
    pub values: Option<&'static str>,
    pub exit_status: &'static str,
    pub examples: Vec<&'static str>,
}

#[derive(Default)]
pub struct Flag {
    pub heading: Option<&'static str>,
    /// With their dashes, the short one first.
    pub names: Vec<String>,
    /// What the help calls its value; empty for a switch.
    pub value: &'static str,
    pub help: String,
    pub default: Option<&'static str>,
    pub variable: Option<String>,
    /// [`RUN`] and the subcommands that take it.
    pub forms: Vec<&'static str>,
}

/// What can be offered for a flag's value.
pub enum Value {
    Absent,
    Free,
    File,
    Folder,
    OneOf(Vec<&'static str>),
}

impl Program {
    pub fn supervisor() -> Self {
        let flags = SECTIONS
            .iter()
            .flat_map(|(heading, flags)| flags.iter().map(|flag| Flag::from_table(heading, flag)));
        Self {
            name: "supervisor",
            summary: help::SUMMARY,
            partner: "launcher",
            synopses: vec![
                "[OPTION]... -- COMMAND [ARG]...",
                "[OPTION]... -c 'SHELL TEXT'",
                "SUBCOMMAND [OPTION]...",
            ],
            subcommands: SUBCOMMANDS.map(|(name, _, purpose)| (name, purpose)).into(),
            flags: flags.collect(),
            values: Some(help::VALUES),
            exit_status: after("Exit status: ", help::EXIT_STATUS),
            examples: help::EXAMPLES.into(),
        }
    }

    /// It has no table, to stay small, so its help is taken apart.
    pub fn launcher() -> Self {
        let paragraphs: Vec<_> = HELP.trim_end().split("\n\n").collect();
        let [usage, summary, options, exit_status, example] = paragraphs[..] else {
            panic!("the launcher's help no longer has five paragraphs");
        };
        let entries = after("  --", options).split("\n  --");
        Self {
            name: "launcher",
            summary,
            partner: "supervisor",
            synopses: vec![after("Usage: launcher ", usage)],
            subcommands: Vec::new(),
            flags: entries.flat_map(Flag::from_help).collect(),
            values: None,
            exit_status: after("Exit status: ", exit_status),
            examples: vec![after("Example: ", example)],
        }
    }

    pub fn forms(&self) -> impl Iterator<Item = &'static str> {
        self.subcommands.iter().map(|&(name, _)| name).chain([RUN])
    }

    pub fn flags_of(&self, form: &'static str) -> impl Iterator<Item = &Flag> {
        (self.flags.iter()).filter(move |flag| flag.forms.contains(&form))
    }
}

impl Flag {
    fn from_table(heading: &'static str, flag: &flags::Flag) -> Self {
        let short = flag.short.map(|letter| format!("-{letter}"));
        let mut names: Vec<_> = short.into_iter().chain([flag.name()]).collect();
        names.dedup();
        let forms = SUBCOMMANDS.iter().map(|&(name, mode, _)| (name, mode));
        let forms = forms.chain([(RUN, Mode::Run)]);
        Self {
            heading: Some(heading),
            names,
            value: flag.value,
            help: flag.help.into(),
            default: Some(flag.default).filter(|default| !default.is_empty()),
            variable: flag.has_variable().then(|| flag.variable()),
            forms: forms
                .filter_map(|(name, mode)| flag.applies_to(mode).then_some(name))
                .collect(),
        }
    }

    /// An entry is `NAME VALUE  help`, perhaps ending in `(--OTHER: when)`, or `NAME, --NAME`.
    fn from_help(entry: &'static str) -> Vec<Self> {
        let flag = |name: &str, value, help: &str| Self {
            names: vec![format!("--{name}")],
            value,
            help: help.split_whitespace().collect::<Vec<_>>().join(" "),
            forms: vec![RUN],
            ..Self::default()
        };
        let Some((usage, help)) = entry.split_once("  ") else {
            let printer = |name| flag(name, "", &format!("print the {name}"));
            return entry.split(", --").map(printer).collect();
        };
        let (name, value) = usage.split_once(' ').unwrap_or((usage, ""));
        let Some((help, variant)) = help.split_once(" (--") else {
            return vec![flag(name, value, help)];
        };
        let variant = variant.trim_end_matches(')').split_once(':');
        let (other, when) = variant.expect("a variant reads (--NAME: when)");
        let other = flag(other, value, &format!("{help},{when}"));
        vec![flag(name, value, help), other]
    }

    pub fn offers(&self) -> Value {
        match self.value {
            "" => Value::Absent,
            "FILE" | "PATH" => Value::File,
            "DIR" => Value::Folder,
            "RULE" => Value::OneOf(curfew_policy::rule_ids().collect()),
            choices if choices.contains('|') => Value::OneOf(choices.split('|').collect()),
            _ => Value::Free,
        }
    }
}

fn after(start: &str, text: &'static str) -> &'static str {
    let rest = text.strip_prefix(start);
    rest.unwrap_or_else(|| panic!("{text:?} no longer starts with {start:?}"))
}
