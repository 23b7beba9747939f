//! Builds a [`ProxyConfig`] from tests on requests and the limits to which they lead.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::decision_tree::{DecisionTree, NodeId};
use super::listing::{capped, some_of};
use super::probe::{Condition, RequestFields, RequestProbe, TextProbe, header_setting};
use super::{Blockers, ConfigLimit, Excerpt, LimitSettings, ProxyConfig, Remark};
use crate::model::{Error, ErrorKind, Field, Formula, printable};
use crate::policy::{Route, Step};

/// A limit that a reader has found. Its key comes from the steps that use it.
pub struct DeclaredLimit {
    pub name: String,
    pub at: Excerpt,
    pub written_key: String,
    /// Its numbers, for the summary.
    pub description: String,
    pub settings: Arc<dyn LimitSettings>,
}

/// A step of a route, with the key that it counts by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyedStep {
    pub step: Step,
    /// From [`RouteBuilder::key`]. All steps of one limit on one route have the same.
    pub key: usize,
    /// How the summary names the step. A step that cannot refuse has no words.
    pub words: String,
}

/// All that happens to a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RouteOutcome {
    pub steps: Vec<KeyedStep>,
    /// The status with which the proxy itself then answers, by a rule that counts nothing.
    pub answers: Option<u16>,
    /// Set if what happens cannot be modelled. That is an error if any request can come here.
    pub blocker: Option<Remark>,
}

/// Collects a configuration's routes, and the tests that choose among them.
#[derive(Default)]
pub struct RouteBuilder {
    tree: DecisionTree,
    outcomes: IndexSet<RouteOutcome>,
    keys: Vec<TextProbe>,
    places: IndexSet<(String, usize)>,
    /// Holds where the proxy's own log shows that a server answered. Such a status is the
    /// server's, even if a limit refuses with the same one.
    pub reached_server: Option<Condition>,
}

impl RouteBuilder {
    pub fn key(&mut self, key: TextProbe) -> usize {
        self.keys.push(key);
        self.keys.len() - 1
    }

    /// `place` names the requests that end here, if they are worth listing.
    pub fn end(&mut self, place: Option<String>, outcome: RouteOutcome) -> NodeId {
        let outcome = self.outcomes.insert_full(outcome).0;
        self.places.extend(place.map(|place| (place, outcome)));
        self.tree.leaf(outcome)
    }

    /// An ending that makes the reading fail, if any request can come to it.
    pub fn blocked(&mut self, blocker: Remark) -> NodeId {
        self.end(None, RouteOutcome { blocker: Some(blocker), ..RouteOutcome::default() })
    }

    /// The first choice whose test holds, and `otherwise` if none does.
    pub fn first_of(&mut self, choices: &[(Condition, NodeId)], otherwise: NodeId) -> NodeId {
        choices.iter().rev().fold(otherwise, |no, (test, yes)| self.tree.branch(test, *yes, no))
    }

    /// Where many conditions lead to the same limits, keeps the shortest few, and lists those first.
    pub fn keep_simplest_places(&mut self) {
        self.places.sort_by(|(one, _), (other, _)| one.len().cmp(&other.len()));
        let mut kept: BTreeMap<String, Vec<String>> = BTreeMap::new();
        self.places.retain(|(place, outcome)| {
            let alike = kept.entry(describe(&self.outcomes[*outcome])).or_default();
            let is_new = alike.len() < 3 && !alike.iter().any(|it| place.starts_with(it));
            alike.extend(is_new.then(|| place.clone()));
            is_new
        });
    }

    /// Whether any request that comes to this node meets a limit.
    pub fn has_steps(&mut self, node: NodeId) -> bool {
        self.tree.root = node;
        self.tree
            .leaves()
            .map(|leaf| &self.outcomes[leaf])
            .any(|it| !it.steps.is_empty() || it.blocker.is_some())
    }

