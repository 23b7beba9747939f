//! The shape of a scenario file.

use std::num::NonZeroU32;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use super::services::LimitTable;
use super::services::{BackendTable, TierTable};
use crate::import::{ConfigPaths, LimitChange, ReadOptions};

use crate::model::{Instant, Span, shared_table, spelled_as_text};
use crate::policy::PolicyOptions;
use crate::traffic::{BehaviourOptions, GroupSpec};

shared_table! {
    /// A group of clients: what they send, and how they react to replies.
    pub struct GroupTable {
        pub behaviour: BehaviourOptions,
        pub spec: GroupSpec,
    }
}

shared_table! {
    /// One alternative to simulate: a stack of limits, or a program's configuration.
    #[expect(dead_code, reason = "`config_paths` is read by the cache of configurations")]
    pub struct PolicyTable {
        pub options: PolicyOptions,
        pub config_paths: ConfigPaths,
        pub read_options: ReadOptions,
        pub parts: PolicyParts,
    }
}

/// Traffic, and the policies to try on it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "ratesim scenario")]
pub struct Document {
    /// The question that the scenario answers.
    pub description: Option<String>,
    /// Nothing new arrives at or after this; retries and queues then drain.
    pub duration: Option<Span>,
    /// The default is 1.
    pub seed: Option<u64>,
    /// How many times to run, with other random draws. The default is 1.
    pub runs: Option<NonZeroU32>,
    /// The wall clock at time 0. The default is the Unix epoch.
    pub start: Option<Start>,
    /// The name of the policy with which the others are compared, request by request.
    #[expect(dead_code, reason = "it is matched against the policies as they are written")]
    pub baseline: Option<String>,
    /// Lines of the form `[POLICY.[TRAFFIC.]]METRIC OP VALUE`.
    #[serde(default)]
    pub expect: Vec<String>,
    #[serde(default)]
    pub traffic: IndexMap<String, GroupTable>,
    #[expect(dead_code, reason = "it is read again after each policy's `set`")]
    pub backend: Option<BackendTable>,
    /// Services that the backend calls, directly or through each other.
    #[serde(default)]
    pub tier: IndexMap<String, TierTable>,
    /// Alternatives, each simulated on its own against the same requests.
    #[serde(default)]
    pub policy: IndexMap<String, PolicyTable>,
}

/// The settings of a policy that only a scenario's reader uses.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyParts {
    /// Stacked in order; `[]` for none.
    pub limits: Option<Vec<LimitTable>>,
    /// Changes to the limits of a configuration, by name.
    #[serde(default)]
    pub zones: IndexMap<String, LimitChange>,
    /// Changes to `retry`, `obey`, `pace`, `timeout`, `backend` or a tier for this policy alone, by path.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub set: Option<IndexMap<String, IgnoredAny>>,
}

/// The wall clock at time 0.
#[derive(Clone, Copy)]
pub struct Start(pub Instant);

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        (text.parse().ok().or_else(in_utc).and_then(Instant::from_timestamp).map(Self)).ok_or_else(
            || {
                format!(
                    "`{text}` is not a time from 1970 to 2261; write one like 2026-09-19T00:00:00Z"
                )
            },
        )
    }
}

spelled_as_text!(Start, "a time such as \"2026-09-19T00:00:00Z\"");
