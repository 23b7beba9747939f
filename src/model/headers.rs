//! All that a client can learn from a reply's headers.

use super::{Instant, Span};

/// What a client has read from a reply's rate limit headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RateLimitHeaders {
    pub retry_after: Option<HeaderTime>,
    pub reset: Option<HeaderTime>,
    pub none_remaining: bool,
}

/// A time as a header gives it, already rounded to the header's resolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderTime {
    At(Instant),
    After(Span),
}

impl HeaderTime {
    pub fn read_at(self, received: Instant) -> Instant {
        match self {
            Self::At(instant) => instant.max(received),
            Self::After(span) => received + span,
        }
    }
}

/// A header that a client may act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Obey {
    RetryAfter,
    Reset,
    Remaining,
}
