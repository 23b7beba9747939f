//! What a log says that its limiter did with each record.

use std::path::{Path, PathBuf};

use super::cells::complaint;
use super::number;
use crate::model::Span;

#[derive(Debug)]
pub struct Decisions {
    pub replies: Vec<LoggedReply>,
    /// True for a limiter's own trace; a server's log is in the order in which replies ended.
    pub in_decision_order: bool,
    /// Whether the times are known to be those at which replies ended.
    pub are_stamped_at_the_end: bool,
    pub(super) files: Vec<PathBuf>,
}

impl Decisions {
    pub fn line(&self, row: usize) -> (&Path, u64) {
        (&self.files[self.replies[row].file as usize], self.replies[row].line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoggedDecision {
    Accepted,
    Rejected,
    /// The rest are nginx's `$limit_req_status`, which a dry run reports too.
    NginxPassed,
    NginxDelayed,
    NginxRejected,
    NginxNothing,
}

/// Has `said`, `status` or both.
#[derive(Clone, Copy, Debug)]
pub struct LoggedReply {
    pub said: Option<LoggedDecision>,
    pub status: Option<u16>,
    pub delay: Option<Span>,
    pub(super) file: u32,
    pub(super) line: u64,
}

impl LoggedDecision {
    fn read(word: &[u8], is_nginx: bool) -> Option<Self> {
        let is_among =
            |words: &[&str]| words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word));
        Some(match word {
            b"" if is_nginx => Self::NginxNothing,
            _ if is_nginx && is_among(&["passed"]) => Self::NginxPassed,
            _ if is_nginx && is_among(&["delayed", "delayed_dry_run"]) => Self::NginxDelayed,
            _ if is_nginx && is_among(&["rejected", "rejected_dry_run"]) => Self::NginxRejected,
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
        line: u64,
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
        Ok(Self { said, status, delay: waited, file: 0, line })
    }
}
