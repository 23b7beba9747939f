//! Reads an nginx configuration into zones, routes and the formulas that choose among them.

mod formula;
mod geo;
mod http;
mod include;
mod limits;
mod listen;
mod location;
mod names;
mod pattern;
mod redirects;
mod script;
mod server;
mod settings;
mod site;
mod summary;
mod syntax;
mod uri;
mod value;
mod variables;
mod zone;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::model::{Error, Field, Formula, Rate};
use formula::{Key, Router};
use http::Http;
use site::Choice;
use syntax::Directive;
use value::Input;

#[derive(Debug)]
pub struct NginxConfig {
    /// Only those that some route uses.
    pub zones: Vec<Zone>,
    pub routes: Vec<Route>,
    /// Gives a request's position in `routes`.
    pub router: Arc<dyn Formula<usize>>,
    /// The fields that the traffic must have, each with the error for when it does not.
    pub needs: Vec<(Field, Error)>,
    /// A few lines that tell the user what was read.
    pub understood: Vec<String>,
    pub files: Vec<PathBuf>,
}

/// One set of counters.
#[derive(Clone, Debug)]
pub struct Zone {
    pub name: String,
    pub declaration: Directive,
    pub lines: Vec<Directive>,
    pub rate: Rate,
    /// Gives `None` for an empty key, which skips the zone.
    pub key: Arc<dyn Formula<Option<String>>>,
    pub max_keys: Option<usize>,
}

/// The limits that a request meets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// In the order in which nginx asks them.
    pub uses: Vec<Use>,
    pub status: u16,
    pub dry_run: bool,
}

/// One `limit_req` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub zone: usize,
    pub burst: u64,
    /// `None` is `nodelay`.
    pub delay: Option<u64>,
}

impl Route {
    const UNLIMITED: Self = Self { uses: Vec::new(), status: 503, dry_run: false };
    /// nginx answers before it comes to any limit, so no status is a rejection.
    const ANSWERED: Self = Self { uses: Vec::new(), status: 0, dry_run: false };
}

/// `server` picks one of several: `name`, `name:port` or `:port`.
pub fn read_config(path: &Path, server: Option<&str>) -> Result<NginxConfig, Error> {
    let (directives, files) = include::read_all(path)?;
    let http = Http::new(&directives, path)?;
    let choice = site::choose(&http, server)?;

    let mut routes = IndexSet::from([Route::ANSWERED]);
    routes.extend(choice.site.servers.iter().flat_map(|server| server.routes()).cloned());
    let used: IndexSet<usize> =
        routes.iter().flat_map(|route| &route.uses).map(|u| u.zone).collect();
    let renumber = |route: &Route| {
        let mut route = route.clone();
        route.uses.iter_mut().for_each(|u| u.zone = used.get_index_of(&u.zone).unwrap_or(u.zone));
        route
    };

    let mut reads: Vec<_> =
        choice.readings.iter().flat_map(|reading| reading.reads.clone()).collect();
    let renumbered = routes.iter().map(renumber).collect();
    let router = Router::new(choice.site.clone(), reads.iter().map(|(input, _)| input), routes);
    let mut zones = Vec::new();
    for declared in used.iter().map(|&zone| &http.zones[zone]) {
        let key = http.variables.template(declared.key, declared.directive)?;
        reads.extend(key.inputs.iter().map(|input| (input.clone(), declared.directive)));
        zones.push(Zone {
            name: declared.name.to_owned(),
            declaration: declared.directive.clone(),
            lines: syntax::descendants(&directives)
                .filter(|line| {
                    line.name == "limit_req"
                        && line.args.contains(&format!("zone={}", declared.name))
                })
                .cloned()
                .collect(),
            rate: declared.rate,
            key: Arc::new(Key::new(&router, key)),
            max_keys: Some(declared.max_keys),
        });
    }
    Ok(NginxConfig {
        zones,
        routes: renumbered,
        needs: needs(&choice, &reads),
        understood: summary::lines(&http, &choice, &used),
        router: Arc::new(router),
        files,
    })
}

pub fn read(
    path: &Path,
    options: &super::ReadOptions,
    _: &dyn crate::model::FileSystem,
) -> Result<super::ProxyConfig, Error> {
    let config = read_config(path, options.server.as_deref())?;
    let mut uses = vec![Vec::new(); config.zones.len()];
    let routes = config.routes.iter().map(|route| {
        let steps = route.uses.iter().map(|used| {
            uses[used.zone].push(crate::limiter::NginxUse { burst: used.burst, delay: used.delay });
            crate::policy::Step {
                usage: uses[used.zone].len() - 1,
                status: Some(route.status),
                dry_run: route.dry_run,
                ..crate::policy::Step::to(used.zone)
            }
        });
        crate::policy::Route {
            steps: steps.collect(),
            answers: (*route == Route::ANSWERED).then_some(100..=999),
        }
    });
    let routes = routes.collect();
    let limits = config.zones.into_iter().zip(uses).map(|(zone, uses)| super::ConfigLimit {
        name: zone.name.clone(),
        zone: zone.name,
        at: zone.declaration.at.clone(),
        written_key: zone.declaration.args[0].clone(),
        key: zone.key,
        settings: Arc::new(zone::RateZone {
            declaration: zone.declaration,
            rate: zone.rate,
            max_keys: zone.max_keys.unwrap_or(usize::MAX),
            uses,
            lines: zone.lines,
        }),
    });
    Ok(super::ProxyConfig {
        needs: config.needs,
        summary: config.understood,
        files: config.files,
        ..super::ProxyConfig::new(limits.collect(), routes, config.router)
    })
}

fn needs(choice: &Choice, reads: &[(Input, &Directive)]) -> Vec<(Field, Error)> {
    let mut needs = BTreeMap::from_iter(choice.without_host.clone().map(|e| (Field::Host, e)));
    for (input, directive) in reads {
        let Some(field) = input.field() else { continue };
        let cure = match field {
            Field::Host if choice.site.assumed_host.is_some() => continue,
            Field::Host => "name the host with `--server NAME`, or add $host to the log".to_owned(),
            _ => format!("add {input} to the log, or take this out of a copy of the configuration"),
        };
        let problem = format!("this depends on {input}, but the traffic has no `{field}`");
        needs.entry(field).or_insert_with(|| directive.error(problem, cure));
    }
    needs.into_iter().collect()
}
