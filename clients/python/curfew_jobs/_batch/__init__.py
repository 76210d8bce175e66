"""Many cases: `run_many`, and the command `curfew-batch` over it."""
