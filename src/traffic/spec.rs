//! What a group of clients wants done, whatever the policy.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Arrivals;
use super::identity::{Identity, MAX_IDENTITIES};
use crate::model::{Counts, Distribution, Error, Filter, OrTable, Span};

/// The settings of a traffic group that are the same under every policy: who sends what, and when.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupSpec {
    pub arrivals: Arrivals,
    /// How many clients each follow `arrivals`. The default is 1.
    pub clients: Option<NonZeroU32>,
    /// The group sends nothing before this.
    #[serde(default)]
    pub from: Span,
    /// The group sends nothing new at or after this.
    pub until: Option<Span>,
    /// Requests for each arrival, as in a page load.
    pub fan_out: Option<Distribution<u32>>,
    pub cost: Option<Distribution<u32>>,
    /// Named costs of each request, such as tokens, for a limit's `counts` and `reserve`.
    #[serde(default)]
    pub costs: IndexMap<String, Distribution<u32>>,
    /// A path, or a table of paths and their weights.
    pub endpoint: Option<Endpoints>,
    pub method: Option<String>,
    pub ip: Option<Identity>,
    pub account: Option<Identity>,
    pub session: Option<Identity>,
    pub api_key: Option<Identity>,
}

/// The paths that a group calls, each with its weight.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "OrTable<String, IndexMap<String, f64>>")]
pub struct Endpoints(pub(super) IndexMap<String, f64>);

impl TryFrom<OrTable<String, IndexMap<String, f64>>> for Endpoints {
    type Error = &'static str;

    fn try_from(written: OrTable<String, IndexMap<String, f64>>) -> Result<Self, Self::Error> {
        let mut weights = match written {
            OrTable::Value(path) => IndexMap::from([(path, 1.0)]),
            OrTable::Table(weights) => weights,
        };
        if weights.keys().any(|path| path.contains('?')) {
            return Err("an endpoint has no query string; remove the `?` and what follows");
        }
        let is_weight = |weight: &f64| (0.0..1e18).contains(weight);
        if !weights.values().all(is_weight) || weights.values().sum::<f64>() < 1e-18 {
            return Err("weights are from 0 to 10^18, and at least one is above zero");
        }
        weights.retain(|_, weight| *weight > 0.0);
        Ok(Self(weights))
    }
}

impl GroupSpec {
    pub const MAX_CLIENTS: u32 = MAX_IDENTITIES;
    pub(super) const MAX_FAN_OUT: u32 = 1_000_000;

    pub fn clients(&self) -> u32 {
        self.clients.map_or(1, NonZeroU32::get)
    }

    pub(super) fn typical_fan_out(&self) -> f64 {
        self.fan_out.map_or(1.0, |fan_out| fan_out.typical().max(1.0))
    }

    /// A log group's `only` and `except`.
    pub fn filters(&self) -> (Option<&Filter>, Option<&Filter>) {
        match &self.arrivals {
            Arrivals::Log(log) => (log.options.only.as_ref(), log.options.except.as_ref()),
            _ => (None, None),
        }
    }

    pub(super) fn identities(&self) -> [(&'static str, &Option<Identity>); 4] {
        [
            ("ip", &self.ip),
            ("account", &self.account),
            ("session", &self.session),
            ("api_key", &self.api_key),
        ]
    }

    /// On failure, gives the setting at fault.
    pub fn check(&self, duration: Option<Span>) -> Result<(), (&'static str, Error)> {
        if self.clients() > Self::MAX_CLIENTS {
            return Err(("clients", Error::new("`clients` is at most 20,000,000")));
        }
        if self.until.is_some_and(|until| until <= self.from) {
            return Err(("until", Error::new("`until` must be later than `from`")));
        }
        if self.fan_out == Some(Distribution::Constant(0))
            || self.typical_fan_out() > Self::MAX_FAN_OUT.into()
        {
            return Err(("fan_out", Error::new("`fan_out` is from 1 to 1,000,000")));
        }
        let is_name =
            |name: &str| name.parse().is_ok_and(|counts: Counts| counts.names() == [name]);
        if let Some(name) = self.costs.keys().find(|name| !is_name(name)) {
            let error = Error::new(format!("`{name}` cannot be the name of a cost"));
            return Err((
                "costs",
                error.help("use a word other than cost and requests, with no `+`"),
            ));
        }
        if duration.or(self.until).is_none() && !self.arrivals.is_finite() {
            let total = if self.arrivals.is_closed() { ", or `total` in its arrivals" } else { "" };
            let cure = format!(
                "set `duration` at the top of the scenario, or `until` on the group{total}"
            );
            return Err(("arrivals", Error::new("this traffic never ends").help(cure)));
        }
        if let Arrivals::Log(log) = &self.arrivals {
            log.options.growth().check().map_err(|error| ("arrivals", error))?;
            let made_up = [
                ("clients", self.clients.is_some()),
                ("fan_out", self.fan_out.is_some()),
                ("cost", self.cost.is_some()),
                ("endpoint", self.endpoint.is_some()),
                ("method", self.method.is_some()),
            ];
            let identities = self.identities().map(|(name, identity)| (name, identity.is_some()));
            if let Some((name, _)) = made_up.into_iter().chain(identities).find(|(_, given)| *given)
            {
                let error = Error::new(format!("a log group takes `{name}` from its log"));
                return Err((
                    name,
                    error.help("remove it; `field` in `arrivals` says which column holds what"),
                ));
            }
        }
        self.arrivals.check(self.clients()).map_err(|error| ("arrivals", error))
    }

    pub fn is_random(&self) -> bool {
        self.arrivals.is_random()
            || self
                .fan_out
                .iter()
                .chain(&self.cost)
                .chain(self.costs.values())
                .any(Distribution::is_random)
            || self.endpoint.as_ref().is_some_and(|endpoints| endpoints.0.len() > 1)
    }
}
