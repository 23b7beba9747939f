//! How much more, or faster, than it was logged a group's traffic is replayed.

use crate::logs::Log;
use crate::model::{Error, ErrorKind, Instant, Span, thousands};

/// The `scale` and `speed` of a log group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    /// How many times the clients there are.
    pub scale: f64,
    /// How many times faster time passes.
    pub speed: f64,
}

impl Growth {
    pub const NONE: Self = Self { scale: 1.0, speed: 1.0 };
    /// Each copy of a client is moved later by up to this long.
    pub const LONGEST_OFFSET: Span = Span::from_secs(300);
    const MAX_SCALE: f64 = 10_000.0;
    const MAX_SPEED: f64 = 1_000_000.0;
    const MIN_SPEED: f64 = 0.001;
    /// Of clients, of the values of a field, and of the requests that wait for their offsets.
    const MAX_IN_MEMORY: f64 = 20e6;

    pub fn check(self) -> Result<(), Error> {
        if !(self.scale > 0.0 && self.scale <= Self::MAX_SCALE) {
            let error = Error::new("`scale` must be above 0 and at most 10,000");
            return Err(error.help("write 3 for three times the clients, or 0.5 for half"));
        }
        if !(Self::MIN_SPEED..=Self::MAX_SPEED).contains(&self.speed) {
            let error = Error::new("`speed` must be from 0.001 to 1,000,000");
            return Err(error.help("write 4 to replay an hour in 15 minutes"));
        }
        Ok(())
    }

    /// `values` is the most distinct values that a copied field has.
    pub fn check_size(self, log: &Log, values: u32) -> Result<(), Error> {
        if self.copies() == 1 {
            return Ok(());
        }
        let too_many = |count: f64, what: &str| {
            let most = (Self::MAX_IN_MEMORY / count).floor().max(1.0);
            let total = thousands((count * f64::from(self.copies())) as u64);
            let problem = format!("`scale` makes {total} {what}, and the most is 20 million");
            let cure = format!("use a `scale` of at most {most}, or a smaller log");
            (f64::from(self.copies()) > most)
                .then(|| Error::of(ErrorKind::TooLarge, problem).help(cure))
        };
        let in_five_minutes = |(row, time): (usize, &Instant)| {
            log.times[row..].partition_point(|later| *later <= *time + Self::LONGEST_OFFSET)
        };
        let busiest =
            log.times.iter().enumerate().step_by(1 + log.times.len() / 1_000).map(in_five_minutes);
        let error = too_many(values.into(), "clients or keys")
            .or_else(|| too_many(busiest.max().unwrap_or(0) as f64, "requests in five minutes"));
        error.map_or(Ok(()), Err)
    }

    /// How many copies of the log there are, counting the log itself and a partial copy.
    pub fn copies(self) -> u32 {
        self.scale.ceil() as u32
    }

    /// When something happens that the log has at this time.
    #[inline]
    pub fn replayed_time(self, log: &Log, logged: Instant) -> Instant {
        let (first, whole_speed) = (log.summary.first, self.speed as u64);
        let nanos = (logged - first).nanos();
        // A double cannot hold the nanoseconds of a long log exactly.
        first
            + match whole_speed as f64 == self.speed {
                true => Span::from_nanos(nanos / whole_speed),
                false => Span::nearest(nanos as f64 / self.speed),
            }
    }

    /// No request is replayed later than this.
    pub fn last_time(self, log: &Log) -> Instant {
        let offset = if self.copies() > 1 { Self::LONGEST_OFFSET } else { Span::ZERO };
        self.replayed_time(log, log.summary.last + offset)
    }
}
