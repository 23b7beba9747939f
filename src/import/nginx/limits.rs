//! `limit_req`, `limit_conn`, their zones, and the directives that go with them.

use std::cell::RefCell;

use indexmap::{IndexMap, IndexSet};

use super::placeholders::expect_filled;
use super::settings::Settings;
use super::syntax::{Directive, descendants, named};
use crate::import::blockers::{Blockers, define};
use crate::limiter::NginxUse;
use crate::model::{Error, Rate, did_you_mean};

/// nginx counts in thousandths of a request.
const MAX_COUNT: u64 = Rate::MAX_COUNT / 1_000;
const MAX_USES: usize = 64;
const DEFAULT_STATUS: u16 = 503;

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

/// One `limit_req` or `limit_conn` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ZoneUse {
    /// A position in `ZoneTable::zones`.
    pub zone: usize,
    pub allowance: ZoneAllowance,
}

/// How much one use of a zone lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ZoneAllowance {
    Burst(NginxUse),
    Connections(u64),
}

/// A block's limits of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LimitGroup {
    /// In the order in which nginx asks them.
    pub uses: Vec<ZoneUse>,
    pub status: u16,
    pub dry_run: bool,
}

/// The limits that a block has, or that a request meets on its whole way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockLimits {
    /// By kind, the number of a group in the `ZoneTable`. 0 is no limit.
    pub groups: [usize; 2],
    /// Whether the request met `limit_conn` in one location, and `limit_req` in a later one.
    pub connections_first: bool,
}

impl BlockLimits {
    pub const NONE: Self = Self { groups: [0; 2], connections_first: false };

    pub fn has(self, kind: ZoneKind) -> bool {
        self.groups[kind as usize] != 0
    }
}

/// Every zone of a configuration, and every distinct group of uses.
pub struct ZoneTable<'a> {
    pub zones: IndexMap<&'a str, DeclaredZone<'a>>,
    groups: RefCell<IndexSet<LimitGroup>>,
}

impl<'a> ZoneTable<'a> {
    pub fn new(http: &'a [Directive], blockers: &Blockers) -> Self {
        let mut zones = IndexMap::new();
        for kind in ZoneKind::ALL {
            let name = format!("{}_zone", kind.directive());
            for directive in http.iter().filter(|line| line.name == name) {
                let Some(zone) = blockers.note(declared(directive, kind, blockers)) else {
                    continue;
                };
                if let Some(first) = zones.insert(zone.name, zone) {
                    let first_at = first.directive.at.position();
                    let problem =
                        format!("zone `{}` is already declared at {first_at}", first.name);
                    blockers.add(directive.error(problem, "give each zone its own name"));
                }
            }
        }
        // A zone that nothing declares gets a stand-in, so that the rest can still be checked.
        for directive in descendants(http).filter(|line| line.name == "limit_req") {
            let Some(name) = zone_named_by(directive) else { continue };
            let stand_in =
                DeclaredZone { directive, name, key: "all", kind: ZoneKind::Rate, rate: None };
            zones.entry(name).or_insert(stand_in);
        }
        Self { zones, groups: RefCell::new(IndexSet::from([LimitGroup::default()])) }
    }

    pub fn group(&self, limits: BlockLimits, kind: ZoneKind) -> LimitGroup {
        self.groups.borrow()[limits.groups[kind as usize]].clone()
    }

    /// The zones that these limits use.
    pub fn used_by(&self, limits: BlockLimits) -> impl Iterator<Item = usize> {
        let uses = ZoneKind::ALL.into_iter().flat_map(move |kind| self.group(limits, kind).uses);
        uses.map(|one| one.zone)
    }

    /// Whether the line is a `limit_conn` whose zone no file declares. It cannot be judged.
    pub fn lacks_zone(&self, line: &Directive) -> bool {
        line.name == "limit_conn"
            && line.args.first().is_some_and(|name| !self.zones.contains_key(name.as_str()))
    }

