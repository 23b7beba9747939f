//! The sliding window counter of Python's limits, whose rounding errors decide ties.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within, bisect};
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, require, resized_rate,
};
use crate::limiter::sliding_window::WindowPair;
use crate::limiter::{Admission, Level};
use crate::model::{Instant, Rate, Span};

/// The sliding window counter of Python's limits, computed in doubles as it is there.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitsSlidingWindow {
    /// The most that the estimate may reach, and a window of whole seconds.
    rate: Rate,
}

impl AlgorithmSettings for LimitsSlidingWindow {
    type KeyedLimiter = KeyedAlgorithm<FloatSlidingWindow>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::LIBRARY;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        require(
            self.rate.window().nanos().is_multiple_of(Span::SECOND.nanos()),
            "rate",
            &format!("limits has no window of {}", self.rate.window()),
            "use whole seconds, or `sliding-window`",
        )
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let window = self.rate.window();
        let visited = Position::new(Instant::EPOCH, window);
        KeyedAlgorithm::new(FloatSlidingWindow { count: self.rate.count(), window, visited })
    }
}

/// The arithmetic of a sliding window, in floating point.
pub struct FloatSlidingWindow {
    count: u64,
    window: Span,
    /// Kept from the last visit, since working it out takes divisions.
    visited: Position,
}

/// Where an instant falls among the windows, by a clock that is a double.
#[derive(Clone, Copy)]
struct Position {
    now: Instant,
    start: Instant,
    seconds_left: f64,
}

/// Exact for the whole seconds in any `u64` of nanoseconds.
#[inline]
fn whole_seconds(nanos: u64) -> f64 {
    (nanos / Span::SECOND.nanos()) as f64
}

impl Position {
    #[inline]
    fn new(now: Instant, window: Span) -> Self {
        let fraction = Span::from_nanos(now.nanos() % Span::SECOND.nanos()).seconds();
        let (unix, length) = (whole_seconds(now.nanos()) + fraction, whole_seconds(window.nanos()));
        let windows = (unix - length) / length;
        let whole = if windows < 0.0 { -1 } else { windows as i64 };
        Self {
            now,
            start: Instant::from_nanos(window.nanos().saturating_mul((whole + 1) as u64)),
            seconds_left: (1.0 - (windows - whole as f64)) * length,
        }
    }
}

impl FloatSlidingWindow {
    #[inline]
    fn position(&self, now: Instant) -> Position {
        if now == self.visited.now { self.visited } else { Position::new(now, self.window) }
    }

    #[inline]
    fn estimate(&self, pair: &WindowPair, now: Instant) -> f64 {
        let Position { start, seconds_left, .. } = self.position(now);
        let WindowPair { previous, current, .. } = pair.moved_to(start, self.window);
        previous as f64 * seconds_left / whole_seconds(self.window.nanos()) + current as f64
    }
}

impl PerKeyAlgorithm for FloatSlidingWindow {
    type State = WindowPair;

    #[inline]
    fn visit(&mut self, _: &mut WindowPair, now: Instant) {
        self.visited = self.position(now);
    }

    #[inline]
    fn ask(&self, pair: &WindowPair, now: Instant, cost: u64) -> Admission {
        admit_within(self.count, cost, |room| self.estimate(pair, now) < (room + 1) as f64)
    }

    #[inline]
    fn charge(&self, pair: &mut WindowPair, at: Instant, cost: u64) {
        let start = self.position(at).start;
        *pair = pair.moved_to(start, self.window);
        pair.add(start, self.window, cost);
    }

    fn ready_at(&self, pair: &WindowPair, now: Instant, cost: u64) -> Option<Instant> {
        bisect(now, self.window + self.window + Span::SECOND, |then| self.ask(pair, then, cost))
    }

    fn inspect(&self, pair: &WindowPair, now: Instant) -> Level {
        let reading = self.estimate(pair, now);
        let full_at = self.ready_at(pair, now, self.count);
        let pair = pair.moved_to(self.position(now).start, self.window);
        let exact = pair.level(now, self.window, self.count, full_at);
        Level { reading, remaining: self.count.saturating_sub(reading as u64), ..exact }
    }
}
