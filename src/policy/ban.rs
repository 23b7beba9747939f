//! Bans for keys that are rejected too often.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::{KeyIndex, PerKey};
use crate::model::{Error, Instant, Span};

/// A rule that shuts a key out for a time after repeated rejections.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ban {
    /// This many rejections start a ban...
    pub after: NonZeroU32,
    /// ...if they come within this time.
    pub within: Span,
    /// The length of the first ban.
    #[serde(rename = "for")]
    pub length: Span,
    /// Each later ban is this many times longer. The default is 1.
    pub factor: Option<f64>,
    /// Whether each attempt during a ban starts its time again.
    #[serde(default)]
    pub extend: bool,
}

impl Ban {
    pub const STATUS: u16 = 403;

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.within == Span::ZERO || self.length == Span::ZERO {
            return Err(Error::new("a ban's `within` and `for` must be above zero"));
        }
        if self.factor.is_some_and(|factor| !(1.0..=1e6).contains(&factor)) {
            return Err(Error::new("a ban's `factor` must be from 1 to 1000000"));
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct History {
    strikes: VecDeque<Instant>,
    last_length: Option<Span>,
}

/// The state of one limit's bans, for every key.
pub struct Bans {
    ban: Ban,
    /// Apart from the history, since every attempt reads it.
    until: PerKey<Instant>,
    histories: PerKey<Option<Box<History>>>,
}

impl Bans {
    pub fn new(ban: Ban) -> Self {
        Self { ban, until: PerKey::default(), histories: PerKey::default() }
    }

    /// When the ban that is in force ends.
    #[inline]
    pub fn until(&self, key: KeyIndex, now: Instant) -> Option<Instant> {
        self.until.get(key).copied().filter(|until| now < *until)
    }

    /// Notes an attempt, which starts a ban that is in force again if the ban extends.
    pub fn renew(&mut self, key: KeyIndex, now: Instant) {
        if self.ban.extend
            && self.until(key, now).is_some()
            && let Some(length) =
                self.histories.entry(key).as_ref().and_then(|past| past.last_length)
        {
            *self.until.entry(key) = now + length;
        }
    }

    /// Lifts every ban, and forgets every rejection.
    pub fn clear(&mut self) {
        *self = Self::new(self.ban);
    }

    /// Notes a rejection, and says whether it starts a ban.
    pub fn strike(&mut self, key: KeyIndex, now: Instant) -> bool {
        let history = self.histories.entry(key).get_or_insert_default();
        while history.strikes.pop_front_if(|strike| *strike + self.ban.within <= now).is_some() {}
        history.strikes.push_back(now);
        if history.strikes.len() < self.ban.after.get() as usize {
            return false;
        }
        history.strikes.clear();
        let length = match (history.last_length, self.ban.factor) {
            (Some(last), Some(factor)) => Span::nearest(last.nanos() as f64 * factor),
            _ => self.ban.length,
        };
        history.last_length = Some(length);
        *self.until.entry(key) = now + length;
        true
    }
}
