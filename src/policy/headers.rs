//! The header styles: which header each sends, and how it rounds a time.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Error, HeaderTime, Instant, Obey, Span};

/// One convention for telling a client about its limit in the headers of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HeaderStyle {
    RetryAfter,
    RetryAfterDate,
    XRatelimitEpoch,
    #[serde(skip)]
    XRatelimitEpochWithoutUsed,
    XRatelimitIso,
    XRatelimitDelta,
    #[serde(rename = "ietf-10")]
    Ietf10,
}

impl HeaderStyle {
    pub fn carries(self, header: Obey) -> bool {
        matches!(self, Self::RetryAfter | Self::RetryAfterDate) == (header == Obey::RetryAfter)
    }

    pub(super) fn check(styles: &[Self]) -> Result<(), Error> {
        let mut names: Vec<_> = styles.iter().map(|style| style.time_header()).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(Error::new(format!("two of these `headers` both send {}", pair[0]))
                .help("keep one of them")),
            None => Ok(()),
        }
    }

    pub(super) fn time_header(self) -> &'static str {
        match self {
            Self::RetryAfter | Self::RetryAfterDate => "Retry-After",
            Self::XRatelimitEpoch
            | Self::XRatelimitEpochWithoutUsed
            | Self::XRatelimitIso
            | Self::XRatelimitDelta => "X-RateLimit-Reset",
            Self::Ietf10 => "RateLimit",
        }
    }

    /// Rounds up to what the header can say.
    pub(super) fn moment(self, exact: Instant, now: Instant) -> HeaderTime {
        match self {
            Self::RetryAfter | Self::XRatelimitDelta | Self::Ietf10 => {
                HeaderTime::After((exact - now).ceil(Span::SECOND))
            }
            Self::RetryAfterDate | Self::XRatelimitEpoch | Self::XRatelimitEpochWithoutUsed => {
                HeaderTime::At(exact.ceil(Span::SECOND))
            }
            Self::XRatelimitIso => HeaderTime::At(exact.ceil(Span::MILLISECOND)),
        }
    }
}
