//! `--fresh`: a new folder for the job to start in, and the files that enter and leave it.

use super::Scratch;
use super::copy_in::copy_in;
use super::copy_out::{CopiedOut, Destination, Reason};
use crate::accounts::User;
use crate::error::Error;
use crate::settings::{CopyIn, CopyOut, Fresh};
use rustix::fd::AsFd;
use std::path::PathBuf;

pub struct FreshFolder {
    pub folder: Scratch,
    copy_in: Vec<CopyIn>,
    copy_out: Vec<(CopyOut, Destination)>,
}

impl FreshFolder {
    /// Opens the places that files are to be copied out to, and changes nothing.
    pub fn open(fresh: &Fresh, path: PathBuf, user: Option<&User>) -> Result<Self, Error> {
        let with_destination = |file: &CopyOut| Ok((file.clone(), Destination::open(file)?));
        Ok(Self {
            folder: Scratch::at(path, user),
            copy_in: fresh.copy_in.clone(),
            copy_out: (fresh.copy_out.iter().map(with_destination))
                .collect::<Result<_, Error>>()?,
        })
    }

    /// Makes the folder and copies into it. That fails soon after `is_cancelled` turns true.
    pub fn fill(&self, is_cancelled: &dyn Fn() -> bool) -> Result<(), Error> {
        let (top, owner) = (self.folder.create()?, self.folder.owner);
        let mut sources = self.copy_in.iter();
        sources.try_for_each(|source| copy_in(source, top, owner, is_cancelled))
    }

    /// For a job that is gone. The files may take `room` bytes together.
    pub fn copy_out(&self, job_ran: bool, room: Option<u64>) -> Vec<CopiedOut> {
        let mut room = room.unwrap_or(u64::MAX);
        let copy = |(file, destination): &(CopyOut, Destination)| {
            let outcome = match self.folder.made.get() {
                Some(top) if job_ran => {
                    destination.receive(top.as_fd(), &file.name, self.folder.owner, room)
                }
                _ => Err(Reason::NotRun),
            };
            room -= outcome.as_ref().unwrap_or(&0);
            CopiedOut::new(file, outcome)
        };
        self.copy_out.iter().map(copy).collect()
    }
}
