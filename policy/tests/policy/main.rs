//! Tests of the policy through its public interface. Their commands are data, and never run.

mod cases;
mod project;
