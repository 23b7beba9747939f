//! Names the limiter behind a log: `infer` proposes policies, and `verify` replays each.

mod keys;
mod pace;
mod ranking;

use std::time::Duration;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::infer::{self, Guess, Nanos, Series, least};
use super::keyed_policy::KeyedPolicy;
use crate::model::{Error, Field, Span, WarningKind};
use crate::scenario::{Draft, Loader, Scenario, ScenarioBuilder};
use crate::study::verify;
use keys::{Counting, Observed};
use ranking::{MISFIT_NOISE, Ranking, error_bits, jitter_needed};

/// What [`identify`] is told about a log.
#[derive(Clone, Debug, Default)]
pub struct IdentifyOptions {
    /// The statuses that are rejections. By default they are 429s, or else 503s, or else 403s.
    pub reject_statuses: Vec<u16>,
    /// The fields or columns to try as the key, in place of the usual ones.
    pub keys: Vec<String>,
}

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

/// One policy that [`identify`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The policy, as one line.
    pub policy: String,
    /// What [`verify`] counts for it on the same log.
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
struct Replayed<'a> {
    candidate: Candidate,
    guess: &'a Guess,
    bits: f64,
    misfit: f64,
}

const LISTED: usize = 5;
/// A fit counts for something if shuffled decisions would have this many errors for each of its own.
const ERRORS_BY_CHANCE: usize = 5;
/// What any mismatch at all costs, in a limiter's own trace and in a server's or client's log.
const INEXACT_BITS: (f64, f64) = (6.0, 2.0);

/// Finds the one-line policies that explain the log of a draft that has no policy.
pub fn identify(
    draft: &Draft,
    loader: Loader,
    options: &IdentifyOptions,
) -> Result<Identification, Error> {
    let usage = || {
        Error::new("`identify` takes one log and no policy")
            .help("to check a policy against a log, use `ratesim verify`")
    };
    let mut draft = draft.clone();
    if draft.has_policies() || draft.set_for_logs(&["spread"], "none").is_err() {
        return Err(usage());
    }
    let named: Vec<_> =
        options.keys.iter().filter_map(|name| Field::named(name).unless_global()).collect();
    let fields = if options.keys.is_empty() { keys::usual_keys() } else { named.clone() };
    let mut builder = Loader { decisions: true, ..loader }.builder_with_fields(&draft, &fields)?;
    let mut scenario = builder.build(&draft, true)?;
    scenario.warnings.retain(|warning| warning.kind != WarningKind::AlreadyLimited);
    let traffic = scenario.traffic.clone();
    let [group] = &traffic.groups[..] else { return Err(usage()) };
    let logged = group.log.as_deref().and_then(|log| Some((log, log.decisions.as_ref()?)));
    let (log, decisions) =
        logged.ok_or_else(|| Error::new("`identify` needs a log with decisions or statuses"))?;
    if let Some(missing) =
        named.iter().find(|field| **field != Field::Client && !log.columns.contains_key(field))
    {
        let error = Error::new(format!("the log has no field called `{missing}`"));
        return Err(
            error.help("give the name of one of its columns, or of a field such as ip or account")
        );
    }
    let observed = Observed::new(log, decisions, &options.reject_statuses);
    let rejections = observed.rejections();
    let mut found = Identification {
        scenario,
        requests: log.times.len() as u64,
        rejections: rejections as u64,
        reject_statuses: observed.statuses.clone(),
        candidates: Vec::new(),
        conclusion: Conclusion::TooFewRejections,
        jitter: Duration::ZERO,
        unexplained: 0,
        safe_interval: None,
    };
    if rejections == 0 {
        return Ok(found);
    }
    let (countings, series) = observed.countings(log, &fields);
    let jitters = ranking::jitters(log.summary.resolution);
    let mut guesses = infer::guesses(&series, &jitters);
    if series.iter().any(Series::is_large) {
        let ranking = Ranking::new(&guesses, &jitters);
        guesses = infer::refit(&series, &ranking.shortlist(&guesses), &jitters, ranking.jitter);
    }
    let ranking = Ranking::new(&guesses, &jitters);
    let mut replayed =
        replay(&ranking, &guesses, &countings, &observed.statuses, &draft, &mut builder);
    let inexact = if decisions.in_decision_order { INEXACT_BITS.0 } else { INEXACT_BITS.1 };
    replayed.sort_by_cached_key(|one| {
        OrderedFloat(
            one.bits + if one.candidate.mismatches == 0 { 0.0 } else { inexact + one.misfit },
        )
    });
    found.conclude(replayed, &jitters)?;
    Ok(found)
}

