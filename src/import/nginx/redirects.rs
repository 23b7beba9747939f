//! Refuses the internal redirects that could change a decision.
//!
//! nginx limits a request once. A request that no zone has counted can still meet a limit where
//! `try_files`, `index`, `error_page` or a subrequest sends it, and whether it is sent depends on
//! files and backends that a simulation cannot see.

use std::collections::{BTreeMap, BTreeSet};

use super::http::Http;
use super::location::{self, Location, Matcher, SERVER};
use super::script::{is_url, without_query};
use super::server::Level;
use super::syntax::{Directive, named};
use super::value::{Input, Template};
use crate::model::Error;

/// Returns what the keys of the server's zones depend on.
pub fn check(
    http: &Http,
    locations: &[Location],
    levels: &[Level],
) -> Result<BTreeSet<Input>, Error> {
    let mut keys = BTreeMap::new();
    for zone in locations.iter().flat_map(|location| &location.route.uses).map(|one| one.zone) {
        keys.insert(
            zone,
            http.variables.template(http.zones[zone].key, http.zones[zone].directive)?,
        );
    }
    let server = Redirects { locations, levels, keys };
    if !server.keys.is_empty() {
        server.check_edited_keys()?;
        server.check_targets()?;
        server.check_indexes()?;
    }
    Ok(server.keys.into_values().flat_map(|key| key.inputs).collect())
}

struct Redirects<'r, 'a> {
    locations: &'r [Location],
    levels: &'r [Level<'a>],
    /// By zone.
    keys: BTreeMap<usize, Template>,
}

impl Redirects<'_, '_> {
    fn keys_at(&self, position: usize) -> impl Iterator<Item = &Template> {
        self.locations[position].route.uses.iter().map(|one| &self.keys[&one.zone])
    }

    /// Keys are worked out from the request as it was sent.
    fn check_edited_keys(&self) -> Result<(), Error> {
        for (position, level) in self.levels.iter().enumerate() {
            let reaches_all = position == SERVER || level.script.may_move;
            let keys: Vec<_> = if reaches_all {
                self.keys.values().collect()
            } else {
                self.keys_at(position).collect()
            };
            for edit in &level.script.edits {
                let is_changed = |input: &&Input| match edit.name.as_str() {
                    "rewrite" if input.is_from_query() => edit.args[1].contains('?'),
                    "rewrite" => **input == Input::Uri,
                    _ => input.changes_for_error_page(),
                };
                if let Some(input) = keys.iter().flat_map(|key| &key.inputs).find(is_changed) {
                    let problem = format!(
                        "this changes {input}, which is in a zone's key; that is not modelled"
                    );
                    return Err(
                        edit.error(problem, "build the key from $request_uri, which never changes")
                    );
                }
            }
        }
        Ok(())
    }

    /// Whether a request can reach this location's content with no zone having counted it.
    fn may_pass_uncounted(&self, position: usize) -> bool {
        let is_shadowed =
            position == SERVER && location::find(self.locations, b"/\0") != Some(SERVER);
        !is_shadowed
            && !self.levels[position].script.always_leaves()
            && !self.keys_at(position).any(Template::is_never_empty)
    }

    fn check_targets(&self) -> Result<(), Error> {
        for from in (0..self.levels.len()).filter(|&from| self.may_pass_uncounted(from)) {
            let level = &self.levels[from];
            let inherited = ["error_page", "auth_request", "mirror"]
                .map(|name| level.settings.all(name))
                .concat();
            for line in named(level.body, "try_files").chain(inherited) {
                let target = line.args.last().map_or("off", |target| without_query(target));
                if target != "off" && !target.starts_with('=') && !is_url(target) {
                    self.check_target(from, target, line)?;
                }
            }
        }
        Ok(())
    }

    fn check_indexes(&self) -> Result<(), Error> {
        for folder in self.sample_folders() {
            let Some(from) = location::find(self.locations, folder.as_bytes()) else { continue };
            let level = &self.levels[from];
            let skips_folders = named(level.body, "try_files")
                .any(|line| !line.args.iter().rev().skip(1).any(|file| file.ends_with('/')));
            if level.is_proxied() || skips_folders || !self.may_pass_uncounted(from) {
                continue;
            }
            let lines = level.settings.all("index");
            let names = lines
                .iter()
                .flat_map(|&line| line.args.iter().map(move |name| (name.as_str(), line)));
            for (name, line) in names.chain(lines.is_empty().then_some(("index.html", level.head)))
            {
                let folder = if name.starts_with('/') { "" } else { &folder };
                self.check_target(from, &format!("{folder}{name}"), line)?;
            }
        }
        Ok(())
    }

    /// A folder for each place where an index file could land in another location than its folder:
    /// those in plain locations, and those spelled by the words of regular expressions.
    fn sample_folders(&self) -> BTreeSet<String> {
        let mut folders = BTreeSet::from(["/".to_owned()]);
        for (location, level) in self.locations.iter().zip(self.levels) {
            if let Some(path) = location.matcher.path().filter(|path| !path.contains('$')) {
                folders.extend(path.rfind('/').map(|slash| path[..=slash].to_owned()));
                folders.insert(format!("{}/", path.trim_end_matches('/')));
            } else if let (Matcher::Pattern(_), Some(written)) =
                (&location.matcher, level.head.args.last())
                && !location.route.uses.is_empty()
            {
                let mut nested = "/".to_owned();
                let words = written.split(|character: char| {
                    !character.is_alphanumeric() && !"-_".contains(character)
                });
                for word in words.filter(|word| !word.is_empty()).take(32) {
                    nested = format!("{nested}{word}/");
                    folders.extend([format!("/{word}/"), nested.clone()]);
                }
            }
        }
        folders
    }

    fn check_target(&self, from: usize, target: &str, line: &Directive) -> Result<(), Error> {
        let is_named = target.starts_with('@');
        let find = if is_named { location::find_named } else { location::find };
        let found = find(self.locations, target.as_bytes());
        let may_move = |position: usize| self.levels[position].script.may_move;
        let is_unknown =
            target.contains('$') || found.is_some_and(may_move) || !is_named && may_move(SERVER);
        // A key that was empty in the first location is empty in the second too.
        let stays_empty = |key: &Template| {
            !key.inputs.iter().any(Input::changes_for_error_page)
                && self.keys_at(from).any(|own| own == key)
        };
        let may_count = |&to: &usize| to != from && !self.keys_at(to).all(stays_empty);
        let counting = if is_unknown {
            (0..self.locations.len()).find(may_count)
        } else {
            found.filter(may_count)
        };
        let Some(to) = counting else { return Ok(()) };
        let [from, to] = [from, to].map(|position| self.levels[position].head.at.position());
        Err(line.error(
            format!("a request that the block at {from} does not limit may go on to `{target}` and meet the limit at {to}; that depends on the server's files or backend"),
            "give both blocks a `limit_req` whose key is never empty, or take this redirect out of a copy of the configuration",
        ))
    }
}
