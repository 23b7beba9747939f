//! What a search needs to know about the settings that it varies.

use super::path::{self, Address};
use super::{Draft, Scenario};
use crate::model::Rate;

/// A limit that has a rate to tune.
pub(crate) struct AdjustableLimit {
    /// Its path within its policy, such as `limits.0` or `zones.login`.
    pub path: String,
    /// Its positions among the policy's limits. One zone of a configuration may have several.
    pub positions: Vec<usize>,
    pub rate: Rate,
    pub has_burst: bool,
}

impl Draft {
    pub(super) fn addresses(&self, path: &str) -> Vec<Address> {
        path::resolve(&self.root, &self.configs, path).unwrap_or_default()
    }

    /// Whether these paths are the `rate` and the `burst` of the same limits or pacers.
    pub(crate) fn is_rate_and_burst(&self, rate: &str, burst: &str) -> bool {
        let owners = |path: &str, setting: &str| {
            let owner = |mut address: Address| (address.pop()? == setting).then_some(address);
            self.addresses(path).into_iter().map(owner).collect::<Option<Vec<_>>>()
        };
        match (owners(rate, "rate"), owners(burst, "burst")) {
            (Some(of_rate), Some(of_burst)) => of_burst.iter().any(|owner| of_rate.contains(owner)),
            _ => false,
        }
    }

    /// The position of each policy whose own rules the path changes, and not its clients or backend.
    pub(crate) fn policies_changed_by(&self, path: &str) -> Vec<usize> {
        let position = |address: Address| match &address[..] {
            [section, name, setting, ..] if section == "policy" && setting != "set" => {
                self.section("policy").position(|(other, _)| other == name)
            }
            _ => None,
        };
        self.addresses(path).into_iter().filter_map(position).collect()
    }

    /// The limits of the first policy that have a rate. `scenario` is this draft, built.
    pub(crate) fn adjustable_limits(&self, scenario: &Scenario) -> Vec<AdjustableLimit> {
        let Some((_, policy)) = self.section("policy").next() else { return Vec::new() };
        let limits = &scenario.policies[0].rules.limits;
        let settings = path::limits_of(policy, &self.configs).unwrap_or_default();
        let adjustable =
            settings.into_iter().enumerate().filter_map(|(index, (place, settings))| {
                let positions: Vec<_> = match &scenario.configs[0] {
                    Some(configured) => {
                        let written = &configured.config.limits;
                        (0..written.len()).filter(|at| written[*at].zone == place[1]).collect()
                    }
                    None => vec![index],
                };
                let rate = limits[*positions.first()?].algorithm.rate()?;
                let has_burst = settings.contains(&"burst");
                settings.contains(&"rate").then(|| AdjustableLimit {
                    path: place.join("."),
                    positions,
                    rate,
                    has_burst,
                })
            });
        adjustable.collect()
    }
}
