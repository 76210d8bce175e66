//! The harness of the black-box tests. They run the binaries in `dist/`, on real processes.

mod bundle;
pub mod guest;
mod needs;
mod page;
mod result;
mod running;
pub mod schema;
mod stage;
mod test_dir;

pub use bundle::Bundle;
pub use guest::{Guest, Kernel, needs_guests, needs_kernel};
pub use needs::{
    find_program, has_program, is_root, needs, needs_landlock, needs_namespaces, needs_programs,
    needs_release_check, needs_root, needs_runtime, needs_slow,
};
pub use page::{code_under, page};
pub use result::{assert_has, parse_answer, parse_result};
pub use running::{Finished, PATIENCE, Running, read_all, wait_until, with_enough_time};
pub use stage::{STAGE_VARIABLE, repository, staged};
pub use test_dir::{NOBODY, TestDir};
