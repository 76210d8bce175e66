//! The shell's variables and positional parameters, scope by scope.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::branches::Fork;
use crate::caps::{self, Budget, Cap};
use crate::hole::{Emptiness, Hole, Kind};
use crate::shell::{Scope, assigned_names, name_length};
use crate::text::{Text, listed};
use crate::workspace::Workspace;

/// Each value that a variable may have, as after a branch or in a loop.
pub(super) type Choices = Rc<[Text]>;

#[derive(Clone, Default)]
pub(super) struct Variable {
    /// Empty if it is unset.
    pub choices: Choices,
    /// The [`State::level`] of the shell that set it.
    pub level: usize,
    pub exported: bool,
    /// Whether its choices are the items of a `for` loop.
    pub is_loop: bool,
}

/// The shell or the login sets these.
const ALWAYS_SET: &str = "0 $ # ? ! RANDOM UID EUID PPID BASHPID USER LOGNAME HOSTNAME PWD OLDPWD PATH BASH_SOURCE OPTARG";

pub struct Variables<'a> {
    pub(super) roots: &'a [PathBuf],
    values: BTreeMap<Vec<u8>, Variable>,
    /// The names that stand before a `=` anywhere in the code.
    assigned_somewhere: BTreeSet<Vec<u8>>,
    pub(super) state: State,
    pub(super) frames: Vec<Frame>,
    pub(super) forks: Vec<Fork>,
    /// Whether the commands are the condition of a `while` loop.
    pub in_while_condition: bool,
    /// How many times an exported variable has been set.
    exports: usize,
    budget: Budget,
    /// Whether the caller has heard that the budget is spent.
    reported: bool,
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// `$0`, `$1` and so on, if they are known.
    pub arguments: Option<Rc<[Text]>>,
    /// `set -u`, under which an unset variable ends the shell.
    nounset: bool,
    /// `set -e`
    errexit: bool,
    /// `set -a`
    allexport: bool,
    /// How many interpreters lie between the job's command and this one.
    level: usize,
    /// A number that differs whenever the exported variables do.
    environment: usize,
    /// Whether the code runs later than it stands, as a function or a trap does.
    deferred: bool,
    /// Whether code that may not have been read has had the chance to set variables.
    may_have_more: bool,
}

pub(super) struct Frame {
    /// What each variable that was set in this scope held before it.
    earlier: BTreeMap<Vec<u8>, Option<Variable>>,
    state: State,
    /// Whether it is the part of an and-or list after an operator.
    pub is_and_or: bool,
}

impl<'a> Variables<'a> {
    pub fn new(workspace: &Workspace<'a>) -> Self {
        let mut variables = Self {
            roots: workspace.roots,
            values: BTreeMap::new(),
            assigned_somewhere: BTreeSet::new(),
            state: State::default(),
            frames: Vec::new(),
            forks: Vec::new(),
            in_while_condition: false,
            exports: 0,
            budget: Budget::new(caps::EXPANDED_BYTES),
            reported: false,
        };
        let home = workspace.home.or(Some(Path::new("~")));
        let shell = Some(Path::new("sh"));
        for (name, path) in [
            ("HOME", home),
            ("TMPDIR", workspace.scratch.or(workspace.tmpdir)),
            ("SHELL", shell),
        ] {
            let value = path.map(|path| Text::new(path.as_os_str().as_bytes(), 1));
            variables.set(name.as_bytes(), Vec::from_iter(value));
            variables.export(name.as_bytes());
        }
        variables
    }

    /// Pays for `bytes` of memory or work. Once that fails, no value is known any more.
    pub fn afford(&mut self, bytes: usize) -> bool {
        self.budget.spend(bytes).is_ok()
    }

    /// The cap that has been passed, the first time that it is asked for.
    pub fn take_overrun(&mut self) -> Option<Cap> {
        let cap = self.budget.spend(0).err()?;
        (!std::mem::replace(&mut self.reported, true)).then_some(cap)
    }

