//! Finds the internal redirects of one server that could lead a request to another limit.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::block::ConfigBlock;
use super::content::{CandidateKind, ContentPhase, TryFiles};
use super::dependencies::Dependencies;
use super::http::Http;
use super::input::NginxInput;
use super::limit_lines::ZoneKind;
use super::limits::BlockLimits;
use super::location::{self, Location, Matcher, SERVER};
use super::script::Redirect;
use super::script_reader::{ScriptReader, error_page, is_url, split_query};
use super::syntax::{Directive, named};
use super::value::{Template, TemplatePart};
use crate::import::Remark;
use crate::model::Field;

/// One server's locations, for asking where a request may go next.
pub struct ContentReader<'r, 'a> {
    pub http: &'r Http<'a>,
    pub locations: &'r [Location],
    pub levels: &'r [ConfigBlock<'a>],
    /// By zone.
    pub keys: &'r BTreeMap<usize, Template>,
    /// The distinct limits of the locations.
    pub all_limits: IndexSet<BlockLimits>,
}

impl<'a> ContentReader<'_, 'a> {
    /// `None` if no request can go on from this location to a limit that it has not met.
    pub fn content(&self, from: usize, reader: &mut ScriptReader<'_, 'a>) -> Option<ContentPhase> {
        let level = &self.levels[from];
        if !self.may_pass_uncounted(from) {
            return None;
        }
        let mut content = ContentPhase::default();
        let try_files = named(level.body, "try_files").next();
        let fallback = try_files.and_then(|line| line.args.last());
        let mut matters =
            fallback.is_some_and(|target| !target.starts_with('=') && self.may_count(from, target));
        if let Some((index, line)) =
            self.index(from).filter(|(name, _)| self.index_counts(from, name))
        {
            let folder = if index.starts_with('/') { "" } else { "${uri}" };
            let redirect = reader.internal_redirect(&format!("{folder}{index}"), line);
            content.index = Some(Redirect { query: None, ..redirect });
        }
        for (status, line, target) in self.error_pages(from) {
            if !hides_status(line) {
                content
                    .error_pages
                    .push((status.to_string(), reader.internal_redirect(target, line)));
                reader.script.depends_on.inputs.push((NginxInput::LoggedStatus, line));
            } else if status == 404 && !level.is_proxied() {
                content.not_found = Some(reader.internal_redirect(target, line));
            }
        }
        let depends_on = &mut reader.script.depends_on;
        depends_on.reads_disk |= matters || content.not_found.is_some();
        matters |= content != ContentPhase::default();
        if !matters {
            return None;
        }
        depends_on.inputs.push((NginxInput::Uri, level.head));
        content.keys = ZoneKind::ALL.map(|kind| self.own_keys(from, kind, depends_on));
        content.try_files = try_files.and_then(|line| self.try_files(line, reader));
        Some(content)
    }

    /// The lines by which a request may meet a limit in a way that nothing can tell.
    pub fn unseen(&self, from: usize) -> Vec<Remark> {
        if !self.may_pass_uncounted(from) {
            return Vec::new();
        }
        let level = &self.levels[from];
        let subrequests = ["auth_request", "mirror"].map(|name| level.settings.all(name)).concat();
        let subrequests = subrequests.into_iter().filter(|line| {
            line.args.first().is_some_and(|target| target != "off" && self.may_count(from, target))
        });
        let pages = self.error_pages(from).into_iter().map(|(_, line, _)| line);
        let pages = pages.filter(|line| level.intercepts_errors() && hides_status(line));
        let remark = |line: &Directive| {
            line.at.remark(
                format!("this `{}` can lead to a limit that is not simulated there", line.name),
                "give the block that it starts from a limit of the same kind",
            )
        };
        subrequests.chain(pages).map(remark).collect()
    }

    fn keys_of(&self, limits: BlockLimits, kind: ZoneKind) -> impl Iterator<Item = &Template> {
        self.http.zones.group(limits, kind).uses.into_iter().map(|one| &self.keys[&one.zone])
    }

    fn always_counts(&self, position: usize, kind: ZoneKind) -> bool {
        self.keys_of(self.locations[position].limits, kind).any(Template::is_never_empty)
    }

    fn own_keys(
        &self,
        from: usize,
        kind: ZoneKind,
        depends_on: &mut Dependencies<'a>,
    ) -> Option<Vec<Template>> {
        let keys = self.keys_of(self.locations[from].limits, kind);
        let keys = keys.map(|key| depends_on.of(Ok(key.clone()), self.levels[from].head));
        (!self.always_counts(from, kind)).then(|| keys.collect())
    }

    fn may_pass_uncounted(&self, position: usize) -> bool {
        let is_shadowed = position == SERVER && self.locations[SERVER].nested.root().is_some();
        !is_shadowed
            && !self.levels[position].script.always_leaves()
            && self.all_limits.iter().any(|&limits| self.adds_a_limit(position, limits))
    }

    /// Whether these limits could count a request that the location at `from` did not.
    fn adds_a_limit(&self, from: usize, limits: BlockLimits) -> bool {
        ZoneKind::ALL.into_iter().any(|kind| {
            let stays_empty = |key: &Template| {
                let is_fixed = match &key.parts[..] {
                    [TemplatePart::Map(map)] if map.is_remembered => true,
                    _ => !key.inputs.iter().any(NginxInput::can_change),
                };
                is_fixed && self.keys_of(self.locations[from].limits, kind).any(|own| own == key)
            };
            !self.always_counts(from, kind) && !self.keys_of(limits, kind).all(stays_empty)
        })
    }

    fn may_count(&self, from: usize, target: &str) -> bool {
        let (path, _) = split_query(target);
        let is_named = path.starts_with('@');
        let find = if is_named { location::find_named } else { location::find };
        let moves_on = |position: usize| {
            let level = &self.levels[position];
            let mut fallbacks = named(level.body, "try_files").filter_map(|line| line.args.last());
            level.script.may_move
                || position != from && fallbacks.any(|last| !last.starts_with('='))
        };
        let found = find(self.locations, path.as_bytes());
        !is_url(path)
            && (path.contains('$')
                || !is_named && self.levels[SERVER].script.may_move
                || found.is_some_and(|to| {
                    moves_on(to) || self.adds_a_limit(from, self.locations[to].limits)
                }))
    }

    /// The index file that is taken to exist: the first that a backend runs, or else the first.
    fn index(&self, from: usize) -> Option<(&'a str, &'a Directive)> {
        let level = &self.levels[from];
        if level.is_proxied() {
            return None;
        }
        let lines = level.settings.all("index").iter();
        let mut names =
            lines.flat_map(|&line| line.args.iter().map(move |name| (name.as_str(), line)));
        let is_script = |(name, _): &(&str, _)| {
            let found = location::find(self.locations, format!("/{name}").as_bytes());
            found.is_some_and(|to| {
                self.levels[to].is_proxied()
                    && !matches!(self.locations[to].matcher, Matcher::Prefix { .. })
            })
        };
        names.clone().find(is_script).or(names.next()).or(Some(("index.html", level.head)))
    }

    /// A folder and its index file share their prefix locations, so only the other kinds matter.
    fn index_counts(&self, from: usize, name: &str) -> bool {
        let takes_index = |(location, level): (&Location, &ConfigBlock)| match &location.matcher {
            Matcher::Pattern(_) => {
                self.adds_a_limit(from, location.limits) || level.script.may_move
            }
            other => {
                other.path().is_some_and(|path| path.ends_with(name) && self.may_count(from, path))
            }
        };
        match (&self.locations[from].matcher, name.starts_with('/')) {
            (_, true) => self.may_count(from, name),
            (Matcher::Exact(folder), _) => {
                folder.ends_with('/') && self.may_count(from, &format!("{folder}{name}"))
            }
            _ => self.locations.iter().zip(self.levels).any(takes_index),
        }
    }

    /// Each status that may be handed to a limited location, with its line and target.
    fn error_pages(&self, from: usize) -> Vec<(u16, &'a Directive, &'a str)> {
        let level = &self.levels[from];
        let words = level.settings.all("error_page").iter().flat_map(|line| &line.args);
        let statuses: IndexSet<u16> = words.filter_map(|word| word.parse().ok()).collect();
        let comes_from_nginx = |status: &u16| match status {
            _ if level.intercepts_errors() => true,
            502 | 504 => level.is_proxied(),
            404 => !level.is_proxied() || level.has("try_files"),
            other => [401, 403, 405].contains(other) && !level.is_proxied(),
        };
        let page = |status| {
            let (line, target) = error_page(&level.settings, status)?;
            self.may_count(from, target).then_some((status, line, target))
        };
        statuses.into_iter().filter(comes_from_nginx).filter_map(page).collect()
    }

    fn try_files(
        &self,
        line: &'a Directive,
        reader: &mut ScriptReader<'_, 'a>,
    ) -> Option<TryFiles> {
        let (last, written) = line.args.split_last()?;
        let fallback = (!last.starts_with('=')).then(|| reader.internal_redirect(last, line));
        let candidate = |(position, written): (usize, &String)| {
            let path = written.strip_suffix('/').unwrap_or(written);
            // A path that is made by other means is taken to be there if the request's own is.
            let path = self.http.variables.template(path, line).ok();
            let is_plain =
                |input: &NginxInput| input.field().is_none_or(|field| *field == Field::Endpoint);
            let path = path.filter(|path| path.inputs.iter().all(is_plain));
            let path = path.unwrap_or_else(|| Template::input(NginxInput::Uri));
            let is_last_resort = fallback.is_none() && position + 2 == line.args.len();
            let kind = match written.ends_with('/') {
                true => CandidateKind::Folder,
                false if is_last_resort && path.inputs.is_empty() => CandidateKind::Present,
                false => CandidateKind::File,
            };
            (reader.script.depends_on.of(Ok(path), line), kind)
        };
        let candidates = written.iter().enumerate().map(candidate).collect();
        Some(TryFiles { candidates, fallback })
    }
}

/// Whether an `error_page` replaces the status, as with `=` or `=200`.
fn hides_status(line: &Directive) -> bool {
    line.args.iter().any(|word| word.starts_with('='))
}
