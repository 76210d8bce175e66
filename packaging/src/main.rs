//! Writes what a release holds besides the binaries, the clients' types and the page of flags. It is not shipped itself.

mod clients;
mod completion;
mod licences;
mod man;
mod program;
mod reference;

use program::Program;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str =
    "usage: curfew-packaging manuals DATE FOLDER | licences TARGET FOLDER | generate REPOSITORY";

fn main() -> ExitCode {
    let words: Vec<String> = env::args().skip(1).collect();
    let done = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["manuals", date, share] => write_manuals(date, share.as_ref()),
        ["licences", target, folder] => licences::collect(target, folder.as_ref()),
        ["generate", repository] => generate(repository.as_ref()),
        _ => Err(USAGE.into()),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("curfew-packaging: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Rewrites the files in the repository that are made from others.
fn generate(repository: &Path) -> Result<()> {
    clients::generate(repository)?;
    write(&repository.join("docs/flags.md"), reference::page())
}

/// Each file goes where its reader looks under a prefix's `share` folder.
fn write_manuals(date: &str, share: &Path) -> Result<()> {
    for program in [Program::supervisor(), Program::launcher()] {
        let name = program.name;
        #[rustfmt::skip]
        let files = [
            (format!("man/man1/{name}.1"), man::page(&program, date)),
            (format!("bash-completion/completions/{name}"), completion::bash(&program)),
            (format!("zsh/site-functions/_{name}"), completion::zsh(&program)),
            (format!("fish/vendor_completions.d/{name}.fish"), completion::fish(&program)),
        ];
        for (path, text) in files {
            write(&share.join(path), text)?;
        }
    }
    Ok(())
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, content));
    Ok(written.map_err(|why| format!("cannot write {}: {why}", path.display()))?)
}
