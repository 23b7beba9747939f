//! What a policy really permits, found by driving it with one greedy client.

use std::collections::VecDeque;

use super::replayer::{Replayed, Replayer};
use crate::model::{Attempt, Error, Instant, Rate, Seed, Span, Verdict, thousands};
use crate::policy::{Limit, Replicas, Rules};
use crate::scenario::{Draft, Scenario};

/// What a policy really permits to one client.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(crate) policy: String,
    /// How many requests pass at once from idle. `None`, here and below, means no limit.
    pub at_once: Option<u64>,
    /// How many of those pass with no delay.
    pub undelayed: Option<u64>,
    /// The rate that passes in the long run.
    pub per_second: Option<f64>,
    /// The rate, as written, that allows least in the long run.
    pub(crate) nominal: Option<Rate>,
    /// In any one window of the nominal rate.
    pub(crate) most_in_window: Option<u64>,
    /// Whether the nominal limit counts in windows, one after another.
    pub(crate) has_edges: bool,
    pub(crate) longest_delay: Span,
    /// From a full burst until the same burst passes again; `None` if it never does.
    pub(crate) recovery: Option<Span>,
    /// How many replicas' counters one client can draw on; the figures include them.
    pub(crate) replicas: u64,
    pub(crate) has_filters: bool,
    pub(crate) rules: Rules,
}

const MAX_PASSES: u64 = 40_000_000;
/// Enough for a long-run rate that is right to a thousandth, when the limit is small enough.
const WANTED_PERIODS: u64 = 2_000;
const WANTED_PASSES: u64 = 200_000;

/// Finds what a one-line policy really permits, by driving it with one greedy client.
pub fn explain(line: &str) -> Result<Explanation, Error> {
    let (draft, has_filters) = Draft::for_one_client(line)?;
    let scenario = draft.build()?;
    let policy = &scenario.policies[0];
    if policy.rules.has_schedule() {
        let error = Error::new("`explain` describes a policy that stays the same over time");
        return Err(error.help(
            "remove `store` and give one `replicas.count`, or measure the policy with `run`",
        ));
    }
    explain_rules(&scenario, &policy.name, &policy.rules, WANTED_PASSES)
        .map(|explanation| Explanation { has_filters, ..explanation })
}

/// `scenario` has one client. The long-run rate is measured over about `wanted_passes` requests.
pub(super) fn explain_rules(
    scenario: &Scenario,
    name: &str,
    written: &Rules,
    wanted_passes: u64,
) -> Result<Explanation, Error> {
    let on_one_replica = |limit: &Limit| {
        Some(Limit { algorithm: written.enforced(limit)?, ban: None, ..limit.clone() })
    };
    let rules = Rules {
        limits: written.limits.iter().filter_map(on_one_replica).collect(),
        replicas: Replicas::default(),
        // This client is never refused, so it can meet all the limits in one stage.
        charge: crate::policy::Charge::AllOrNothing,
        ..written.clone()
    };
    let replicas = written.replicas.open_to_one_client().into();
    let rates = written.limits.iter().filter_map(|limit| limit.algorithm.rate());
    let mut explanation = Explanation {
        policy: name.to_owned(),
        at_once: None,
        undelayed: None,
        per_second: None,
        nominal: rates.min_by_key(|rate| ordered_float::OrderedFloat(rate.per_second())),
        most_in_window: None,
        has_edges: false,
        longest_delay: Span::ZERO,
        recovery: Some(Span::ZERO),
        replicas,
        has_filters: false,
        rules: written.clone(),
    };
    if rules.limits.is_empty() {
        return Ok(explanation);
    }
    let fresh = || Greedy::new(scenario, &rules);
    let mut client = fresh();
    client.holds_slots = true;
    let at_once = client.burst(Instant::EPOCH, u64::MAX)?;
    let unaware = u64::from(written.replicas.open_at_one_instant());
    explanation.at_once = Some(at_once * unaware);
    explanation.undelayed = Some(client.undelayed * unaware);
    explanation.longest_delay = client.longest_delay;
    explanation.recovery = client.recovery();
    let window = explanation.nominal.map(Rate::window);
    explanation.has_edges = client.levels().any(|(limit, level)| {
        level.window_end.is_some() && limit.algorithm.rate().map(Rate::window) == window
    });
    // Where an idle key is forgotten, bursts with pauses between them beat a steady pace.
    explanation.per_second = fresh().long_run(wanted_passes)?.map(|steady| {
        let in_bursts = if steady > 0.0 { fresh().in_bursts() } else { None };
        replicas as f64 * in_bursts.filter(|&rate| rate > 1.05 * steady).unwrap_or(steady)
    });
    if let Some((count, window)) = explanation.nominal.map(|rate| (rate.count(), rate.window())) {
        let last_start = window.nanos() - 1;
        let to_spend = fresh().time_to_pass(count, window)?.nanos();
        let starts = [0, last_start.saturating_sub(to_spend), last_start].map(Instant::from_nanos);
        let mut most = 0;
        // A window may follow the clock or a key's first request, so try an edge of each kind.
        for (opener, start) in starts.into_iter().flat_map(|start| [(0, start), (1, start)]) {
            let mut client = fresh();
            client.burst(Instant::EPOCH, opener)?;
            most = most.max(client.most_in(window, start)?);
            explanation.longest_delay = explanation.longest_delay.max(client.longest_delay);
        }
        explanation.most_in_window = Some((most * replicas).max(at_once * unaware));
    }
    Ok(explanation)
}

