//! From drafts to scenarios. Each log is read once, and equal traffic is shared.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::plan::{Configs, Plan};
use super::{Draft, Scenario, warnings};
use crate::engine::Policy;
use crate::logs::{self, Log, LogSettings, Wanted};
use crate::model::{
    Error, Field, Filter, GroupId, Instant, Span, Warning, WarningKind, counted, thousands,
};
use crate::policy::Limit;
use crate::traffic::{Arrivals, ClientBehaviour, Group, Traffic};

type OnLog<'a> = dyn Fn(&[std::path::PathBuf]) + Sync + 'a;

/// Told how many more bytes of a log have been read.
pub type OnRead<'a> = dyn Fn(u64) + Sync + 'a;

/// Builds scenarios from drafts, with progress reports and a cache of logs.
#[derive(Clone, Copy, Default)]
pub struct Loader<'a> {
    /// Whether to keep what a log says its limiter decided.
    pub decisions: bool,
    /// Given the files of a log that is about to be read.
    pub on_log: Option<&'a OnLog<'a>>,
    /// Given the number of bytes of a log that have just been read.
    pub on_read: Option<&'a OnRead<'a>>,
    /// When given, naming any other file is an error.
    pub allowed_files: Option<&'a [std::path::PathBuf]>,
    /// Keeps logs from one build to the next.
    pub cache: Option<&'a LogCache>,
}

/// The last few logs that were read, for scenarios that are run again and again.
#[derive(Default)]
pub struct LogCache(Mutex<VecDeque<(LogSettings, Wanted, Arc<Log>)>>);

impl LogCache {
    const KEPT: usize = 3;

    fn get_or(
        &self,
        settings: &LogSettings,
        wanted: &Wanted,
        read: impl FnOnce() -> Result<Arc<Log>, Error>,
    ) -> Result<Arc<Log>, Error> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., log)) =
            kept.iter().find(|known| (&known.0, &known.1) == (settings, wanted))
        {
            return Ok(log.clone());
        }
        kept.truncate(Self::KEPT - 1);
        read().inspect(|log| kept.push_front((settings.clone(), wanted.clone(), log.clone())))
    }
}

type Logs<'a> = Vec<(&'a LogSettings, Arc<Log>)>;

