//! One key's arithmetic, one algorithm a file.

mod contract;

pub use contract::{Answer, Claim, Counters, Gauge, Level, Slot, Visitor};
