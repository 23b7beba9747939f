//! Requests at listed times.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{ClientId, Error, Instant, Span};

/// Requests at listed times.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptedArrivals {
    at: Vec<Span>,
    /// How many each client sends at each time. The default is 1.
    count: Option<NonZeroU32>,
}

impl ScriptedArrivals {
    fn count(&self) -> u64 {
        self.count.map_or(1, NonZeroU32::get).into()
    }

    pub fn times(&self) -> impl Iterator<Item = Span> {
        self.at.iter().copied()
    }

    pub fn each_sends(&self) -> f64 {
        self.at.len() as f64 * self.count() as f64
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.at.is_empty() {
            return Err(
                Error::new("`at` is empty").help("list the times, as in at = [\"0s\", \"1m\"]")
            );
        }
        Ok(())
    }

    pub fn process(
        &self,
        origin: Instant,
        clients: u32,
    ) -> impl Iterator<Item = (Instant, ClientId)> + use<> {
        let mut counts = BTreeMap::new();
        for &at in &self.at {
            *counts.entry(origin + at).or_insert(0) += self.count() as usize;
        }
        counts.into_iter().flat_map(move |(time, count)| {
            (0..clients)
                .flat_map(move |client| std::iter::repeat_n((time, ClientId(client)), count))
        })
    }
}
