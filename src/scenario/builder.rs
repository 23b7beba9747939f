//! From drafts to scenarios, which share the files that were read and any traffic that is equal.

mod costs;
mod coverage;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::configs::distinct;
use super::loader::{Loader, Logs};
use super::plan::{Plan, Workload};
use super::{Draft, Scenario, log_checks, warnings};
use crate::engine::Policy;
use crate::logs::LogSettings;
use crate::model::{Error, Field, Filter, GroupId, Instant, Warning, WarningKind, thousands};
use crate::policy::{Limit, Rules};
use crate::traffic::{Arrivals, ClientBehaviour, Group, Traffic, cost_table, served_durations};

/// Builds variants of one scenario, one at a time, from logs and configurations that it read once.
pub(crate) struct ScenarioBuilder {
    decisions: bool,
    events: bool,
    /// Every field that any of the variants reads.
    fields: BTreeSet<Field>,
    logs: Logs,
    notes: Vec<String>,
    inputs: Vec<PathBuf>,
    /// The warnings about the files, which hold for every variant.
    warnings: Vec<Warning>,
    /// Traffic that some scenario still uses, with the filters that are known to match it.
    shared: Vec<(Workload, Weak<Traffic>, Vec<Filter>)>,
    /// Keeps the latest traffic for the next scenario.
    latest: Option<Arc<Traffic>>,
    coverage: coverage::CoverageCache,
}

impl Loader<'_> {
    /// Checks a draft, and reads the logs and configurations that it names.
    pub fn one(self, draft: &Draft) -> Result<Scenario, Error> {
        let (mut builder, mut plans) = self.read(std::slice::from_ref(draft), &[])?;
        builder.assemble(plans.remove(0), true)
    }

    /// Reads what these drafts need. The builder can then build any draft that reads no other fields.
    pub(crate) fn builder(self, drafts: &[Draft]) -> Result<ScenarioBuilder, Error> {
        Ok(self.read(drafts, &[])?.0)
    }

    /// As `builder`, and also keeps any of these fields that a log has.
    pub(crate) fn builder_with_fields(
        self,
        draft: &Draft,
        fields: &[Field],
    ) -> Result<ScenarioBuilder, Error> {
        Ok(self.read(std::slice::from_ref(draft), fields)?.0)
    }

    fn read<'a>(
        self,
        drafts: &'a [Draft],
        optional: &[Field],
    ) -> Result<(ScenarioBuilder, Vec<Plan<'a>>), Error> {
        let plans = drafts.iter().map(Plan::new).collect::<Result<Vec<_>, _>>()?;
        let configs = distinct(plans.iter().flat_map(|plan| &plan.configs).flatten());
        let mut fields: BTreeSet<Field> =
            plans.iter().flat_map(Plan::fields).chain(optional.iter().cloned()).collect();
        // A log's own rejections are set beside those of a configuration.
        fields.extend(configs.first().map(|_| Field::Status));
        let logs = self.read_logs(&plans, &fields, &[])?;
        let mut notes: Vec<String> = logs.iter().flat_map(|(_, log)| log.description()).collect();
        notes.extend(configs.iter().flat_map(|config| config.summary.iter().cloned()));
        let mut inputs: Vec<_> = logs
            .iter()
            .flat_map(|(settings, _)| settings.files.iter().chain(&settings.join).cloned())
            .collect();
        inputs.extend(configs.iter().flat_map(|config| config.files.iter().cloned()));
        inputs.extend(drafts.first().and_then(|draft| draft.file.clone()));

        let mut policies = plans.iter().flat_map(|plan| &plan.policies);
        let mut warnings = Vec::new();
        if fields.contains(&Field::Ip) || policies.all(|policy| policy.rules.limits.is_empty()) {
            let mut message = logs.iter().find_map(|(_, log)| log.proxy_warning());
            let ignoring = configs.iter().find_map(|config| config.ignores_forwarded_for.as_ref());
            if let (Some(message), Some(remark)) = (&mut message, ignoring) {
                *message = format!("the log's addresses may be those of a proxy: {remark}");
            }
            warnings
                .extend(message.map(|message| Warning::new(WarningKind::ProxyAddress, message)));
        }
        let builder = ScenarioBuilder {
            decisions: self.decisions,
            events: self.events,
            fields,
            logs,
            notes,
            inputs,
            warnings,
            shared: Vec::new(),
            latest: None,
            coverage: Default::default(),
        };
        Ok((builder, plans))
    }
}

