//! The settings of a backend, which a tier has too.

use std::borrow::Cow;
use std::num::NonZeroU64;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Counts, Distribution, Error, Outages, Span, share};

/// Workers behind a queue, which serve the attempts that the limits accept.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    /// How long one attempt takes. The default is no time.
    #[serde(default = "no_time")]
    pub service: Distribution<Span>,
    /// More service time for each unit of a named cost, such as { output = "20ms" }.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Span>")]
    pub per_cost: IndexMap<Counts, Span>,
    /// The default is unlimited.
    pub workers: Option<NonZeroU64>,
    /// How many may wait for a worker; the rest get a 503. The default is unlimited.
    pub queue: Option<u64>,
    /// What arrives in [from, to) gets a 503 at once.
    #[serde(default)]
    pub outages: Vec<(Span, Span)>,
    /// Who leaves the queue next. The default is `fifo`.
    #[serde(default)]
    pub order: QueueOrder,
    /// The share of attempts that get a 503 when their service time ends, such as "20%".
    #[serde(default)]
    pub error_rate: ErrorRate,
}

/// The order in which a backend's queue is served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum QueueOrder {
    /// The oldest attempt first.
    #[default]
    Fifo,
    /// The newest attempt first.
    Lifo,
    /// Waiting clients in turn. A full queue drops an attempt of the client with most waiting.
    Fair,
}

/// A share of attempts, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ErrorRate(pub f64);

impl TryFrom<String> for ErrorRate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let cure = "write a percentage such as \"20%\", or a number from 0 to 1";
        share(&text).map(Self).ok_or_else(|| format!("`{text}` is not a share of attempts; {cure}"))
    }
}

impl JsonSchema for ErrorRate {
    fn schema_name() -> Cow<'static, str> {
        "ErrorRate".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number"], "minimum": 0, "maximum": 1 })
    }
}

fn no_time() -> Distribution<Span> {
    Distribution::Constant(Span::ZERO)
}

impl Backend {
    pub fn is_random(&self) -> bool {
        self.service.is_random() || 0.0 < self.error_rate.0 && self.error_rate.0 < 1.0
    }

    /// On failure, gives the setting at fault.
    pub fn check(&self) -> Result<(), (&'static str, Error)> {
        Outages::check(&self.outages).map_err(|error| ("outages", error))?;
        let of_queue = [("queue", self.queue.is_some()), ("order", self.order != QueueOrder::Fifo)];
        match of_queue.into_iter().find(|(_, is_set)| *is_set) {
            Some((setting, _)) if self.workers.is_none() => {
                let fault =
                    format!("with unlimited workers nothing waits, so `{setting}` has no effect");
                Err((setting, Error::new(fault).help("set `workers`")))
            }
            _ => Ok(()),
        }
    }
}
