//! A draft's settings, typed and checked as far as they can be before any log is read.

use std::collections::BTreeSet;

use super::decode::{decode, keys_for};
use super::document::{Document, GroupTable, PolicyParts, PolicyTable};
use super::services::{self, Services};
use super::tree::{Node, Value};
use super::{ALL_TRAFFIC, Draft, Expectation, path};
use crate::engine::Policy;
use crate::import::{ConfiguredPolicy, ReadOptions};
use crate::model::{Error, Field, Filter, Instant, Span, did_you_mean};
use crate::policy::{Limit, Rules};
use crate::traffic::{Arrivals, BehaviourOptions, ClientBehaviour, GroupSpec};

/// All that decides which new requests arrive, apart from the seed.
#[derive(PartialEq)]
pub struct Workload {
    pub groups: Vec<(String, GroupSpec)>,
    pub start: Option<Instant>,
    pub duration: Option<Span>,
    /// The named costs that anything reads.
    pub costs: BTreeSet<String>,
    /// If a concurrency limit needs a log's durations, the statuses with which policies refuse.
    pub refusals: Option<BTreeSet<u16>>,
}

/// A draft's settings, typed and checked as far as they can be without its logs.
pub struct Plan<'a> {
    pub draft: &'a Draft,
    pub description: Option<String>,
    pub seed: u64,
    pub runs: u32,
    pub workload: Workload,
    pub policies: Vec<Policy>,
    pub expectations: Vec<Expectation>,
    /// In step with `policies`.
    pub configs: Vec<Option<ConfiguredPolicy>>,
}

const MAX_RUNS: u32 = 100_000;
const MAX_POLICIES: usize = 1_000;

impl<'a> Plan<'a> {
    pub fn new(draft: &'a Draft) -> Result<Self, Error> {
        let root = &draft.root;
        let document: Document = decode(root)?;
        let runs = document.runs.map_or(1, Into::into);
        let refuse = |key: &str, error: Error| Err(root.or_self(key).blame(error));
        if runs > MAX_RUNS {
            return refuse("runs", Error::new("`runs` is at most 100,000"));
        }
        if document.policy.len() > MAX_POLICIES {
            return refuse("policy", Error::new("a scenario has at most 1,000 policies"));
        }
        if document.duration == Some(Span::ZERO) {
            return refuse("duration", Error::new("`duration` must be above zero"));
        }
        if document.traffic.is_empty() {
            let cure =
                "add a group:\n[traffic.users]\narrivals = { kind = \"poisson\", rate = \"1/s\" }";
            return refuse("traffic", Error::new("this scenario has no traffic").help(cure));
        }
        let surroundings = surroundings(root)?;
        let groups = document.traffic.into_iter().zip(draft.section("traffic")).map(
            |((name, group), (_, node))| {
                Ok((
                    checked_name(name, node, &[ALL_TRAFFIC])?,
                    spec(group.spec, node, document.duration)?,
                ))
            },
        );
        let groups = groups.collect::<Result<_, Error>>()?;
        let mut reserved: Vec<_> = draft.section("traffic").map(|(name, _)| name).collect();
        reserved.sort_unstable();
        for (name, (_, node)) in document.tier.into_keys().zip(draft.section("tier")) {
            if reserved
                .binary_search(&checked_name(name.clone(), node, &[ALL_TRAFFIC])?.as_str())
                .is_ok()
            {
                let error = Error::new(format!("`{name}` names both a tier and a traffic group"));
                return Err(node.blame(error.help("rename one, since each has a row of results")));
            }
        }
        let mut plan = Self {
            draft,
            description: document.description,
            seed: document.seed.unwrap_or(1),
            runs,
            workload: Workload {
                groups,
                start: document.start.map(|start| start.0),
                duration: document.duration,
                costs: BTreeSet::new(),
                refusals: None,
            },
            policies: Vec::new(),
            expectations: Vec::new(),
            configs: Vec::new(),
        };
        for ((name, table), (_, node)) in document.policy.into_iter().zip(draft.section("policy")) {
            let name = draft.shown_name(&checked_name(name, node, &[])?, node);
            let (behaviour, Services { backend, tiers }) =
                match node.get("set").filter(|_| table.parts.set.is_some()) {
                    Some(changes) => surroundings_with(draft, changes)?,
                    None => surroundings.clone(),
                };
            let rules = plan.rules(table, node)?;
            plan.policies.push(Policy {
                name,
                rules,
                behaviour,
                backend,
                tiers,
                baseline_role: None,
            });
        }
        plan.workload.costs = plan.policies.iter().flat_map(Policy::named_costs).cloned().collect();
        if plan.policies.iter().any(Policy::needs_logged_durations) {
            let statuses = plan.policies.iter().flat_map(|policy| policy.rules.statuses());
            plan.workload.refusals = Some(statuses.collect());
        }
        super::baseline::assign_roles(draft, &mut plan.policies)?;
        plan.check_group_names()?;
        let policy_names: Vec<_> = draft.section("policy").map(|(name, _)| name).collect();
        let rows: Vec<_> =
            draft.section("traffic").chain(draft.section("tier")).map(|(name, _)| name).collect();
        for (text, node) in document.expect.iter().zip(root.or_self("expect").items()) {
            if plan.policies.is_empty() {
                return Err(node.blame(
                    Error::new("there is no policy to expect this of")
                        .help("add a policy; `none` is one with no limits"),
                ));
            }
            let expectation = Expectation::parse(text.trim(), &plan.policies, &policy_names, &rows);
            let expectation = expectation.map_err(|error| node.blame(error))?;
            plan.expectations
                .push(Expectation { text: draft.shown_expectation(text), ..expectation });
        }
        Ok(plan)
    }

