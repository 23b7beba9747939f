//! Reads single `limit_req`, `limit_conn` and zone lines.

use super::placeholders::expect_filled;
use super::syntax::{Directive, named};
use crate::import::Blockers;
use crate::limiter::NginxUse;
use crate::model::{Error, Rate};

/// nginx counts in thousandths of a request.
const MAX_COUNT: u64 = Rate::MAX_COUNT / 1_000;

/// Which of nginx's two limiters a zone belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneKind {
    Rate,
    Connections,
}

impl ZoneKind {
    /// In the order in which nginx asks them.
    pub const ALL: [Self; 2] = [Self::Rate, Self::Connections];

    /// The directive that uses a zone. The names of the others start with it.
    pub fn directive(self) -> &'static str {
        ["limit_req", "limit_conn"][self as usize]
    }
}

/// A `limit_req_zone` or `limit_conn_zone` line.
pub struct DeclaredZone<'a> {
    pub directive: &'a Directive,
    pub name: &'a str,
    pub key: &'a str,
    pub kind: ZoneKind,
    /// The rate, and how many keys fit. A zone of connections has none.
    pub rate: Option<(Rate, usize)>,
}

/// How much one use of a zone lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ZoneAllowance {
    Burst(NginxUse),
    Connections(u64),
}

/// The name of the zone that a `limit_req` or `limit_conn` uses.
pub fn zone_named_by(line: &Directive) -> Option<&str> {
    match line.name.as_str() {
        "limit_req" => line.args.iter().find_map(|word| word.strip_prefix("zone=")),
        "limit_conn" => line.args.first().map(String::as_str),
        _ => None,
    }
}

/// The names of the zones that these lines declare.
pub fn declared_names(http: &[Directive]) -> impl Iterator<Item = &str> {
    let lines = named(http, "limit_req_zone").chain(named(http, "limit_conn_zone"));
    let words = lines.flat_map(|line| &line.args);
    words.filter_map(|word| Some(word.strip_prefix("zone=")?.split_once(':')?.0))
}

/// A zone whose numbers are at fault is still declared, so that its uses are not blamed too.
pub fn declared<'a>(
    directive: &'a Directive,
    kind: ZoneKind,
    blockers: &Blockers,
) -> Result<DeclaredZone<'a>, Error> {
    let malformed = || {
        let rate = if kind == ZoneKind::Rate { " rate=10r/s" } else { "" };
        directive.malformed(&format!("{} $binary_remote_addr zone=NAME:10m{rate};", directive.name))
    };
    let (key, settings) = directive.args.split_first().ok_or_else(malformed)?;
    let setting = |name| settings.iter().find_map(|word| word.strip_prefix(name));
    let (name, size) =
        setting("zone=").and_then(|zone| zone.split_once(':')).ok_or_else(malformed)?;
    let rate = || {
        expect_numbers_filled(directive, name)?;
        // `sync` shares a zone among the machines of NGINX Plus.
        if settings.iter().filter(|word| *word != "sync").count() != 2 {
            return Err(malformed());
        }
        let rate = rate_in(setting("rate=").ok_or_else(malformed)?, directive)?;
        let max_keys = bytes_in(size).and_then(keys_held).ok_or_else(|| {
            let problem = format!("`{size}` is not a zone's size");
            directive.error(problem, "write one of 32k or more, like 10m")
        })?;
        Ok((rate, max_keys))
    };
    let rate = if kind == ZoneKind::Rate { blockers.note(rate()) } else { None };
    Ok(DeclaredZone { directive, name, key, kind, rate })
}

/// A zone's name may stay a placeholder, since it only has to be the same wherever it is used.
pub fn expect_numbers_filled(line: &Directive, zone: &str) -> Result<(), Error> {
    let settings = line.args.iter().skip(usize::from(line.name != "limit_req"));
    let numbers: Vec<_> = settings.map(|word| word.replace(&format!("zone={zone}"), "")).collect();
    expect_filled(&numbers, line)
}

fn rate_in(written: &str, directive: &Directive) -> Result<Rate, Error> {
    let (count, window) = match written.strip_suffix("r/m") {
        Some(count) => (count, "min"),
        None => (written.strip_suffix("r/s").unwrap_or(written), "s"),
    };
    count_in(count).and_then(|count| format!("{count}/{window}").parse().ok()).ok_or_else(|| {
        let cure = "write a whole number from 1 to 10^12, then r/s or r/m: half a request a second is 30r/m";
        directive.error(format!("`{written}` is not a rate that nginx takes"), cure)
    })
}

fn count_in(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count) && !digits.starts_with('+'))
}

fn bytes_in(size: &str) -> Option<u64> {
    let scaled = |unit: [char; 2], shift: u32| Some(count_in(size.strip_suffix(unit)?)? << shift);
    scaled(['k', 'K'], 10).or_else(|| scaled(['m', 'M'], 20)).or_else(|| count_in(size))
}

/// As 64-bit nginx's slab allocator lays out keys of up to 48 bytes.
pub fn keys_held(bytes: u64) -> Option<usize> {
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

pub fn allowance(line: &Directive, kind: ZoneKind) -> Result<ZoneAllowance, Error> {
    let count = |digits| {
        count_in(digits).ok_or_else(|| {
            let problem = format!("`{digits}` is not a whole number from 1 to 10^12");
            line.error(problem, "write one, or leave the setting out for 0")
        })
    };
    if kind == ZoneKind::Connections {
        let [_, most] = line.words()[..] else { return Err(line.malformed("limit_conn NAME 10;")) };
        return count(most).map(ZoneAllowance::Connections);
    }
    let (mut burst, mut delay, mut nodelay) = (0, 0, false);
    for word in line.words() {
        match word.split_once('=') {
            Some(("zone", _)) => {}
            Some(("burst", value)) => burst = count(value)?,
            Some(("delay", value)) => delay = count(value)?,
            None if word == "nodelay" => nodelay = true,
            _ => return Err(line.malformed("limit_req zone=NAME burst=20 nodelay;")),
        }
    }
    Ok(ZoneAllowance::Burst(NginxUse { burst, delay: (!nodelay).then_some(delay) }))
}
