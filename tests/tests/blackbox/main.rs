//! Black-box tests of the two built binaries. They are one program, so they build quickly.

mod launcher;
mod schema;
