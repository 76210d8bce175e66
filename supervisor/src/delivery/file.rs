//! The regular file that `--result` names. The job may have replaced it, or any folder above it.
//! Afterwards the path holds the true result, or nothing that reads as one.

use crate::accounts::User;
use crate::error::{Quoted, reason};
use crate::log::BestEffort;
use rustix::fd::OwnedFd;
use rustix::fs::{FileType, Mode, OFlags, Stat, fchmod, fstat, open, stat};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub fn same_file(one: &Stat, other: rustix::io::Result<Stat>) -> bool {
    other.is_ok_and(|other| (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino))
}

pub fn is_regular(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
}

pub struct ResultFile {
    file: File,
    mode: Mode,
    /// The directory that a relative path starts from.
    cwd: Option<OwnedFd>,
    /// Each way in which a caller may name it: with no symlinks, from the root, and as given.
    spellings: Vec<PathBuf>,
    /// The symlinks that these went through before the job ran, and what each resolved to.
    symlinks: Vec<(PathBuf, PathBuf)>,
}

impl ResultFile {
    pub fn new(file: OwnedFd, path: &Path) -> io::Result<Self> {
        let cwd = path
            .is_relative()
            .then(|| open(c".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()));
        // Resolving fails where a folder above the working directory is closed to us.
        let resolved = fs::canonicalize(path).ok();
        let absolute = resolved
            .as_ref()
            .and_then(|_| std::path::absolute(path).ok());
        let mut spellings: Vec<_> = [resolved, absolute, Some(path.into())]
            .into_iter()
            .flatten()
            .collect();
        spellings.dedup();
        let links = spellings
            .iter()
            .skip(1)
            .flat_map(|path| path.ancestors())
            .filter(|step| step.is_symlink());
        Ok(Self {
            symlinks: links
                .filter_map(|link| Some((link.into(), link.canonicalize().ok()?)))
                .collect(),
            spellings,
            mode: Mode::from_raw_mode(fstat(&file)?.st_mode),
            cwd: cwd.transpose()?,
            file: file.into(),
        })
    }

    /// The job is gone, so nothing changes these paths meanwhile.
    pub fn write(&self, line: &[u8], user: Option<&User>) -> io::Result<()> {
        fchmod(&self.file, self.mode).or_log("restore the mode of the result");
        let mut outcome = self
            .file
            .set_len(0)
            .and_then(|()| self.file.write_all_at(line, 0));
        self.cwd.as_ref().map_or(Ok(()), rustix::process::fchdir)?;
        let mut genuine = vec![fstat(&self.file)?];
        for (index, path) in self.spellings.iter().enumerate() {
            if genuine.iter().any(|file| same_file(file, stat(path))) {
                continue;
            }
            let replace = || self.replace(path, line);
            // Without CAP_DAC_OVERRIDE, only the job's user can change the job's folders.
            let replaced = replace().or_else(|error| match user {
                Some(user) if error.kind() == ErrorKind::PermissionDenied => {
                    user.with_file_access(replace)
                }
                _ => Err(error),
            });
            match replaced {
                Ok(file) => genuine.push(file),
                // The path as given decides. Another spelling of it may lead nowhere by now.
                Err(error)
                    if error.kind() == ErrorKind::NotFound && index + 1 < self.spellings.len() => {}
                Err(error) => {
                    let why = format!(
                        "the job changed the path {}: {}",
                        Quoted(path),
                        reason(error)
                    );
                    outcome = outcome.and(Err(io::Error::other(why)));
                }
            }
        }
        outcome
    }

    /// Puts a new file in place of whatever is at `path`.
    fn replace(&self, path: &Path, line: &[u8]) -> io::Result<Stat> {
        let mut reopened = ReopenedFolders::default();
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        for folder in folders.into_iter().rev().map(or_dot) {
            if folder.is_symlink() && !self.is_original_symlink(folder) {
                // Following it would let the job choose which file we overwrite.
                reopened.allow(parent_of(folder), WRITE_AND_SEARCH);
                fs::remove_file(folder)?;
                return Err(io::Error::other(format!(
                    "{} had become a symlink, which was removed",
                    Quoted(folder)
                )));
            }
            reopened.allow(folder, SEARCH);
        }
        reopened.allow(parent_of(path), WRITE_AND_SEARCH);
        if let Err(error) = fs::remove_file(path)
            && error.kind() != ErrorKind::NotFound
        {
            // Emptying it is next best. A hard link's other names may be anyone's file.
            if fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.nlink() == 1) {
                File::create(path).or_log("empty a forged result");
            }
            return Err(error);
        }
        let file = File::create_new(path)?;
        file.write_all_at(line, 0)?;
        Ok(fstat(&file)?)
    }

    fn is_original_symlink(&self, link: &Path) -> bool {
        let target = link.canonicalize().ok();
        self.symlinks
            .iter()
            .any(|(known, then)| known == link && target.as_ref() == Some(then))
    }
}

const SEARCH: u32 = 0o100;
const WRITE_AND_SEARCH: u32 = 0o300;

/// Folders whose owner the job had locked out. Their modes are put back on drop.
#[derive(Default)]
struct ReopenedFolders(Vec<(PathBuf, Permissions)>);

impl ReopenedFolders {
    fn allow(&mut self, folder: &Path, owner_bits: u32) {
        if let Ok(found) = fs::metadata(folder)
            && found.is_dir()
            && found.mode() & owner_bits != owner_bits
            && fs::set_permissions(folder, Permissions::from_mode(found.mode() | owner_bits))
                .is_ok()
        {
            self.0.push((folder.into(), found.permissions()));
        }
    }
}

impl Drop for ReopenedFolders {
    fn drop(&mut self) {
        for (folder, mode) in self.0.drain(..).rev() {
            fs::set_permissions(folder, mode).or_log("restore the mode of a folder");
        }
    }
}

fn or_dot(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    }
}

fn parent_of(path: &Path) -> &Path {
    or_dot(path.parent().unwrap_or(path))
}
