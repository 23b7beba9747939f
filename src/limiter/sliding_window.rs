//! An estimate of the last window's use, from two counts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::clock_windows::ClockWindows;
use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within, corrected};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, resized_rate};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Instant, Rate, Span};

/// A limit that adds this clock window's count to the share of the previous one that is still in
/// view.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlidingWindow {
    /// The most that the estimate may reach, and the window.
    rate: Rate,
}

impl AlgorithmSettings for SlidingWindow {
    type KeyedLimiter = KeyedAlgorithm<SlidingWindowCounter>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::RESERVING;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(SlidingWindowCounter {
            count: self.rate.count(),
            windows: ClockWindows::new(self.rate.window()),
        })
    }
}

/// The counts of the window that begins at `start`, and of the one before it.
#[derive(Clone, Copy, Default)]
pub struct WindowPair {
    pub start: Instant,
    pub previous: u64,
    pub current: u64,
}

impl WindowPair {
    /// The counts as seen from the same or a later window.
    #[inline]
    pub fn moved_to(&self, start: Instant, window: Span) -> Self {
        if start <= self.start {
            return *self;
        }
        let previous = if start - self.start <= window { self.current } else { 0 };
        Self { start, previous, current: 0 }
    }

    /// Counts a charge in the window that holds `at`, if that is one of the two.
    #[inline]
    pub fn add(&mut self, at: Instant, window: Span, cost: u64) {
        if let Some(count) = self.count_at(at, window) {
            *count = count.saturating_add(cost);
        }
    }

    #[inline]
    fn count_at(&mut self, at: Instant, window: Span) -> Option<&mut u64> {
        if at >= self.start {
            Some(&mut self.current)
        } else {
            (self.start - at <= window).then_some(&mut self.previous)
        }
    }

    /// The previous count, times the nanoseconds of its window that are still in view.
    #[inline]
    fn carried(&self, now: Instant, window: Span) -> u128 {
        let in_view = window.nanos().saturating_sub((now - self.start).nanos());
        u128::from(self.previous) * u128::from(in_view)
    }

    /// What `carried` must stay below for the estimate, rounded down, to be at most `room`.
    #[inline]
    fn carry_limit(&self, window: Span, room: u64) -> u128 {
        u128::from((room + 1).saturating_sub(self.current)) * u128::from(window.nanos())
    }

    #[inline]
    pub fn is_within(&self, now: Instant, window: Span, room: u64) -> bool {
        self.carried(now, window) < self.carry_limit(window, room)
    }

    pub fn level(&self, now: Instant, window: Span, count: u64, full_at: Option<Instant>) -> Level {
        let carried = self.carried(now, window);
        let whole = (carried / u128::from(window.nanos())) as u64;
        Level {
            gauge: Gauge::Estimate,
            reading: carried as f64 / window.nanos() as f64 + self.current as f64,
            capacity: count,
            remaining: count.saturating_sub(whole.saturating_add(self.current)),
            full_at,
            window_end: Some(self.start + window),
        }
    }
}

/// The arithmetic of a sliding window, in exact integers.
pub struct SlidingWindowCounter {
    count: u64,
    windows: ClockWindows,
}

impl SlidingWindowCounter {
    #[inline]
    fn current(&self, pair: &WindowPair, now: Instant) -> WindowPair {
        pair.moved_to(self.windows.start_of(now), self.windows.window())
    }
}

impl PerKeyAlgorithm for SlidingWindowCounter {
    type State = WindowPair;

    #[inline]
    fn visit(&mut self, _: &mut WindowPair, now: Instant) {
        self.windows.advance(now);
    }

    #[inline]
    fn ask(&self, pair: &WindowPair, now: Instant, cost: u64) -> Admission {
        let window = self.windows.window();
        admit_within(self.count, cost, |room| self.current(pair, now).is_within(now, window, room))
    }

    #[inline]
    fn charge(&self, pair: &mut WindowPair, at: Instant, cost: u64) {
        *pair = self.current(pair, at);
        pair.add(at, self.windows.window(), cost);
    }

    /// The previous window is corrected too, since it still counts in the estimate.
    fn correct(&self, pair: &mut WindowPair, charged: Hit, used: u64, _: Instant) {
        if let Some(count) = pair.count_at(charged.now, self.windows.window()) {
            *count = corrected(*count, charged, used);
        }
    }

    fn ready_at(&self, pair: &WindowPair, now: Instant, cost: u64) -> Option<Instant> {
        let (room, window) = (self.count.checked_sub(cost)?, self.windows.window());
        let mut pair = self.current(pair, now);
        if pair.is_within(now, window, room) {
            return Some(now);
        }
        if pair.current > room {
            pair = pair.moved_to(pair.start + window, window);
        }
        // Now only the previous count is in the way, so it is not zero.
        let in_view = (pair.carry_limit(window, room) - 1) / u128::from(pair.previous);
        Some(pair.start + Span::from_nanos(window.nanos().saturating_sub(in_view as u64)))
    }

    fn inspect(&self, pair: &WindowPair, now: Instant) -> Level {
        let full_at = self.ready_at(pair, now, self.count);
        self.current(pair, now).level(now, self.windows.window(), self.count, full_at)
    }
}
