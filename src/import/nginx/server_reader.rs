//! Reads one `server` block, and drops from it whatever cannot change a decision.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::block::ConfigBlock;
use super::content_reader::ContentReader;
use super::dependencies::Dependencies;
use super::http::{Http, ServerBlock};
use super::include::missing;
use super::input::NginxInput;
use super::limits::BlockLimits;
use super::location::{Location, Matcher, NestedLocations, SERVER};
use super::placeholders::expect_filled;
use super::request::ServerFacts;
use super::script::drop_unread;
use super::script_reader::{BlockScript, ScriptReader};
use super::server::Server;
use super::settings::Settings;
use super::syntax::{Directive, LEAVE_OUT, named};
use super::value::Template;
use crate::import::Remark;
use crate::import::blockers::define;
use crate::model::Error;

const MAX_LOCATIONS: usize = 5_000;

/// A server, with what was learnt in reading it.
pub struct ReadServer<'a> {
    pub server: Server,
    pub block: ServerBlock<'a>,
    /// The server's own level, and then its locations.
    pub levels: Vec<ConfigBlock<'a>>,
    /// What the choice of limits depends on.
    pub depends_on: Dependencies<'a>,
    pub key_inputs: BTreeSet<NginxInput>,
    /// Lines by which nginx may refuse more than is simulated.
    pub unjudged: Vec<Remark>,
    /// Whether it does nothing but redirect, refuse, prove a certificate or report nginx's status.
    pub serves_nothing: bool,
}

impl<'a> ReadServer<'a> {
    /// Whether it serves content, and limits any of it.
    pub fn is_limited(&self) -> bool {
        !self.serves_nothing && self.places().any(|level| level.limits != BlockLimits::NONE)
    }

    /// The levels in which a request can end up. `location /` hides the server's own.
    pub fn places(&self) -> impl Iterator<Item = &ConfigBlock<'a>> {
        let is_root = |level: &ConfigBlock| matches!(level.head.words()[..], ["/"] | ["^~", "/"]);
        let (own, locations) = self.levels.split_at(1);
        locations.iter().chain(if locations.iter().any(is_root) { &[] } else { own })
    }
}

/// Errors after which reading can go on are noted in `http.blockers`.
pub fn read<'a>(
    http: &Http<'a>,
    block: ServerBlock<'a>,
    facts: ServerFacts,
) -> Result<ReadServer<'a>, Error> {
    let mut tree =
        Tree { http, facts, locations: Vec::new(), levels: Vec::new(), always: Vec::new() };
    tree.add(Matcher::Server, block.head, block.body, &http.settings)?;
    let keys = tree.keys();
    let key_inputs: BTreeSet<_> = keys.values().flat_map(|key| key.inputs.clone()).collect();
    let serves_nothing = tree.serves_nothing();
    let mut unjudged = tree.other_limits(!keys.is_empty());
    unjudged.extend(tree.read_content(&keys));

    let edits = tree.levels.iter().any(|level| level.script.may_edit) || !tree.always.is_empty();
    let keys_follow_route = key_inputs
        .iter()
        .any(|input| matches!(input, NginxInput::Assigned(_)) || edits && input.can_change());
    let depends_on = match tree.only_limits() {
        Some(limits) if !keys_follow_route => {
            tree.locations = vec![Location { limits, ..Location::new(Matcher::Server) }];
            Dependencies::default()
        }
        _ => tree.keep_what_matters(&key_inputs),
    };
    depends_on.unknowns.iter().for_each(|unknown| http.blockers.add(unknown.clone()));

    let is_read = |input| key_inputs.contains(&input) || depends_on.any(|read| *read == input);
    let ServerFacts { name, address, port, is_secure } = tree.facts;
    let facts = ServerFacts {
        name: if is_read(NginxInput::ServerName) { name } else { String::new() },
        address: if is_read(NginxInput::ServerAddress) { address } else { String::new() },
        port: if is_read(NginxInput::ServerPort) { port } else { 0 },
        is_secure: is_secure && (is_read(NginxInput::Scheme) || is_read(NginxInput::Https)),
    };
    let server = Server { facts, locations: tree.locations, keys_follow_route };
    Ok(ReadServer {
        server,
        block,
        levels: tree.levels,
        depends_on,
        key_inputs,
        unjudged,
        serves_nothing,
    })
}