    /// Notes the names that `code` assigns, which a function may use before the line that does so.
    pub fn survey(&mut self, code: &[u8]) {
        for word in code.split(|byte| b" \t\n;(&|".contains(byte)) {
            let (name, rest) = word.split_at(name_length(word));
            if rest.starts_with(b"=")
                && !self.assigned_somewhere.contains(name)
                && self.afford(name.len() + size_of::<Text>())
            {
                self.assigned_somewhere.insert(name.into());
            }
        }
    }

    /// Gives `name` one of `choices`, which are expanded. With none it becomes unset.
    pub fn set(&mut self, name: &[u8], choices: Vec<Text>) {
        let variable = self.holding(name, choices);
        self.store(name, variable, false);
    }

    /// Gives the variable of a `for` loop its values. An expansion that is empty gives it none.
    pub fn set_loop(&mut self, name: &[u8], values: Vec<Text>) {
        let variable = Variable {
            is_loop: true,
            ..self.holding(name, values)
        };
        self.store(name, variable, true);
        self.require(name);
    }

    pub fn export(&mut self, name: &[u8]) {
        let variable = Variable {
            exported: true,
            ..self.visible(name).cloned().unwrap_or_default()
        };
        self.store(name, variable, false);
    }

    /// What `name` would be if it were given `choices`.
    pub(super) fn holding(&self, name: &[u8], mut choices: Vec<Text>) -> Variable {
        choices.retain(|choice| !choice.is_empty());
        // One past the cap shows that there are more.
        choices.truncate(caps::CHOICES.most + 1);
        Variable {
            choices: choices.into(),
            level: self.state.level,
            exported: self.state.allexport || self.visible(name).is_some_and(|it| it.exported),
            is_loop: false,
        }
    }

    /// If `outlasts_list`, the change does not count as one that `&&` or `||` may skip.
    pub(super) fn store(&mut self, name: &[u8], variable: Variable, outlasts_list: bool) {
        let weight = variable.choices.iter().map(Text::weight).sum::<usize>();
        if !self.afford(weight + 2 * (name.len() + size_of::<Text>())) {
            return;
        }
        if variable.exported {
            self.exports += 1;
            self.state.environment = self.exports;
        }
        let earlier = self.values.insert(name.into(), variable);
        let is_owner = |frame: &&mut Frame| {
            !(outlasts_list && frame.is_and_or) || frame.earlier.contains_key(name)
        };
        if let Some(frame) = self.frames.iter_mut().rfind(is_owner) {
            frame.earlier.entry(name.into()).or_insert(earlier);
        }
    }

    /// The variable, unless it belongs to a parent shell that has not exported it.
    pub(super) fn visible(&self, name: &[u8]) -> Option<&Variable> {
        self.values
            .get(name)
            .filter(|it| it.exported || it.level == self.state.level)
    }

    /// What tells one run of a script from another: its arguments and its environment.
    pub fn fingerprint(&self) -> Vec<u8> {
        let mut bytes = self.state.environment.to_le_bytes().to_vec();
        for word in self
            .state
            .arguments
            .iter()
            .flat_map(|all| all.iter().skip(1))
        {
            bytes.extend(word.len().to_le_bytes());
            bytes.extend(word.iter());
            bytes.extend(word.holes().iter().map(|(_, hole)| hole.emptiness() as u8));
        }
        bytes
    }

    pub fn exits_on_error(&self) -> bool {
        self.state.errexit
    }

    pub fn set_unknown(&mut self, name: &[u8], emptiness: Emptiness) {
        self.set(name, vec![unknown_value(name, emptiness)]);
    }

    /// The values of `name`, or else how likely it is to be empty.
    pub(super) fn get(&self, name: &[u8]) -> Result<Choices, Emptiness> {
        match self.visible(name) {
            Some(variable) if !variable.choices.is_empty() => Ok(variable.choices.clone()),
            _ => Err(self.emptiness_without_value(name)),
        }
    }

