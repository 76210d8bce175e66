//! What Curfew knows of git: where a repository keeps its state, and what in it makes git run a
//! program. It never runs git, which would run whatever a job had planted.

mod config;
mod guard;
mod harm;
mod includes;
mod index;
mod repository;
mod saved;
mod survey;

pub use guard::{Guard, Undone};
pub use includes::resolve_includes;
pub use repository::{outside_folder, top_of};
