//! Cuts a counterexample down to one that a person can read.

use super::episode::{Episode, EpisodeSettings};
use super::session::{Counterexample, Session};
use crate::blackbox::keyed_policy::KeyedRequest;
use crate::model::{Error, Stream};

/// Tries smaller and plainer traces, and keeps each that still gets a wrong answer.
pub struct Shrinker<'s, 'a, 'b> {
    session: &'s mut Session<'a, 'b>,
    pub best: Counterexample,
    max_cost: u32,
    /// Whether each trace goes to a new limiter.
    restarts: bool,
    /// The session's counts of starts and of requests at which to give up.
    budget: (u64, u64),
    last_tried: Vec<KeyedRequest>,
}

const MOST_STARTS: u64 = 60;
const MOST_REQUESTS: u64 = 60_000;
/// A trace of this length is not worth searching for another.
const SHORT: usize = 6;
const SHORT_EPISODES: usize = 400;

impl<'s, 'a, 'b> Shrinker<'s, 'a, 'b> {
    pub fn new(
        session: &'s mut Session<'a, 'b>,
        best: Counterexample,
        max_cost: u32,
        restarts: bool,
    ) -> Self {
        let budget = (
            session.starts + MOST_STARTS,
            session.sent + MOST_REQUESTS.max(12 * best.trace.len() as u64),
        );
        Self { session, best, max_cost, restarts, budget, last_tried: Vec::new() }
    }

    fn is_spent(&self) -> bool {
        self.session.starts >= self.budget.0 || self.session.sent >= self.budget.1
    }

    /// Says whether the trace took the place of the best.
    fn attempt(&mut self, trace: Vec<KeyedRequest>) -> Result<bool, Error> {
        if self.is_spent() || trace == self.best.trace || trace == self.last_tried {
            return Ok(false);
        }
        let found = if self.restarts {
            self.session.check_afresh(&trace)?
        } else {
            self.session.check(&trace)?
        };
        self.last_tried = trace;
        Ok(found.map(|found| self.best = found).is_some())
    }

    fn attempt_with(&mut self, change: impl FnOnce(&mut Vec<KeyedRequest>)) -> Result<bool, Error> {
        if self.is_spent() {
            return Ok(false);
        }
        let mut trace = self.best.trace.clone();
        change(&mut trace);
        self.attempt(trace)
    }

    pub fn shrink(&mut self) -> Result<(), Error> {
        loop {
            let before = self.best.trace.len();
            self.attempt_with(|trace| {
                let key = trace[trace.len() - 1].key;
                trace.retain(|probe| probe.key == key);
            })?;
            self.merge_costs()?;
            self.remove_requests()?;
            self.close_gaps()?;
            self.merge_costs()?;
            if self.best.trace.len() == before {
                return self.lower_costs();
            }
        }
    }

    /// A long history may not shrink to the shortest way to show its fault, so this looks for
    /// a shorter one from scratch.
    pub fn search_again(
        &mut self,
        settings: EpisodeSettings,
        random: &mut Stream,
    ) -> Result<(), Error> {
        for episode in 0..SHORT_EPISODES {
            let length = self.best.trace.len();
            if length <= SHORT || self.is_spent() {
                break;
            }
            if self.attempt(Episode::new(settings, random, length - 1).moves(2 + episode % 4))? {
                self.shrink()?;
            }
        }
        Ok(())
    }

    /// Takes out halves, then quarters, and so on down to single requests.
    fn remove_requests(&mut self) -> Result<(), Error> {
        let mut size = self.best.trace.len().next_power_of_two() / 2;
        while size > 0 {
            let mut start = 0;
            while start + 1 < self.best.trace.len() {
                let end = (start + size).min(self.best.trace.len() - 1);
                if !self.attempt_with(|trace| drop(trace.drain(start..end)))? {
                    start += size;
                }
            }
            size /= 2;
        }
        Ok(())
    }

    /// Spends the cost of each burst in as few requests as it can.
    fn merge_costs(&mut self) -> Result<(), Error> {
        let (max_cost, mut start) = (u64::from(self.max_cost), 0);
        while start + 1 < self.best.trace.len() {
            let (first, last) = (self.best.trace[start], self.best.trace.len() - 1);
            let burst = self.best.trace[start..]
                .iter()
                .take_while(|probe| (probe.unix_ms, probe.key) == (first.unix_ms, first.key));
            let end = start + burst.count();
            // The wrong answer may need the last request to stay as it is.
            for end in [end, end.min(last)] {
                let Some(burst) = self.best.trace.get(start..end) else { break };
                let total: u64 = burst.iter().map(|probe| u64::from(probe.cost)).sum();
                let costs = (0..total.div_ceil(max_cost))
                    .map(|part| (total - part * max_cost).min(max_cost) as u32);
                let merged: Vec<_> = costs.map(|cost| KeyedRequest { cost, ..first }).collect();
                if merged.len() < burst.len()
                    && self.attempt_with(|trace| drop(trace.splice(start..end, merged)))?
                {
                    break;
                }
            }
            start += self
                .best
                .trace
                .iter()
                .skip(start)
                .take_while(|probe| (probe.unix_ms, probe.key) == (first.unix_ms, first.key))
                .count()
                .max(1);
        }
        Ok(())
    }

    /// Brings requests to the same instant, or else makes the time between them round.
    fn close_gaps(&mut self) -> Result<(), Error> {
        let mut position = 0;
        while let Some(&KeyedRequest { unix_ms: time, .. }) = self.best.trace.get(position) {
            let before = position
                .checked_sub(1)
                .map_or(time - time % 60_000, |before| self.best.trace[before].unix_ms);
            let gap = time - before;
            let is_joined = gap == 0
                || position > 0
                    && self.attempt_with(|trace| {
                        trace
                            .iter_mut()
                            .filter(|probe| probe.unix_ms == time)
                            .for_each(|probe| probe.unix_ms = before)
                    })?;
            let mut cuts = [u64::MAX, 86_400_000, 3_600_000, 60_000, 1_000, 100]
                .map(|unit| gap % unit)
                .to_vec();
            cuts.dedup();
            for cut in cuts {
                if is_joined
                    || cut == 0
                    || self.attempt_with(|trace| {
                        trace[position..].iter_mut().for_each(|probe| probe.unix_ms -= cut)
                    })?
                {
                    break;
                }
            }
            position += 1;
        }
        Ok(())
    }

    fn lower_costs(&mut self) -> Result<(), Error> {
        self.attempt_with(|trace| trace.iter_mut().for_each(|probe| probe.cost = 1)).map(drop)
    }
}
