//! Evenly spaced requests, with no drift.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{ClientId, Instant, Rate, Span};

/// Evenly spaced requests.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steady {
    pub rate: Rate,
    /// Whether client i of n is offset by i/n of an interval. The default is true.
    stagger: Option<bool>,
}

impl Steady {
    pub fn process(
        &self,
        start: Instant,
        clients: u32,
    ) -> impl Iterator<Item = (Instant, ClientId)> + use<> {
        let staggered = self.stagger.unwrap_or(true);
        // Fits: a group sends at most 10^8 a second, over a window of at most 100 years.
        let beats = self.rate.count() * if staggered { clients.into() } else { 1 };
        let window = self.rate.window().nanos();
        let step = window.checked_div(beats).map(|whole| (Span::from_nanos(whole), window % beats));
        let (mut time, mut carried, mut client) = (start, 0, 0);
        std::iter::from_fn(move || {
            let (whole, part) = step?;
            let arrival = (time, ClientId(client));
            client = if client + 1 == clients { 0 } else { client + 1 };
            if staggered || client == 0 {
                carried += part;
                let carry = u64::from(carried >= beats);
                carried -= carry * beats;
                time = time + whole + Span::from_nanos(carry);
            }
            Some(arrival)
        })
    }
}