impl ScenarioBuilder {
    /// Finding the warnings may take a pass over a log, so a search leaves them out.
    pub fn build(&mut self, draft: &Draft, with_warnings: bool) -> Result<Scenario, Error> {
        let plan = Plan::new(draft)?;
        let loader = Loader { decisions: self.decisions, events: self.events, ..Loader::default() };
        let unread = loader.read_logs(std::slice::from_ref(&plan), &self.fields, &self.logs)?;
        self.logs.extend(unread);
        self.assemble(plan, with_warnings)
    }

    fn assemble(&mut self, mut plan: Plan, with_warnings: bool) -> Result<Scenario, Error> {
        self.shared.retain(|(_, traffic, _)| traffic.strong_count() > 0);
        let known = self.shared.iter().rposition(|(workload, ..)| *workload == plan.workload);
        let known = known.map(|index| self.shared.remove(index));
        let (traffic, mut matched) =
            match known.and_then(|(_, traffic, matched)| Some((traffic.upgrade()?, matched))) {
                Some(known) => known,
                None => {
                    self.latest = None;
                    (Arc::new(traffic(&plan, &self.logs, &self.fields)?), Vec::new())
                }
            };
        for (limit, node) in plan.limits() {
            if let Some(only) = limit.only.as_ref().filter(|only| !matched.contains(only)) {
                check_matches(&traffic, only, None)
                    .map_err(|error| node.or_self("only").blame(error))?;
                matched.push(only.clone());
            }
        }
        plan.policies.iter().try_for_each(|policy| check_memory(policy, &traffic))?;
        costs::check_durations(&plan, &traffic)?;
        log_checks::check(&plan, &traffic, self.decisions)?;
        coverage::mark_lower_bounds(&mut plan, &traffic);
        let (mut notes, mut warnings) = (self.notes.clone(), self.warnings.clone());
        if with_warnings {
            self.coverage.report(&mut plan, &traffic, &mut notes, &mut warnings);
            warnings.extend(log_checks::warnings(&plan, &traffic, self.decisions));
            warnings.extend(warnings::about(&plan, &traffic));
        }
        // Logged decisions are exact however short the log is.
        warnings.retain(|warning| !self.decisions || warning.kind != WarningKind::ShortRun);
        self.shared.push((plan.workload, Arc::downgrade(&traffic), matched));
        self.latest = Some(traffic.clone());
        Ok(Scenario {
            description: plan.description,
            seed: plan.seed,
            runs: plan.runs,
            traffic,
            policies: plan.policies,
            configs: plan.configs,
            expectations: plan.expectations,
            notes,
            warning_messages: Default::default(),
            warnings,
            inputs: self.inputs.clone(),
        })
    }
}

