//! A count that starts again with each window.

use std::num::NonZeroU32;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::clock_windows::ClockWindows;
use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within, corrected};
use super::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, require_fixed_length, resized_rate,
};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Instant, Rate, Span};

/// A limit that counts up to its rate, and starts again from zero with each window.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FixedWindow {
    /// The cost that passes in one window.
    rate: Rate,
    /// Where a window starts; by default, with the clock.
    #[serde(default)]
    anchor: Anchor,
}

/// Where a fixed window starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Anchor {
    /// At whole multiples of the window since the Unix epoch.
    #[default]
    Clock,
    /// At a key's first request after its last window ended.
    FirstRequest,
}

impl AlgorithmSettings for FixedWindow {
    type KeyedLimiter = KeyedAlgorithm<WindowCounter>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::RESERVING;
    const FOLLOWS_CALENDAR: bool = true;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        match self.anchor {
            Anchor::Clock => Ok(()),
            Anchor::FirstRequest => require_fixed_length(self.rate),
        }
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(WindowCounter::new(self.rate, self.anchor))
    }
}

/// The arithmetic of a fixed window.
pub struct WindowCounter {
    count: u64,
    windows: ClockWindows,
    /// The length of a window that follows the calendar.
    months: Option<NonZeroU32>,
    anchor: Anchor,
    block: Span,
}

/// What one key has used in its latest fixed window.
#[derive(Clone, Copy, Default)]
pub struct WindowCount {
    /// Charges dated before this belong to a window that has ended.
    since: Instant,
    end: Instant,
    used: u64,
}

impl WindowCounter {
    pub fn new(rate: Rate, anchor: Anchor) -> Self {
        Self {
            count: rate.count(),
            windows: ClockWindows::new(rate.window()),
            months: rate.months(),
            anchor,
            block: Span::ZERO,
        }
    }

    /// A window's first rejection shuts the key out for `block`, and then the window ends.
    pub fn blocking(self, block: Span) -> Self {
        Self { block, ..self }
    }

    /// The window that a charge at `now` would count in.
    #[inline]
    fn current(&self, state: &WindowCount, now: Instant) -> WindowCount {
        if now < state.end {
            return *state;
        }
        if let Some(months) = self.months {
            let Range { start, end } = now.calendar_window(months);
            return WindowCount { since: start, end, used: 0 };
        }
        let window = self.windows.window();
        let (since, start) = match self.anchor {
            Anchor::Clock => (self.windows.start_of(now), self.windows.start_of(now)),
            // Another replica may have opened this same window a little earlier.
            Anchor::FirstRequest => {
                let still_open = (now.nanos().saturating_add(1)).saturating_sub(window.nanos());
                (state.end.max(Instant::from_nanos(still_open)), now)
            }
        };
        WindowCount { since, end: start + window, used: 0 }
    }
}

impl PerKeyAlgorithm for WindowCounter {
    type State = WindowCount;

    #[inline]
    fn visit(&mut self, _: &mut WindowCount, now: Instant) {
        self.windows.advance(now);
    }

    #[inline]
    fn ask(&self, state: &WindowCount, now: Instant, cost: u64) -> Admission {
        admit_within(self.count, cost, |room| (now >= state.end) | (state.used <= room))
    }

    #[inline]
    fn charge(&self, state: &mut WindowCount, at: Instant, cost: u64) {
        *state = self.current(state, at);
        if at >= state.since {
            state.used = state.used.saturating_add(cost);
        }
    }

    #[inline]
    fn refused(&self, state: &mut WindowCount, now: Instant, cost: u64, counted: bool) {
        let blocks = self.block > Span::ZERO && self.current(state, now).used <= self.count;
        if counted || blocks {
            self.charge(state, now, cost);
        }
        if blocks {
            state.end = now + self.block;
            state.used = state.used.max(self.count + 1);
        }
    }

    fn correct(&self, state: &mut WindowCount, charged: Hit, used: u64, _: Instant) {
        if charged.now >= state.since {
            state.used = corrected(state.used, charged, used);
        }
    }

    fn ready_at(&self, state: &WindowCount, now: Instant, cost: u64) -> Option<Instant> {
        let room = self.count.checked_sub(cost)?;
        Some(if state.used <= room { now } else { now.max(state.end) })
    }

    fn inspect(&self, state: &WindowCount, now: Instant) -> Level {
        let WindowCount { end, used, .. } = self.current(state, now);
        Level {
            gauge: Gauge::Count,
            reading: used as f64,
            capacity: self.count,
            remaining: self.count.saturating_sub(used),
            full_at: self.ready_at(state, now, self.count),
            window_end: (self.anchor == Anchor::Clock || now < state.end).then_some(end),
        }
    }
}
