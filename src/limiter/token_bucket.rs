//! The token bucket, kept as GCRA keeps it: as the time at which it is full again.

use schemars::JsonSchema;
use serde::Deserialize;

use super::clock_windows::ClockWindows;
use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within};
use super::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, positive, resized_rate,
};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Instant, Rate, Span};

/// A bucket that starts full and refills at the rate. A request takes its cost in tokens.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenBucket {
    /// How fast tokens come back.
    rate: Rate,
    /// How many tokens the bucket holds; by default, the rate's count.
    burst: Option<u64>,
    /// How tokens come back; by default, continuously.
    #[serde(default)]
    refill: Refill,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Refill {
    /// Evenly, in fractions of a token.
    #[default]
    Continuous,
    /// The whole count at the start of each clock window.
    Step,
}

impl AlgorithmSettings for TokenBucket {
    type KeyedLimiter = KeyedAlgorithm<Bucket>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::RESERVING;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        check_burst(self.burst)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, &resize), burst: self.burst.map(resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let steps = (self.refill == Refill::Step).then(|| ClockWindows::new(self.rate.window()));
        KeyedAlgorithm::new(Bucket { steps, ..Bucket::new(self.rate, self.burst) })
    }
}

pub fn check_burst(burst: Option<u64>) -> SettingsCheck {
    burst.map_or(Ok(()), |burst| positive("burst", burst))
}

/// A time in units so small that both a nanosecond and a token's interval are whole.
pub type Ticks = u128;

/// The arithmetic of a token bucket. A key's state is the time at which its bucket is full again.
pub struct Bucket {
    ticks_per_nano: u64,
    ticks_per_token: u64,
    burst: u64,
    /// With steps, the bucket's clock stands still within each window.
    steps: Option<ClockWindows>,
}

impl Bucket {
    /// The burst defaults to the rate's count.
    pub fn new(rate: Rate, burst: Option<u64>) -> Self {
        Self {
            ticks_per_nano: rate.count(),
            ticks_per_token: rate.window().nanos(),
            burst: burst.unwrap_or(rate.count()),
            steps: None,
        }
    }

    /// Cuts the interval between tokens down to whole nanoseconds.
    pub fn with_whole_interval(self) -> Self {
        let ticks_per_token = self.ticks_per_token / self.ticks_per_nano;
        Self { ticks_per_nano: 1, ticks_per_token, ..self }
    }

    #[inline]
    fn clock(&self, now: Instant) -> Ticks {
        let now = self.steps.as_ref().map_or(now, |steps| steps.start_of(now));
        Ticks::from(now.nanos()) * Ticks::from(self.ticks_per_nano)
    }

    #[inline]
    fn price(&self, tokens: u64) -> Ticks {
        Ticks::from(tokens) * Ticks::from(self.ticks_per_token)
    }

    /// Rounds up. A 128-bit division is slow, and seldom needed.
    #[inline]
    fn span(&self, ticks: Ticks) -> Span {
        Span::from_nanos(match u64::try_from(ticks) {
            Ok(0) => 0,
            Ok(ticks) => ticks.div_ceil(self.ticks_per_nano),
            Err(_) => ticks.div_ceil(self.ticks_per_nano.into()).try_into().unwrap_or(u64::MAX),
        })
    }

    /// How long the bucket takes to lack no more than `tokens`, if it refills continuously.
    #[inline]
    pub fn time_to_lack(&self, full: Ticks, now: Instant, tokens: u64) -> Span {
        self.span(full.saturating_sub(self.clock(now) + self.price(tokens)))
    }

    /// The first instant at which the bucket holds `cost` tokens, or else is full.
    pub fn fills_to(&self, full: Ticks, now: Instant, cost: u64) -> Instant {
        match (self.time_to_lack(full, now, self.burst.saturating_sub(cost)), &self.steps) {
            (Span::ZERO, _) => now,
            (wait, None) => now + wait,
            (wait, Some(steps)) => steps.start_of(now) + wait.ceil(steps.window()),
        }
    }

    /// The tokens that are missing, for display.
    pub fn lack(&self, full: Ticks, now: Instant) -> f64 {
        full.saturating_sub(self.clock(now)) as f64 / self.ticks_per_token as f64
    }
}

impl PerKeyAlgorithm for Bucket {
    type State = Ticks;

    #[inline]
    fn visit(&mut self, _: &mut Ticks, now: Instant) {
        if let Some(steps) = &mut self.steps {
            steps.advance(now);
        }
    }

    #[inline]
    fn ask(&self, full: &Ticks, now: Instant, cost: u64) -> Admission {
        admit_within(self.burst, cost, |room| *full <= self.clock(now) + self.price(room))
    }

    #[inline]
    fn charge(&self, full: &mut Ticks, at: Instant, cost: u64) {
        *full = self.clock(at).max(*full).saturating_add(self.price(cost));
    }

    #[inline]
    fn refused(&self, full: &mut Ticks, now: Instant, cost: u64, counted: bool) {
        if counted {
            let empty = (self.clock(now) + self.price(self.burst)).max(*full);
            self.charge(full, now, cost);
            *full = empty.min(*full);
        }
    }

    fn carry_over(&self, old: &Self, full: &mut Ticks, now: Instant) {
        let lacking = full.saturating_sub(old.clock(now));
        let (tokens, part) = (lacking / old.price(1), lacking % old.price(1));
        let in_new_ticks = tokens
            .saturating_mul(self.price(1))
            .saturating_add(part * self.price(1) / old.price(1));
        *full = self.clock(now).saturating_add(in_new_ticks);
    }

    /// A bucket that was full before now gains nothing, so it never holds more than its burst.
    fn correct(&self, full: &mut Ticks, charged: Hit, used: u64, now: Instant) {
        match used.checked_sub(charged.cost) {
            Some(more) => self.charge(full, now, more),
            None => *full = full.saturating_sub(self.price(charged.cost - used)),
        }
    }

    fn ready_at(&self, full: &Ticks, now: Instant, cost: u64) -> Option<Instant> {
        (cost <= self.burst).then(|| self.fills_to(*full, now, cost))
    }

    fn inspect(&self, full: &Ticks, now: Instant) -> Level {
        let held = self.price(self.burst).saturating_sub(full.saturating_sub(self.clock(now)));
        Level {
            gauge: Gauge::Tokens,
            reading: self.burst as f64 - self.lack(*full, now),
            capacity: self.burst,
            remaining: (held / self.price(1)) as u64,
            full_at: self.ready_at(full, now, self.burst),
            window_end: self.steps.map(|steps| steps.start_of(now) + steps.window()),
        }
    }
}
