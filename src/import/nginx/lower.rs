//! Turns the chosen servers into the neutral limits, routes and formulas.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::dependencies::Dependencies;
use super::formula::{NginxRouter, RouteTable, Site, ZoneKey};
use super::http::Http;
use super::input::NginxInput;
use super::limit_lines::{DeclaredZone, ZoneAllowance, ZoneKind, zone_named_by};
use super::limits::BlockLimits;
use super::real_ip::RealIp;
use super::site::ChosenServers;
use super::syntax::{Directive, LEAVE_OUT};
use super::zone::{ConnectionZone, RateZone};
use super::{logging, summary, traps};
use crate::import::blockers::define;
use crate::import::{ConfigLimit, LimitSettings, LowerBound, ProxyConfig};
use crate::model::{Error, Field, thousands};
use crate::policy::{Route, Step};

const MAX_ROUTES: usize = 100_000;

/// Each zone in use, by its position among the declared ones, with its distinct uses.
type UsedZones = IndexMap<usize, IndexSet<ZoneAllowance>>;

pub fn lower(http: &Http, mut chosen: ChosenServers) -> Result<ProxyConfig, Error> {
    let table = route_table(&chosen)?;
    let mut used = UsedZones::new();
    let routes: Vec<_> = table.iter().map(|limits| route(http, *limits, &mut used)).collect();
    for status in routes.iter().flat_map(|route| &route.steps).filter_map(|step| step.status) {
        chosen.others.keep_apart_from(status);
    }
    let (mut of_routes, mut of_keys) = (Dependencies::default(), Dependencies::default());
    chosen.servers.iter().for_each(|read| of_routes.add(read.depends_on.clone()));
    let key = |&zone: &usize| of_keys.of(Ok(http.key(zone)), http.zones.zones[zone].directive);
    let keys: Vec<_> = used.keys().map(key).collect();
    let mut reads = of_routes.clone();
    reads.add(of_keys);
    let needs = needs(&chosen, &reads);
    if !http.blockers.is_empty() {
        unusual_needs(&needs).into_iter().for_each(|error| http.blockers.add(error));
    }

    let zones: Vec<_> = used.keys().copied().collect();
    let summary = summary::lines(http, &chosen, &zones, of_routes.reads_disk);
    let position = |limits| table.get_index_of(&Some(limits)).unwrap_or(0);
    let places = summary::places(&chosen).map(|(name, limits)| (name, position(limits))).collect();
    let router =
        NginxRouter::new(Arc::new(site(http, &chosen)), &of_routes, chosen.others.clone(), table);
    let limit = |((&position, uses), key)| {
        let zone: &DeclaredZone = &http.zones.zones[position];
        ConfigLimit {
            name: zone.name.to_owned(),
            zone: zone.name.to_owned(),
            at: zone.directive.at.clone(),
            written_key: zone.key.to_owned(),
            key: Arc::new(ZoneKey::new(&router, key, zone.kind)),
            settings: settings(&chosen, zone, uses),
        }
    };
    let limits = used.iter().zip(keys).map(limit).collect();
    let serving = chosen.servers.iter().filter(|read| !read.serves_nothing);
    let unjudged = serving.flat_map(|read| read.unjudged.clone()).map(LowerBound::Always);
    let unlogged = logging::unlogged(&chosen).into_iter().map(LowerBound::WithLog);
    Ok(ProxyConfig {
        places,
        needs,
        summary,
        log_formats: logging::formats(http, &chosen),
        lower_bounds: unlogged.chain(unjudged).collect(),
        ignores_forwarded_for: logging::ignored_forwarded_for(http, &chosen, &reads),
        traps: traps::find(http, &chosen, &zones),
        ..ProxyConfig::new(limits, routes, Arc::new(router))
    })
}

fn site(http: &Http, chosen: &ChosenServers) -> Site {
    let mut servers: Vec<_> = chosen.servers.iter().map(|read| read.server.clone()).collect();
    if servers.iter().all(|server| *server == servers[0]) {
        servers.truncate(1);
    }
    // nginx reads the path before it knows the host.
    let default = &chosen.servers[chosen.default].levels[0].settings;
    Site {
        servers,
        hosts: chosen.hosts.clone(),
        default: chosen.default,
        main: chosen.main,
        assumed_host: chosen.assumed_host.clone(),
        merges_slashes: http.blockers.note(default.flag("merge_slashes")).flatten().unwrap_or(true),
        real_ip: RealIp::new(&chosen.servers[chosen.main].levels[0].settings),
        static_files: http.static_files.clone(),
    }
}

