//! The zones of a configuration, and the limits that each block has once it has inherited.

use std::cell::RefCell;

use indexmap::{IndexMap, IndexSet};

use super::limit_lines::{
    DeclaredZone, ZoneAllowance, ZoneKind, allowance, declared, expect_numbers_filled,
    zone_named_by,
};
use super::placeholders::expect_filled;
use super::settings::Settings;
use super::syntax::{Directive, descendants};
use crate::import::blockers::{Blockers, define};
use crate::model::{Error, did_you_mean};

const MAX_USES: usize = 64;
const DEFAULT_STATUS: u16 = 503;

/// One `limit_req` or `limit_conn` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ZoneUse {
    /// A position in `ZoneTable::zones`.
    pub zone: usize,
    pub allowance: ZoneAllowance,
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
