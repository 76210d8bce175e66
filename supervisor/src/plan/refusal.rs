//! Why a job can't have what its settings ask for on this host.

use super::limits;
use crate::error::{Error, Quoted};
use std::path::PathBuf;

pub(super) const WITHOUT_CONFINEMENT: &str =
    "; --no-confine does without, and so does --profile agent-unconfined in place of agent";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "--isolate always needs namespaces that this host does not give ({0}); --isolate auto does without"
    )]
    Namespaces(String),
    #[error(
        "--confine needs the Landlock of Linux 5.13 or later, and this host lacks it ({0}){WITHOUT_CONFINEMENT}"
    )]
    Confine(String),
    #[error(
        "--read-only and --hide need --isolate, or the Landlock of Linux 5.19 or later, which this host lacks"
    )]
    Protect,
    #[error(
        "{flag} {} lies in {}, where the job writes; that takes namespaces, {}",
        Quoted(path),
        Quoted(place),
        refused.as_ref().map_or("so add --isolate always".into(), |why| format!("which this host does not give ({why}); a --write of that path lifts it"))
    )]
    ProtectedWhereJobWrites {
        flag: &'static str,
        path: PathBuf,
        place: PathBuf,
        /// Why there are no namespaces, if they were tried.
        refused: Option<String>,
    },
    #[error("--hide {} holds the job's working directory: hide less, or run it elsewhere with --cwd", Quoted(.0))]
    HiddenDirectory(PathBuf),
    #[error("--hide {} holds the job's scratch folder: hide less, or choose another place for it with TMPDIR", Quoted(.0))]
    HiddenScratch(PathBuf),
    #[error(transparent)]
    Scratch(Error),
    #[error("--allow-socket needs the Landlock of Linux 7.1 or later")]
    AllowSocket,
    #[error("{flag} needs {lacking}, or else the supervisor to make the job's sockets, but {why}")]
    Network {
        flag: &'static str,
        lacking: String,
        why: String,
    },
    #[error(
        "--user {0} needs CAP_SETUID, CAP_SETGID and CAP_KILL: start the supervisor as root, or as that user"
    )]
    User(String),
    #[error(transparent)]
    Limits(#[from] limits::Refusal),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::typed(refusal)
    }
}
