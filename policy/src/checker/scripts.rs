//! Checks the script files that code runs, including those that it has just written.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use super::Checker;
use crate::caps::{self, Cap};
use crate::command::Language;
use crate::command::printer::{self, Stream};
use crate::directory::{Directory, Place};
use crate::report::Origin;
use crate::script::{self, Script};
use crate::shell::{Simple, Step};
use crate::text::{Text, excerpt};
use crate::workspace::Target;

/// How many written files are remembered. A script past this count is read from the disk instead.
const MOST_DRAFTS: usize = 1000;

/// How a script is started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Run {
    /// By its own path. It may as well be a binary.
    Executed,
    Interpreted(Language),
}

/// The runs for which a script has been checked.
#[derive(Default)]
pub struct Runs {
    fingerprints: Vec<Vec<u8>>,
    /// Whether the literal rules have been applied. They find the same in every run.
    is_judged_literally: bool,
}

impl Runs {
    fn covers(&self, fingerprint: &Vec<u8>, origin: &Origin) -> bool {
        self.fingerprints.contains(fingerprint) && (self.is_judged_literally || origin.is_derived)
    }

    /// Adds a run. Returns the origin with which to check it, unless it has been checked.
    fn add(&mut self, fingerprint: Vec<u8>, origin: &Origin) -> Result<Option<Origin>, Cap> {
        if self.covers(&fingerprint, origin) {
            return Ok(None);
        }
        caps::CHOICES.admit(self.fingerprints.len() + 1)?;
        self.fingerprints.push(fingerprint);
        let origin = Origin {
            is_repeat: origin.is_repeat || self.is_judged_literally,
            ..origin.clone()
        };
        self.is_judged_literally |= !origin.is_derived;
        Ok(Some(origin))
    }
}

/// What the code being checked writes to a file.
pub struct Draft {
    /// `None` if that is not known.
    code: Option<Text>,
    runs: Runs,
    /// The file in which that text stands.
    file: Option<Rc<str>>,
    /// Whether it follows what the file holds now.
    appended: bool,
}

impl Run {
    fn language(self, head: &Text, by_name: Option<Language>) -> Option<Language> {
        match self {
            Self::Executed => script::language_of(head, by_name),
            Self::Interpreted(language) => Some(language),
        }
    }
}

