//! The settings of nginx's `limit_req`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

pub use super::nginx_zone::NginxUse;
use super::nginx_zone::NginxZone;
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, DefaultHeaders, SettingsCheck, at_most, require,
    resized_rate,
};
use crate::model::{Rate, Span};

/// Keeps millionths of a request within 64 bits.
const LARGEST: u64 = 1_000_000_000_000;

/// nginx's `limit_req`: a leaky bucket in milliseconds and thousandths of a request.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nginx {
    /// Requests a second or a minute, such as "10r/s".
    pub rate: Rate,
    /// How many requests may be ahead of the rate; by default, none.
    #[serde(default)]
    burst: u64,
    /// Passes the whole burst at once.
    #[serde(default)]
    nodelay: bool,
    /// How much of the burst passes at once; by default, none.
    delay: Option<u64>,
    /// The uses of a zone read from nginx.conf, which stand in for the three settings above.
    #[serde(skip)]
    shared: Vec<NginxUse>,
    #[serde(skip)]
    max_keys: Option<usize>,
}

impl Nginx {
    pub fn shared(rate: Rate, uses: Vec<NginxUse>, max_keys: Option<usize>) -> Self {
        Self { rate, burst: 0, nodelay: false, delay: None, shared: uses, max_keys }
    }

    /// Takes away a zone's size where it cannot change a decision, which spares a run the order of
    /// its keys. A full zone then only drops keys that have been idle for a minute, and have drained.
    pub fn forget_size_for(&mut self, most_requests_a_minute: u64) {
        let drains = |one: &NginxUse| (one.burst + 2) as f64 <= self.rate.per_second() * 55.0;
        if self.uses().iter().all(drains) {
            self.max_keys.take_if(|max_keys| most_requests_a_minute + 1 < *max_keys as u64);
        }
    }

    /// A rate that has passed the check, as `limit_req_zone` writes it.
    pub fn spell_rate(rate: Rate) -> String {
        format!("{}r/{}", rate.count(), if rate.window() == Span::SECOND { "s" } else { "m" })
    }

    pub fn uses(&self) -> Vec<NginxUse> {
        if !self.shared.is_empty() {
            return self.shared.clone();
        }
        let delay = (!self.nodelay).then_some(self.delay.unwrap_or(0));
        vec![NginxUse { burst: self.burst, delay }]
    }
}

impl AlgorithmSettings for Nginx {
    type KeyedLimiter = NginxZone;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults {
        status: 503,
        can_delay: true,
        headers: DefaultHeaders::None,
        has_costs: false,
        ..AlgorithmDefaults::TEXTBOOK
    };

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        require(
            [Span::SECOND, Span::MINUTE].contains(&self.rate.window()),
            "rate",
            &format!("nginx has no rate of {}", self.rate),
            "give it per second or per minute, like 10r/s or 30r/m",
        )?;
        require(
            !(self.nodelay && self.delay.is_some()),
            "delay",
            "`delay` and `nodelay` contradict each other",
            "keep one of them",
        )?;
        at_most("rate", self.rate.count(), LARGEST)?;
        self.uses().iter().try_for_each(|usage| {
            at_most("burst", usage.burst, LARGEST)?;
            at_most("delay", usage.delay.unwrap_or(0), LARGEST)
        })
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        let resized_use = |usage: &NginxUse| NginxUse { burst: resize(usage.burst), ..*usage };
        Self {
            rate: resized_rate(self.rate, &resize),
            burst: resize(self.burst),
            shared: self.shared.iter().map(resized_use).collect(),
            ..*self
        }
    }

    fn counters(&self) -> NginxZone {
        NginxZone::new(self.rate, &self.uses(), self.max_keys)
    }
}

/// What follows the zone's name in a `limit_req`. nginx refuses `burst=0` and `delay=0`.
impl fmt::Display for NginxUse {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.burst > 0 {
            write!(out, " burst={}", self.burst)?;
        }
        match self.delay {
            None => out.write_str(" nodelay"),
            Some(0) => Ok(()),
            Some(delay) => write!(out, " delay={delay}"),
        }
    }
}