/// Sends whenever it would be accepted, and never when it would not.
struct Greedy<'a> {
    replayer: Replayer<'a>,
    rules: &'a Rules,
    /// Whether the backend never answers, as against answering at once.
    holds_slots: bool,
    ready_at: Option<Instant>,
    passes: u64,
    undelayed: u64,
    longest_delay: Span,
}

impl<'a> Greedy<'a> {
    fn new(scenario: &Scenario, rules: &'a Rules) -> Self {
        Self {
            replayer: Replayer::of_rules(rules, &scenario.traffic, &[Seed(0)]),
            rules,
            holds_slots: false,
            ready_at: None,
            passes: 0,
            undelayed: 0,
            longest_delay: Span::ZERO,
        }
    }

    fn burst(&mut self, now: Instant, most: u64) -> Result<u64, Error> {
        let (attempt, before) = (Self::attempt(), self.passes);
        while self.passes - before < most {
            let decision = self.replayer.peek(&attempt, now);
            let Verdict::Accept { delay } = decision.verdict() else {
                self.ready_at =
                    decision.reply().ready_at.filter(|ready| *ready <= Instant::HORIZON);
                break;
            };
            let answered = if self.holds_slots { Instant::NEVER } else { now };
            let mut replayed = Replayed::new(attempt, Some(answered));
            replayed.charge(decision.commit());
            self.replayer.proceed(replayed, Verdict::Accept { delay: Span::ZERO }, now);
            self.passes += 1;
            self.undelayed += u64::from(delay == Span::ZERO);
            self.longest_delay = self.longest_delay.max(delay);
            if self.passes > MAX_PASSES {
                let error = Error::new(format!(
                    "explaining this policy takes more than {} requests",
                    thousands(MAX_PASSES)
                ));
                return Err(
                    error.help("divide its counts and bursts by 1,000, and multiply the answers")
                );
            }
        }
        Ok(self.passes - before)
    }

    fn attempt() -> Attempt {
        Attempt::first(crate::model::Request { cost: 1, ..Default::default() }, 0)
    }

    fn levels(&mut self) -> impl Iterator<Item = (&'a Limit, crate::limiter::Level)> {
        let limits = self.rules.limits.iter().enumerate();
        limits.filter_map(|(position, limit)| {
            Some((limit, self.replayer.level(position, &Self::attempt(), Instant::EPOCH)?))
        })
    }