    /// Fails with every blocker on which a decision depends, and those that were already known.
    /// `host_cure` says what to do about a log that has no host.
    pub fn finish(
        mut self,
        root: NodeId,
        declared: Vec<DeclaredLimit>,
        host_cure: &str,
        blockers: &Blockers,
    ) -> Result<ProxyConfig, Error> {
        self.tree.root = root;
        let reached: IndexSet<usize> = self.tree.leaves().collect();
        let steps = || reached.iter().flat_map(|&outcome| &self.outcomes[outcome].steps);
        let used: BTreeSet<usize> = steps().map(|keyed| keyed.step.limit).collect();
        let used: IndexSet<usize> = used.into_iter().collect();

        let mut decisions = IndexSet::new();
        let decisive = self
            .tree
            .project(|outcome| Some(decisions.insert_full(&self.outcomes[outcome].steps).0));
        for blocker in reached.iter().filter_map(|&outcome| self.outcomes[outcome].blocker.as_ref())
        {
            blockers.add(unsupported(blocker));
        }
        let mut needed = Needed { fields: BTreeMap::new(), blockers };
        decisive.tests().for_each(|test| needed.add(test));
        steps().for_each(|keyed| needed.add(&self.keys[keyed.key]));
        let needs = needed.errors(host_cure);
        blockers.settle(Ok(()))?;

        let keys: Arc<[TextProbe]> = self.keys.clone().into();
        let limits = used.iter().map(|&limit| {
            let tree = self.tree.project(|outcome| {
                let steps = &self.outcomes[outcome].steps;
                Some(steps.iter().find(|keyed| keyed.step.limit == limit)?.key)
            });
            let DeclaredLimit { name, at, written_key, settings, .. } = &declared[limit];
            let first_use =
                used.iter().map(|&other| &declared[other]).find(|other| other.at == *at);
            ConfigLimit {
                name: name.clone(),
                zone: first_use.map_or(name, |first| &first.name).clone(),
                at: at.clone(),
                written_key: written_key.clone(),
                key: Arc::new(TreeFormula::new(tree, keys.clone())),
                settings: settings.clone(),
            }
        });
        let route = |&outcome: &usize| {
            let RouteOutcome { steps, answers, .. } = &self.outcomes[outcome];
            let renumbered = steps.iter().filter_map(|keyed| {
                Some(Step { limit: used.get_index_of(&keyed.step.limit)?, ..keyed.step })
            });
            Route { steps: renumbered.collect(), answers: answers.map(|status| status..=status) }
        };
        // Each route has a twin, further on, for the requests that reached a server.
        let (served, count) =
            (self.reached_server.clone().unwrap_or(RequestProbe::constant(false)), reached.len());
        let position =
            |own: usize| served.clone().map(move |is_served| own + count * usize::from(is_served));
        let positions = (0..count).map(position).collect();
        let twins =
            reached.iter().map(route).map(|own| Route { answers: Some(0..=u16::MAX), ..own });
        let router = self.tree.project(|outcome| reached.get_index_of(&outcome));
        let places = (self.places.iter())
            .filter_map(|(place, outcome)| Some((place.clone(), reached.get_index_of(outcome)?)));
        Ok(ProxyConfig {
            places: places.collect(),
            needs,
            summary: self.summary(used.iter().map(|&limit| &declared[limit]), &reached),
            ..ProxyConfig::new(
                limits.collect(),
                reached.iter().map(route).chain(twins).collect(),
                Arc::new(TreeFormula::new(router, positions)),
            )
        })
    }

    fn summary<'a>(
        &self,
        limits: impl Iterator<Item = &'a DeclaredLimit>,
        reached: &IndexSet<usize>,
    ) -> Vec<String> {
        let limits = limits.map(|limit| {
            format!("limit {}: {}, {}", limit.name, limit.description, by(&limit.written_key))
        });
        let mut by_steps: IndexMap<String, IndexSet<String>> = IndexMap::new();
        for (place, outcome) in self.places.iter().filter(|(_, end)| reached.contains(end)) {
            let words = describe(&self.outcomes[*outcome]);
            by_steps.entry(words).or_default().insert(place.clone());
        }
        let routes =
            by_steps.into_iter().map(|(words, places)| format!("{}: {words}", some_of(places)));
        let lines =
            [capped(limits.collect(), "limits"), capped(routes.collect(), "sets of limits")];
        lines.concat().iter().map(|line| printable(line).into_owned()).collect()
    }
}

impl ProxyConfig {
    /// Notes the first limit that has this key, which is the address of the connection.
    pub(super) fn note_key_of_peer(&mut self, key: &str, cure: &str) {
        let problem =
            "this limit goes by the address of the connection, whatever X-Forwarded-For says";
        let limit = self.limits.iter().find(|limit| limit.written_key == key);
        self.ignores_forwarded_for = limit.map(|limit| limit.at.remark(problem, cure));
    }

