//! A log's records as columns, while it is being read.

use super::reply::{FileLine, LoggedReply};
use crate::model::{Instant, Span};

/// The cost of a record that has none.
pub const BLANK_COST: u32 = u32::MAX;

/// Columns by row. Each is empty if it is not kept, and may stop short if the last rows have no value.
#[derive(Clone, Default)]
pub struct Records {
    pub times: Vec<Instant>,
    /// For each kept field.
    pub ids: Vec<Vec<u32>>,
    pub costs: Vec<u32>,
    pub durations: Vec<Span>,
    pub replies: Vec<LoggedReply>,
    pub lines: Vec<FileLine>,
    /// Whether the time is known to a fraction of a second. Kept only if that differs between rows.
    pub is_exact: Vec<bool>,
}
