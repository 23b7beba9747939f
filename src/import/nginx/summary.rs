//! Says what was understood, in a few lines.

use indexmap::{IndexMap, IndexSet};

use super::http::Http;
use super::listen;
use super::site::Choice;
use super::value::Input;
use super::{Route, Use};
use crate::model::{printable, thousands};

const SHOWN: usize = 8;

/// `used` holds positions in `http.zones`.
pub fn lines(http: &Http, choice: &Choice, used: &IndexSet<usize>) -> Vec<String> {
    let zones = used.iter().map(|&zone| &http.zones[zone]).map(|zone| {
        let room = thousands(zone.max_keys as u64);
        format!("zone {}: {} by {}, with room for {room} keys", zone.name, zone.rate, zone.key)
    });
    let mut lines = capped(zones.collect(), "zones");

    let mut places: IndexMap<&Route, Vec<String>> = IndexMap::new();
    for reading in &choice.readings {
        let name = listen::names(reading.block).next().map_or("(unnamed)", |(name, _)| name);
        let server = if choice.readings.len() > 1 { format!("{name} ") } else { String::new() };
        let Some(((_, own), locations)) = reading.places.split_first() else { continue };
        for (head, route) in locations {
            places.entry(route).or_default().push(format!("{server}{}", head.args.join(" ")));
        }
        if !locations.iter().any(|(head, _)| head.args == ["/"]) {
            let rest = if locations.is_empty() { "every path" } else { "other paths" };
            places.entry(own).or_default().push(format!("{server}{rest}"));
        }
    }
    let routes = places
        .into_iter()
        .map(|(route, places)| format!("{}: {}", some_of(places), describe(http, route)));
    lines.extend(capped(routes.collect(), "sets of limits"));

    let is_by_name = |&zone: &usize| {
        let key = http.variables.template(http.zones[zone].key, http.zones[zone].directive);
        key.is_ok_and(|key| key.inputs.contains(&Input::ServerName))
    };
    if used.iter().any(is_by_name)
        && choice.site.servers.iter().all(|server| server.facts.name.is_empty())
    {
        lines.push("$server_name is empty, since the server has no `server_name`".to_owned());
    }
    if !choice.set_aside.is_empty() {
        let servers = some_of(choice.set_aside.iter().cloned());
        lines.push(format!("set aside, as they serve no content: {servers}; their requests should not be in the log"));
    }
    lines.iter().map(|line| printable(line).into_owned()).collect()
}

fn describe(http: &Http, route: &Route) -> String {
    let one = |&Use { zone, burst, delay }: &Use| {
        let burst = if burst > 0 { format!(" burst={burst}") } else { String::new() };
        let delay = match delay {
            None => " nodelay".to_owned(),
            Some(0) => String::new(),
            Some(delay) => format!(" delay={delay}"),
        };
        format!("{}{burst}{delay}", http.zones[zone].name)
    };
    let uses = route.uses.iter().map(one).collect::<Vec<_>>().join(", then ");
    match route {
        _ if route.uses.is_empty() => "not limited".to_owned(),
        Route { dry_run: true, .. } => format!("{uses} (dry run)"),
        Route { status, .. } => format!("{uses} (status {status})"),
    }
}

fn capped(mut lines: Vec<String>, noun: &str) -> Vec<String> {
    if lines.len() > SHOWN + 1 {
        let more = lines.split_off(SHOWN).len();
        lines.push(format!("and {more} more {noun}"));
    }
    lines
}

pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    capped(items.into_iter().collect(), "like these").join(", ")
}
