//! One limit's settings, with every default filled in.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Key;
use super::ban::Ban;
use crate::limiter::Algorithm;
use crate::model::{Costs, Counts, Error, Field, Filter, Meter, Reserve};

/// A setting's name, and what is wrong with it.
pub(super) type Fault = (&'static str, Error);

/// What every limit takes, whatever its algorithm.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitOptions {
    /// For results and events. The default is its position, from 0.
    pub name: Option<String>,
    /// Whose requests are counted together. The default is `ip`.
    key: Option<Vec<Field>>,
    /// IPv6 addresses that share this many leading bits are one key.
    ipv6_prefix: Option<u8>,
    only: Option<Filter>,
    except: Option<Filter>,
    counts: Option<Counts>,
    /// What is charged on arrival. The charge is corrected to `counts` when the backend answers.
    reserve: Option<Reserve>,
    /// Attempts that this limit rejects are charged too.
    count_rejected: Option<bool>,
    ban: Option<Ban>,
}

/// One limit of a policy: an algorithm, and which requests it counts together.
#[derive(Clone, Debug)]
pub struct Limit {
    pub name: String,
    /// As written; `Rules::enforced` gives what one replica runs.
    pub algorithm: Algorithm,
    pub key: Key,
    pub only: Option<Filter>,
    pub except: Option<Filter>,
    pub counts: Counts,
    pub reserve: Option<Reserve>,
    pub count_rejected: bool,
    pub ban: Option<Ban>,
}

impl Limit {
    pub fn new(
        position: usize,
        algorithm: Algorithm,
        options: LimitOptions,
    ) -> Result<Self, Fault> {
        algorithm.check()?;
        let defaults = algorithm.defaults();
        if !matches!(options.counts, None | Some(Counts::Requests)) && !defaults.has_costs {
            let message = format!("`{}` counts requests, and knows no costs", algorithm.name());
            return Err(("counts", Error::new(message).help("remove `counts`")));
        }
        if options.count_rejected == Some(true) && defaults.holds_slots {
            let error = Error::new("a rejected attempt cannot hold a `concurrency` slot");
            return Err(("count_rejected", error.help("remove `count_rejected`")));
        }
        if options.reserve.is_some() && !defaults.can_reserve {
            let message = format!("`{}` cannot give back part of a charge", algorithm.name());
            let cure = "remove `reserve`, or use a textbook algorithm such as token-bucket";
            return Err(("reserve", Error::new(message).help(cure)));
        }
        if options.reserve.is_some() && options.count_rejected == Some(true) {
            let error = Error::new("a rejected attempt gets no answer to correct its `reserve` by");
            return Err(("reserve", error.help("remove `reserve` or `count_rejected`")));
        }
        options.ban.as_ref().map_or(Ok(()), Ban::check).map_err(|error| ("ban", error))?;
        Ok(Self {
            name: options.name.unwrap_or_else(|| position.to_string()),
            key: Key::new(options.key, options.ipv6_prefix, defaults.ipv6_prefix)?,
            only: options.only,
            except: options.except,
            counts: if defaults.has_costs {
                options.counts.unwrap_or_default()
            } else {
                Counts::Requests
            },
            count_rejected: options.count_rejected.unwrap_or(defaults.counts_rejected),
            reserve: options.reserve,
            ban: options.ban,
            algorithm,
        })
    }

    /// Whether attempts that lack the key share a counter, and so do not skip the limit.
    pub fn counts_keyless(&self) -> bool {
        self.algorithm.defaults().counts_keyless
    }

    /// Whether its charge is settled when the attempt is answered.
    pub fn is_leased(&self) -> bool {
        self.algorithm.defaults().holds_slots || self.reserve.is_some()
    }

    /// Measures what it charges when an attempt arrives.
    pub fn arrival_meter(&self, costs: Costs) -> Meter {
        match &self.reserve {
            None => costs.meter(&self.counts),
            Some(Reserve::Counted(counts)) => costs.meter(counts),
            Some(Reserve::Fixed(amount)) => Meter::Fixed(*amount),
        }
    }

    pub fn named_costs(&self) -> impl Iterator<Item = &String> {
        let reserved = match &self.reserve {
            Some(Reserve::Counted(counts)) => counts.names(),
            _ => &[],
        };
        self.counts.names().iter().chain(reserved)
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.only.iter().chain(&self.except)
    }
}