    /// Where nothing is limited, a trap is the likely reason, so the summary shows the first few.
    pub(super) fn explain_if_unlimited(&mut self) {
        if self.limits.is_empty() {
            self.summary.extend(self.traps.iter().take(3).map(Remark::to_string));
        }
    }
}

/// A name that a setting's path can hold, and that no earlier limit has.
pub fn zone_name<'a>(written: &str, earlier: impl Iterator<Item = &'a String>) -> String {
    let words = written.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let taken: BTreeSet<_> = earlier.collect();
    let mut names =
        [plain.clone()].into_iter().chain((2..).map(|number| format!("{plain}-{number}")));
    names.find(|name| !name.is_empty() && !taken.contains(name)).unwrap_or_default()
}

fn unsupported(Remark { at, problem, cure }: &Remark) -> Error {
    Error::of(ErrorKind::Unsupported, problem).at(at.place()).help(cure)
}

fn by(key: &str) -> String {
    if key.is_empty() { "shared by all clients".to_owned() } else { format!("by {key}") }
}

fn describe(outcome: &RouteOutcome) -> String {
    let named = outcome.steps.iter().filter(|keyed| !keyed.words.is_empty());
    let each = named.map(|KeyedStep { step, words, .. }| match step.status {
        _ if step.dry_run => format!("{words} (not enforced)"),
        Some(status) if status != 429 => format!("{words} (status {status})"),
        _ => words.clone(),
    });
    each.reduce(|first, next| format!("{first}, then {next}")).unwrap_or("not limited".to_owned())
}

/// What the decisive tests and keys ask of the log and of the user.
struct Needed<'a> {
    fields: BTreeMap<Field, Excerpt>,
    blockers: &'a Blockers,
}

impl Needed<'_> {
    fn add<T>(&mut self, probe: &RequestProbe<T>) {
        probe.blockers.iter().for_each(|blocker| self.blockers.add(unsupported(blocker)));
        for (field, at) in &probe.reads {
            if let Some(at) = at {
                self.fields.entry(field.clone()).or_insert_with(|| at.clone());
            }
        }
    }

    fn errors(self, host_cure: &str) -> Vec<(Field, Error)> {
        let error = |(field, at): (Field, Excerpt)| {
            let fix = |header: &str| {
                format!(
                    "add the header to the log, or give its value with `define.{} = \"VALUE\"`\n\
                     an empty value means that it is never sent, and $remote_addr that it holds the logged address",
                    header_setting(header)
                )
            };
            let cure = match &field {
                Field::Host => host_cure.to_owned(),
                Field::ApiKey => fix("x-api-key"),
                Field::UserAgent => fix("user-agent"),
                Field::Header(name) => fix(name),
                Field::Column(name) if name == "route_name" => {
                    "give the folder that also has the VirtualService, or name the route that the traffic takes with `define.route_name = \"NAME\"`".to_owned()
                }
                Field::Column(name) if name == "frontend" => {
                    "name the frontend that the traffic came to with `server = \"NAME\"`".to_owned()
                }
                _ => "add it to the log".to_owned(),
            };
            let problem = format!("a decision depends on this, but the traffic has no `{field}`");
            (field, at.error(problem, cure))
        };
        self.fields.into_iter().map(error).collect()
    }
}

/// Follows a tree to one of several probes, and gives that probe's value.
#[derive(Debug)]
struct TreeFormula<T> {
    tree: DecisionTree,
    probes: Arc<[RequestProbe<T>]>,
    fields: Vec<Field>,
}

impl<T> TreeFormula<T> {
    fn new(tree: DecisionTree, probes: Arc<[RequestProbe<T>]>) -> Self {
        let of_leaves = tree.leaves().flat_map(|leaf| &probes[leaf].reads);
        let reads = tree.tests().flat_map(|test| &test.reads).chain(of_leaves);
        let fields: BTreeSet<_> = reads.map(|(field, _)| field.clone()).collect();
        Self { fields: fields.into_iter().collect(), tree, probes }
    }
}

impl<T: Clone + Debug + Send + Sync + 'static> Formula<T> for TreeFormula<T> {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, values: &[Option<&str>]) -> T {
        let request = RequestFields { fields: &self.fields, values };
        self.probes[self.tree.decide(&request)].run(&request)
    }
}
