//! The exit statuses that Curfew itself chooses.

pub const OUTPUT_LIMIT: u8 = 122;
/// The CPU, memory, process or file-size limit.
pub const RESOURCE_LIMIT: u8 = 123;
/// The wall or idle limit.
pub const TIME_LIMIT: u8 = 124;
/// Bad usage, controls not applied, or cleanup failed.
pub const ERROR: u8 = 125;
/// Blocked by the policy, or not executable.
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;