impl Checker<'_> {
    pub(super) fn script(
        &mut self,
        word: &Text,
        run: Run,
        origin: &Origin,
        directory: &mut Directory,
    ) {
        let by_name = script::language_by_extension(word);
        // A path that is executed and has no script extension may be a binary, so it is not listed
        // as unchecked if it can't be read.
        let is_code = by_name.is_some() || run != Run::Executed;
        let line = word.line();
        let Target::Path(base, path) = self.workspace.locate(word, &directory.current) else {
            if is_code {
                let reason = format_args!(
                    "the place of the script `{}` is only known at run time",
                    excerpt(word)
                );
                self.report.list_unchecked(reason, origin, line);
            }
            return;
        };
        let path = base.join(path);
        let distant = origin.distant || origin.in_script || by_name.is_none();
        let origin = Origin {
            distant,
            in_script: true,
            ..origin
                .derived_if(word.is_derived() || directory.is_derived && !word.starts_with(b"/"))
        };
        if self.draft(word, run, &origin, directory) {
            return;
        }
        if !is_code && (script::is_installed(&path) || !self.workspace.contains(&path)) {
            return;
        }
        let (path, read) = match self.workspace.resolve(&path) {
            Ok(path) => {
                let read = self.read_script(&path, run, by_name, &origin, directory);
                (path, read)
            }
            Err(cap) => (path, Err(io::Error::other(format!("it is {cap}")))),
        };
        match read {
            Ok(Some((language, code, origin))) => {
                let origin = Origin {
                    file: Some(self.workspace.show(&path).into()),
                    ..origin
                };
                let start = self.report.position();
                self.code(language, &code, &origin, directory);
                self.report.end_script(start, line);
            }
            Ok(None) => {}
            Err(error) => self.report.list_unread_file(
                format_args!("the script was not read: {error}"),
                self.workspace.show(&path),
                line,
            ),
        }
    }

    /// Checks the file that `python -m name` runs, if it lies in the working directory.
    pub(super) fn module(&mut self, name: &Text, origin: &Origin, directory: &mut Directory) {
        let stem: Vec<u8> = name
            .iter()
            .map(|&b| if b == b'.' { b'/' } else { b })
            .collect();
        for suffix in ["/__main__.py", ".py"] {
            let word = Text::new(&[&stem, suffix.as_bytes()].concat(), name.line());
            if self
                .workspace
                .enter(&word, &directory.current)
                .is_some_and(|path| path.exists())
            {
                let origin = Origin {
                    distant: true,
                    ..origin.clone()
                };
                return self.script(
                    &word,
                    Run::Interpreted(Language::Python),
                    &origin,
                    directory,
                );
            }
        }
    }

    /// What the rules may judge differently from one run of a script to the next.
    fn fingerprint(&mut self, directory: &Directory) -> Vec<u8> {
        if !self.variables.afford(0) {
            return Vec::new();
        }
        let mut bytes = self.variables.fingerprint();
        bytes.extend(
            directory
                .current
                .iter()
                .flat_map(|path| path.as_os_str().as_bytes()),
        );
        self.variables.afford(bytes.len());
        bytes
    }

    /// The code at a resolved path. `None` if it is no script, or has been checked for such a run.
    fn read_script(
        &mut self,
        path: &Path,
        run: Run,
        by_name: Option<Language>,
        origin: &Origin,
        directory: &Directory,
    ) -> io::Result<Option<(Language, Text, Origin)>> {
        let opened = if self.workspace.contains(path) {
            Script::open(path)
        } else {
            Err(io::Error::other("it is outside the workspace"))
        };
        let script = match opened {
            Err(_) if run == Run::Executed && by_name.is_none() => return Ok(None),
            opened => opened?,
        };
        let Some(language) = run.language(&script.head(), by_name) else {
            return Ok(None);
        };
        let key = |distant| (path.to_path_buf(), language, distant);
        let fingerprint = self.fingerprint(directory);
        if self
            .seen
            .get(&key(false))
            .is_some_and(|runs| runs.covers(&fingerprint, origin))
        {
            return Ok(None);
        }
        let over = |cap| io::Error::other(format!("it is {cap}"));
        let runs = self.seen.entry(key(origin.distant)).or_default();
        let Some(origin) = runs.add(fingerprint, origin).map_err(over)? else {
            return Ok(None);
        };
        if runs.fingerprints.len() == 1 {
            self.files.spend(1).map_err(over)?;
        } else {
            self.files.spend(0).and(self.bytes.spend(0)).map_err(over)?;
        }
        Ok(Some((language, script.read(language)?, origin)))
    }

    /// Checks what the code wrote to the script `word`, and says whether that is all of it.
    fn draft(&mut self, word: &Text, run: Run, origin: &Origin, directory: &mut Directory) -> bool {
        if self.drafts.is_empty() {
            return false;
        }
        let mut fingerprint = self.fingerprint(directory);
        let Some(draft) = self
            .workspace
            .enter(word, &directory.current)
            .and_then(|path| self.drafts.get_mut(&path))
        else {
            return false;
        };
        let (file, appended) = (draft.file.clone(), draft.appended);
        let by_name = script::language_by_extension(word);
        let code = match &draft.code {
            Some(code) => {
                // Text that is appended makes it another script.
                fingerprint.extend(code.len().to_le_bytes());
                match draft.runs.add(fingerprint, origin) {
                    Ok(Some(origin)) => Some((code.clone(), origin)),
                    Ok(None) => return !appended,
                    Err(_) => None,
                }
            }
            None => None,
        };
        match code {
            Some((code, origin)) => {
                if let Some(language) = run.language(&code, by_name) {
                    self.code(language, &code, &Origin { file, ..origin }, directory);
                }
            }
            None if run == Run::Executed && by_name.is_none() => {}
            None => self.report.list_unchecked(
                format_args!("the script `{}` is written at run time", excerpt(word)),
                origin,
                word.line(),
            ),
        }
        !appended
    }

    /// Remembers the files that `command` writes, in case one is run later.
    pub(super) fn note_drafts(
        &mut self,
        command: &Simple,
        batch: &[Step],
        origin: &Origin,
        from: &Place,
    ) {
        let redirected = command
            .output
            .iter()
            .map(|output| (&output.path, output.append));
        let (teed, tee_appends) = printer::tee_files(&command.words).unwrap_or_default();
        for (word, append) in redirected.chain(teed.iter().take(8).map(|path| (path, tee_appends)))
        {
            if word.starts_with(b"/dev/") {
                continue;
            }
            let Some(path) = self.workspace.enter(word, from) else {
                continue;
            };
            let code = match printer::output(command, batch) {
                Stream::Text(code) if self.draft_bytes.spend(code.weight()).is_ok() => Some(code),
                _ => None,
            };
            let is_full = self.drafts.len() >= MOST_DRAFTS;
            match self.drafts.get_mut(&path) {
                None if is_full => {}
                Some(draft) if append && draft.file == origin.file => match (&mut draft.code, code)
                {
                    (Some(whole), Some(more)) => {
                        whole.append(&more);
                        draft.runs.is_judged_literally = false;
                    }
                    (whole, _) => *whole = None,
                },
                _ => {
                    _ = self.drafts.insert(
                        path,
                        Draft {
                            code,
                            runs: Runs::default(),
                            file: origin.file.clone(),
                            appended: append,
                        },
                    )
                }
            }
        }
    }
}
