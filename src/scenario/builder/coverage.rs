//! Sets a configuration beside the traffic, so that a misreading of either is seen at once.

use std::sync::{Arc, Weak};

use indexmap::IndexSet;

use crate::import::{ConfiguredPolicy, LowerBound, ProxyConfig, Remark};
use crate::model::{
    Attempt, Error, Field, Seed, Source, Span, Warning, WarningKind, counted, thousands,
};
use crate::policy::{CompiledKeys, Rules};
use crate::scenario::Scenario;
use crate::scenario::plan::Plan;
use crate::traffic::{ArrivalBatches, ClientBehaviour, Traffic, TrafficSample};

/// More lines than this would hide the other warnings.
const MOST_NAMED: usize = 8;

/// The counts made so far, so that a sweep passes over its log once for each configuration.
#[derive(Default)]
pub(super) struct CoverageCache(Vec<(Weak<Traffic>, Arc<ProxyConfig>, Option<LogCoverage>)>);

impl CoverageCache {
    /// Gives each configured policy its logged rejections, and adds what there is to say of it.
    pub(super) fn report(
        &mut self,
        plan: &mut Plan,
        traffic: &Arc<Traffic>,
        notes: &mut Vec<String>,
        warnings: &mut Vec<Warning>,
    ) {
        self.0.retain(|(traffic, ..)| traffic.strong_count() > 0);
        for (policy, configured) in plan.policies.iter_mut().zip(&mut plan.configs) {
            let Some(configured) = configured else { continue };
            warnings.extend(warnings_about(&policy.name, configured));
            let known = self.0.iter().position(|(own, config, _)| {
                own.as_ptr() == Arc::as_ptr(traffic) && Arc::ptr_eq(config, &configured.config)
            });
            let position = known.unwrap_or_else(|| {
                let coverage = LogCoverage::count(&policy.rules, traffic);
                self.0.push((Arc::downgrade(traffic), configured.config.clone(), coverage));
                self.0.len() - 1
            });
            let Some(coverage) = &self.0[position].2 else { continue };
            configured.logged_rejections = coverage.logged_rejections;
            let is_replay = policy.behaviour.iter().all(|own| *own == ClientBehaviour::default());
            if is_replay && !traffic.is_random() && policy.rules.replicas.views() == 1 {
                // Any sixty seconds lie within two minutes of the clock. The third is a margin for
                // requests that are spread within their second.
                let most = 3 * coverage.busiest_minute;
                policy.rules.limits.iter_mut().for_each(|limit| limit.algorithm.simplify_for(most));
            }
            notes.extend(coverage.note(&policy.rules).filter(|note| !notes.contains(note)));
            warnings.extend(coverage.warning(&policy.name, &policy.rules));
        }
    }
}

impl Scenario {
    /// Fails if a policy's simulated rejections are only a lower bound, unless that policy sets
    /// `allow_lower_bound`. Call it before you rely on an expectation that holds.
    pub fn expect_exact(&self) -> Result<(), Error> {
        self.configs.iter().flatten().try_for_each(ConfiguredPolicy::expect_exact)
    }
}

/// Gives each configured policy the reasons why its rejections are only a lower bound.
pub(super) fn mark_lower_bounds(plan: &mut Plan, traffic: &Traffic) {
    for (policy, configured) in plan.policies.iter().zip(&mut plan.configs) {
        if let Some(configured) = configured {
            configured.lower_bounds =
                lower_bounds(configured, &policy.rules, policy.backend.is_some(), traffic);
        }
    }
}

/// What the requests of a log meet under one configuration.
struct LogCoverage {
    requests: u64,
    /// By limit, the requests that it applies to.
    met: Vec<u64>,
    /// The requests whose logged status is one with which their own route refuses.
    logged_rejections: u64,
    /// The most requests in one minute of the clock.
    busiest_minute: u64,
}

impl LogCoverage {
    /// `None` unless all the traffic is logs.
    fn count(rules: &Rules, traffic: &Traffic) -> Option<Self> {
        let routes = &rules.routes.as_ref()?.routes;
        traffic.groups.iter().try_for_each(|group| group.log.as_ref().map(drop))?;
        let statuses = traffic.field_index.get(&Field::Status)?;
        let codes: Vec<Option<u16>> =
            (0..statuses.count()).map(|id| statuses.text(id).parse().ok()).collect();
        let mut keys = CompiledKeys::new(rules, &traffic.field_index);
        let mut coverage = Self {
            requests: 0,
            met: vec![0; rules.limits.len()],
            logged_rejections: 0,
            busiest_minute: 0,
        };
        // A route may use one limit several times.
        let mut last_counted = vec![0; rules.limits.len()];
        let mut batches =
            ArrivalBatches::new(traffic, TrafficSample { seed: Seed(0), spread: false });
        let (mut minute, mut before_minute) = (0, 0);
        while let Some(batch) = batches.next_batch() {
            for attempt in batch.iter().map(|request| Attempt::first(*request, 0)) {
                let own_minute = attempt.request.wanted.nanos() / Span::MINUTE.nanos();
                if own_minute != minute {
                    (minute, before_minute) = (own_minute, coverage.requests);
                }
                coverage.requests += 1;
                coverage.busiest_minute =
                    coverage.busiest_minute.max(coverage.requests - before_minute);
                let logged = statuses.id(&attempt).and_then(|id| codes[id as usize]);
                let mut is_rejection = false;
                for step in &routes[keys.route(&attempt)].steps {
                    if !keys.has_key(step.limit, &attempt) {
                        continue;
                    }
                    let last = std::mem::replace(&mut last_counted[step.limit], coverage.requests);
                    coverage.met[step.limit] += u64::from(last != coverage.requests);
                    is_rejection |= logged.is_some() && !step.dry_run && logged == step.status;
                }
                coverage.logged_rejections += u64::from(is_rejection);
            }
        }
        Some(coverage)
    }

