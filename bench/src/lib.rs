//! What the benchmark, the soak and the comparison share.

pub mod family;
pub mod mode;
pub mod page;
pub mod peers;
pub mod table;