    fn recovery(&mut self) -> Option<Span> {
        let mut waits = self.levels().filter(|(limit, _)| !limit.algorithm.defaults().holds_slots);
        waits.try_fold(Span::ZERO, |longest, (_, level)| {
            Some(longest.max(level.full_at? - Instant::EPOCH))
        })
    }

    /// The rate of a client that sends all it can, and then waits until every limit is full again.
    fn in_bursts(mut self) -> Option<f64> {
        let (mut now, mut marks) = (Instant::EPOCH, Vec::new());
        for _ in 0..5 {
            marks.push((now, self.passes));
            self.burst(now, u64::MAX).ok()?;
            let limits = 0..self.rules.limits.len();
            let levels = limits.filter_map(|it| self.replayer.level(it, &Self::attempt(), now));
            now = levels.filter_map(|level| level.full_at).max()?;
            if now > Instant::HORIZON {
                return None;
            }
        }
        // The first bursts may borrow time that later ones cannot.
        let ((start, before), (end, after)) = (marks[2], marks[4]);
        (end > start).then(|| (after - before) as f64 / (end - start).seconds())
    }

    /// Measured over the second half of a run that is long enough to have spent every burst.
    fn long_run(mut self, wanted_passes: u64) -> Result<Option<f64>, Error> {
        let levels: Vec<_> =
            self.levels().filter(|(limit, _)| !limit.algorithm.defaults().holds_slots).collect();
        if levels.iter().any(|(limit, _)| limit.algorithm.rate().is_none()) {
            return Ok(Some(0.0));
        }
        let rates = || {
            levels
                .iter()
                .filter_map(|(limit, level)| Some((limit.algorithm.rate()?, level.capacity)))
        };
        let to_refill = |(rate, capacity): (Rate, u64)| {
            rate.window().nanos().saturating_mul(capacity.div_ceil(rate.count()))
        };
        let Some(period) = rates().map(to_refill).max() else { return Ok(None) };
        let slowest = rates().map(|(rate, _)| rate.per_second()).fold(f64::INFINITY, f64::min);
        let periods = ((wanted_passes as f64 / (slowest * period as f64 / 1e9)) as u64)
            .clamp(3, WANTED_PERIODS);
        let half = period.saturating_mul(periods.min(Instant::HORIZON.nanos() / 4 / period).max(1));
        let (mut now, mut marks) = (Instant::EPOCH, Vec::new());
        for mark in [half, half.saturating_mul(2)].map(Instant::from_nanos) {
            while now < mark {
                self.burst(now, u64::MAX)?;
                now = self.ready_at.ok_or_else(|| {
                    Error::new("this policy takes too long to refill to be explained").help(
                        "keep each window, times the windows that a burst takes, under 50 years",
                    )
                })?;
            }
            marks.push((now, self.passes));
        }
        Ok(Some((marks[1].1 - marks[0].1) as f64 / (marks[1].0 - marks[0].0).seconds().max(1e-9)))
    }

    /// From idle, and at most `within`.
    fn time_to_pass(mut self, count: u64, within: Span) -> Result<Span, Error> {
        let (mut now, end) = (Instant::EPOCH, Instant::EPOCH + within);
        while now < end && self.burst(now, u64::MAX).map(|_| self.passes < count)? {
            now = self.ready_at.unwrap_or(end);
        }
        Ok(now.min(end) - Instant::EPOCH)
    }

    fn most_in(&mut self, window: Span, start: Instant) -> Result<u64, Error> {
        let (mut recent, mut in_window, mut most) = (VecDeque::new(), 0, 0);
        let mut next = Some(start);
        while let Some(now) = next.filter(|now| *now < start + window + window) {
            let passed = self.burst(now, u64::MAX)?;
            recent.push_back((now, passed));
            in_window += passed;
            while let Some((_, passed)) = recent.pop_front_if(|(time, _)| *time + window <= now) {
                in_window -= passed;
            }
            most = most.max(in_window);
            next = self.ready_at;
        }
        Ok(most)
    }
}
