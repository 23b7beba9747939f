//! A count that starts again with each window.

use std::num::NonZeroU32;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::grid::Grid;
use super::keyed::{Keyed, Rule, admit_within};
use super::settings::{Checked, Settings, require_fixed_length, resized_rate};
use super::{Answer, Gauge, Level};
use crate::model::{Instant, Rate, Span};

/// Counts up to the limit, and starts again from zero with each window.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FixedWindow {
    /// The cost that passes in one window.
    rate: Rate,
    /// Where a window starts; by default, with the clock.
    #[serde(default)]
    anchor: Anchor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Anchor {
    /// At whole multiples of the window since the Unix epoch.
    #[default]
    Clock,
    /// At a key's first request after its last window ended.
    FirstRequest,
}

impl Settings for FixedWindow {
    type KeyedLimiter = Keyed<Window>;

    const FOLLOWS_CALENDAR: bool = true;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> Checked {
        match self.anchor {
            Anchor::Clock => Ok(()),
            Anchor::FirstRequest => require_fixed_length(self.rate),
        }
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        Keyed::new(Window::new(self.rate, self.anchor))
    }
}

pub struct Window {
    count: u64,
    grid: Grid,
    /// The length of a window that follows the calendar.
    months: Option<NonZeroU32>,
    anchor: Anchor,
    block: Span,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Charges dated before this belong to a window that has ended.
    since: Instant,
    end: Instant,
    used: u64,
}

impl Window {
    pub fn new(rate: Rate, anchor: Anchor) -> Self {
        Self {
            count: rate.count(),
            grid: Grid::new(rate.window()),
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
    fn current(&self, tally: &Tally, now: Instant) -> Tally {
        if now < tally.end {
            return *tally;
        }
        if let Some(months) = self.months {
            let Range { start, end } = now.calendar_window(months);
            return Tally { since: start, end, used: 0 };
        }
        let window = self.grid.window();
        let (since, start) = match self.anchor {
            Anchor::Clock => (self.grid.start_of(now), self.grid.start_of(now)),
            // Another replica may have opened this same window a little earlier.
            Anchor::FirstRequest => {
                let still_open = (now.nanos().saturating_add(1)).saturating_sub(window.nanos());
                (tally.end.max(Instant::from_nanos(still_open)), now)
            }
        };
        Tally { since, end: start + window, used: 0 }
    }
}

impl Rule for Window {
    type State = Tally;

    #[inline]
    fn visit(&mut self, _: &mut Tally, now: Instant) {
        self.grid.advance(now);
    }

    #[inline]
    fn ask(&self, tally: &Tally, now: Instant, cost: u64) -> Answer {
        admit_within(self.count, cost, |room| (now >= tally.end) | (tally.used <= room))
    }

    #[inline]
    fn charge(&self, tally: &mut Tally, at: Instant, cost: u64) {
        *tally = self.current(tally, at);
        if at >= tally.since {
            tally.used = tally.used.saturating_add(cost);
        }
    }

    #[inline]
    fn refused(&self, tally: &mut Tally, now: Instant, cost: u64, counted: bool) {
        let blocks = self.block > Span::ZERO && self.current(tally, now).used <= self.count;
        if counted || blocks {
            self.charge(tally, now, cost);
        }
        if blocks {
            tally.end = now + self.block;
            tally.used = tally.used.max(self.count + 1);
        }
    }

    fn ready_at(&self, tally: &Tally, now: Instant, cost: u64) -> Option<Instant> {
        let room = self.count.checked_sub(cost)?;
        Some(if tally.used <= room { now } else { now.max(tally.end) })
    }

    fn inspect(&self, tally: &Tally, now: Instant) -> Level {
        let Tally { end, used, .. } = self.current(tally, now);
        Level {
            gauge: Gauge::Count,
            reading: used as f64,
            capacity: self.count,
            remaining: self.count.saturating_sub(used),
            full_at: self.ready_at(tally, now, self.count),
            window_end: (self.anchor == Anchor::Clock || now < tally.end).then_some(end),
        }
    }
}
