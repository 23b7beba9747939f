//! Says what was understood, in a few lines.

use indexmap::{IndexMap, IndexSet};

use super::http::Http;
use super::input::NginxInput;
use super::limit_lines::{ZoneAllowance, ZoneKind};
use super::limits::{BlockLimits, ZoneUse};
use super::listen;
use super::server_reader::ReadServer;
use super::site::ChosenServers;
use crate::import::listing::{capped, some_of};
use crate::model::{printable, thousands};

fn server_name<'a>(read: &ReadServer<'a>) -> &'a str {
    listen::names(read.block).next().map_or("(unnamed)", |(name, _)| name)
}

/// Each location as a person would name it, with its limits.
pub fn places(chosen: &ChosenServers) -> impl Iterator<Item = (String, BlockLimits)> {
    let names: IndexSet<_> = chosen.servers.iter().map(server_name).collect();
    let mut places = IndexSet::new();
    for read in &chosen.servers {
        let server =
            if names.len() > 1 { format!("{} ", server_name(read)) } else { String::new() };
        for level in read.places() {
            let path = match level.head.name.as_str() {
                "location" => level.head.args.join(" "),
                _ if read.levels.len() == 1 => "every path".to_owned(),
                _ => "other paths".to_owned(),
            };
            places.insert((format!("{server}{path}"), level.limits));
        }
    }
    places.into_iter()
}

/// `used` holds positions among the declared zones.
pub fn lines(http: &Http, chosen: &ChosenServers, used: &[usize], reads_disk: bool) -> Vec<String> {
    let zones = used.iter().map(|&zone| &http.zones.zones[zone]).map(|zone| match zone.rate {
        Some((rate, max_keys)) => {
            let room = thousands(max_keys as u64);
            format!("zone {}: {rate} by {}, with room for {room} keys", zone.name, zone.key)
        }
        None => format!("zone {}: requests in flight by {}", zone.name, zone.key),
    });
    let mut lines = capped(zones.collect(), "zones");

    let mut by_limits: IndexMap<BlockLimits, Vec<String>> = IndexMap::new();
    places(chosen).for_each(|(place, limits)| by_limits.entry(limits).or_default().push(place));
    let routes = by_limits
        .into_iter()
        .map(|(limits, places)| format!("{}: {}", some_of(places), describe(http, limits)));
    lines.extend(capped(routes.collect(), "sets of limits"));

    if reads_disk {
        let files = &http.static_files.description;
        lines.push(format!("{files} are taken to be the files on disk; change that with `static_files = \"PATTERNS\"`"));
    }
    lines.extend(assumptions(chosen));
    lines.iter().map(|line| printable(line).into_owned()).collect()
}

fn assumptions(chosen: &ChosenServers) -> Vec<String> {
    let (mut lines, main) = (Vec::new(), &chosen.servers[chosen.main]);
    if main.key_inputs.contains(&NginxInput::ServerName) && main.server.facts.name.is_empty() {
        lines.push("$server_name is empty, since the server has no `server_name`".to_owned());
    }
    let has_choice = chosen.servers.iter().any(|read| read.server != main.server);
    if chosen.without_host.is_none() && (has_choice || chosen.assumed_host.is_some()) {
        let host = chosen.assumed_host.as_deref().unwrap_or(server_name(main));
        lines.push(format!("a request whose host is not logged is taken to be for {host}"));
    }
    let statuses = chosen.others.statuses();
    if !statuses.is_empty() {
        let statuses = some_of(statuses.iter().map(u16::to_string));
        lines.push(format!("a line with status {statuses} meets no limit if it looks like nginx's own answer for another port or host"));
    }
    if !chosen.set_aside.is_empty() {
        let servers = some_of(chosen.set_aside.iter().cloned().collect::<IndexSet<_>>());
        lines.push(format!("set aside, as they limit no content: {servers}; log $server_port to tell their requests apart"));
    }
    lines
}

fn describe(http: &Http, limits: BlockLimits) -> String {
    let one = |&ZoneUse { zone, allowance }: &ZoneUse| {
        let name = http.zones.zones[zone].name;
        match allowance {
            ZoneAllowance::Burst(burst) => format!("{name}{burst}"),
            ZoneAllowance::Connections(most) => format!("{name} {most} at once"),
        }
    };
    let groups = ZoneKind::ALL.into_iter().filter(|&kind| limits.has(kind)).map(|kind| {
        let group = http.zones.group(limits, kind);
        let uses = group.uses.iter().map(one).collect::<Vec<_>>().join(", then ");
        if group.dry_run {
            format!("{uses} (dry run)")
        } else {
            format!("{uses} (status {})", group.status)
        }
    });
    groups
        .reduce(|first, second| format!("{first}, then {second}"))
        .unwrap_or("not limited".to_owned())
}
