//! Checks the effects of Python code.

use super::Checker;
use crate::caps;
use crate::command::Language;
use crate::command::printer::Stream;
use crate::command::tree::Sweep;
use crate::directory::Directory;
use crate::python::{self, Effect, Launch};
use crate::report::Origin;
use crate::text::Text;

impl Checker<'_> {
    pub(super) fn python(&mut self, text: &Text, origin: &Origin, directory: &mut Directory) {
        let mut outer = Vec::new();
        let effects = python::effects(text);
        let weight: usize = effects.iter().map(|(_, effect)| effect.weight()).sum();
        self.held += weight;
        let here = Text::new(b".", 1);
        let mut places = vec![directory.absolute(&here)];
        for (line, mut effect) in effects {
            for text in effect.texts_mut() {
                if let Some(filled) =
                    python::fill_places(text, &places, |bytes| self.variables.afford(bytes))
                {
                    *text = filled;
                }
            }
            match effect {
                Effect::Breaks(rule, what) => {
                    self.report.add_finding(rule, what, origin, Some(line))
                }
                Effect::RemovesTree(target) => {
                    let tool = "shutil.rmtree";
                    self.removal(
                        tool,
                        &target.as_written(),
                        origin,
                        directory.as_written(),
                        line,
                    );
                    self.sweep(Sweep::removal(tool), &target, origin, directory, line);
                }
                Effect::Writes(file) => self.write(
                    || format!("opening {}", file.spelled()),
                    &file,
                    false,
                    origin,
                    directory,
                ),
                Effect::Launches(launch) => self.launch(*launch, origin, directory),
                Effect::Evaluates(code) => self.code(Language::Python, &code, origin, directory),
                Effect::ChangesDirectory(to) => {
                    self.change_directory(&to, directory);
                    if places.len() <= caps::PYTHON_PLACES.most {
                        places.push(directory.absolute(&here));
                    }
                }
                Effect::EntersFunction => outer.push(directory.clone()),
                Effect::LeavesFunction => *directory = outer.pop().unwrap_or_default(),
                Effect::Unreadable(reason) => self.report.list_unchecked(reason, origin, line),
            }
        }
        self.held -= weight;
    }

    fn launch(&mut self, launch: Launch, origin: &Origin, from: &Directory) {
        let mut directory = self.child_directory(launch.cwd.as_ref(), from);
        let stdin = || launch.input.clone().map_or(Stream::Inherited, Stream::Text);
        self.command(&launch.words, &stdin, origin, &mut directory);
    }
}
