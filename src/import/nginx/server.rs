//! One `server` block, and the way that a request takes through it.

use std::collections::BTreeSet;

use super::http::{Http, ServerBlock};
use super::location::{self, Location, Matcher, SERVER};
use super::script::{self, Ending, Script, ScriptReader, Step};
use super::settings::Settings;
use super::syntax::{Directive, LEAVE_OUT, named};
use super::value::{Facts, Input, Request};
use super::{Route, limits, redirects};
use crate::model::Error;

/// nginx answers 500 after this many.
const MAX_PATH_CHANGES: usize = 10;
const MAX_LOCATIONS: usize = 5_000;
const UNLIMITED: &Route = &Route::UNLIMITED;
const ANSWERED: &Route = &Route::ANSWERED;

/// Holds only what can change a decision, so that equal servers decide alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub facts: Facts,
    locations: Vec<Location>,
}

impl Server {
    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.locations.iter().map(|location| &location.route)
    }

    /// Whether a request for an `internal` location may go on to an error page, with a new path.
    pub fn diverts_outsiders(&self) -> bool {
        let mut steps =
            self.locations.iter().filter_map(|one| one.outside_steps.as_ref()).flatten();
        steps.any(|step| matches!(step, Step::End(Ending::Divert(_))))
    }

    pub fn route(&self, request: &mut Request) -> &Route {
        self.destination(request).map_or(ANSWERED, |found| &self.locations[found].route)
    }

    /// `None` if the request is answered before it meets any limit.
    fn destination(&self, request: &mut Request) -> Option<usize> {
        let all = &self.locations;
        let (mut at, mut is_internal, mut is_diverted) = (SERVER, false, false);
        let mut changes = 0;
        while changes <= MAX_PATH_CHANGES {
            let outside_steps = all[at].outside_steps.as_ref().filter(|_| !is_internal);
            let ending = script::run(outside_steps.unwrap_or(&all[at].steps), request);
            is_internal |= *ending != Ending::Stay;
            changes += usize::from(at != SERVER);
            match ending {
                Ending::Answer => return None,
                Ending::Divert(_) if is_diverted => return None,
                Ending::Divert(target) => {
                    is_diverted = true;
                    let target = target.value(request, &[]);
                    match target.first()? {
                        b'@' => at = location::find_named(all, &target)?,
                        b'/' => {
                            (at, request.uri, request.is_for_error_page) = (SERVER, target, true)
                        }
                        _ => return None,
                    }
                }
                Ending::Stay if at != SERVER => return Some(at),
                Ending::Stay | Ending::Relocate => {
                    at = location::find(all, &request.uri)?;
                    if at == SERVER {
                        return Some(at);
                    }
                }
            }
        }
        None
    }
}

/// A location or the server's own level, as written.
pub struct Level<'a> {
    pub head: &'a Directive,
    pub body: &'a [Directive],
    pub settings: Settings<'a>,
    pub script: Script<'a>,
}

impl Level<'_> {
    pub fn has(&self, name: &str) -> bool {
        named(self.body, name).next().is_some()
    }

    pub fn is_proxied(&self) -> bool {
        ["proxy", "fastcgi", "uwsgi", "scgi", "grpc", "memcached"]
            .iter()
            .any(|kind| self.has(&format!("{kind}_pass")))
    }
}

/// A server, with what was learnt in reading it.
pub struct Reading<'a> {
    pub server: Server,
    pub block: ServerBlock<'a>,
    /// What the choice of a route depends on.
    pub reads: Vec<(Input, &'a Directive)>,
    /// The server and its locations as written, each with its route.
    pub places: Vec<(&'a Directive, Route)>,
    /// Whether it does nothing but redirect, refuse, prove a certificate or report nginx's status.
    pub serves_nothing: bool,
}

pub fn read<'a>(
    http: &Http<'a>,
    block: ServerBlock<'a>,
    facts: Facts,
) -> Result<Reading<'a>, Error> {
    let mut tree =
        Tree { http, facts, locations: Vec::new(), levels: Vec::new(), outside: Vec::new() };
    tree.add(Matcher::Server, block.head, block.body, &http.settings)?;
    tree.refuse_other_limits()?;
    let serves_nothing = tree.serves_nothing();
    let routes = tree.locations.iter().map(|location| location.route.clone());
    let places = tree.levels.iter().map(|level| level.head).zip(routes).collect();
    let key_inputs = redirects::check(http, &tree.locations, &tree.levels)?;
    let reads = match tree.only_route() {
        Some(route) => {
            tree.locations.truncate(1);
            let server = &mut tree.locations[SERVER];
            (server.route, server.nested, server.steps) = (route, Vec::new(), Vec::new());
            Vec::new()
        }
        None => tree.reads()?,
    };
    let is_read =
        |input| key_inputs.contains(&input) || reads.iter().any(|(read, _)| *read == input);
    let facts = Facts {
        name: if is_read(Input::ServerName) { tree.facts.name } else { String::new() },
        port: if is_read(Input::ServerPort) { tree.facts.port } else { 0 },
        is_secure: tree.facts.is_secure && (is_read(Input::Scheme) || is_read(Input::Https)),
    };
    Ok(Reading {
        server: Server { facts, locations: tree.locations },
        block,
        reads,
        places,
        serves_nothing,
    })
}

struct Tree<'r, 'a> {
    http: &'r Http<'a>,
    facts: Facts,
    locations: Vec<Location>,
    /// In step with `locations`.
    levels: Vec<Level<'a>>,
    /// The scripts behind each `outside_steps`.
    outside: Vec<Script<'a>>,
}