fn traffic(plan: &Plan, logs: &Logs, fields: &BTreeSet<Field>) -> Result<Traffic, Error> {
    let groups = plan.workload.groups.iter().map(|(name, spec)| {
        let is_its_log = |settings: &LogSettings| matches!(&spec.arrivals, Arrivals::Log(arrivals) if arrivals.settings == *settings);
        let log = logs.iter().find(|(settings, _)| is_its_log(settings)).map(|(_, log)| log.clone());
        Group { name: name.clone(), spec: spec.clone(), log }
    });
    let may_wait = |policy: &Policy| {
        policy.backend.is_some()
            || policy.behaviour.iter().any(|behaviour| *behaviour != ClientBehaviour::default())
    };
    let mut traffic = Traffic::new(
        groups.collect(),
        plan.workload.start.unwrap_or(Instant::EPOCH),
        plan.workload.duration,
        plan.policies.iter().all(may_wait),
        fields,
    )?;
    traffic.cost_table = cost_table(&traffic.groups, &plan.workload.costs)?;
    if let Some(refusals) = &plan.workload.refusals {
        let of_group =
            |group: &Group| served_durations(group.log.as_ref()?, refusals).map(Arc::new);
        traffic.durations = traffic.groups.iter().map(of_group).collect();
    }
    costs::check_named_costs(plan, &traffic)?;
    for ((id, group), (_, node)) in traffic.each().zip(plan.draft.section("traffic")) {
        if let (Some(only), _) = group.spec.filters() {
            check_matches(&traffic, only, Some(id))
                .map_err(|error| node.or_self("arrivals").or_self("only").blame(error))?;
        }
    }
    for field in (0..traffic.groups.len()).flat_map(|group| plan.fields_needed(group)) {
        if let Field::Column(name) = &field
            && !logs.iter().any(|(_, log)| log.columns.contains_key(&field))
        {
            let error = Error::new(format!("no request has a field called `{name}`"));
            let error = error.help(Field::suggest_instead_of(name, &[]));
            let reader = plan.limits().find(|(limit, _)| {
                limit.key.fields().contains(&field)
                    || limit.filters().any(|filter| filter.fields().any(|read| read == field))
            });
            let groups = plan.policies[0].behaviour.iter().zip(plan.draft.section("traffic"));
            let sharers = groups.flat_map(|(behaviour, (_, node))| {
                behaviour
                    .keys()
                    .filter(|(_, key)| **key == field)
                    .map(move |(setting, _)| node.or_self(setting))
            });
            let place = reader.map(|(_, node)| node).into_iter().chain(sharers).next();
            return Err(place.unwrap_or(&plan.draft.root).blame(error));
        }
    }
    let mut needs = plan.configs.iter().flatten().flat_map(|policy| &policy.config.needs);
    match needs.find(|(field, _)| {
        *field == Field::Host && traffic.groups.iter().any(|group| group.log.is_none())
    }) {
        Some((_, error)) => Err(error.clone()),
        None => Ok(traffic),
    }
}

/// Each replica keeps a place for every key of every limit.
fn check_memory(policy: &Policy, traffic: &Traffic) -> Result<(), Error> {
    const MAX_PLACES: u64 = 40_000_000;
    let keys = |limit: &Limit| {
        limit.key.fields().iter().map(|field| traffic.field_index[field].count()).max()
    };
    let of_rules = |rules: &Rules| {
        let each: u64 = rules.limits.iter().map(|limit| u64::from(keys(limit).unwrap_or(1))).sum();
        each * u64::from(rules.replicas.views())
    };
    let places: u64 = policy.all_rules().map(of_rules).sum();
    if places <= MAX_PLACES {
        return Ok(());
    }
    let error = Error::new(format!(
        "`{}` would keep {} counters, and the most is 40 million",
        policy.name,
        thousands(places)
    ));
    Err(error.help("lower `clients` or `replicas.count`, or stack fewer limits"))
}

fn check_matches(traffic: &Traffic, only: &Filter, within: Option<GroupId>) -> Result<(), Error> {
    if traffic.can_match(only, within) {
        return Ok(());
    }
    Err(Error::new("this `only` matches no request at all").help(
        "check its spelling; every field must match, and `*` is the wildcard, as in \"/api/*\"",
    ))
}

impl Draft {
    /// Checks everything, and reads the logs and configs that it names.
    pub fn build(&self) -> Result<Scenario, Error> {
        let scenario = Loader::default().one(self);
        // The files may change before the next build.
        self.configs.clear();
        scenario
    }
}

impl Scenario {
    /// Reads and checks a scenario file, with the logs and configs that it names.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Draft::from_file(path)?.build()
    }

    /// Checks a scenario's text. Paths in it are relative to the current folder.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Draft::from_toml(text)?.build()
    }
}