impl Loader<'_> {
    /// Checks a draft, and reads the logs and configurations that it names.
    pub fn one(self, draft: &Draft) -> Result<Scenario, Error> {
        Ok(self.all(std::slice::from_ref(draft))?.remove(0))
    }

    /// Does the same for several drafts, and reads each file once.
    pub fn all(self, drafts: &[Draft]) -> Result<Vec<Scenario>, Error> {
        drafts.iter().try_for_each(|draft| self.check_files(draft))?;
        let mut configs = Configs::default();
        let plans = drafts
            .iter()
            .map(|draft| Plan::new(draft, &mut configs))
            .collect::<Result<Vec<_>, _>>()?;
        let fields: BTreeSet<Field> = plans.iter().flat_map(Plan::fields).collect();
        let logs = self.read_logs(&plans, &fields)?;
        let mut notes: Vec<String> = logs.iter().flat_map(|(_, log)| describe(log)).collect();
        notes.extend(configs.values().flat_map(|config| config.understood.iter().cloned()));
        let mut inputs: Vec<_> =
            logs.iter().flat_map(|(settings, _)| settings.files.iter().cloned()).collect();
        inputs.extend(
            configs
                .values()
                .flat_map(|config| config.files.iter().cloned())
                .chain(drafts.first().and_then(|draft| draft.file.clone())),
        );

        let rules = || plans.iter().flat_map(|plan| &plan.policies).map(|policy| &policy.rules);
        let addresses_matter =
            fields.contains(&Field::Ip) || rules().all(|rules| rules.limits.is_empty());
        let proxy_warning =
            logs.iter().filter(|_| addresses_matter).find_map(|(_, log)| log.proxy_warning());

        let mut made: Vec<(&Plan, Arc<Traffic>, Vec<&Filter>)> = Vec::new();
        let mut scenarios = Vec::new();
        for plan in &plans {
            // A grid repeats its traffic within one row of the last axis, or not at all.
            let recent = made.len().saturating_sub(1_000);
            let known =
                made[recent..].iter().rposition(|(other, ..)| other.workload == plan.workload);
            if known.is_none() {
                made.push((plan, Arc::new(traffic(plan, &logs, &fields)?), Vec::new()));
            }
            let index = known.map_or(made.len() - 1, |index| recent + index);
            let (_, traffic, matched) = &mut made[index];
            for (only, node) in
                plan.limits().filter_map(|(limit, node)| Some((limit.only.as_ref()?, node)))
            {
                if !matched.contains(&only) {
                    check_matches(traffic, only, None)
                        .map_err(|error| node.or_self("only").blame(error))?;
                    matched.push(only);
                }
            }
            plan.policies.iter().try_for_each(|policy| check_memory(policy, traffic))?;
            scenarios.push(Scenario {
                description: plan.description.clone(),
                seed: plan.seed,
                runs: plan.runs,
                traffic: traffic.clone(),
                policies: plan.policies.clone(),
                expectations: plan.expectations.clone(),
                notes: notes.clone(),
                warning_messages: Default::default(),
                warnings: proxy_warning
                    .iter()
                    .map(|message| Warning::new(WarningKind::ProxyAddress, message))
                    .chain(warnings::about(plan, traffic))
                    // Logged decisions are exact however short the log is.
                    .filter(|warning| !self.decisions || warning.kind != WarningKind::ShortRun)
                    .collect(),
                inputs: inputs.clone(),
            });
        }
        Ok(scenarios)
    }

    fn check_files(&self, draft: &Draft) -> Result<(), Error> {
        let Some(allowed) = self.allowed_files else { return Ok(()) };
        let logs =
            draft.section("traffic").filter_map(|(_, group)| group.get("arrivals")?.get("files"));
        let configs = draft.section("policy").filter_map(|(_, policy)| policy.get("nginx"));
        let is_allowed = |file: &Path| allowed.iter().any(|allowed| allowed == file);
        match logs
            .chain(configs)
            .flat_map(|files| files.items())
            .find(|named| !is_allowed(&named.file()))
        {
            Some(named) => Err(named
                .blame(Error::new("only the files that were given at the start can be read here"))),
            None => Ok(()),
        }
    }

    fn read_logs<'a>(
        &self,
        plans: &'a [Plan],
        fields: &BTreeSet<Field>,
    ) -> Result<Logs<'a>, Error> {
        let mut requests: Vec<(&LogSettings, Wanted, _)> = Vec::new();
        for plan in plans {
            for (group, ((_, spec), (_, node))) in
                plan.workload.groups.iter().zip(plan.draft.section("traffic")).enumerate()
            {
                let Arrivals::Log(arrivals) = &spec.arrivals else { continue };
                let index = requests
                    .iter()
                    .position(|(settings, ..)| **settings == arrivals.second)
                    .unwrap_or_else(|| {
                        requests.push((
                            &arrivals.second,
                            Wanted { decisions: self.decisions, ..Wanted::default() },
                            node,
                        ));
                        requests.len() - 1
                    });
                requests[index].1.fields.extend(plan.fields_needed(group));
            }
        }
        let read = |(settings, needed, node): (&'a LogSettings, Wanted, &super::tree::Node)| {
            let fields: BTreeSet<_> =
                fields.iter().filter(|field| **field != Field::Traffic).cloned().collect();
            let wanted = Wanted { optional: &fields - &needed.fields, fields, ..needed };
            self.on_log.inspect(|on_log| on_log(&settings.files));
            let read = || {
                logs::read(
                    settings,
                    &wanted,
                    &*plans[0].draft.files,
                    self.on_read.unwrap_or(&|_| ()),
                )
                .map(Arc::new)
            };
            let log = self.cache.map_or_else(read, |cache| cache.get_or(settings, &wanted, read));
            let log = log.map_err(|error| {
                if plans[0].draft.file.is_some() {
                    node.or_self("arrivals").blame(error)
                } else {
                    error
                }
            })?;
            let mut needs =
                plans.iter().flat_map(|plan| &plan.configs).flat_map(|config| &config.needs);
            match needs.find(|(field, _)| !log.columns.contains_key(field)) {
                Some((_, error)) => Err(error.clone()),
                None => Ok((settings, log)),
            }
        };
        requests.into_iter().map(read).collect()
    }
}

fn traffic(plan: &Plan, logs: &Logs, fields: &BTreeSet<Field>) -> Result<Traffic, Error> {
    let groups = plan.workload.groups.iter().map(|(name, spec)| {
        let is_its_log = |settings: &LogSettings| matches!(&spec.arrivals, Arrivals::Log(arrivals) if arrivals.second == *settings);
        let log = logs.iter().find(|(settings, _)| is_its_log(settings)).map(|(_, log)| log.clone());
        Group { name: name.clone(), spec: spec.clone(), log }
    });
    let may_wait = |policy: &Policy| {
        policy.backend.is_some()
            || policy.behaviour.iter().any(|behaviour| *behaviour != ClientBehaviour::default())
    };
    let traffic = Traffic::new(
        groups.collect(),
        plan.workload.start.unwrap_or(Instant::EPOCH),
        plan.workload.duration,
        plan.policies.iter().all(may_wait),
        fields,
    )?;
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
            return Err(reader.map_or(&plan.draft.root, |(_, node)| node).blame(error));
        }
    }
    let mut needs = plan.configs.iter().flat_map(|config| &config.needs);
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
    let each: u64 =
        policy.rules.limits.iter().map(|limit| u64::from(keys(limit).unwrap_or(1))).sum();
    let places = each * u64::from(policy.rules.replicas.views());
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

fn describe(log: &Log) -> Vec<String> {
    let summary = &log.summary;
    let span = (summary.last - summary.first).ceil(Span::SECOND);
    let read = format!(
        "read {} ({}) over {span} from {:.0}; {} skipped",
        counted(summary.records, "record"),
        summary.format,
        summary.first.timestamp(),
        counted(summary.skipped, "line"),
    );
    [read].into_iter().chain(summary.notes.iter().cloned()).collect()
}
