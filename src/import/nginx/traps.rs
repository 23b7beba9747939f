//! Lines that nginx accepts, but that do not do what they seem to.

use super::block::ConfigBlock;
use super::http::Http;
use super::input::NginxInput;
use super::limit_lines::{DeclaredZone, ZoneAllowance, ZoneKind, zone_named_by};
use super::server_reader::ReadServer;
use super::site::ChosenServers;
use super::syntax::{Directive, descendants, named};
use super::value::{Template, TemplatePart};
use crate::import::Remark;
use crate::limiter::{Nginx, NginxUse};
use crate::model::{Field, Span};

/// A longer wait than this looks like a hung server.
const LONG_WAIT_SECONDS: f64 = 2.0;

/// `used` holds positions among the declared zones.
pub fn find(http: &Http, chosen: &ChosenServers, used: &[usize]) -> Vec<Remark> {
    let mut traps = Vec::new();
    for (position, zone) in http.zones.zones.values().enumerate() {
        if used.contains(&position) {
            traps.extend(of_key(zone, &http.key(position), chosen));
        } else if !descendants(http.body).any(|line| zone_named_by(line) == Some(zone.name)) {
            let (name, directive) = (zone.name, zone.kind.directive());
            let problem = format!("zone `{name}` limits nothing, since no `{directive}` names it");
            traps.push(zone.directive.at.remark(problem, format!("add a `{directive}` line")));
        }
    }
    for read in
        chosen.servers.iter().filter(|read| !read.serves_nothing || chosen.servers.len() == 1)
    {
        traps.extend(read.levels.iter().flat_map(|level| dropped_limits(http, read, level)));
        traps.extend(read.places().flat_map(|level| of_level(http, level)));
    }
    let mut seen = std::collections::BTreeSet::new();
    traps.retain(|trap| seen.insert(trap.problem.clone()));
    traps
}

fn of_key(zone: &DeclaredZone, key: &Template, chosen: &ChosenServers) -> Option<Remark> {
    let name = zone.name;
    let is_unnamed = |read: &ReadServer| {
        read.key_inputs.contains(&NginxInput::ServerName) && read.server.facts.name.is_empty()
    };
    let (problem, cure) = match &key.parts[..] {
        _ if key.inputs.contains(&NginxInput::AddressBytes) => (
            format!(
                "the key of `{name}` matches $binary_remote_addr against text, and its raw bytes never equal an address"
            ),
            "match $remote_addr, or use `geo`",
        ),
        [TemplatePart::NginxInput(NginxInput::ServerName)]
            if chosen.servers.iter().any(is_unnamed) =>
        {
            (
                format!(
                    "zone `{name}` limits nothing in a server with no `server_name`, where its key is empty"
                ),
                "use a fixed word as the key",
            )
        }
        [TemplatePart::NginxInput(input)] if input.name() == "http_x_forwarded_for" => (
            format!("a client escapes zone `{name}` by sending an X-Forwarded-For of its own"),
            "use $binary_remote_addr with `set_real_ip_from`",
        ),
        [
            TemplatePart::NginxInput(
                input @ (NginxInput::Logged(..) | NginxInput::Cookie(..) | NginxInput::Arg(_)),
            ),
        ] if input.field() != Some(&Field::Host) => (
            format!(
                "a request without {input} skips zone `{name}`, and one with a new value starts afresh"
            ),
            "add a limit by address beside it",
        ),
        _ => return None,
    };
    Some(zone.directive.at.remark(problem, cure))
}

/// A block with a limit of its own inherits none of that kind.
fn dropped_limits(http: &Http, read: &ReadServer, level: &ConfigBlock) -> Vec<Remark> {
    let is_parent =
        |outer: &&ConfigBlock| outer.body.as_ptr_range().contains(&std::ptr::from_ref(level.head));
    let outer = match level.head.name.as_str() {
        "location" => {
            read.levels.iter().find(is_parent).map_or(&http.settings, |outer| &outer.settings)
        }
        _ => &http.settings,
    };
    let of_kind = |kind: ZoneKind| {
        let name = kind.directive();
        let own = named(level.body, name).next()?;
        let is_kept =
            |zone: &&str| named(level.body, name).any(|line| zone_named_by(line) == Some(zone));
        let lost = outer
            .all(name)
            .iter()
            .filter_map(|line| zone_named_by(line))
            .find(|zone| !is_kept(zone))?;
        let problem = format!(
            "zone `{lost}` does not apply in `{}`, since a block with its own `{name}` inherits none",
            head_of(level)
        );
        Some(own.at.remark(problem, format!("if it should, repeat its `{name}` here")))
    };
    ZoneKind::ALL.into_iter().filter_map(of_kind).collect()
}

fn head_of(level: &ConfigBlock) -> String {
    format!("{} {}", level.head.name, level.head.args.join(" ")).trim_end().to_owned()
}

fn of_level(http: &Http, level: &ConfigBlock) -> Vec<Remark> {
    let mut traps = Vec::new();
    for kind in ZoneKind::ALL {
        let name = kind.directive();
        if level.script.always_answers()
            && let Some(own) = named(level.body, name).next()
        {
            let problem = format!(
                "`{}` is never limited, since `return` answers before `{name}` runs",
                head_of(level)
            );
            traps.push(own.at.remark(problem, "serve the answer from a file or a backend"));
        }
        let group = http.zones.group(level.limits, kind);
        let Some(first) = level.settings.all(name).first().filter(|_| level.limits.has(kind))
        else {
            continue;
        };
        if group.dry_run {
            let line = level.settings.all(&format!("{name}_dry_run"))[0];
            let problem = format!("`{name}` refuses nothing in a dry run");
            traps.push(line.at.remark(problem, "turn the dry run off to enforce it"));
        } else if group.status == 503 && level.settings.all(&format!("{name}_status")).is_empty() {
            let problem =
                format!("`{name}` refuses with 503, which clients and monitors take for an outage");
            traps.push(first.at.remark(problem, format!("add `{name}_status 429;`")));
        }
        for one in group.uses {
            let zone = &http.zones.zones[one.zone];
            let line =
                level.settings.all(name).iter().find(|line| zone_named_by(line) == Some(zone.name));
            if let (ZoneAllowance::Burst(allowance), Some(line)) = (one.allowance, line) {
                traps.extend(of_burst(zone, allowance, line));
            }
        }
    }
    traps
}

fn of_burst(
    zone: &DeclaredZone,
    NginxUse { burst, delay }: NginxUse,
    line: &Directive,
) -> Option<Remark> {
    let (name, (rate, _)) = (zone.name, zone.rate?);
    let time_for = |requests: u64| {
        Span::from_nanos((requests as f64 / rate.per_second() * 1e3).ceil() as u64 * 1_000_000)
    };
    let queued = burst.saturating_sub(delay.unwrap_or(burst));
    let (problem, cure) = if burst == 0 {
        let (rate, gap) = (Nginx::spell_rate(rate), time_for(1));
        (
            format!(
                "with no `burst`, the {rate} of zone `{name}` refuses any request that comes within {gap} of the last"
            ),
            "add a burst, as in `burst=20 nodelay`",
        )
    } else if queued as f64 / rate.per_second() > LONG_WAIT_SECONDS {
        (
            format!(
                "zone `{name}` holds a request for up to {} before it passes it on",
                time_for(queued.min(1 << 20))
            ),
            "add `nodelay` to pass the burst at once",
        )
    } else {
        return None;
    };
    Some(line.at.remark(problem, cure))
}