impl<'a> Tree<'_, 'a> {
    fn add(
        &mut self,
        matcher: Matcher,
        head: &'a Directive,
        body: &'a [Directive],
        outer: &Settings<'a>,
    ) -> Result<(), Error> {
        self.http.count_location(head)?;
        if self.locations.len() > MAX_LOCATIONS {
            return Err(head
                .error(format!("a server may have at most {MAX_LOCATIONS} locations"), LEAVE_OUT));
        }
        let settings = outer.within(body);
        let is_server = matcher == Matcher::Server;
        let reader = || ScriptReader {
            variables: &self.http.variables,
            settings: &settings,
            facts: &self.facts,
            is_server,
            script: Script::default(),
        };
        let mut script = reader().read(body)?;
        let mut route = limits::route(&settings, &self.http.zones)?;
        if let Some(except) = named(body, "limit_except").next()
            && (script.may_move || script.may_answer && route != *UNLIMITED)
        {
            let problem = "`limit_except` makes some methods skip this location's `return` or `rewrite`, which is not modelled";
            return Err(except.error(problem, LEAVE_OUT));
        }
        if script.always_answers() {
            route = Route::UNLIMITED;
        } else if !is_server && route == *UNLIMITED && !script.may_move {
            script.forget();
        }
        let is_internal = !is_server && !settings.all("internal").is_empty();
        let outside = is_internal.then(|| reader().read_not_found());
        let outside_steps = outside.as_ref().map(|script| script.steps.clone());
        self.outside.extend(outside);

        let (steps, is_closed) = (script.steps.clone(), is_server && script.always_answers());
        let level = Level { head, body, settings: settings.clone(), script };
        let adds_slash =
            level.is_proxied() && matcher.path().is_some_and(|path| path.ends_with('/'));
        let position = self.locations.len();
        self.locations.push(Location {
            matcher,
            nested: Vec::new(),
            route,
            steps,
            outside_steps,
            adds_slash,
        });
        self.levels.push(level);

        let mut seen = BTreeSet::new();
        for inner in named(body, "location").filter(|_| !is_closed) {
            let matcher = Matcher::new(inner)?;
            if matcher.path().is_some_and(|path| {
                !seen.insert((path.to_owned(), matches!(matcher, Matcher::Exact(_))))
            }) {
                return Err(inner.error("this block already has this location", "merge the two"));
            }
            let next = self.locations.len();
            self.locations[position].nested.push(next);
            self.add(matcher, inner, inner.children(), &settings)?;
        }
        Ok(())
    }

    fn refuse_other_limits(&self) -> Result<(), Error> {
        let has_limits = self.locations.iter().any(|location| location.route != *UNLIMITED);
        for level in self.levels.iter().filter(|level| !level.script.always_answers()) {
            if let Some(line) = level.settings.all("limit_conn").first()
                && level.settings.flag("limit_conn_dry_run")? != Some(true)
            {
                return Err(
                    line.error("`limit_conn` refuses requests too, and is not modelled", LEAVE_OUT)
                );
            }
            if let Some(line) = level.settings.lua_rewrite().filter(|_| has_limits) {
                return Err(
                    line.error("this Lua runs before the limits, and is not modelled", LEAVE_OUT)
                );
            }
        }
        Ok(())
    }

    fn serves_nothing(&self) -> bool {
        let reports = |level: &Level| level.has("stub_status");
        let is_chore = |(level, location): (&Level, &Location)| {
            level.script.always_answers()
                || reports(level)
                || level.head.args.concat().contains("well-known") && location.nested.is_empty()
        };
        let has_fallback = self.fallback() != SERVER || self.levels.iter().any(reports);
        self.levels[SERVER].script.always_answers()
            || has_fallback && self.levels.iter().zip(&self.locations).skip(1).all(is_chore)
    }

    /// `location /`, or else the server's own level.
    fn fallback(&self) -> usize {
        let is_root = |&&position: &&usize| matches!(&self.locations[position].matcher, Matcher::Prefix { path, .. } if path == "/");
        self.locations[SERVER].nested.iter().find(is_root).map_or(SERVER, |&position| position)
    }

    /// The route of every request, if they all have the same.
    fn only_route(&self) -> Option<Route> {
        let reachable = &self.locations[usize::from(self.fallback() != SERVER)..];
        let may_answer = self.levels.iter().any(|level| level.script.may_answer)
            || self.locations.iter().any(|one| {
                one.adds_slash && one.matcher.path() != Some("/") || one.outside_steps.is_some()
            });
        let route = if may_answer { UNLIMITED } else { &reachable[0].route };
        reachable.iter().all(|location| location.route == *route).then(|| route.clone())
    }

    fn reads(&self) -> Result<Vec<(Input, &'a Directive)>, Error> {
        let scripts = || self.levels.iter().map(|level| &level.script).chain(&self.outside);
        if let Some(doubt) = scripts().find_map(|script| script.doubt.clone()) {
            return Err(doubt);
        }
        let by_path = self.levels.get(1).map(|first| (Input::Uri, first.head));
        let reads: Vec<_> =
            by_path.into_iter().chain(scripts().flat_map(|script| script.reads.clone())).collect();
        let mut edits = scripts().flat_map(|script| &script.edits);
        if let Some(edit) = edits.find(|edit| edit.name == "rewrite" && edit.args[1].contains('?'))
            && let Some((input, reader)) = reads.iter().find(|(input, _)| input.is_from_query())
        {
            let problem = format!(
                "this changes {input}, which {} reads; that is not modelled",
                reader.at.position()
            );
            return Err(edit.error(problem, LEAVE_OUT));
        }
        Ok(reads)
    }
}
