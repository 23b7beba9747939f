//! A configuration as the limits and routes of a policy.

use std::sync::Arc;

use indexmap::IndexMap;
use ordered_float::OrderedFloat;

use super::{ConfigLimit, Edit, LimitChange, ProxyConfig, Remark};
use crate::model::{Error, Rate, did_you_mean};
use crate::policy::{Key, Limit, LimitOptions, Routes, Step};

/// A configuration, with the changes that one policy makes to its numbers.
#[derive(Clone, Debug)]
pub struct ConfiguredPolicy {
    pub config: Arc<ProxyConfig>,
    /// By the `zone` of a limit.
    pub changes: IndexMap<String, LimitChange>,
    /// The reasons why its simulated rejections are only a lower bound for the scenario's traffic.
    pub lower_bounds: Vec<Remark>,
    pub allows_lower_bound: bool,
    /// The requests that the log shows as refused by one of these limits.
    pub logged_rejections: u64,
}

impl ConfiguredPolicy {
    /// The burst in effect for a limit that has been changed to this rate and this burst.
    pub fn burst_in_effect(&self, rate: Rate, burst: u64) -> Option<u64> {
        self.config.limits.iter().find_map(|limit| {
            let change = self.changes.get(&limit.zone)?;
            let is_that = (change.rate, change.burst) == (Some(rate), Some(burst));
            is_that.then(|| limit.settings.burst_in_effect(change))?
        })
    }

    pub fn new(config: Arc<ProxyConfig>, changes: IndexMap<String, LimitChange>) -> Self {
        Self {
            config,
            changes,
            lower_bounds: Vec::new(),
            allows_lower_bound: false,
            logged_rejections: 0,
        }
    }

    /// Fails if a command that vouches for a number, as `tune` and `check` do, must not.
    pub fn expect_exact(&self) -> Result<(), Error> {
        let error = |remark: &Remark| {
            remark.at.error(
                format!(
                    "the simulated rejections are only a lower bound, since {}",
                    remark.problem
                ),
                format!("{}, or accept the risk with `allow_lower_bound = true`", remark.cure),
            )
        };
        let reasons = if self.allows_lower_bound { &[] } else { &self.lower_bounds[..] };
        reasons.iter().map(error).reduce(Error::and).map_or(Ok(()), Err)
    }

    pub fn change(&self, limit: &ConfigLimit) -> LimitChange {
        self.changes.get(&limit.zone).copied().unwrap_or_default()
    }

    /// The edits to the configuration's files that make the changes.
    pub fn edits(&self) -> Vec<Edit> {
        let mut edits = Vec::new();
        for limit in &self.config.limits {
            for edit in limit.settings.edits(&self.change(limit)) {
                if edit.at.text() != edit.text && !edits.contains(&edit) {
                    edits.push(edit);
                }
            }
        }
        edits
    }

    pub fn limits(&self) -> Result<Vec<Limit>, Error> {
        let zones = self.config.zones();
        for (zone, change) in &self.changes {
            let Some(adjustable) = zones.get(zone.as_str()) else {
                let error = Error::new(format!("the configuration uses no zone `{zone}`"));
                return Err(error.help(did_you_mean(zone, zones.keys())));
            };
            if let Some(setting) = change.settings().find(|name| !adjustable.contains(name)) {
                let error = Error::new(format!("the zone `{zone}` has no `{setting}`"));
                return Err(error.help(did_you_mean(setting, *adjustable)));
            }
        }
        let limit = |(position, written): (usize, &ConfigLimit)| {
            let algorithm =
                written.settings.algorithm_among(&self.change(written), &self.changes)?;
            let limit = Limit::new(position, algorithm, LimitOptions::default())
                .map_err(|(_, error)| error)?;
            Ok(Limit {
                name: written.name.clone(),
                key: Key::Formula(written.key.clone()),
                ..limit
            })
        };
        self.config.limits.iter().enumerate().map(limit).collect()
    }

    pub fn routes(&self) -> Routes {
        let ProxyConfig { limits, slowest_first, router, .. } = &*self.config;
        let is_sorted = |step: &Step| step.usage == 0 && slowest_first.contains(&step.limit);
        let rate = |step: &Step| {
            let limit = &limits[step.limit];
            let algorithm = limit.settings.algorithm(&self.change(limit)).ok()?;
            Some(OrderedFloat(algorithm.rate()?.per_second()))
        };
        let mut routes = self.config.routes.clone();
        for route in &mut routes {
            let together = |a: &Step, b: &Step| a.stage == b.stage && is_sorted(a) && is_sorted(b);
            route.steps.chunk_by_mut(together).for_each(|steps| steps.sort_by_key(rate));
        }
        Routes { router: router.clone(), routes }
    }
}
