//! A limit apart from its size: how it counts, and how fast it forgets.

use super::round::{MINUTE, count_bits, span_bits};
use super::series::Nanos;
use crate::model::{Rate, Span};

/// A way of counting that one or more algorithms share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Bucket,
    /// A bucket at one of the rates that nginx can be given, rounded as it rounds them.
    NginxBucket,
    /// A bucket in which a request may wait briefly for its token, and that forgets an idle key.
    TraefikBucket,
    /// A bucket that is refilled once in each clock window.
    StepBucket,
    /// A bucket in which a request's own cost delays only those behind it.
    Queue,
    ClockWindow,
    /// With `Shape::extra`, a rejection blocks the key for that long.
    FirstRequestWindow,
    SlidingLog,
    SlidingWindow,
    /// With `Shape::extra`, a key that is silent for that long is forgotten.
    HaproxyWindow,
    Quota,
    Concurrency,
}

/// Every setting of a limit but its size, which is a window's count or a bucket's burst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub family: Family,
    pub counts_rejected: bool,
    /// The tokens that a bucket gains in a window; 1 for the other families.
    pub refill: u64,
    pub window: Nanos,
    pub extra: Option<Nanos>,
    /// For clock windows, how far the limiter's clock is ahead of the log's.
    pub clock_offset: Nanos,
}

impl Family {
    pub fn is_bucket(self) -> bool {
        matches!(
            self,
            Self::Bucket | Self::NginxBucket | Self::TraefikBucket | Self::StepBucket | Self::Queue
        )
    }

    pub fn has_window(self) -> bool {
        !matches!(self, Self::Quota | Self::Concurrency)
    }

    pub fn follows_the_clock(self) -> bool {
        matches!(self, Self::ClockWindow | Self::SlidingWindow | Self::StepBucket)
    }

    /// Whether each window starts where the last one ended.
    pub fn is_aligned(self) -> bool {
        matches!(self, Self::ClockWindow | Self::SlidingWindow | Self::HaproxyWindow)
    }
}

impl Shape {
    pub fn new(family: Family, counts_rejected: bool) -> Self {
        Self { family, counts_rejected, refill: 1, window: MINUTE, extra: None, clock_offset: 0 }
    }

    /// The window, with this count.
    pub fn rate(&self, count: u64) -> Rate {
        Rate::new(count, Span::from_nanos(self.window as u64))
    }

    /// A window's length, or the time in which a bucket gains one token.
    pub fn interval(&self) -> f64 {
        match (self.family, self.window) {
            (Family::NginxBucket, MINUTE) => 1e12 / (self.refill * 1_000 / 60) as f64,
            _ => self.window as f64 / self.refill as f64,
        }
    }

    /// The cost that passes in a second, in the long run.
    pub fn per_second(&self, size: u64) -> f64 {
        match self.family {
            Family::Quota => 0.0,
            Family::Concurrency => f64::INFINITY,
            Family::StepBucket => size.min(self.refill) as f64 * 1e9 / self.window as f64,
            family if family.is_bucket() => 1e9 / self.interval(),
            _ => size as f64 * 1e9 / self.interval(),
        }
    }

    /// Whether the limit remembers a request for much longer than the jitter. If not, the jitter
    /// alone could explain almost any decision.
    pub fn outlasts(&self, size: u32, jitter: Nanos) -> bool {
        match self.family {
            family if !family.has_window() => true,
            family if family.is_bucket() => {
                self.interval() * f64::from(size) >= 1.25 * jitter as f64
            }
            _ => self.window >= 2 * jitter,
        }
    }

    /// How unlikely a person is to choose these settings.
    pub fn bits(&self) -> f64 {
        let family = match self.family {
            Family::ClockWindow | Family::Bucket => 0.0,
            Family::FirstRequestWindow | Family::SlidingLog | Family::SlidingWindow => 0.5,
            Family::NginxBucket | Family::Quota | Family::Concurrency => 1.0,
            Family::StepBucket => 5.0,
            Family::TraefikBucket => 6.0,
            Family::HaproxyWindow | Family::Queue => 3.0,
        };
        let counted = match self.family {
            _ if !self.counts_rejected => 0.0,
            Family::HaproxyWindow => 0.0,
            Family::Bucket => 7.0,
            _ => 3.0,
        };
        let extra = self.extra.map_or(0.0, |extra| 3.0 + span_bits(extra));
        let offset = if self.clock_offset == 0 { 0.0 } else { 3.0 };
        family + counted + extra + offset + count_bits(self.refill) + span_bits(self.window)
    }
}
