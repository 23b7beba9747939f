//! What `identify` finds, and how much a log settles.

use std::time::Duration;

use super::pace;
use super::ranking::{MISFIT_NOISE, jitter_needed};
use crate::blackbox::infer::{Guess, Nanos, least};
use crate::blackbox::keyed_policy::KeyedPolicy;
use crate::model::{Error, Span};
use crate::scenario::Scenario;

/// The policies that may have made a log's decisions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Identification {
    /// The log as it was read, with its notes and warnings.
    pub scenario: Scenario,
    /// How many requests the log has.
    pub requests: u64,
    /// How many of them were rejected.
    pub rejections: u64,
    /// The statuses that were taken as rejections; empty if the log has decisions.
    pub reject_statuses: Vec<u16>,
    /// The policies that explain the log, best first, or else those that come closest.
    pub candidates: Vec<Candidate>,
    /// How much the log settles.
    pub conclusion: Conclusion,
    /// How far the timestamps must be off for the best candidate to fit.
    pub jitter: Duration,
    /// How many decisions the best candidate contradicts even then.
    pub unexplained: u64,
    /// The time between evenly spaced requests of cost 1 at which no candidate rejects any.
    pub safe_interval: Option<Duration>,
}

/// One policy that [`identify`](crate::identify) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The policy, as one line.
    pub policy: String,
    /// What [`verify`](crate::verify) counts for it on the same log.
    pub mismatches: u64,
    /// The cost that it passes in a second, in the long run; infinite for a concurrency limit.
    pub per_second: f64,
    /// The cost that it passes at once, from idle.
    pub at_once: u64,
}

/// How much a log settles about its limiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conclusion {
    /// The policies that explain the log are within 10% of each other.
    Conclusive,
    /// They are further apart than that, in their long-run rate or in what passes at once.
    SeveralFit,
    /// Some policy explains the log, but so few decisions would fit one by chance.
    TooFewRejections,
    /// No policy explains the log.
    NoneFits,
    /// No policy explains the log much better than it explains the same rejections shuffled.
    RandomRefusals,
}

impl Conclusion {
    /// Whether any policy explains the log.
    pub fn is_explained(self) -> bool {
        !matches!(self, Self::NoneFits | Self::RandomRefusals)
    }
}

/// A candidate that has been replayed, with the guess that it spells.
pub(super) struct VerifiedGuess<'a> {
    pub candidate: Candidate,
    /// The policy without its key, for one client.
    pub limit: String,
    pub guess: &'a Guess,
    pub bits: f64,
    pub misfit: f64,
}

const LISTED: usize = 5;
/// A fit counts for something if shuffled decisions would have this many errors for each of its own.
const ERRORS_BY_CHANCE: usize = 5;

impl Identification {
    /// `replayed` is in order, best first.
    pub(super) fn conclude(
        &mut self,
        mut replayed: Vec<VerifiedGuess>,
        jitters: &[Nanos],
    ) -> Result<(), Error> {
        let Some(&VerifiedGuess { guess, misfit, candidate: Candidate { mismatches, .. }, .. }) =
            replayed.first()
        else {
            self.conclusion = Conclusion::NoneFits;
            return Ok(());
        };
        let (is_exact, last) = (mismatches == 0, jitters.len() - 1);
        let by_chance = |jitter: usize| guess.errors_by_chance[jitter];
        let beats_chance = match jitter_needed(guess) {
            _ if is_exact => by_chance(0) >= ERRORS_BY_CHANCE,
            Some(jitter) => by_chance(jitter) >= ERRORS_BY_CHANCE * (guess.errors[jitter] + 1),
            None => false,
        };
        let needed = if is_exact {
            0
        } else {
            guess.errors.partition_point(|errors| *errors > guess.errors[last])
        };
        // With no jitter to blame, each mismatch is unexplained, those of delays included.
        let unexplained = if needed == 0 && guess.clock_offset() == 0 {
            mismatches as usize
        } else {
            guess.errors[needed]
        };
        if !(is_exact || beats_chance && unexplained <= guess.baseline_errors / 100) {
            let is_chance = |jitter: usize| 3 * guess.errors[jitter] >= 2 * by_chance(jitter);
            let is_random = guess.baseline_errors >= 2 * ERRORS_BY_CHANCE
                && is_chance(0)
                && is_chance(last * 2 / 3);
            self.conclusion =
                if is_random { Conclusion::RandomRefusals } else { Conclusion::NoneFits };
            if self.conclusion == Conclusion::NoneFits {
                replayed.truncate(3);
                self.candidates = replayed.into_iter().map(|one| one.candidate).collect();
            }
            return Ok(());
        }
        replayed.retain(|one| {
            one.candidate.mismatches == 0
                || !is_exact
                    && jitter_needed(one.guess).is_some()
                    && one.misfit <= misfit + MISFIT_NOISE
        });
        let listed = best_and_extremes(&replayed);
        self.candidates = listed.iter().map(|one| one.candidate.clone()).collect();
        self.conclusion =
            match self.spread_of(|one| one.per_second).or(self.spread_of(|one| one.at_once as f64))
            {
                _ if !beats_chance => Conclusion::TooFewRejections,
                Some(_) => Conclusion::SeveralFit,
                None => Conclusion::Conclusive,
            };
        let jitter = Span::from_nanos(jitters[needed] as u64);
        let offset = if is_exact { 0 } else { guess.clock_offset().unsigned_abs() };
        (self.jitter, self.unexplained) =
            (Duration::from_nanos(jitter.nanos() + offset), unexplained as u64);
        let mut intervals = Vec::new();
        for VerifiedGuess { candidate, limit, .. } in
            listed.iter().filter(|one| one.candidate.per_second.is_finite())
        {
            let policy = KeyedPolicy::new(limit)?;
            intervals.push(pace::safe_interval(
                &policy,
                candidate.per_second,
                candidate.at_once,
                jitter,
            ));
        }
        let longest = intervals
            .into_iter()
            .try_fold(Span::ZERO, |longest, interval| Some(longest.max(interval?)));
        self.safe_interval = longest
            .filter(|interval| *interval > Span::ZERO)
            .map(|interval| Duration::from_nanos(interval.nanos()));
        Ok(())
    }

    /// The least and the greatest of one figure among the candidates, if they are over 10% apart.
    pub(crate) fn spread_of(&self, figure: impl Fn(&Candidate) -> f64) -> Option<(f64, f64)> {
        let figures = || self.candidates.iter().map(&figure);
        let (low, high) = (figures().reduce(f64::min)?, figures().reduce(f64::max)?);
        (high > low * 1.1 * (1.0 + 1e-9)).then_some((low, high))
    }
}

/// The first few, and the slowest, fastest, smallest and largest, without needless variants.
fn best_and_extremes<'a>(replayed: &'a [VerifiedGuess<'a>]) -> Vec<&'a VerifiedGuess<'a>> {
    let is_plain = |position: &usize| {
        replayed[..*position]
            .iter()
            .all(|better| !replayed[*position].guess.is_variant_of(better.guess))
    };
    let all: Vec<_> =
        (0..replayed.len()).filter(is_plain).map(|position| &replayed[position]).collect();
    let mut kept: Vec<_> = (0..LISTED).collect();
    for sign in [1.0, -1.0] {
        kept.extend(least(0..all.len(), |position| sign * all[*position].candidate.per_second));
        kept.extend(least(0..all.len(), |position| sign * all[*position].candidate.at_once as f64));
    }
    (0..all.len())
        .filter(|position| kept.contains(position))
        .map(|position| all[position])
        .collect()
}
