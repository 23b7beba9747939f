//! From a run's counters to its metrics.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::run_stats::{Counters, GroupStats};
use super::{BitSet, RejectedClient, RunStats, Spans, Timeline};
use crate::model::{Error, GroupId, Instant, Metric, Span};
use crate::traffic::Traffic;

/// One row's metrics with their values. `None` is a share or percentile of nothing.
pub type MetricValues = Vec<(Metric, Option<f64>)>;

/// One policy's run on one draw of the traffic.
#[derive(Clone, Debug)]
pub struct RunOutcome {
    /// For all traffic, then for each group, and then for each tier.
    pub scopes: Vec<MetricValues>,
    pub details: Option<Details>,
    /// By group, the serial numbers of the requests that failed. Empty unless they were kept.
    pub failed_requests: Vec<BitSet>,
}

impl RunOutcome {
    /// Adds the next tier's own outcome, for all traffic.
    pub fn add_tier(&mut self, mut tier: Self) {
        self.scopes.push(tier.scopes.swap_remove(0));
        if let (Some(details), Some(of_tier)) = (&mut self.details, tier.details) {
            details.tiers.push(of_tier.timeline);
        }
    }
}

/// What plots and files need beyond the metrics.
#[derive(Clone, Debug)]
pub struct Details {
    pub timeline: Timeline,
    /// Each tier's timeline, in the order of their rows.
    pub tiers: Vec<Timeline>,
    /// The most rejected first.
    pub clients: Vec<RejectedClient>,
    /// Of succeeded requests; those not in it did not wait.
    pub waits: Spans,
}

impl Details {
    /// The most that `clients` holds.
    pub const LISTED_CLIENTS: usize = 100;
}

/// What is the same under every policy, when no loop is closed.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub requests: f64,
    pub clients: f64,
}

#[derive(Clone, Copy, Default)]
struct Headcount {
    senders: u64,
    rejected: u64,
}

impl Headcount {
    fn with(self, was_rejected: bool) -> Self {
        Self { senders: self.senders + 1, rejected: self.rejected + u64::from(was_rejected) }
    }
}

impl Counters {
    fn plus(mut self, other: &Self) -> Self {
        self.flow = self.flow.plus(other.flow);
        self.delayed += other.delayed;
        self.banned += other.banned;
        self.keyless += other.keyless;
        self.shed += other.shed;
        self.cost_accepted = self.cost_accepted.saturating_add(other.cost_accepted);
        self.rejected_by.resize(other.rejected_by.len(), 0);
        self.rejected_by
            .iter_mut()
            .zip(&other.rejected_by)
            .for_each(|(ours, theirs)| *ours += theirs);
        self.last_success = self.last_success.max(other.last_success);
        self.last_failure = self.last_failure.max(other.last_failure);
        self.waits.absorb(&other.waits);
        self.latencies.absorb(&other.latencies);
        self
    }

    fn measure(
        &self,
        metric: &Metric,
        clients: Headcount,
        peak: u64,
        limits: &[&str],
        origin: Instant,
    ) -> Option<f64> {
        let flow = &self.flow;
        let count = |count: u64| Some(count as f64);
        let over = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        let percentile =
            |spans: &Spans, percent| spans.percentile(percent, flow.succeeded).map(Span::seconds);
        let time = |at: Instant, outcomes: u64| (outcomes > 0).then(|| (at - origin).seconds());
        match metric {
            Metric::Requests => count(flow.requests),
            Metric::Succeeded => count(flow.succeeded),
            Metric::Failed => count(flow.failed),
            Metric::Attempts => count(flow.attempts()),
            Metric::Accepted => count(flow.accepted),
            Metric::Rejected => count(flow.rejected),
            Metric::Delayed => count(self.delayed),
            Metric::Banned => count(self.banned),
            Metric::Keyless => count(self.keyless),
            Metric::Shed => count(self.shed),
            Metric::RejectedBy(name) => {
                count(self.rejected_by[limits.iter().position(|limit| limit == name)?])
            }
            Metric::RejectRate => over(flow.rejected, flow.attempts()),
            Metric::FailRate => over(flow.failed, flow.requests),
            Metric::Amplification => over(flow.attempts(), flow.requests),
            // The attempts came from a log that names no clients.
            Metric::Clients | Metric::ClientsRejected
                if clients.senders == 0 && flow.attempts() > 0 =>
            {
                None
            }
            Metric::Clients => count(clients.senders),
            Metric::ClientsRejected => count(clients.rejected),
            Metric::ClientRejectRate => over(clients.rejected, clients.senders),
            Metric::CostAccepted => count(self.cost_accepted),
            Metric::PeakRps => count(peak),
            // One run cannot tell these. The comparison with the baseline fills them in.
            Metric::NewlyFailed | Metric::NewlySucceeded | Metric::ClientsNewlyFailed => None,
            Metric::WaitP50 => percentile(&self.waits, 50),
            Metric::WaitP99 => percentile(&self.waits, 99),
            Metric::WaitMax => percentile(&self.waits, 100),
            Metric::FinishedAt => time(self.last_success.max(self.last_failure), flow.requests),
            Metric::LastFailureAt => time(self.last_failure, flow.failed),
            Metric::Unavailable => count(flow.unavailable),
            Metric::TimedOut => count(flow.timed_out),
            Metric::LatencyP50 => percentile(&self.latencies, 50),
            Metric::LatencyP99 => percentile(&self.latencies, 99),
        }
    }
}

