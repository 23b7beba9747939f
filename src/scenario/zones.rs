//! An nginx.conf's zones and locations as limits and routes.

use indexmap::IndexMap;

use super::document::ZoneChange;
use super::nginx::NginxConfig;
use crate::limiter::{Algorithm, NginxUse};
use crate::model::{Error, did_you_mean};
use crate::policy::{Key, Limit, LimitOptions, Route, Routes, Step};

/// Stands for the zone of a config that has just one.
pub const ONLY_ZONE: &str = "*";

pub fn as_limits(
    policy: &str,
    config: &NginxConfig,
    changes: &IndexMap<String, ZoneChange>,
) -> Result<(Vec<Limit>, Routes), Error> {
    let names = || config.zones.iter().map(|zone| &zone.name);
    let of_only = changes.get(ONLY_ZONE).copied().unwrap_or_default();
    if changes.contains_key(ONLY_ZONE) && config.zones.len() != 1 {
        let setting = if of_only.rate.is_some() { "rate" } else { "burst" };
        let paths: Vec<_> =
            names().map(|zone| format!("policy.{policy}.zones.{zone}.{setting}")).collect();
        return Err(Error::new(format!("several zones of `{policy}` have `{setting}`"))
            .help(format!("name one of:\n{}", paths.join("\n"))));
    }
    if let Some(unknown) =
        changes.keys().find(|name| *name != ONLY_ZONE && !names().any(|known| known == *name))
    {
        return Err(Error::new(format!("the config uses no zone `{unknown}`"))
            .help(did_you_mean(unknown, names())));
    }
    let change = |zone: usize| {
        let named = changes.get(&config.zones[zone].name).copied().unwrap_or_default();
        ZoneChange { rate: of_only.rate.or(named.rate), burst: of_only.burst.or(named.burst) }
    };
    let mut uses = vec![Vec::new(); config.zones.len()];
    let routes = config.routes.iter().map(|route| {
        let steps = route.uses.iter().map(|used| {
            uses[used.zone].push(NginxUse {
                burst: change(used.zone).burst.unwrap_or(used.burst),
                delay: used.delay,
            });
            Step { limit: used.zone, usage: uses[used.zone].len() - 1 }
        });
        Route { steps: steps.collect(), status: Some(route.status), dry_run: route.dry_run }
    });
    let routes = Routes { router: config.router.clone(), routes: routes.collect() };
    let limits = config.zones.iter().zip(uses).enumerate().map(|(position, (zone, uses))| {
        let algorithm =
            Algorithm::nginx_zone(change(position).rate.unwrap_or(zone.rate), uses, zone.max_keys);
        let limit =
            Limit::new(position, algorithm, LimitOptions::default()).map_err(|(_, error)| error)?;
        Ok(Limit { name: zone.name.clone(), key: Key::Formula(zone.key.clone()), ..limit })
    });
    Ok((limits.collect::<Result<_, Error>>()?, routes))
}
