//! The store that holds a policy's counters, and what happens when it is down.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::Span;

/// The outages of the store that holds the counters, such as Redis.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    /// In each [from, to), no limit is asked or charged.
    pub outages: Vec<(Span, Span)>,
    /// What an attempt gets during an outage. The default is `allow`.
    pub on_failure: OnFailure,
}

impl Store {
    /// The status of an attempt that is rejected because the store is down.
    pub const STATUS: u16 = 503;

    pub fn ever_rejects(&self) -> bool {
        self.on_failure == OnFailure::Reject && !self.outages.is_empty()
    }
}

/// What a limiter does with an attempt when it cannot reach its counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnFailure {
    /// It fails open: the attempt passes.
    #[default]
    Allow,
    /// It fails closed: the attempt gets a 503.
    Reject,
}
