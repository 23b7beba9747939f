//! Finds the `http` level of a whole configuration or a fragment, and checks what stands where.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use super::include::missing;
use super::limits::ZoneTable;
use super::placeholders::expect_filled;
use super::settings::Settings;
use super::static_files::StaticFiles;
use super::syntax::{Directive, descendants, named};
use super::value::Template;
use super::variables::Variables;
use crate::import::{Blockers, ReadOptions};
use crate::model::{Error, thousands};

const MAX_LOCATIONS: usize = 100_000;
const LEVELS: &[&str] = &["http", "server", "location"];
/// Directives that decisions depend on, and the blocks that may hold them.
const PLACES: [(&str, &[&str]); 15] = [
    ("limit_conn", LEVELS),
    ("limit_conn_status", LEVELS),
    ("limit_conn_zone", &["http"]),
    ("limit_req", LEVELS),
    ("limit_req_status", LEVELS),
    ("limit_req_dry_run", LEVELS),
    ("limit_req_log_level", LEVELS),
    ("limit_req_zone", &["http"]),
    ("geo", &["http"]),
    ("map", &["http"]),
    ("server", &["http"]),
    ("server_name", &["server"]),
    ("location", &["server", "location"]),
    ("return", &["server", "location", "if"]),
    ("rewrite", &["server", "location", "if"]),
];

/// A `server` block, or the lines of a fragment that has none.
#[derive(Clone, Copy)]
pub struct ServerBlock<'a> {
    pub head: &'a Directive,
    pub body: &'a [Directive],
}

impl ServerBlock<'_> {
    pub fn is_implied(&self) -> bool {
        self.head.name != "server"
    }
}

/// The `http` level of a configuration: its servers, and all that they share.
pub struct Http<'a> {
    pub body: &'a [Directive],
    pub servers: Vec<ServerBlock<'a>>,
    pub settings: Settings<'a>,
    pub zones: ZoneTable<'a>,
    pub variables: Variables<'a>,
    pub static_files: Arc<StaticFiles>,
    pub blockers: Blockers,
    locations_read: Cell<usize>,
}

impl<'a> Http<'a> {
    pub fn new(top: &'a [Directive], path: &Path, options: &'a ReadOptions) -> Result<Self, Error> {
        let blockers = Blockers::default();
        let mut blocks = named(top, "http");
        let whole = blocks.next();
        if let Some(second) = blocks.next() {
            return Err(second.error("this is a second `http` block", "merge the two"));
        }
        let body = whole.map_or(top, Directive::children);
        let mut servers: Vec<_> =
            named(body, "server").map(|head| ServerBlock { head, body: head.children() }).collect();
        match (whole, servers.is_empty()) {
            (Some(_), _) => check(top, &["main"], &blockers),
            (None, false) => check(top, &["http"], &blockers),
            (None, true) => check(top, &["http", "server"], &blockers),
        }
        named(body, "include").for_each(|line| blockers.add(missing(line)));
        if servers.is_empty() {
            let Some(head) = first_limit(body) else {
                let error =
                    Error::new(format!("`{}` has no `server` and no `limit_req`", path.display()));
                let cure = "give the folder that also holds the sites, or add a line like `limit_req zone=NAME burst=5;`";
                return blockers.settle(Err(error.help(cure)));
            };
            servers.push(ServerBlock { head, body });
        }
        let has_scripts = descendants(body).any(|line| line.name == "fastcgi_pass");
        Ok(Self {
            body,
            servers,
            settings: Settings::default().within(body),
            zones: ZoneTable::new(body, &blockers),
            variables: Variables::new(body, &options.define, &blockers),
            static_files: Arc::new(StaticFiles::new(options.static_files.as_deref(), has_scripts)),
            blockers,
            locations_read: Cell::new(0),
        })
    }

    /// The key of the zone at this position.
    pub fn key(&self, zone: usize) -> Template {
        let zone = &self.zones.zones[zone];
        self.blockers.note(self.variables.template(zone.key, zone.directive)).unwrap_or_default()
    }

    pub fn count_location(&self, location: &Directive) -> Result<(), Error> {
        if self.locations_read.replace(self.locations_read.get() + 1) < MAX_LOCATIONS {
            return Ok(());
        }
        let limit = thousands(MAX_LOCATIONS as u64);
        let problem = format!(
            "servers and locations, counted once for each port, are over the limit of {limit}"
        );
        Err(location.error(problem, "pick one server with `server = \"NAME\"`"))
    }
}

fn first_limit(all: &[Directive]) -> Option<&Directive> {
    descendants(all).find(|line| ["limit_req", "limit_conn"].contains(&line.name.as_str()))
}

/// Unknown directives are skipped, so a slip that would hide a known one has to be caught here.
fn check(all: &[Directive], inside: &[&str], blockers: &Blockers) {
    for directive in all {
        let name = directive.name.as_str();
        let is_level = LEVELS.contains(&name) || ["if", "limit_except"].contains(&name);
        blockers.note(check_place(directive, inside));
        if is_level && directive.block.is_none() {
            blockers.add(directive.malformed(&format!("{name} ... {{ ... }}")));
        } else if is_level {
            check(directive.children(), &[name], blockers);
        } else if let Some(hidden) = first_limit(directive.children()) {
            let problem = format!("nginx does not allow `{}` in `{name}`", hidden.name);
            blockers.add(hidden.error(problem, "move it out"));
        }
    }
}

fn check_place(directive: &Directive, inside: &[&str]) -> Result<(), Error> {
    let name = &directive.name;
    expect_filled(std::slice::from_ref(name), directive)?;
    if let Some((hidden, _)) = PLACES.iter().find(|(known, _)| directive.swallows(known)) {
        let problem = format!("this runs on into the `{hidden}` below");
        return Err(directive.error(problem, "end it with `;`"));
    }
    match PLACES.iter().find(|(known, _)| known == name) {
        Some((_, places)) if !places.iter().any(|place| inside.contains(place)) => {
            let cure = format!("move it directly into `{}`", places.join("` or `"));
            Err(directive.error(format!("nginx does not allow `{name}` here"), cure))
        }
        Some(_) => Ok(()),
        None => check_spelling(directive),
    }
}

fn check_spelling(directive: &Directive) -> Result<(), Error> {
    let name = &directive.name;
    let problem = || format!("nginx has no directive `{}`", name.escape_default());
    if !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err(directive.error(problem(), "retype it in plain lower-case letters"));
    }
    let is_near = |known: &&str| {
        known.starts_with('l')
            && name.len().abs_diff(known.len()) <= 1
            && strsim::osa_distance(known, name) == 1
    };
    match PLACES.iter().map(|(known, _)| *known).find(is_near) {
        Some(known) => Err(directive.error(problem(), format!("did you mean `{known}`?"))),
        None => Ok(()),
    }
}
