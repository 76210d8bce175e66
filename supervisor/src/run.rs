//! One run of a job: its plan, and what the front set up for it before it forked the keeper.

use crate::command::Command;
use crate::delivery::ResultWriter;
use crate::error::Error;
use crate::git::Guard;
use crate::host::Host;
use crate::output::TeeFile;
use crate::plan::files::Level;
use crate::plan::{Plan, plan};
use crate::sandbox::Front;
use crate::scratch::{FreshFolder, Scratch, WritablePaths};
use crate::session::Session;
use crate::settings::Settings;
use crate::terminal::{StopReports, Terminal};
use crate::track::Cgroup;
use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct Run<'a> {
    pub settings: &'a Settings,
    pub command: &'a Command,
    pub session: Option<Session>,
    pub host: Host,
    pub plan: Plan,
    pub resources: Resources,
    pub result_writer: &'a ResultWriter,
    pub launcher: PathBuf,
    pub tee: Option<TeeFile>,
    /// The terminal on stdin, under `-i`.
    pub terminal: Option<Terminal>,
    /// Present exactly if the plan has job control.
    pub stop_reports: Option<StopReports>,
    pub front: Front,
}

impl Run<'_> {
    /// For when the host has turned out to lack something.
    pub fn plan_again(&mut self) -> Result<(), Error> {
        self.plan = plan(self.settings, &self.host)?;
        Ok(())
    }
}

/// What exists for this job alone. The front names each and the keeper makes it, so that either can
/// remove it.
pub struct Resources {
    pub scratch: Option<Scratch>,
    /// It outlasts [`Self::tidy`], until its files have been copied out.
    pub fresh: Option<FreshFolder>,
    pub writable: WritablePaths,
    /// Only the keeper has it.
    pub cgroup: OnceCell<Rc<Cgroup>>,
    pub git: Option<RefCell<Guard>>,
}

impl Resources {
    pub fn name(settings: &Settings, host: &Host, plan: &Plan) -> Result<Self, Error> {
        let user = settings.user.as_ref();
        let guard = |named: &Vec<PathBuf>| {
            let rules = plan.files.clone();
            let may_write = move |path: &Path| {
                rules
                    .as_ref()
                    .is_none_or(|rules| rules.level_at(path) == Level::Write)
            };
            Guard::new(
                plan.roots.clone(),
                host.places.git_folders.clone(),
                named.clone(),
                Box::new(may_write),
            )
            .into()
        };
        Ok(Self {
            scratch: plan.scratch.clone().map(|path| Scratch::at(path, user)),
            fresh: settings
                .fresh
                .as_ref()
                .map(|fresh| FreshFolder::open(fresh, plan.cwd.clone(), user))
                .transpose()?,
            writable: WritablePaths::new(plan.to_make.clone(), user.cloned()),
            cgroup: OnceCell::new(),
            git: plan.guard_git_except.as_ref().map(guard),
        })
    }

    pub fn own_folders(&self) -> impl Iterator<Item = &Scratch> {
        self.scratch
            .iter()
            .chain(self.fresh.iter().map(|fresh| &fresh.folder))
    }

    /// For when the job is gone. The error says what is left.
    pub fn tidy(&self) -> Result<(), String> {
        let git = self
            .git
            .as_ref()
            .map_or(Ok(()), |guard| guard.borrow_mut().check_finally());
        let cgroup = self.cgroup.get().map_or(Ok(()), |cgroup| cgroup.remove());
        self.writable.remove_unused();
        git.and(cgroup)
            .and(self.scratch.as_ref().map_or(Ok(()), Scratch::remove))
    }
}