    /// How many requests met each limit.
    fn note(&self, rules: &Rules) -> Option<String> {
        let each = rules.limits.iter().zip(&self.met).filter(|(_, met)| **met > 0);
        let each = each.map(|(limit, met)| format!("{} met {}", thousands(*met), limit.name));
        Some(format!("of {}, {}", counted(self.requests, "request"), listed(each)?))
    }

    fn warning(&self, policy: &str, rules: &Rules) -> Option<Warning> {
        let unmet = rules.limits.iter().zip(&self.met).filter(|(_, met)| **met == 0);
        let names = listed(unmet.map(|(limit, _)| format!("`{}`", limit.name)))?;
        let message = format!(
            "no request met {names} in `{policy}`; check that the log has its hosts, its paths and its key"
        );
        Some(Warning::new(WarningKind::Configuration, message))
    }
}

fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    let mut items: Vec<_> = items.collect();
    let more = items.split_off(items.len().min(MOST_NAMED)).len();
    items.extend((more > 0).then(|| format!("and {more} more")));
    (!items.is_empty()).then(|| items.join(", "))
}

/// The first few reasons that hold for this traffic.
fn lower_bounds(
    policy: &ConfiguredPolicy,
    rules: &Rules,
    has_backend: bool,
    traffic: &Traffic,
) -> Vec<Remark> {
    let logs = || traffic.groups.iter().map(|group| group.log.as_deref());
    let lacks = |field: &Field| {
        let sources = traffic.field_index.get(field).map(|values| &values.sources);
        sources.is_none_or(|sources| sources.iter().any(|source| matches!(source, Source::Absent)))
    };
    let of_config = policy.config.lower_bounds.iter().filter_map(|bound| match bound {
        LowerBound::Always(remark) => Some(remark.clone()),
        LowerBound::WithLog(remark) => logs().any(|log| log.is_some()).then(|| remark.clone()),
        LowerBound::Without(field, remark) => lacks(field).then(|| remark.clone()),
    });
    let knows_durations =
        has_backend || logs().all(|log| log.is_some_and(|log| log.durations.is_some()));
    let is_enforced = |position| {
        let mut steps = policy.config.routes.iter().flat_map(|route| &route.steps);
        steps.any(|step| step.limit == position && !step.dry_run)
    };
    let of_slots = (policy.config.limits.iter().zip(0..))
        .filter(|&(_, position)| {
            !knows_durations
                && rules.limits[position].algorithm.defaults().holds_slots
                && is_enforced(position)
        })
        .map(|(written, _)| {
            written.at.remark(
                format!(
                    "`{}` counts requests in flight, and nothing says how long each takes",
                    written.name
                ),
                "log each request's duration, or add a `[backend]`",
            )
        });
    let mut seen = IndexSet::new();
    let is_new =
        |remark: &Remark| seen.insert((remark.at.file.name.clone(), remark.at.bytes.clone()));
    of_config.chain(of_slots).filter(is_new).take(MOST_NAMED).collect()
}

/// The warnings about a configured policy that need no pass over the traffic.
fn warnings_about(name: &str, policy: &ConfiguredPolicy) -> Vec<Warning> {
    let bound = |remark| {
        let message = format!("the rejections of `{name}` are a lower bound: {remark}");
        Warning::new(WarningKind::LowerBound, message)
    };
    let mut warnings: Vec<_> = policy.lower_bounds.iter().map(bound).collect();
    let mut warn = |message| warnings.push(Warning::new(WarningKind::Configuration, message));
    if policy.config.limits.is_empty() {
        warn(format!(
            "no request can meet a limit in `{name}`, since its configuration applies none"
        ));
    }
    for (position, limit) in policy.config.limits.iter().enumerate() {
        if policy.change(limit).burst.is_none() {
            continue;
        }
        let steps = policy.config.routes.iter().flat_map(|route| &route.steps);
        let uses = steps.filter(|step| step.limit == position);
        let bursts: IndexSet<_> =
            uses.filter_map(|step| limit.settings.burst(step.usage)).collect();
        if bursts.len() > 1 {
            let bursts = listed(bursts.iter().map(u64::to_string)).unwrap_or_default();
            warn(format!(
                "the new burst of `{}` replaces each of its different bursts: {bursts}",
                limit.zone
            ));
        }
    }
    warnings
}