    /// How likely `name` is to be empty if the code has given it no value.
    pub(super) fn emptiness_without_value(&self, name: &[u8]) -> Emptiness {
        let is_named = name_length(name) > 0;
        let is_set_later = !is_named || self.assigned_somewhere.contains(name);
        if listed(name, ALWAYS_SET) || self.state.nounset || self.state.deferred && is_set_later {
            Emptiness::Never
        } else if is_named && !self.state.may_have_more {
            Emptiness::Unset
        } else {
            Emptiness::OnFailure
        }
    }

    /// Takes the variable in `$name` or `x$name` as not empty from now on, since the code tests it.
    pub fn note_test(&mut self, word: &Text) {
        if let ([_] | [b'x' | b'X', _], [(_, hole)]) = (&word[..], word.holes())
            && let Kind::Parameter(name, _) = &hole.kind
        {
            self.require(name);
        }
    }

    pub(super) fn require(&mut self, name: &[u8]) {
        let not_empty = || unknown_value(name, Emptiness::Never);
        let variable = match self.get(name) {
            Ok(choices) if !choices.iter().any(may_be_empty) => return,
            Ok(choices) => {
                let required = |choice: &Text| {
                    if may_be_empty(choice) {
                        not_empty()
                    } else {
                        choice.clone()
                    }
                };
                self.holding(name, choices.iter().map(required).collect())
            }
            Err(Emptiness::Never) => return,
            // A value that the code did not give comes from the environment.
            Err(_) => Variable {
                exported: name_length(name) > 0,
                ..self.holding(name, vec![not_empty()])
            },
        };
        self.store(name, variable, true);
    }

    /// Follows a builtin that changes variables. `arguments` are expanded.
    pub fn run_builtin(&mut self, name: &[u8], arguments: &[Text]) {
        let names = arguments
            .iter()
            .filter(|word| name_length(word) == word.len());
        match name {
            b"export" | b"local" | b"declare" | b"typeset" | b"readonly" => {
                let has_x = |word: &Text| word.starts_with(b"-") && word.contains(&b'x');
                self.assign_words(arguments, name == b"export" || arguments.iter().any(has_x))
            }
            b"let" => {
                for name in arguments.iter().flat_map(|word| assigned_names(word)) {
                    self.set_unknown(name, Emptiness::Never);
                }
            }
            b"printf" => {
                if let [option, name, ..] = arguments
                    && option.is("-v")
                {
                    self.set_unknown(name, Emptiness::Never);
                }
            }
            b"read" | b"mapfile" | b"readarray" | b"getopts" => {
                // The body of `while read` runs only after a read that succeeded.
                let emptiness = if self.in_while_condition {
                    Emptiness::Never
                } else {
                    Emptiness::OnFailure
                };
                names.for_each(|name| self.set_unknown(name, emptiness));
            }
            b"unset" => names.for_each(|name| self.set(name, Vec::new())),
            b"shift" => self.state.arguments = None,
            b"set" => {
                self.read_shell_options(arguments);
                let is_operand = |word: &Text| {
                    !matches!(word[..], [b'-' | b'+', b'a'..=b'z' | b'A'..=b'Z', ..])
                        && !listed(word, "pipefail errexit nounset xtrace allexport")
                };
                if arguments.iter().any(is_operand) {
                    self.state.arguments = None;
                }
            }
            _ => {}
        }
    }

    /// Follows the `NAME=VALUE` among `words`, which are expanded. A bare `NAME` is only exported.
    pub fn assign_words(&mut self, words: &[Text], exports: bool) {
        for word in words {
            let name = &word[..name_length(word)];
            if name.is_empty() {
                continue;
            }
            if word.get(name.len()) == Some(&b'=') {
                let value = self.with_home(word.slice(name.len() + 1..word.len()));
                self.set(name, vec![value]);
            }
            if exports {
                self.export(name);
            }
        }
    }

    /// `word`, with the value of `HOME` for a leading `~`.
    pub fn with_home(&mut self, word: Text) -> Text {
        if word.quoted_tilde || !matches!(word[..], [b'~'] | [b'~', b'/', ..]) {
            return word;
        }
        let Ok(home) = self.get(b"HOME") else {
            return word;
        };
        let mut path = match self.afford(home[0].weight()) {
            true => home[0].on_line(word.line()),
            false => Text::hole(word.line()),
        };
        path.copy(&word, 1..word.len());
        path
    }

