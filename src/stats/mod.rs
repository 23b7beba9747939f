//! Counters, histograms and timelines: what a run keeps.

mod bit_set;
mod clients;
mod flow;
mod measures;
mod run_stats;
mod spans;
#[cfg(test)]
mod tests;
mod timeline;

pub use bit_set::BitSet;
pub use clients::RejectedClient;
pub use flow::Flow;
pub use measures::{Details, MetricValues, RunOutcome, Totals};
pub use run_stats::RunStats;
pub use spans::Spans;
pub use timeline::{Bin, Load, Timeline};
