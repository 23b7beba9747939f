//! Finds the smallest setting that meets every requirement, and recommends it.

mod defaults;
mod early_stop;
mod holdout;
mod runner;
mod search;
mod several_limits;
mod tuner;
mod tuning;
mod warnings;

pub use search::Frontier;
pub(crate) use search::per_minute;
pub use tuner::Tuner;
pub use tuning::{Goal, Recommendation, Tuning};
