//! Counters, histograms and timelines: what a run keeps.

mod clients;
mod flow;
mod measures;
mod spans;
mod tally;
mod timeline;

pub use clients::RejectedClient;
pub use flow::Flow;
pub use measures::{Details, Outcome, Totals};
pub use spans::Spans;
pub use tally::Tally;
pub use timeline::{Bin, Load, Timeline};