struct Tree<'r, 'a> {
    http: &'r Http<'a>,
    facts: ServerFacts,
    locations: Vec<Location>,
    /// In step with `locations`.
    levels: Vec<ConfigBlock<'a>>,
    /// The scripts behind each `outside_steps` and each `content`, which always matter.
    always: Vec<BlockScript<'a>>,
}

impl<'a> Tree<'_, 'a> {
    fn reader<'r>(&'r self, settings: &'r Settings<'a>, is_server: bool) -> ScriptReader<'r, 'a> {
        let (variables, files) = (&self.http.variables, &*self.http.static_files);
        let script = BlockScript::default();
        ScriptReader { variables, settings, facts: &self.facts, files, is_server, script }
    }

    fn add(
        &mut self,
        matcher: Matcher,
        head: &'a Directive,
        body: &'a [Directive],
        outer: &Settings<'a>,
    ) -> Result<(), Error> {
        self.http.count_location(head)?;
        if self.locations.len() > MAX_LOCATIONS {
            let problem = format!("a server may have at most {MAX_LOCATIONS} locations");
            return Err(head.error(problem, LEAVE_OUT));
        }
        let (settings, blockers) = (outer.within(body), &self.http.blockers);
        let is_server = matcher == Matcher::Server;
        let pattern = if let Matcher::Pattern(own) = &matcher { Some(own) } else { None };
        let script = self.reader(&settings, is_server).read(body, pattern);
        let script = blockers.note(script).unwrap_or_default();
        let mut limits = self.http.zones.limits(&settings, blockers);
        if script.always_answers() {
            limits = BlockLimits::NONE;
        } else {
            named(body, "include").for_each(|line| blockers.add(missing(line)));
        }
        let mut location =
            Location { limits, steps: script.steps.clone(), ..Location::new(matcher) };
        if !is_server && !settings.all("internal").is_empty() {
            let outside = self.reader(&settings, false).read_not_found();
            location.outside_steps = Some(outside.steps.clone());
            self.always.push(outside);
        }
        let (position, is_closed) = (self.locations.len(), is_server && script.always_answers());
        self.locations.push(location);
        self.levels.push(ConfigBlock { head, body, settings: settings.clone(), script, limits });

        let mut nested = NestedLocations::default();
        for inner in named(if is_closed { &[] } else { body }, "location") {
            let matcher = expect_filled(&inner.args, inner).and_then(|()| Matcher::new(inner));
            let Some(matcher) = blockers.note(matcher) else { continue };
            let next = self.locations.len();
            self.add(matcher, inner, inner.children(), &settings)?;
            if !nested.add(&self.locations[next].matcher, next, self.levels[next].is_proxied()) {
                blockers.add(inner.error("this block already has this location", "merge the two"));
            }
        }
        self.locations[position].nested = nested;
        Ok(())
    }

    /// The key of each zone that the server uses.
    fn keys(&self) -> BTreeMap<usize, Template> {
        let zones = self.levels.iter().flat_map(|level| self.http.zones.used_by(level.limits));
        zones.collect::<BTreeSet<_>>().into_iter().map(|zone| (zone, self.http.key(zone))).collect()
    }

    fn other_limits(&self, has_limits: bool) -> Vec<Remark> {
        let mut unjudged = Vec::new();
        for level in self.levels.iter().filter(|level| !level.script.always_answers()) {
            let lines = level.settings.all("limit_conn").iter();
            unjudged.extend(lines.filter(|line| self.http.zones.lacks_zone(line)).map(|line| {
                let problem = "this `limit_conn` is left out, since no file declares its zone";
                line.at.remark(problem, "give the main nginx.conf")
            }));
            if let Some(line) = level.settings.lua_rewrite()
                && has_limits
                && self.http.variables.given("rewrite_by_lua").is_none()
            {
                let setting = define("rewrite_by_lua", "");
                let cure =
                    format!("if it neither answers nor moves requests, say so with {setting}");
                let problem = "this Lua runs before the limits, and is not modelled";
                self.http.blockers.add(line.error(problem, cure));
            }
        }
        unjudged
    }

    /// Gives each location its `content`, and returns the redirects that cannot be followed.
    fn read_content(&mut self, keys: &BTreeMap<usize, Template>) -> Vec<Remark> {
        let (http, locations, levels) = (self.http, &self.locations[..], &self.levels[..]);
        let all_limits = locations.iter().map(|location| location.limits).collect();
        let contents = ContentReader { http, locations, levels, keys, all_limits };
        let unseen = (0..levels.len()).flat_map(|from| contents.unseen(from)).collect();
        let read = |(from, level): (usize, &ConfigBlock<'a>)| {
            let mut reader = self.reader(&level.settings, false);
            Some((from, contents.content(from, &mut reader)?, reader.script))
        };
        let found: Vec<_> = levels.iter().enumerate().filter_map(read).collect();
        for (from, content, script) in found {
            self.locations[from].content = Some(content);
            self.always.push(script);
        }
        unseen
    }

    fn serves_nothing(&self) -> bool {
        let reports = |level: &ConfigBlock| level.has("stub_status");
        let is_chore = |level: &ConfigBlock| {
            level.script.always_answers()
                || reports(level)
                || level.head.args.concat().contains("well-known") && !level.has("location")
        };
        let has_fallback =
            self.locations[SERVER].nested.root().is_some() || self.levels.iter().any(reports);
        self.levels[SERVER].script.always_answers()
            || has_fallback && self.levels.iter().skip(1).all(is_chore)
    }

    /// The limits of every request, if they all meet the same.
    fn only_limits(&self) -> Option<BlockLimits> {
        let reachable =
            &self.locations[usize::from(self.locations[SERVER].nested.root().is_some())..];
        let may_answer = self.levels.iter().any(|level| level.script.may_answer)
            || self
                .locations
                .iter()
                .any(|one| one.nested.adds_slashes() || one.outside_steps.is_some());
        let limits = if may_answer { BlockLimits::NONE } else { reachable[0].limits };
        reachable.iter().all(|location| location.limits == limits).then_some(limits)
    }

    /// Keeps the scripts that choose a limit, and then those that feed what is kept or a key.
    fn keep_what_matters(&mut self, key_inputs: &BTreeSet<NginxInput>) -> Dependencies<'a> {
        let mut all = Dependencies::default();
        all.inputs.extend(self.levels.get(1).map(|first| (NginxInput::Uri, first.head)));
        let keys_read_edits = key_inputs.iter().any(NginxInput::can_change);
        let chooses = |(position, (level, location)): (usize, (&ConfigBlock, &Location))| {
            let is_limited = position == SERVER || level.limits != BlockLimits::NONE;
            level.script.may_move
                || level.script.always_answers()
                || is_limited && level.script.may_answer
                || location.content.is_some()
                || keys_read_edits && level.script.may_edit
        };
        let mut kept: Vec<_> =
            self.levels.iter().zip(&self.locations).enumerate().map(chooses).collect();
        kept.resize(self.levels.len() + self.always.len(), true);
        let mut read = BTreeSet::new();
        loop {
            let scripts =
                self.levels.iter_mut().map(|level| &mut level.script).chain(&mut self.always);
            let is_wanted = |name: &String| read.contains(&NginxInput::Assigned(name.clone()));
            let reads_query = read.iter().any(NginxInput::is_from_query);
            for (script, is_kept) in scripts.zip(&mut kept) {
                for (_, depends_on) in
                    script.assignments.extract_if(.., |(name, _)| is_wanted(name))
                {
                    all.add(depends_on);
                    *is_kept = true;
                }
                if *is_kept {
                    all.add(take(&mut script.depends_on));
                }
                if *is_kept && reads_query {
                    all.add(take(&mut script.query_depends_on));
                }
            }
            let before = read.len();
            read.extend(all.inputs.iter().map(|(input, _)| input).chain(key_inputs).cloned());
            if read.len() == before {
                break;
            }
        }
        for (location, is_kept) in self.locations.iter_mut().zip(kept) {
            location.steps.truncate(if is_kept { usize::MAX } else { 0 });
            drop_unread(&mut location.steps, &|name| {
                read.contains(&NginxInput::Assigned(name.to_owned()))
            });
        }
        all
    }
}
