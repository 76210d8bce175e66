//! Tests of the policy through its public interface. Their commands are data, and never run.

mod caps;
mod cases;
mod files;
mod host;
mod modes;
mod paths;
mod project;
mod properties;
mod python;
mod shell;
mod shfmt;
mod stdlib;
