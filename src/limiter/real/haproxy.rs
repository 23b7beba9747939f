//! HAProxy's `http_req_rate`: a sliding window that belongs to the key, in milliseconds.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_within, bisect};
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, DefaultHeaders, SettingsCheck, require, resized_rate,
};
use crate::limiter::sliding_window::WindowPair;
use crate::limiter::{Admission, Level};
use crate::model::{Instant, Rate, Span};

const MILLISECOND: u64 = Span::MILLISECOND.nanos();
const LONGEST_TIMER: Span = Span::from_nanos(i32::MAX as u64 * MILLISECOND);
/// HAProxy uses the lowest bit of a window's start as a lock.
const EVEN_MILLISECOND: Span = Span::from_nanos(2 * MILLISECOND);

/// HAProxy's `http_req_rate(P)` with `deny if { sc_http_req_rate(0) gt N }`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Haproxy {
    /// N requests per P.
    pub rate: Rate,
    /// The stick table forgets a key that is silent for this long; by default, never.
    pub expire: Option<Span>,
}

impl Haproxy {
    /// A time as HAProxy's configuration writes it.
    pub fn timer(span: Span) -> String {
        match span.nanos() / MILLISECOND {
            millis if millis.is_multiple_of(1_000) => format!("{}s", millis / 1_000),
            millis => format!("{millis}ms"),
        }
    }
}

impl AlgorithmSettings for Haproxy {
    type KeyedLimiter = KeyedAlgorithm<StickTable>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults {
        status: 403,
        headers: DefaultHeaders::None,
        charges_in_order: true,
        has_costs: false,
        counts_rejected: true,
        ..AlgorithmDefaults::TEXTBOOK
    };

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        check_timer("rate", self.rate.window())?;
        require(
            self.rate.window() >= EVEN_MILLISECOND,
            "rate",
            "HAProxy's windows start on even milliseconds, so a period of 1ms limits nothing",
            "use a longer period",
        )?;
        self.expire.map_or(Ok(()), |expire| check_timer("expire", expire))
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        // As in HAProxy's own configuration, an expiry of zero means none.
        let expire = self.expire.filter(|&expire| expire > Span::ZERO);
        KeyedAlgorithm::new(StickTable {
            count: self.rate.count(),
            period: self.rate.window(),
            expire: expire.unwrap_or(Span::from_nanos(u64::MAX)),
        })
    }
}

fn check_timer(setting: &'static str, span: Span) -> SettingsCheck {
    require(
        span.nanos().is_multiple_of(MILLISECOND) && span <= LONGEST_TIMER,
        setting,
        &format!("HAProxy cannot time {span}"),
        "use whole milliseconds, up to 24d",
    )
}

/// The arithmetic of `http_req_rate` with one threshold.
pub struct StickTable {
    count: u64,
    period: Span,
    expire: Span,
}

/// One key's counts. A key that the table does not hold has a current count of zero.
#[derive(Default)]
pub struct StickTableEntry {
    pair: WindowPair,
    last_seen: Instant,
}

impl StickTable {
    /// The counts that a request finds, with `now` in whole milliseconds.
    #[inline]
    fn current(
        &self,
        StickTableEntry { pair, last_seen }: &StickTableEntry,
        now: Instant,
    ) -> WindowPair {
        let is_forgotten = now - *last_seen >= self.expire;
        rolled(if is_forgotten { WindowPair::default() } else { *pair }, now, self.period)
    }
}

/// A rate's counts as seen at `now`, in whole milliseconds. With a current count of zero, nothing
/// has been counted yet.
#[inline]
pub fn rolled(pair: WindowPair, now: Instant, period: Span) -> WindowPair {
    let age = now - pair.start;
    let (start, previous) = if pair.current == 0 || age >= period + period {
        (now, 0)
    } else if age >= period {
        (pair.start + period, pair.current)
    } else {
        return pair;
    };
    WindowPair { start: start.floor(EVEN_MILLISECOND), previous, current: 0 }
}

impl PerKeyAlgorithm for StickTable {
    type State = StickTableEntry;

    #[inline]
    fn ask(&self, entry: &StickTableEntry, now: Instant, _: u64) -> Admission {
        let now = now.floor(Span::MILLISECOND);
        admit_within(self.count, 1, |room| {
            self.current(entry, now).is_within(now, self.period, room)
        })
    }

    #[inline]
    fn charge(&self, entry: &mut StickTableEntry, at: Instant, _: u64) {
        let at = at.floor(Span::MILLISECOND);
        entry.pair = self.current(entry, at);
        entry.pair.add(at, self.period, 1);
        entry.last_seen = entry.last_seen.max(at);
    }

    fn ready_at(&self, entry: &StickTableEntry, now: Instant, cost: u64) -> Option<Instant> {
        bisect(now, self.period + self.period, |then| self.ask(entry, then, cost))
    }

    fn inspect(&self, entry: &StickTableEntry, now: Instant) -> Level {
        let full_at = bisect(now, self.period + self.period, |then| {
            Self { count: 1, ..*self }.ask(entry, then, 1)
        });
        let now = now.floor(Span::MILLISECOND);
        self.current(entry, now).level(now, self.period, self.count, full_at)
    }
}
