//! The defaults of real client libraries.

use schemars::JsonSchema;
use serde::Deserialize;

use super::backoff::{Backoff, Jitter};
use super::budget::Spending;
use super::retryable::{Retryable, Statuses};
use crate::model::Span;

/// A real client whose way of retrying is built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Urllib3,
    Openai,
    Got,
    Curl,
    Aws,
    Grpc,
}

/// What a client does with a header that asks for a very long wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LongHeader {
    Obeys,
    CutsTo(Span),
    GivesUpAbove(Span),
}

/// The value of each retry setting that a scenario leaves out.
pub struct RetryDefaults {
    pub attempts: Option<u32>,
    pub backoff: Backoff,
    pub base: Span,
    /// In place of `base` after a 429.
    pub throttled_base: Option<Span>,
    pub cap: Option<Span>,
    pub jitter: Jitter,
    pub obeys_retry_after: bool,
    pub long_header: LongHeader,
    pub retryable: Retryable,
    pub budget: Option<Spending>,
}

const fn millis(count: u64) -> Span {
    Span::from_nanos(count * Span::MILLISECOND.nanos())
}

fn any_method(always: impl IntoIterator<Item = u16>) -> Retryable {
    let statuses = Statuses { always: always.into_iter().collect(), with_header: &[] };
    Retryable { statuses: Some(statuses), ..Retryable::default() }
}

fn idempotent_methods(always: &[u16], with_header: &'static [u16]) -> Retryable {
    Retryable {
        statuses: Some(Statuses { always: always.to_vec(), with_header }),
        methods: Some(["GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"].map(Into::into).into()),
        spares_timeouts: false,
    }
}

impl RetryDefaults {
    pub fn of(preset: Option<Preset>) -> Self {
        let plain = Self {
            attempts: None,
            backoff: Backoff::Exponential,
            base: Span::SECOND,
            throttled_base: None,
            cap: None,
            jitter: Jitter::None,
            obeys_retry_after: false,
            long_header: LongHeader::Obeys,
            retryable: Retryable::default(),
            budget: None,
        };
        match preset {
            None => plain,
            Some(Preset::Urllib3) => Self {
                attempts: Some(4),
                backoff: Backoff::Immediate,
                obeys_retry_after: true,
                long_header: LongHeader::CutsTo(Span::from_secs(21_600)),
                retryable: idempotent_methods(&[], &[413, 429, 503]),
                ..plain
            },
            Some(Preset::Openai) => Self {
                attempts: Some(3),
                base: millis(500),
                cap: Some(Span::from_secs(8)),
                jitter: Jitter::UpToAQuarterLess,
                obeys_retry_after: true,
                long_header: LongHeader::GivesUpAbove(Span::from_secs(120)),
                retryable: any_method([408, 409, 429].into_iter().chain(500..600)),
                ..plain
            },
            Some(Preset::Got) => Self {
                attempts: Some(3),
                jitter: Jitter::UpTo100msMore,
                obeys_retry_after: true,
                retryable: idempotent_methods(
                    &[408, 429, 500, 502, 503, 504, 521, 522, 524],
                    &[413],
                ),
                ..plain
            },
            Some(Preset::Curl) => Self {
                cap: Some(Span::from_secs(600)),
                obeys_retry_after: true,
                retryable: any_method([408, 429, 500, 502, 503, 504]),
                ..plain
            },
            Some(Preset::Aws) => Self {
                attempts: Some(3),
                base: millis(50),
                throttled_base: Some(Span::SECOND),
                cap: Some(Span::from_secs(20)),
                jitter: Jitter::Full,
                retryable: any_method([429, 500, 502, 503, 504]),
                budget: Some(Spending::Aws),
                ..plain
            },
            Some(Preset::Grpc) => Self {
                attempts: Some(3),
                base: millis(100),
                cap: Some(Span::SECOND),
                jitter: Jitter::AFifthEitherWay,
                retryable: Retryable { spares_timeouts: true, ..any_method(400..600) },
                budget: Some(Spending::Grpc),
                ..plain
            },
        }
    }
}