/// Every combination of limits that a request can meet.
fn route_table(chosen: &ChosenServers) -> Result<RouteTable, Error> {
    let mut table = RouteTable::from_iter([None]);
    for read in &chosen.servers {
        let locations = &read.server.locations;
        table.extend(read.places().map(|level| Some(level.limits)));
        // The server's own level serves nothing if there is a `location /`.
        let reachable = &locations[usize::from(locations[0].nested.root().is_some())..];
        table.extend(reachable.iter().map(|location| Some(location.limits)));
        if locations.iter().all(|location| location.content.is_none()) {
            continue;
        }
        let [rates, connections] = [0, 1].map(|kind| -> IndexSet<_> {
            reachable.iter().map(|location| location.limits.groups[kind]).chain([0]).collect()
        });
        if table.len() + rates.len() * connections.len() > MAX_ROUTES {
            let limit = thousands(MAX_ROUTES as u64);
            let problem = format!("a request could meet over {limit} combinations of limits");
            return Err(read.block.head.error(problem, LEAVE_OUT));
        }
        for groups in
            rates.iter().flat_map(|&rate| connections.iter().map(move |&open| [rate, open]))
        {
            let orders = [false, !groups.contains(&0)];
            table.extend(
                orders.map(|connections_first| Some(BlockLimits { groups, connections_first })),
            );
        }
    }
    Ok(table)
}

fn route(http: &Http, limits: Option<BlockLimits>, used: &mut UsedZones) -> Route {
    // When nginx answers before it comes to any limit, no status is a rejection.
    let Some(limits) = limits else { return Route { steps: Vec::new(), answers: Some(100..=999) } };
    let mut kinds = ZoneKind::ALL;
    kinds.rotate_left(limits.connections_first.into());
    let mut steps = Vec::new();
    for (stage, kind) in (0..).zip(kinds.into_iter().filter(|&kind| limits.has(kind))) {
        let group = http.zones.group(limits, kind);
        for one in group.uses {
            let entry = used.entry(one.zone);
            let (limit, (usage, _)) =
                (entry.index(), entry.or_default().insert_full(one.allowance));
            steps.push(Step {
                usage,
                status: Some(group.status),
                dry_run: group.dry_run,
                stage,
                ..Step::to(limit)
            });
        }
    }
    Route { steps, answers: None }
}

fn settings(
    chosen: &ChosenServers,
    zone: &DeclaredZone,
    uses: &IndexSet<ZoneAllowance>,
) -> Arc<dyn LimitSettings> {
    let levels = chosen.servers.iter().flat_map(|read| read.places());
    let lines = levels.filter(|level| level.limits.has(zone.kind));
    let lines = lines.flat_map(|level| level.settings.all(zone.kind.directive()).iter().copied());
    let lines: IndexMap<_, &Directive> = (lines
        .filter(|line| zone_named_by(line) == Some(zone.name)))
    .map(|line| (std::ptr::from_ref(line), line))
    .collect();
    let lines = lines.into_values().cloned().collect();
    let (mut bursts, mut maximums) = (Vec::new(), Vec::new());
    for allowance in uses {
        match *allowance {
            ZoneAllowance::Burst(burst) => bursts.push(burst),
            ZoneAllowance::Connections(most) => maximums.push(most),
        }
    }
    match zone.rate {
        Some((rate, max_keys)) => Arc::new(RateZone {
            declaration: zone.directive.clone(),
            rate,
            max_keys,
            uses: bursts,
            lines,
        }),
        None => Arc::new(ConnectionZone { maximums, lines }),
    }
}

fn needs(chosen: &ChosenServers, reads: &Dependencies) -> Vec<(Field, Error)> {
    let mut needs =
        BTreeMap::from_iter(chosen.without_host.clone().map(|error| (Field::Host, error)));
    for (input, directive) in
        reads.inputs.iter().filter(|(input, _)| *input != NginxInput::LoggedStatus)
    {
        let Some(field) = input.field().filter(|field| !needs.contains_key(*field)) else {
            continue;
        };
        let cure = match field {
            Field::Host if chosen.assumed_host.is_some() => continue,
            Field::Host => {
                "name the host with `server = \"NAME\"`, or add $host to the log".to_owned()
            }
            Field::Ip | Field::Endpoint => format!("add {input} to the log"),
            _ => format!(
                "add {input} to the log, or give it one value with {}\nthe value may be empty, or another variable such as $remote_addr",
                define(&input.name(), "VALUE")
            ),
        };
        let problem = format!("this depends on {input}, but the traffic has no `{field}`");
        needs.insert(field.clone(), directive.error(problem, cure));
    }
    needs.into_iter().collect()
}

/// The log is not read while there are errors, so what logs often lack is listed among them.
fn unusual_needs(needs: &[(Field, Error)]) -> Vec<Error> {
    let is_unusual = |field: &Field| match field {
        Field::Header(name) => name != "referer",
        other => *other == Field::Host,
    };
    let unusual = needs.iter().filter(|(field, _)| is_unusual(field));
    let if_lacking = |(field, error): &(Field, Error)| {
        error.clone().reworded(format!("the next run also needs `{field}`, unless the log has it"))
    };
    unusual.map(if_lacking).collect()
}