    fn group_names(&self) -> Vec<&str> {
        self.workload.groups.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn rules(&mut self, table: PolicyTable, node: &Node) -> Result<Rules, Error> {
        let PolicyTable { options, read_options, parts, .. } = table;
        let PolicyParts { limits, zones: changes, .. } = parts;
        let is_plain = read_options == ReadOptions::default() && changes.is_empty();
        let config = self.draft.configs.get(node)?.map(|config| ConfiguredPolicy {
            allows_lower_bound: read_options.allow_lower_bound,
            ..ConfiguredPolicy::new(config, changes)
        });
        let (limits, routes) = match (limits, &config) {
            (Some(limits), None) if is_plain => (services::limits(limits, node)?, None),
            (None, Some(config)) => {
                let limits = config.limits().map_err(|error| node.or_self("zones").blame(error))?;
                (limits, Some(config.routes()))
            }
            _ => {
                let error = Error::new(
                    "a policy has either `limits`, or a configuration with its `server`, `define` and `zones`",
                );
                return Err(node.blame(error.help("for no limits at all, write limits = []")));
            }
        };
        self.configs.push(config);
        Rules::new(limits, routes, options).map_err(|fault| node.blame_setting(fault))
    }

    /// Each limit, with the place where it is written.
    pub fn limits(&self) -> impl Iterator<Item = (&Limit, &Node)> {
        self.policies.iter().zip(self.draft.section("policy")).flat_map(|(policy, (_, node))| {
            let own =
                policy.rules.limits.iter().zip(node.get("limits").map_or(&[][..], Node::items));
            // A policy's `set` may have replaced a tier's limits, so these are placed at the tier.
            let of_tiers = policy.tiers.iter().flat_map(|tier| {
                let node = self.draft.root.or_self("tier").or_self(&tier.name).or_self("limits");
                tier.rules.limits.iter().map(move |limit| (limit, node))
            });
            own.chain(of_tiers)
        })
    }

    fn check_group_names(&self) -> Result<(), Error> {
        let groups = self.group_names();
        for (limit, node) in self.limits() {
            let mut named = limit.filters().flat_map(|filter| filter.patterns(&Field::Traffic));
            if let Some(name) =
                named.find(|name| !name.contains('*') && !groups.contains(&name.as_str()))
            {
                return Err(node.blame(
                    Error::new(format!("there is no traffic group `{name}`"))
                        .help(did_you_mean(name, &groups)),
                ));
            }
        }
        Ok(())
    }

    /// What this group must have, if it is a log, for its results to mean anything.
    pub fn fields_needed(&self, group: usize) -> BTreeSet<Field> {
        let (name, spec) = &self.workload.groups[group];
        let limits = self.limits().map(|(limit, _)| limit).filter(|limit| {
            Filter::may_take_group(limit.only.as_ref(), limit.except.as_ref(), name)
        });
        let of_limits = limits.flat_map(|limit| {
            limit.key.fields().iter().cloned().chain(limit.filters().flat_map(Filter::fields))
        });
        let of_group =
            <[_; 2]>::from(spec.filters()).into_iter().flatten().flat_map(Filter::fields);
        let callers = self.policies.iter().flat_map(|policy| {
            policy.tiers.iter().map(|tier| &tier.caller).chain([&policy.behaviour[group]])
        });
        of_limits
            .chain(of_group)
            .chain(callers.flat_map(ClientBehaviour::keys).map(|(_, key)| key.clone()))
            .collect()
    }

    /// Every field that anything reads.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let needed = (0..self.workload.groups.len()).flat_map(|group| self.fields_needed(group));
        let behaviours = self.policies.iter().flat_map(Policy::all_callers);
        needed
            .chain(self.policies.iter().flat_map(Policy::all_rules).flat_map(Rules::fields))
            // A comparison says which endpoints changed.
            .chain(
                self.policies
                    .iter()
                    .filter_map(|policy| policy.baseline_role.and(Some(Field::Endpoint))),
            )
            .chain(behaviours.filter_map(ClientBehaviour::optional_field))
    }
}