/// Spells the best guesses as policies, and verifies each. Some spellings have settings that their
/// algorithm does not take, and those are dropped.
fn replay<'a>(
    ranking: &Ranking,
    guesses: &'a [Guess],
    countings: &[Counting],
    statuses: &[u16],
    draft: &Draft,
    builder: &mut ScenarioBuilder,
) -> Vec<Replayed<'a>> {
    let mut built: Vec<(String, &Guess, f64, Scenario)> = Vec::new();
    for guess in ranking.shortlist(guesses) {
        let Counting { key, ignores_costs } = &countings[guess.series];
        for infer::Spelling { mut line, status, mut bits } in
            infer::spellings(guess, *ignores_costs)
        {
            if key != "ip" {
                line += &format!(" key={key}");
            }
            if let Some(logged) = statuses.first().filter(|logged| **logged != status) {
                line += &format!(" status={logged}");
                bits += 2.5;
            }
            let mut draft = draft.clone();
            if let Ok(scenario) = draft.policy(&line).and_then(|draft| builder.build(draft, false))
                && built.iter().all(|(other, ..)| *other != line)
            {
                built.push((line, guess, guess.bits() + bits, scenario));
            }
        }
    }
    let verified = built.into_par_iter().filter_map(|(policy, guess, bits, scenario)| {
        let mismatches = verify(&scenario, statuses).ok()?.mismatches;
        let candidate = Candidate {
            policy,
            mismatches,
            per_second: guess.per_second(),
            at_once: guess.size.into(),
        };
        // Only the replay compares delays.
        let of_delays =
            if guess.has_delays() { 2.0 * error_bits(guess, mismatches as usize) } else { 0.0 };
        Some(Replayed { candidate, guess, bits, misfit: ranking.misfit(guess) + of_delays })
    });
    verified.collect()
}

impl Identification {
    /// `replayed` is in order, best first.
    fn conclude(&mut self, mut replayed: Vec<Replayed>, jitters: &[Nanos]) -> Result<(), Error> {
        let Some(&Replayed { guess, misfit, candidate: Candidate { mismatches, .. }, .. }) =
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
        self.candidates = best_and_extremes(&replayed);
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
        for Candidate { policy, per_second, at_once, .. } in
            self.candidates.iter().filter(|one| one.per_second.is_finite())
        {
            intervals.push(pace::safe_interval(
                &KeyedPolicy::new(policy)?,
                *per_second,
                *at_once,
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
fn best_and_extremes(replayed: &[Replayed]) -> Vec<Candidate> {
    let is_plain = |position: &usize| {
        replayed[..*position]
            .iter()
            .all(|better| !replayed[*position].guess.is_variant_of(better.guess))
    };
    let all: Vec<_> = (0..replayed.len())
        .filter(is_plain)
        .map(|position| &replayed[position].candidate)
        .collect();
    let mut kept: Vec<_> = (0..LISTED).collect();
    for sign in [1.0, -1.0] {
        kept.extend(least(0..all.len(), |position| sign * all[*position].per_second));
        kept.extend(least(0..all.len(), |position| sign * all[*position].at_once as f64));
    }
    (0..all.len())
        .filter(|position| kept.contains(position))
        .map(|position| all[position].clone())
        .collect()
}
