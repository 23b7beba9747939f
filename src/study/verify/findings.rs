//! What `verify` finds.

use std::path::PathBuf;

use crate::limiter::Level;
use crate::model::{Instant, Span};
use crate::study::history::EarlierCharge;

/// A decision in the terms in which a log and a policy are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComparedDecision {
    /// With the delay, where it is known.
    Accept(Option<Span>),
    /// Accepted after a delay of unknown length.
    Delay,
    Reject,
}

impl ComparedDecision {
    /// Whether a simulated decision is this logged one. Delays may differ by a millisecond.
    pub(super) fn agrees_with(self, simulated: Self) -> bool {
        match (self, simulated) {
            (Self::Accept(Some(theirs)), Self::Accept(Some(ours))) => {
                ours.nanos().abs_diff(theirs.nanos()) <= Span::MILLISECOND.nanos()
            }
            (Self::Delay, Self::Accept(ours)) => ours != Some(Span::ZERO),
            (Self::Accept(_), Self::Accept(_)) | (Self::Reject, Self::Reject) => true,
            _ => false,
        }
    }
}

/// A request that the log and the policy decided differently.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub file: PathBuf,
    pub line: u64,
    pub time: Instant,
    pub logged: ComparedDecision,
    pub simulated: ComparedDecision,
    /// The limit that refused or came closest: its name, the key, and its level before charging.
    pub state: Option<(String, String, Level)>,
    /// The key's earlier requests that fill that limit.
    pub history: Vec<EarlierCharge>,
}

/// How a log's decisions compare with a policy's.
#[derive(Clone, Debug, Default)]
pub struct Verification {
    /// How many records were compared.
    pub requests: u64,
    /// How many of them the real limiter rejected.
    pub logged_rejections: u64,
    /// How many the policy would have decided otherwise.
    pub mismatches: u64,
    /// Decisions that one tick of the log's clock would turn, and so are not held against anyone.
    pub too_close_to_call: u64,
    pub(crate) first_few: Vec<Mismatch>,
    /// With whole-second stamps nothing is compared; this is the fewest and most rejections simulated.
    pub coarse: Option<(u64, u64)>,
}
