//! What the benchmark, the soak and the comparison share.

pub mod family;
pub mod kept;
pub mod load;
pub mod meter;
pub mod mode;
pub mod page;
pub mod peers;
pub mod table;