    pub fn limits(&self, settings: &Settings, blockers: &Blockers) -> BlockLimits {
        let group = |kind| {
            let group = blockers.note(self.read_group(settings, kind, blockers));
            let group = group.filter(|group| !group.uses.is_empty()).unwrap_or_default();
            self.groups.borrow_mut().insert_full(group).0
        };
        BlockLimits { groups: ZoneKind::ALL.map(group), connections_first: false }
    }

    fn read_group(
        &self,
        settings: &Settings,
        kind: ZoneKind,
        blockers: &Blockers,
    ) -> Result<LimitGroup, Error> {
        let name = kind.directive();
        let mut uses: Vec<ZoneUse> = Vec::new();
        for line in settings.all(name).iter().filter(|line| !self.lacks_zone(line)) {
            let Some(this) = blockers.note(self.use_of(line, kind, blockers)) else { continue };
            if uses.iter().any(|earlier| earlier.zone == this.zone) {
                return Err(
                    line.error("this block already uses this zone", "keep one of the two lines")
                );
            }
            if uses.len() == MAX_USES {
                return Err(
                    line.error(format!("one block may use at most {MAX_USES} zones"), "use fewer")
                );
            }
            uses.push(this);
        }
        let status = settings.one(&format!("{name}_status"))?.map(|line| {
            expect_filled(&line.args, line)?;
            let status = line.args.join(" ").parse().ok().filter(|code| (400..600).contains(code));
            status.ok_or_else(|| {
                line.error("this is not a status from 400 to 599", "write one like 429")
            })
        });
        let status = status.transpose()?.unwrap_or(DEFAULT_STATUS);
        let replaced =
            settings.all("error_page").iter().find(|line| line.args.contains(&status.to_string()));
        let replacement = replaced.and_then(|line| {
            line.args.iter().find_map(|word| word.strip_prefix('=')?.parse().ok())
        });
        let status = replacement.filter(|status| (400..600).contains(status)).unwrap_or(status);
        let dry_run = settings.flag(&format!("{name}_dry_run"))?.unwrap_or(false);
        Ok(LimitGroup { uses, status, dry_run })
    }

    fn use_of(
        &self,
        line: &Directive,
        kind: ZoneKind,
        blockers: &Blockers,
    ) -> Result<ZoneUse, Error> {
        let name = zone_named_by(line).ok_or_else(|| line.malformed("limit_req zone=NAME;"))?;
        let allowance = expect_numbers_filled(line, name).and_then(|()| allowance(line, kind));
        let allowance = blockers.note(allowance).unwrap_or(ZoneAllowance::Connections(1));
        let found = self.zones.get_full(name).filter(|(.., zone)| zone.kind == kind);
        let (zone, _, declared) = found.ok_or_else(|| self.undeclared(name, line))?;
        if declared.directive.name == line.name {
            let unfilled = expect_filled(&[name.to_owned()], line).err();
            blockers.add(unfilled.unwrap_or_else(|| self.undeclared(name, line)));
        }
        Ok(ZoneUse { zone, allowance })
    }

    fn undeclared(&self, name: &str, line: &Directive) -> Error {
        let guess = did_you_mean(name, self.zones.keys().filter(|known| **known != name));
        let guess = if guess.contains('?') { format!("{guess} If not, ") } else { String::new() };
        let setting = define(&format!("zone_{name}"), "$binary_remote_addr 10r/s");
        line.error(
            format!("no `{}_zone` declares `{name}`", line.name),
            format!("{guess}give the main nginx.conf, or the zone's key and rate with {setting}"),
        )
    }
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
fn declared<'a>(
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
fn expect_numbers_filled(line: &Directive, zone: &str) -> Result<(), Error> {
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

fn allowance(line: &Directive, kind: ZoneKind) -> Result<ZoneAllowance, Error> {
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
