//! Follows every way through a frontend's rules, and notes what each does in the tables.

use std::collections::BTreeSet;

use super::frontend::{BackendRules, Frontend};
use super::journey::Journey;
use super::reading::{Reading, TWO_ENTRIES, read_counters};
use super::rules::{Action, Phase, Rule};
use super::sample::REMOVE;
use super::tables::Tables;
use super::term::RequestTest;
use crate::import::decision_tree::NodeId;
use crate::import::routing::{RouteBuilder, RouteOutcome};
use crate::model::{Error, ErrorKind, thousands};

const MAX_WAYS: usize = 100_000;
const MAX_DEPTH: usize = 200;

/// The state of the search through one frontend.
pub struct Walk<'a, 'b> {
    pub frontend: &'a Frontend<'a>,
    pub tables: &'b mut Tables,
    pub builder: &'b mut RouteBuilder,
    /// How many rules have been followed so far.
    pub ways: usize,
}

/// A place among the rules of a frontend, or of one of its backends.
#[derive(Clone, Copy)]
struct Position<'a> {
    backend: Option<&'a BackendRules<'a>>,
    rule: usize,
    depth: usize,
}

impl<'a> Walk<'a, '_> {
    pub fn all(&mut self) -> Result<NodeId, Error> {
        let start = Position { backend: None, rule: 0, depth: 0 };
        let mut follow = |is_new_connection| {
            let is_tcp = self.frontend.is_tcp;
            self.from(start, Journey { is_new_connection, is_tcp, ..Journey::default() })
        };
        let (opening, later) = (follow(true)?, follow(false)?);
        Ok(self.builder.first_of(&[(self.frontend.opens_connection.clone(), opening)], later))
    }

    fn rules(&self, at: Position<'a>) -> &'a [Rule] {
        at.backend.map_or(&self.frontend.rules, |backend| &backend.rules)
    }

    fn from(&mut self, mut at: Position<'a>, mut journey: Journey<'a>) -> Result<NodeId, Error> {
        let mut choices = Vec::new();
        at.depth += 1;
        let otherwise = loop {
            let Some(rule) = self.rules(at).get(at.rule) else {
                break self.served(at, journey);
            };
            at.rule += 1;
            self.ways += 1;
            if self.ways > MAX_WAYS || at.depth > MAX_DEPTH {
                let most = thousands(MAX_WAYS as u64);
                let problem =
                    format!("following every way through these rules takes over {most} steps");
                let cure = "fix ACLs that do not matter with `define.NAME = \"false\"`";
                return Err(Error::of(ErrorKind::TooLarge, problem).at(rule.at.place()).help(cure));
            }
            if rule.phase >= Phase::Http {
                journey.count_request(self.tables);
            }
            let Some(open) = journey.undecided(&rule.terms) else { continue };
            let mut taken = journey.clone();
            taken.known.extend(open.iter().copied());
            let is_sure =
                rule.applies.constant == Some(true) || open.is_empty() && !rule.has_extra_test;
            let node = match self.act(rule, at, taken)? {
                Next::Unchanged => continue,
                Next::Ends(node) => node,
                Next::GoesOn(next, changed) if is_sure => {
                    (at, journey) = (next, changed);
                    continue;
                }
                Next::GoesOn(next, changed) => self.from(next, changed)?,
            };
            if is_sure {
                break node;
            }
            choices.push((rule.applies.clone(), node));
            match open[..] {
                _ if rule.has_extra_test => {}
                [(test, holds)] => journey.known.push((test, !holds)),
                _ if rule.reads_counters() => journey.ruled_out.push(open),
                _ => {}
            }
        };
        Ok(self.builder.first_of(&choices, otherwise))
    }

    /// What follows where the rule's tests of the request hold.
    fn act(
        &mut self,
        rule: &'a Rule,
        at: Position<'a>,
        mut journey: Journey<'a>,
    ) -> Result<Next<'a>, Error> {
        let is_per_connection = rule.phase <= Phase::Session;
        if is_per_connection && rule.reads_counters() {
            self.tables.per_connection.get_or_insert_with(|| rule.at.clone());
            if !journey.is_new_connection {
                return Ok(Next::Unchanged);
            }
        }
        let before = journey.operations.len();
        let (entry, when) =
            match read_counters(rule, self.section(at), &mut journey, self.tables, self.builder) {
                Ok(Reading::Fails) if journey.operations.len() == before => {
                    return Ok(Next::Unchanged);
                }
                Ok(Reading::Fails) => return Ok(Next::GoesOn(at, journey)),
                Ok(Reading::Holds) => (None, Vec::new()),
                Ok(Reading::Depends(entry, when)) => (Some(entry), when),
                Err(blocker) => return Ok(Next::Ends(self.builder.blocked(blocker))),
            };
        let action = match &rule.action {
            Action::UseBackend(name) if entry.is_some() => self
                .frontend
                .backends
                .get(name)
                .and_then(BackendRules::only_answer)
                .unwrap_or(rule.action.clone()),
            action => action.clone(),
        };
        Ok(match (action, entry) {
            (Action::Answer { status, is_error }, Some(entry)) => {
                journey.deny(entry, when, (status, is_error), rule, self.tables);
                Next::GoesOn(at, journey)
            }
            (Action::Answer { status, is_error }, None) => {
                if is_error {
                    journey.count_error(self.tables);
                }
                // A rule on a counter that is not set is still a limit's refusal.
                if rule.reads_counters() {
                    let entry = self.tables.stand_in(rule, self.section(at), self.builder);
                    journey.deny(entry, Vec::new(), (status, false), rule, self.tables);
                }
                journey.is_hidden = !rule.reads_counters() && rule.applies.constant.is_none();
                Next::Ends(self.end(at, &journey, (!rule.reads_counters()).then_some(status)))
            }
            (Action::Change { tracker, counter, to }, entry) => {
                let Some(own) = journey.trackers[tracker] else { return Ok(Next::Unchanged) };
                if entry.is_some_and(|entry| entry != own) {
                    return Ok(Next::Ends(
                        self.builder.blocked(rule.at.remark(TWO_ENTRIES, REMOVE)),
                    ));
                }
                if journey.is_new_connection || !is_per_connection {
                    journey.change(own, &counter, to, &when, self.tables);
                }
                Next::GoesOn(at, journey)
            }
            (_, Some(_)) => {
                let problem = "only a rule that refuses a request or marks a client can depend on a counter here";
                Next::Ends(self.builder.blocked(rule.at.remark(problem, REMOVE)))
            }
            (Action::Track { tracker, .. }, None) if journey.trackers[tracker].is_some() => {
                Next::Unchanged
            }
            (Action::Track { tracker, key, table }, None) => {
                let entry = match self.tables.entry(&table, &key, &rule.at, self.builder) {
                    Ok(entry) => entry,
                    Err(blocker) => return Ok(Next::Ends(self.builder.blocked(blocker))),
                };
                let mut tracked = journey.clone();
                tracked.track(tracker, entry, rule.phase, self.tables);
                let has_key = self.tables.has_key(entry);
                match journey
                    .keys
                    .iter()
                    .find(|(own, _)| *own == entry.key)
                    .map(|it| it.1)
                    .or(has_key.constant)
                {
                    Some(true) => Next::GoesOn(at, tracked),
                    Some(false) => Next::Unchanged,
                    None => {
                        tracked.keys.push((entry.key, true));
                        journey.keys.push((entry.key, false));
                        let (with, without) = (self.from(at, tracked)?, self.from(at, journey)?);
                        Next::Ends(self.builder.first_of(&[(has_key, with)], without))
                    }
                }
            }
            (Action::Allow, None) => {
                let rest = self.rules(at)[at.rule..].iter().take_while(|it| it.phase == rule.phase);
                Next::GoesOn(Position { rule: at.rule + rest.count(), ..at }, journey)
            }
            (Action::UseBackend(name), None) => match self.frontend.backends.get(&name) {
                Some(backend) => {
                    journey.is_tcp &= backend.is_tcp;
                    Next::GoesOn(Position { backend: Some(backend), rule: 0, ..at }, journey)
                }
                None => Next::Ends(self.served(at, journey)),
            },
        })
    }

    fn section(&self, at: Position<'a>) -> &'a str {
        at.backend.map_or(self.frontend.section, |backend| backend.section).name()
    }

    /// The request goes on to a server, whose 4xx reply is an error.
    fn served(&mut self, at: Position<'a>, mut journey: Journey<'a>) -> NodeId {
        journey.count_request(self.tables);
        let answered_well = self.end(at, &journey, None);
        let before = journey.operations.len();
        journey.count_error(self.tables);
        if journey.operations.len() == before {
            return answered_well;
        }
        journey.is_hidden = true;
        let failed = self.end(at, &journey, None);
        self.builder.first_of(&[(self.frontend.is_client_error.clone(), failed)], answered_well)
    }

    fn end(&mut self, at: Position<'a>, journey: &Journey<'a>, answers: Option<u16>) -> NodeId {
        match journey.steps(self.tables) {
            Ok(steps) => {
                let place = self.place(at, journey);
                self.builder.end(place, RouteOutcome { steps, answers, blocker: None })
            }
            Err(blocker) => self.builder.blocked(blocker),
        }
    }

    /// Names the requests of a journey by their sections, and by the tests that led to a limit.
    fn place(&self, at: Position<'a>, journey: &Journey<'a>) -> Option<String> {
        let lacking: Vec<_> = journey
            .keys
            .iter()
            .filter(|(_, has)| !has)
            .map(|it| self.tables.key_name(it.0))
            .collect();
        if journey.is_hidden || lacking.iter().any(|key| key.starts_with("src")) {
            return None;
        }
        let mut seen = BTreeSet::new();
        let held = journey.known.iter().filter(|(test, holds)| *holds && seen.insert(&test.name));
        let held = held.map(|(RequestTest { name, .. }, _)| format!(" {name}"));
        let held: String = held.collect();
        let backend = at.backend.map(|backend| format!(" to {}", backend.section.name()));
        let lacking: String = lacking.iter().map(|key| format!(" without {key}")).collect();
        let opening = match self.frontend.opens_connection.constant {
            Some(always) if always != journey.is_new_connection => return None,
            None if journey.is_new_connection => " on a new connection",
            _ => "",
        };
        let joint = if held.is_empty() { "" } else { " if" };
        Some(format!(
            "{}{}{joint}{held}{lacking}{opening}",
            self.frontend.section.name(),
            backend.unwrap_or_default()
        ))
    }
}

#[expect(clippy::large_enum_variant, reason = "one is returned at a time, and none is stored")]
enum Next<'a> {
    Unchanged,
    GoesOn(Position<'a>, Journey<'a>),
    Ends(NodeId),
}
