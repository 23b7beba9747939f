//! An nginx.conf's zones and locations as limits and routes.

use indexmap::IndexMap;

use super::document::ZoneChange;
use super::nginx::NginxConfig;
use crate::limiter::{Algorithm, NginxUse};
use crate::model::{Error, did_you_mean};
use crate::policy::{Key, Limit, LimitOptions, Route, Routes, Step};

pub fn as_limits(
    config: &NginxConfig,
    changes: &IndexMap<String, ZoneChange>,
) -> Result<(Vec<Limit>, Routes), Error> {
    let names = || config.zones.iter().map(|zone| &zone.name);
    if let Some(unknown) = changes.keys().find(|name| !names().any(|known| known == *name)) {
        return Err(Error::new(format!("the config uses no zone `{unknown}`"))
            .help(did_you_mean(unknown, names())));
    }
    let change = |zone: usize| changes.get(&config.zones[zone].name).copied().unwrap_or_default();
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
