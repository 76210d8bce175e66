//! One run of a job: its spec, and what the front found out or set up before it forked the keeper.

use crate::contain::Isolation;
use crate::error::Error;
use crate::result::ResultWriter;
use crate::scratch::{FreshFolder, Scratch};
use crate::spec::{Command, JobSpec};
use crate::sys::spawn::Group;
use crate::terminal::{StopReports, Terminal};
use crate::track::Cgroup;
use rustix::fd::BorrowedFd;
use rustix::process::Pid;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The front process, and the group that it shares with the caller.
#[derive(Clone, Copy)]
pub struct Front {
    pub pid: Pid,
    pub group: Option<Pid>,
}

pub struct RunContext<'a> {
    pub spec: &'a JobSpec,
    pub command: &'a Command,
    pub result_writer: &'a ResultWriter,
    pub launcher: PathBuf,
    pub scratch: Option<Scratch>,
    /// It outlasts [`Self::tidy`], until its files have been copied out.
    pub fresh: Option<FreshFolder>,
    /// The keeper makes it, since nobody would remove one that a front made just before its SIGKILL.
    pub cgroup: OnceCell<Rc<Cgroup>>,
    /// The file of `--tee`.
    pub tee: Option<BorrowedFd<'static>>,
    /// Whether that file holds something that the copy is to replace.
    pub tee_has_old_content: bool,
    /// The terminal on stdin, under `-i`.
    pub terminal: Option<Terminal>,
    /// Whether the job gets a pty, whose session the keeper leads.
    pub has_pty: bool,
    /// Present exactly if there is a [`Self::job_control_terminal`].
    pub stop_reports: Option<StopReports>,
    pub front: Front,
    /// Set as the keeper is forked, if `--isolate` asks: its namespaces, or why it has none.
    pub isolated: OnceCell<Result<Isolation, Error>>,
}

impl RunContext<'_> {
    /// Only the keeper has it.
    pub fn isolation(&self) -> Option<&Isolation> {
        self.isolated.get()?.as_ref().ok()
    }

    pub fn scratch_path(&self) -> Option<&Path> {
        self.scratch.as_ref().map(Scratch::path)
    }

    /// The folders that exist for this job alone.
    pub fn own_folders(&self) -> impl Iterator<Item = &Scratch> {
        let fresh = self.fresh.iter().map(|fresh| &fresh.folder);
        self.scratch.iter().chain(fresh)
    }

    /// Removes the cgroup and the scratch folder, once the job is gone.
    pub fn tidy(&self) -> Result<(), String> {
        let cgroup = self.cgroup.get().map_or(Ok(()), |cgroup| cgroup.remove());
        cgroup.and(self.scratch.as_ref().map_or(Ok(()), Scratch::remove))
    }

    /// The caller's controlling terminal, if the job is to have its foreground or its keys.
    pub fn job_control_terminal(&self) -> Option<&Terminal> {
        // A foreground group that we can't name is one that we could not give back.
        let lends = !self.spec.same_group && self.front.group.is_some();
        self.terminal
            .as_ref()
            .filter(|terminal| terminal.controlling && (lends || self.has_pty))
    }

    /// The process group that the job starts in.
    pub fn group(&self) -> Group {
        self.group_if(self.isolation().is_some())
    }

    fn group_if(&self, isolated: bool) -> Group {
        let terminal = self.terminal.as_ref();
        // Inside a PID namespace the caller's group has no number, so the job could only inherit it
        // from a keeper that a SIGKILL to that group would hit too. Only a terminal is worth that.
        let same_group = self.spec.same_group && !isolated;
        if self.has_pty || self.job_control_terminal().is_some() {
            let foreground = terminal.is_none_or(|terminal| terminal.given_at_start);
            Group::Terminal { foreground }
        } else if same_group || terminal.is_some_and(|terminal| terminal.controlling) {
            Group::Callers(self.front.group.filter(|_| !isolated))
        } else {
            Group::Session
        }
    }

    /// The keeper does this before it makes anything, so that it outlives a SIGKILL to that group.
    pub fn leave_callers_group(&self, isolated: bool) {
        if self.has_pty {
            let _ = rustix::process::setsid();
        } else if self.group_if(isolated) != Group::Callers(None) {
            // The job can only inherit a group that we can't name, so then we stay in it.
            let _ = rustix::process::setpgid(None, None);
        }
    }
}
