//! What a log says that its limiter did with each record.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::number;
use super::redact::complaint;
use crate::model::Span;

/// Where a record is written.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileLine {
    pub file: u32,
    pub line: u64,
}

/// Where each record of a log is written.
#[derive(Debug)]
pub struct RecordLines {
    pub(super) files: Vec<PathBuf>,
    /// By row. Empty unless lines or decisions were wanted.
    pub(super) lines: Vec<FileLine>,
}

impl RecordLines {
    pub(super) fn get(&self, row: usize) -> Option<(&Path, u64)> {
        self.lines.get(row).map(|at| (&*self.files[at.file as usize], at.line))
    }
}

/// The replies in a log, by row.
#[derive(Debug)]
pub struct Decisions {
    pub replies: Vec<LoggedReply>,
    /// True for a limiter's own trace; a server's log is in the order in which replies ended.
    pub in_decision_order: bool,
    /// Whether the times are known to be those at which replies ended.
    pub are_stamped_at_the_end: bool,
    pub(super) lines: Arc<RecordLines>,
}

impl Decisions {
    pub fn line(&self, row: usize) -> (&Path, u64) {
        self.lines.get(row).expect("lines are kept with decisions")
    }
}

/// A decision as a log spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoggedDecision {
    Accepted,
    Rejected,
    /// The rest are nginx's `$limit_req_status`, which a dry run reports too.
    LimitPassed,
    LimitDelayed,
    LimitRejected,
    NoLimitMet,
}

/// What a log says about the reply to one request. It has `said`, `status` or both.
#[derive(Clone, Copy, Debug)]
pub struct LoggedReply {
    pub said: Option<LoggedDecision>,
    pub status: Option<u16>,
    pub delay: Option<Span>,
}

impl LoggedDecision {
    fn read(word: &[u8], is_nginx: bool) -> Option<Self> {
        let is_among =
            |words: &[&str]| words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word));
        Some(match word {
            b"" if is_nginx => Self::NoLimitMet,
            _ if is_nginx && is_among(&["passed"]) => Self::LimitPassed,
            _ if is_nginx && is_among(&["delayed", "delayed_dry_run"]) => Self::LimitDelayed,
            _ if is_nginx && is_among(&["rejected", "rejected_dry_run"]) => Self::LimitRejected,
            _ if is_among(&["delayed_dry_run", "rejected_dry_run"]) => Self::Accepted,
            _ if is_among(&["accept", "accepted", "allow", "allowed", "passed", "delayed"]) => {
                Self::Accepted
            }
            _ if is_among(&["reject", "rejected", "deny", "denied"]) => Self::Rejected,
            _ => return None,
        })
    }
}

impl LoggedReply {
    pub(super) fn read(
        [decision, status, delay]: [&[u8]; 3],
        is_nginx: bool,
    ) -> Result<Self, String> {
        let said = LoggedDecision::read(decision, is_nginx);
        if said.is_none() && (!decision.is_empty() || status.is_empty()) {
            return Err(complaint(
                "a decision (accept or reject), and there is no status to go by",
                decision,
            ));
        }
        let waited = number::seconds(delay);
        if waited.is_none() && !matches!(delay, b"" | b"-1") {
            return Err(complaint("a delay in seconds", delay));
        }
        let status = number::whole(status).and_then(|code| code.try_into().ok());
        Ok(Self { said, status, delay: waited })
    }
}
