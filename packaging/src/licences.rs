//! The licences of the crates that are linked into the pair.

use crate::{Result, write};
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    /// `None` for our own.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Writes a folder for each crate, with a summary and the licence files that it came with.
pub fn collect(target: &str, folder: &Path) -> Result<()> {
    let linked = cargo(&format!(
        "tree --locked --target {target} -p curfew-launcher -p curfew-supervisor \
         --edges normal,no-proc-macro --prefix none"
    ))?;
    let metadata = cargo(&format!(
        "metadata --locked --format-version 1 --filter-platform {target}"
    ))?;
    let Metadata { packages } = serde_json::from_str(&metadata)?;
    for package in packages.iter().filter(|package| package.source.is_some()) {
        let Package { name, version, .. } = package;
        let line = format!("{name} v{version}");
        if linked.lines().any(|linked| linked == line) {
            copy(package, &folder.join(format!("{name}-{version}")))?;
        }
    }
    Ok(())
}

fn copy(package: &Package, folder: &Path) -> Result<()> {
    let name = &package.name;
    let licence = (package.license.as_ref()).ok_or(format!("{name} names no licence"))?;
    let mut summary = format!("{name} {}\nLicence: {licence}\n", package.version);
    for author in &package.authors {
        summary += &format!("Author: {author}\n");
    }

    let source = package.manifest_path.with_file_name("");
    let files = notices(&source)?;
    for file in &files {
        write(&folder.join(file.strip_prefix(&source)?), fs::read(file)?)?;
    }
    if files.is_empty() {
        if licence.contains(" AND ") || !licence.split([' ', '/']).any(|id| id == "MIT") {
            return Err(format!("{name} comes without the text of {licence}").into());
        }
        summary += "It comes without a licence file. The terms are in ../../rust/MIT.txt\n";
    }
    write(&folder.join("SUMMARY"), summary)
}

fn notices(folder: &Path) -> Result<Vec<PathBuf>> {
    const STARTS: [&str; 5] = ["licen", "unlicen", "copying", "copyright", "notice"];
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if entry.file_type()?.is_dir() {
            found.extend(notices(&entry.path())?);
        } else if STARTS.iter().any(|start| name.starts_with(start)) {
            found.push(entry.path());
        }
    }
    Ok(found)
}

fn cargo(arguments: &str) -> Result<String> {
    let output = Command::new("cargo")
        .args(arguments.split(' '))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("cargo {arguments} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