    fn read_shell_options(&mut self, options: &[Text]) {
        let mut turns_on = true;
        for word in options.iter().take_while(|word| !word.is("--")) {
            let letters = match &word[..] {
                [b'-', b'-', ..] => continue,
                [sign @ (b'-' | b'+'), letters @ ..] => {
                    turns_on = *sign == b'-';
                    letters
                }
                b"nounset" => b"u",
                b"errexit" => b"e",
                b"allexport" => b"a",
                _ => continue,
            };
            for letter in letters {
                match letter {
                    b'u' => self.state.nounset = turns_on,
                    b'e' => self.state.errexit = turns_on,
                    b'a' => self.state.allexport = turns_on,
                    _ => {}
                }
            }
        }
    }

    /// How many scopes are open, for [`Self::leave_to`].
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    pub fn enter(&mut self) {
        self.frames.push(Frame {
            earlier: BTreeMap::new(),
            is_and_or: false,
            state: self.state.clone(),
        });
    }

    /// Enters the scope of a new interpreter, with its `options`, and its `arguments` from `$0` on.
    pub fn enter_program(&mut self, options: &[Text], arguments: &[Text]) {
        self.enter();
        let is_known = arguments.len() > 1 && self.afford(arguments.iter().map(Text::weight).sum());
        self.state = State {
            arguments: is_known.then(|| arguments.into()),
            level: self.state.level + 1,
            environment: self.state.environment,
            ..State::default()
        };
        self.read_shell_options(options);
    }

    /// Notes that `source` or `eval` may have set any variable.
    pub fn note_foreign_code(&mut self) {
        self.state.may_have_more = true;
    }

    /// Marks the innermost scope as code that runs later, with arguments of its own.
    pub fn defer(&mut self) {
        self.state.deferred = true;
        self.state.arguments = None;
    }

    /// Leaves the scopes of child processes.
    pub fn leave_to(&mut self, depth: usize) {
        while self.depth() > depth {
            self.leave(Scope::Apart);
        }
    }

    pub fn leave(&mut self, scope: Scope) {
        let Some(frame) = self.frames.pop() else {
            return;
        };
        let ends_function = self.state.deferred && !frame.state.deferred;
        if scope == Scope::Apart {
            self.state = frame.state;
        }
        while self
            .forks
            .pop_if(|fork| fork.depth > self.frames.len())
            .is_some()
        {}
        let is_branch = scope == Scope::Conditional && self.count_branch();
        for (name, earlier) in frame.earlier {
            let inner = match earlier {
                Some(variable) => self.values.insert(name.clone(), variable),
                None => self.values.remove(&name),
            };
            let (inner, earlier) = (
                inner.unwrap_or_default(),
                self.get(&name).unwrap_or_default(),
            );
            let mut choices = inner.choices.to_vec();
            match scope {
                // A function may be called, and then gives a value to a variable that had none.
                Scope::Apart if ends_function && earlier.is_empty() => {
                    choices = vec![unknown_value(&name, Emptiness::Never)]
                }
                Scope::Apart if ends_function && inner.exported => choices = earlier.to_vec(),
                Scope::Apart => continue,
                Scope::Conditional => {
                    if is_branch {
                        self.note_branch_value(&name, &choices, &earlier);
                    }
                    choices.extend(earlier.iter().cloned());
                }
                Scope::Inline => {}
            }
            let mut variable = self.holding(&name, choices);
            variable.exported |= inner.exported;
            self.store(&name, variable, false);
        }
    }
}

pub(super) fn unknown_value(name: &[u8], emptiness: Emptiness) -> Text {
    let spelling = format!("${}", crate::text::excerpt(name));
    Text::of_hole(Hole::unknown(&spelling, emptiness), 1)
}

pub(super) fn may_be_empty(value: &Text) -> bool {
    let hole = value.sole_hole();
    hole.is_some_and(|hole| hole.emptiness() > Emptiness::Never)
}
