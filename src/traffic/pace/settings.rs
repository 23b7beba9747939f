//! The settings of one pacer.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::adaptive::Adapt;
use crate::limiter::require_fixed_length;
use crate::model::{Counts, Error, Field, Rate};

/// A token bucket on the client's side, which delays every attempt until it fits.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pace {
    pub rate: Rate,
    /// The default is 1.
    pub burst: Option<NonZeroU64>,
    #[serde(default)]
    pub counts: Counts,
    /// Which clients share one bucket. The default is `client`.
    pub key: Option<Field>,
    /// Makes the rate fall after a rejection, and then climb back.
    pub adapt: Option<Adapt>,
}

impl Pace {
    /// The most pacers that a client may have.
    pub const MAX_PACERS: usize = 8;
    pub fn burst(&self) -> u64 {
        self.burst.map_or(1, NonZeroU64::get)
    }

    /// Whether each client has a bucket of its own.
    pub fn is_per_client(&self) -> bool {
        self.key.as_ref().is_none_or(|key| *key == Field::Client)
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.rate.count() == 0 || self.burst() > Rate::MAX_COUNT {
            return Err(Error::new("a pacer's `rate` and `burst` count from 1 to 10^15"));
        }
        require_fixed_length(self.rate).map_err(|(_, error)| error)?;
        self.adapt.as_ref().map_or(Ok(()), |adapt| adapt.check(self.rate))
    }
}