impl RunStats {
    const LARGEST_EXACT_COUNT: u64 = 1 << 53;

    pub fn finish(
        mut self,
        traffic: &Traffic,
        metrics: &[Metric],
        limits: &[&str],
    ) -> Result<RunOutcome, Error> {
        self.close_step();
        let all =
            self.groups.iter().fold(Counters::default(), |all, group| all.plus(&group.counters));
        if all.cost_accepted > Self::LARGEST_EXACT_COUNT {
            return Err(Error::new("the accepted costs add up to more than 9 x 10^15")
                .help("give `cost` in a larger unit"));
        }
        let (everyone, by_group) = self.headcounts(traffic);
        let measures = |counters: &Counters, clients, peak| -> MetricValues {
            let measure = |metric: &Metric| {
                (metric.clone(), counters.measure(metric, clients, peak, limits, traffic.origin))
            };
            metrics.iter().map(measure).collect()
        };
        let groups = self
            .groups
            .iter()
            .zip(by_group)
            .map(|(group, clients)| measures(&group.counters, clients, group.peak.most));
        let scopes = [measures(&all, everyone, self.peak.most)].into_iter().chain(groups).collect();
        let details = self.timeline.take().map(|timeline| Details {
            timeline,
            tiers: Vec::new(),
            clients: self.most_rejected(traffic),
            waits: all.waits,
        });
        let failed_requests = self.groups.into_iter().filter_map(|group| group.failed_requests);
        Ok(RunOutcome { scopes, details, failed_requests: failed_requests.collect() })
    }

    /// A client of a log that feeds several groups counts once in all.
    fn headcounts(&self, traffic: &Traffic) -> (Headcount, Vec<Headcount>) {
        let logs_overlap = traffic.groups.iter().filter(|group| group.log.is_some()).count() > 1;
        let (mut everyone, mut logged) = (Headcount::default(), FxHashMap::default());
        let mut by_group = Vec::new();
        for (group, run_stats) in traffic.groups.iter().zip(&self.groups) {
            let mut headcount = Headcount::default();
            for (client, _, rejected) in
                run_stats.clients.senders().filter(|(client, ..)| group.is_named(*client))
            {
                headcount = headcount.with(rejected > 0);
                if logs_overlap && group.log.is_some() {
                    *logged.entry(group.client_name(client)).or_insert(false) |= rejected > 0;
                } else {
                    everyone = everyone.with(rejected > 0);
                }
            }
            by_group.push(headcount);
        }
        (logged.into_values().fold(everyone, Headcount::with), by_group)
    }

    fn most_rejected(&self, traffic: &Traffic) -> Vec<RejectedClient> {
        let mut clients = Vec::new();
        let keep_worst = |clients: &mut Vec<RejectedClient>| {
            clients.sort_by_key(|client| Reverse(client.rejected));
            clients.truncate(Details::LISTED_CLIENTS);
        };
        for ((id, group), run_stats) in traffic.each().zip(&self.groups) {
            for (client, attempts, rejected) in run_stats.clients.senders() {
                if rejected > 0 && group.is_named(client) {
                    clients.push(RejectedClient { group: id, client, attempts, rejected });
                }
                if clients.len() == 16 * Details::LISTED_CLIENTS {
                    keep_worst(&mut clients);
                }
            }
        }
        keep_worst(&mut clients);
        clients
    }

    /// A value below which the metric cannot end, however the run goes on.
    pub fn floor(&self, metric: &Metric, scope: Option<GroupId>, totals: Totals) -> f64 {
        let groups = scope
            .map_or(&self.groups[..], |group| std::slice::from_ref(&self.groups[group.index()]));
        let sum = |count: fn(&Counters) -> u64| {
            groups.iter().map(|group| count(&group.counters)).sum::<u64>() as f64
        };
        let named_rejected = |group: &GroupStats| {
            let nameless = group.nameless.is_some_and(|slot| group.clients.was_rejected(slot));
            group.counters.clients_rejected - u64::from(nameless)
        };
        // Groups may share clients, so their counts do not add up.
        let clients_rejected = || groups.iter().map(named_rejected).max().unwrap_or(0) as f64;
        let rejected = sum(|counters| counters.flow.rejected);
        match metric {
            Metric::Rejected => rejected,
            Metric::Delayed => sum(|counters| counters.delayed),
            Metric::Failed => sum(|counters| counters.flow.failed),
            Metric::FailRate => sum(|counters| counters.flow.failed) / totals.requests,
            Metric::RejectRate => {
                let may_yet_pass = totals.requests
                    - sum(|counters| counters.flow.succeeded + counters.flow.failed);
                rejected / (sum(|counters| counters.flow.attempts()) + may_yet_pass)
            }
            Metric::ClientsRejected => clients_rejected(),
            Metric::ClientRejectRate => clients_rejected() / totals.clients,
            Metric::PeakRps => {
                scope.map_or(self.peak, |group| self.groups[group.index()].peak).most as f64
            }
            Metric::WaitMax => {
                let longest = groups.iter().map(|group| group.counters.waits.longest()).max();
                longest.unwrap_or_default().seconds()
            }
            _ => 0.0,
        }
    }
}
