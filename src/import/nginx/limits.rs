//! `limit_req_zone`, `limit_req` and the directives that go with them.

use indexmap::IndexMap;

use super::settings::Settings;
use super::syntax::{Directive, named};
use super::{Route, Use};
use crate::model::{Error, Rate, did_you_mean};

/// nginx counts in thousandths of a request.
const MAX_COUNT: u64 = Rate::MAX_COUNT / 1_000;
const MAX_USES: usize = 64;

pub type Zones<'a> = IndexMap<&'a str, DeclaredZone<'a>>;

pub struct DeclaredZone<'a> {
    pub directive: &'a Directive,
    pub name: &'a str,
    pub key: &'a str,
    pub rate: Rate,
    pub max_keys: usize,
}

pub fn zones(http: &[Directive]) -> Result<Zones<'_>, Error> {
    let mut zones = Zones::new();
    for directive in named(http, "limit_req_zone") {
        let zone = zone(directive)?;
        if let Some(first) = zones.insert(zone.name, zone) {
            let problem = format!(
                "zone `{}` is already declared at {}",
                first.name,
                first.directive.at.position()
            );
            return Err(directive.error(problem, "give each zone its own name"));
        }
    }
    Ok(zones)
}

fn zone(directive: &Directive) -> Result<DeclaredZone<'_>, Error> {
    let malformed =
        || directive.malformed("limit_req_zone $binary_remote_addr zone=NAME:10m rate=10r/s;");
    let [key, first, second] = directive.words()[..] else { return Err(malformed()) };
    let setting =
        |name| first.strip_prefix(name).or(second.strip_prefix(name)).ok_or_else(malformed);
    let (name, size) = setting("zone=")?.split_once(':').ok_or_else(malformed)?;
    let written = setting("rate=")?;
    let (count, window) = match written.strip_suffix("r/m") {
        Some(count) => (count, "min"),
        None => (written.strip_suffix("r/s").unwrap_or(written), "s"),
    };
    let rate = count_in(count).and_then(|count| format!("{count}/{window}").parse().ok()).ok_or_else(|| {
        let cure = "write a whole number from 1 to 10^12, then r/s or r/m: half a request a second is 30r/m";
        directive.error(format!("`{written}` is not a rate that nginx takes"), cure)
    })?;
    let max_keys = bytes_in(size).and_then(keys_held).ok_or_else(|| {
        directive
            .error(format!("`{size}` is not a zone's size"), "write one of 32k or more, like 10m")
    })?;
    Ok(DeclaredZone { directive, name, key, rate, max_keys })
}

fn count_in(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count) && !digits.starts_with('+'))
}

fn bytes_in(size: &str) -> Option<u64> {
    let scaled = |unit: [char; 2], shift: u32| Some(count_in(size.strip_suffix(unit)?)? << shift);
    scaled(['k', 'K'], 10).or_else(|| scaled(['m', 'M'], 20)).or_else(|| count_in(size))
}

/// As 64-bit nginx's slab allocator lays out keys of up to 48 bytes.
fn keys_held(bytes: u64) -> Option<usize> {
    const PAGE: u64 = 4_096;
    const POOL_HEADER: u64 = 704;
    const PAGE_HEADER: u64 = 24;
    const KEYS_PER_PAGE: u64 = PAGE / 128;
    if bytes < 8 * PAGE {
        return None;
    }
    let described = (bytes - POOL_HEADER) / (PAGE + PAGE_HEADER);
    let pages = (bytes - (POOL_HEADER + described * PAGE_HEADER).next_multiple_of(PAGE)) / PAGE;
    // The zone's name takes a page, and the root of its tree takes one key's room.
    usize::try_from((pages.min(described) - 1) * KEYS_PER_PAGE - 1).ok()
}

/// The route's zones are positions in `zones`.
pub fn route(settings: &Settings, zones: &Zones) -> Result<Route, Error> {
    let mut uses: Vec<Use> = Vec::new();
    for directive in settings.all("limit_req") {
        let this = use_of(directive, zones)?;
        if uses.iter().any(|earlier| earlier.zone == this.zone) {
            return Err(
                directive.error("this block already uses this zone", "keep one of the two lines")
            );
        }
        if uses.len() == MAX_USES {
            return Err(
                directive.error(format!("one block may use at most {MAX_USES} zones"), "use fewer")
            );
        }
        uses.push(this);
    }
    let status = settings.one("limit_req_status")?.map(|line| {
        let status = line.args.join(" ").parse().ok().filter(|status| (400..600).contains(status));
        status
            .ok_or_else(|| line.error("this is not a status from 400 to 599", "write one like 429"))
    });
    let status = status.transpose()?.unwrap_or(Route::UNLIMITED.status);
    let replaced =
        settings.all("error_page").iter().find(|line| line.args.contains(&status.to_string()));
    let replacement = replaced
        .and_then(|line| line.args.iter().find_map(|word| word.strip_prefix('=')?.parse().ok()));
    let status = replacement.filter(|status| (400..600).contains(status)).unwrap_or(status);
    let dry_run = settings.flag("limit_req_dry_run")?.unwrap_or(false);
    Ok(if uses.is_empty() { Route::UNLIMITED } else { Route { uses, status, dry_run } })
}

fn use_of(directive: &Directive, zones: &Zones) -> Result<Use, Error> {
    let malformed = || directive.malformed("limit_req zone=NAME burst=20 nodelay;");
    let count = |digits| {
        count_in(digits).ok_or_else(|| {
            directive.error(
                format!("`{digits}` is not a whole number from 1 to 10^12"),
                "write one, or leave the setting out for 0",
            )
        })
    };
    let (mut name, mut burst, mut delay, mut nodelay) = (None, 0, 0, false);
    for word in directive.words() {
        match word.split_once('=') {
            Some(("zone", value)) => name = Some(value),
            Some(("burst", value)) => burst = count(value)?,
            Some(("delay", value)) => delay = count(value)?,
            None if word == "nodelay" => nodelay = true,
            _ => return Err(malformed()),
        }
    }
    let name = name.ok_or_else(malformed)?;
    let zone = zones.get_index_of(name).ok_or_else(|| {
        let cure = match zones.len() {
            0 => "give the main nginx.conf, or copy the `limit_req_zone` line into this file"
                .to_owned(),
            _ => did_you_mean(name, zones.keys()),
        };
        directive.error(format!("no `limit_req_zone` declares `{name}`"), cure)
    })?;
    Ok(Use { zone, burst, delay: (!nodelay).then_some(delay) })
}
