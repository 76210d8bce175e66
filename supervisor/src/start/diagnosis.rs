//! Explains a job whose command did not run.

use crate::command::Command;
use crate::denials::{Access, Judge, Obstacle};
use crate::error::{Error, Quoted, reason};
use crate::launch::launcher::MEND;
use crate::launch::{LaunchReport, Rlimits};
use crate::outcome::{Cause, Observations};
use crate::paths::Kind;
use crate::plan::Requirement;
use crate::plan::files::Level;
use crate::probe::{interpreter_of, search_path};
use crate::run::Run;
use curfew_common::note::Step;
use curfew_common::{VERSION, exit};
use rustix::io::Errno;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
enum LaunchError {
    #[error("the launcher {} {}: {MEND}", Quoted(.0), .1)]
    WrongLauncher(PathBuf, String),
    #[error("cannot run the launcher {} ({}): {MEND}", Quoted(.0), reason(*.1))]
    NoLauncher(PathBuf, Errno),
    #[error("cannot move the job into --cgroup ({}): the supervisor must itself run inside the tree that is delegated to this user", reason(*.0))]
    Cgroup(Errno),
    #[error("cannot set up the job's process: {}", reason(*.0))]
    Setup(Errno),
    #[error("cannot enter --cwd: {}", reason(*.0))]
    Directory(Errno),
    #[error("{need}, which was refused: {}{way_out}", reason(*errno))]
    Refused {
        need: &'static str,
        way_out: &'static str,
        errno: Errno,
    },
    #[error("the launcher could not apply {}, so the job did not run", Quoted(.0))]
    Rlimits(String),
}

/// Why the command did not run. If a rule kept it from that, this is added to `seen`.
pub fn unlaunched(run: &Run<'_>, launch: &LaunchReport, seen: &mut Observations) -> Cause {
    let wrong = |fault: &str| LaunchError::WrongLauncher(run.launcher.clone(), fault.into());
    for (step, errno) in Step::ALL
        .into_iter()
        .filter_map(|step| Some((step, launch.failure(step)?)))
    {
        let error = match step {
            Step::Command => return not_started(run, errno, seen),
            Step::Version => wrong(&format!("is not version {VERSION}")),
            Step::Cgroup => LaunchError::Cgroup(errno),
            Step::Setup => LaunchError::Setup(errno),
            Step::Directory => LaunchError::Directory(errno),
            Step::Launcher => LaunchError::NoLauncher(run.launcher.clone(), errno),
            _ => match launch
                .required
                .iter()
                .find(|required| required.step == step)
            {
                Some(&Requirement { need, way_out, .. }) => LaunchError::Refused {
                    need,
                    way_out,
                    errno,
                },
                None => continue,
            },
        };
        return Cause::Failed(Error::typed(error));
    }
    Cause::Failed(Error::typed(match &launch.rlimits {
        Rlimits::Missing => wrong("sent no report"),
        Rlimits::Unfinished | Rlimits::Invalid => wrong("sent a garbled report"),
        Rlimits::Read(report) if report["status"] == "applied" => {
            wrong("did not confirm the containment")
        }
        Rlimits::Read(report) => {
            let lists = ["failed", "unsupported"].map(|key| report[key].as_array());
            let names = lists
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|name| name.as_str());
            LaunchError::Rlimits(names.collect::<Vec<_>>().join(", "))
        }
    }))
}

fn not_started(run: &Run<'_>, errno: Errno, seen: &mut Observations) -> Cause {
    let name = run.command.program();
    let has = |byte| name.as_bytes().contains(&byte);
    let is_here = run.plan.cwd.join(name).is_file();
    let advice = match (obstacle_to(run, name.as_ref(), seen), errno) {
        (Some(obstacle), _) => format!("; {obstacle}"),
        (None, Errno::NOENT) if matches!(run.command, Command::Shell { .. }) => {
            "; --shell names the program that runs shell text".into()
        }
        (None, Errno::NOENT) if is_here && has(b'/') => {
            "; the file is there, so its interpreter is missing, or its #! line ends in CRLF".into()
        }
        (None, Errno::NOENT) if is_here => {
            "; to run a file in the working directory, put ./ before it".into()
        }
        (None, Errno::NOENT) if has(b' ') => "; to run shell text, use -c".into(),
        (None, _) => String::new(),
    };
    match errno {
        Errno::NOENT => Cause::NotStarted(
            exit::NOT_FOUND,
            format!("command not found: {}{advice}", Quoted(name)),
        ),
        _ => Cause::NotStarted(
            exit::CANNOT_RUN,
            format!("cannot run {}: {}{advice}", Quoted(name), reason(errno)),
        ),
    }
}

/// Notes a program on PATH that the job could not read, so that a later one of its name ran.
pub fn note_passed_over(run: &Run<'_>, seen: &mut Observations) {
    let rules = run.plan.files.as_ref();
    if rules.is_some_and(|rules| rules.level_at("/".as_ref()) < Level::Read) {
        obstacle_to(run, run.command.program().as_ref(), seen);
    }
}

/// What keeps the job from running a program, or the interpreter of a script.
fn obstacle_to(run: &Run<'_>, name: &Path, seen: &mut Observations) -> Option<String> {
    let (plan, mut judge) = (&run.plan, Judge::new(&run.plan, None));
    let mut program = name.to_owned();
    for _script_and_interpreter in 0..2 {
        let file = judge.resolve(&search_path(
            program.as_ref(),
            plan.environment.get("PATH"),
            &plan.cwd,
        )?)?;
        if file.kind != Kind::File {
            return None;
        }
        let shown = Quoted(&file.path);
        if file.path.metadata().ok()?.permissions().mode() & 0o111 == 0 {
            return Some(format!("{shown} is not executable: chmod +x makes it so"));
        }
        let mut obstacles = [Access::Execute, Access::Find]
            .into_iter()
            .filter_map(|access| judge.obstacle(&file.path, access, true));
        match obstacles.next() {
            Some(Obstacle::Permissions { path, owner }) => {
                let uid = plan.credentials.uid;
                let why = format!(
                    "the mode of {}, which belongs to uid {owner}, keeps the job's uid {uid} out: change it, or give --user {owner}",
                    Quoted(&path)
                );
                seen.closed_file = Some((path, owner));
                return Some(why);
            }
            Some(Obstacle::Rule(denial)) => {
                seen.denials.add(denial);
                return Some(match file.path.parent() == Some(&plan.cwd) {
                    true => format!(
                        "the job may not read its working directory {}: add it with --root, or with --read",
                        Quoted(&plan.cwd)
                    ),
                    false => format!("the job may not read {shown}: --read allows it"),
                });
            }
            None => program = interpreter_of(&file.path)?,
        }
    }
    None
}
