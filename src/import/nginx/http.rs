//! Finds the `http` level of a whole configuration or a fragment, and checks what stands where.

use std::cell::Cell;
use std::path::Path;

use super::limits::{self, Zones};
use super::settings::Settings;
use super::syntax::{Directive, named};
use super::variables::Variables;
use crate::model::{Error, thousands};

const MAX_LOCATIONS: usize = 100_000;
const LEVELS: &[&str] = &["http", "server", "location"];
/// Directives that decisions depend on, and the blocks that may hold them.
const PLACES: [(&str, &[&str]); 12] = [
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

pub struct Http<'a> {
    pub servers: Vec<ServerBlock<'a>>,
    pub settings: Settings<'a>,
    pub zones: Zones<'a>,
    pub variables: Variables<'a>,
    locations_read: Cell<usize>,
}

impl<'a> Http<'a> {
    pub fn new(top: &'a [Directive], path: &Path) -> Result<Self, Error> {
        let mut blocks = named(top, "http");
        let whole = blocks.next();
        if let Some(second) = blocks.next() {
            return Err(second.error("this is a second `http` block", "merge the two"));
        }
        let body = whole.map_or(top, Directive::children);
        let mut servers: Vec<_> =
            named(body, "server").map(|head| ServerBlock { head, body: head.children() }).collect();
        match (whole, servers.is_empty()) {
            (Some(_), _) => check(top, &["main"])?,
            (None, false) => check(top, &["http"])?,
            (None, true) => check(top, &["http", "server"])?,
        }
        if servers.is_empty() {
            let head = find(body, "limit_req").ok_or_else(|| {
                Error::new(format!("`{}` has no `server` and no `limit_req`", path.display())).help(
                    "give the main nginx.conf, or add a line like `limit_req zone=NAME burst=5;`",
                )
            })?;
            servers.push(ServerBlock { head, body });
        }
        Ok(Self {
            servers,
            settings: Settings::default().within(body),
            zones: limits::zones(body)?,
            variables: Variables::new(body)?,
            locations_read: Cell::new(0),
        })
    }

    pub fn count_location(&self, location: &Directive) -> Result<(), Error> {
        if self.locations_read.replace(self.locations_read.get() + 1) < MAX_LOCATIONS {
            return Ok(());
        }
        let limit = thousands(MAX_LOCATIONS as u64);
        let problem = format!(
            "servers and locations, counted once for each port, are over the limit of {limit}"
        );
        Err(location.error(problem, "pick one server with `--server NAME`"))
    }
}

/// The first directive of this name, at any depth.
pub fn find<'a>(all: &'a [Directive], name: &str) -> Option<&'a Directive> {
    all.iter().find_map(|one| if one.name == name { Some(one) } else { find(one.children(), name) })
}

/// Unknown directives are skipped, so a slip that would hide a known one has to be caught here.
fn check(all: &[Directive], inside: &[&str]) -> Result<(), Error> {
    for directive in all {
        let name = directive.name.as_str();
        if let Some((hidden, _)) = PLACES.iter().find(|(known, _)| directive.swallows(known)) {
            return Err(directive
                .error(format!("this runs on into the `{hidden}` below"), "end it with `;`"));
        }
        match PLACES.iter().find(|(known, _)| *known == name) {
            Some((_, places)) if !places.iter().any(|place| inside.contains(place)) => {
                let cure = format!("move it directly into `{}`", places.join("` or `"));
                return Err(directive.error(format!("nginx does not allow `{name}` here"), cure));
            }
            Some(_) => {}
            None => check_spelling(directive)?,
        }
        let is_level = LEVELS.contains(&name) || ["if", "limit_except"].contains(&name);
        if is_level && directive.block.is_none() {
            return Err(directive.malformed(&format!("{name} ... {{ ... }}")));
        }
        if is_level {
            check(directive.children(), &[name])?;
        } else if let Some(hidden) = find(directive.children(), "limit_req") {
            return Err(hidden
                .error(format!("nginx does not allow `limit_req` in `{name}`"), "move it out"));
        }
    }
    Ok(())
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