fn checked_name(name: String, node: &Node, reserved: &[&str]) -> Result<String, Error> {
    if name.is_empty() || name == "*" || reserved.contains(&name.as_str()) {
        return Err(node.blame(
            Error::new(format!("`{name}` cannot be a name, since it means every one"))
                .help("choose another"),
        ));
    }
    Ok(name)
}

fn spec(mut spec: GroupSpec, node: &Node, duration: Option<Span>) -> Result<GroupSpec, Error> {
    spec.check(duration).map_err(|fault| node.blame_setting(fault))?;
    if let Arrivals::Log(log) = &mut spec.arrivals {
        let arrivals = node.or_self("arrivals");
        if log.settings.files.is_empty() {
            return Err(arrivals.blame(
                Error::new("a log group needs `files`").help("add files = [\"access.log\"]"),
            ));
        }
        log.settings.files = arrivals.or_self("files").items().iter().map(Node::file).collect();
        log.settings.join = arrivals.get("join").map(Node::file);
    }
    Ok(spec)
}

/// Each group's behaviour, and what stands behind the limits.
fn surroundings(root: &Node) -> Result<(Vec<ClientBehaviour>, Services), Error> {
    let behaviour = root.or_self("traffic").entries().map(|(_, node)| {
        ClientBehaviour::new(decode::<GroupTable>(node)?.behaviour)
            .map_err(|fault| node.blame_setting(fault))
    });
    Ok((behaviour.collect::<Result<_, _>>()?, Services::new(root)?))
}

fn surroundings_with(
    draft: &Draft,
    changes: &Node,
) -> Result<(Vec<ClientBehaviour>, Services), Error> {
    let mut draft = draft.clone();
    changes
        .entries()
        .try_for_each(|(path, value)| apply(&mut draft, path, path.contains('.'), value))?;
    surroundings(&draft.root)
}

/// Unquoted, a dotted path reaches us as nested tables.
fn apply(draft: &mut Draft, path: &str, is_whole_path: bool, value: &Node) -> Result<(), Error> {
    if !is_whole_path && matches!(value.value, Value::Table(_)) && value.get("kind").is_none() {
        return value
            .entries()
            .try_for_each(|(key, value)| apply(draft, &format!("{path}.{key}"), false, value));
    }
    let client_settings = keys_for::<BehaviourOptions>(&value.origin.table([]));
    let may_differ = |address: &path::Address| match &address[..] {
        [section, _, setting, ..] if section == "traffic" => {
            client_settings.contains(&setting.as_str())
        }
        [section, _, ..] if section == "tier" => true,
        _ => address[0] == "backend",
    };
    if path::set(&mut draft.root, &draft.configs, path, value)?.iter().all(may_differ) {
        return Ok(());
    }
    let error = Error::new(format!(
        "a policy cannot set `{path}`, since all policies meet the same requests"
    ));
    Err(value.blame(error.help("it can set `backend`, `tier.NAME`, or a group's `retry`, `obey`, `breaker`, `pace`, `timeout` or `latency`; to vary the rest, use `sweep`")))
}
