//! Weighs how round a policy is against how well it fits. Both are counted in bits.

use ordered_float::OrderedFloat;

use crate::blackbox::infer::{Guess, Nanos, least};
use crate::model::Span;

/// Guesses whose misfits are closer than this differ by no more than jitter's luck.
pub const MISFIT_NOISE: f64 = 4.0;
/// Errors are counted as if the log had no more than this many of its rarer decision. In a longer
/// log, an odd rate that absorbs a little of the jitter would otherwise beat the true one.
const DECISIONS_WEIGHED: f64 = 2_000.0;
const CONTENDING_MISFIT: f64 = 5.0 * MISFIT_NOISE;
const BEST_CHECKED: usize = 10;

/// The amounts by which timestamps may be off against each other, given their last digit.
pub fn jitters(resolution: Span) -> Vec<Nanos> {
    let (tick, ms) = (resolution.nanos() as Nanos, Span::MILLISECOND.nanos() as Nanos);
    if tick < 100 * ms {
        return [0, 5, 10, 15, 20, 30, 40, 60, 80, 120, 170, 250]
            .map(|jitter| jitter * ms)
            .to_vec();
    }
    let within_a_tick = [0, 2, 3, 4, 6, 8, 10].map(|tenths| tenths * tick / 10);
    within_a_tick.into_iter().chain([tick + 100 * ms, tick + 250 * ms]).collect()
}

/// The position of the least jitter that leaves only the odd decision unexplained, such as one
/// made before the log shows its key's history.
pub fn jitter_needed(guess: &Guess) -> Option<usize> {
    guess.errors.iter().position(|errors| *errors <= guess.baseline_errors / 100)
}

/// A count of errors varies by its square root, so equal steps in this are equally surprising.
pub fn error_bits(guess: &Guess, errors: usize) -> f64 {
    (errors as f64 * (DECISIONS_WEIGHED / guess.baseline_errors.max(1) as f64).min(1.0)).sqrt()
}

/// Scores the guesses about one log.
pub struct Ranking<'a> {
    jitters: &'a [Nanos],
    /// The least jitter with which any guess explains the log; zero if none does.
    pub jitter: Nanos,
}

impl<'a> Ranking<'a> {
    pub fn new(guesses: &[Guess], jitters: &'a [Nanos]) -> Self {
        Self {
            jitters,
            jitter: jitters[guesses.iter().filter_map(jitter_needed).min().unwrap_or(0)],
        }
    }

    /// An error counts once for each amount of jitter that fails to explain it. Errors within
    /// the jitter that the log is known to have are mostly luck, and count for little.
    pub fn misfit(&self, guess: &Guess) -> f64 {
        let weight = |jitter: &Nanos| match *jitter {
            jitter if jitter < self.jitter => 0.25,
            jitter if jitter < 2 * self.jitter => 0.75,
            _ => 1.5,
        };
        guess
            .errors
            .iter()
            .zip(self.jitters)
            .map(|(errors, jitter)| weight(jitter) * error_bits(guess, *errors))
            .sum()
    }

    /// Those of the shortlist, on a sample, that could still come first on the whole log.
    pub fn contenders<'g>(&self, guesses: &'g [Guess]) -> Vec<&'g Guess> {
        let mut shortlist = self.shortlist(guesses);
        let Some(&best) = shortlist.first() else { return shortlist };
        let most_misfit = self.misfit(best) + CONTENDING_MISFIT;
        shortlist.retain(|guess| guess.errors[0] == 0 || self.misfit(guess) <= most_misfit);
        shortlist
    }

    /// The guesses to replay in full: the best, and the furthest apart of those that fit as well.
    pub fn shortlist<'g>(&self, guesses: &'g [Guess]) -> Vec<&'g Guess> {
        let mut all: Vec<_> = guesses.iter().collect();
        all.sort_by_cached_key(|guess| (guess.errors[0], OrderedFloat(guess.bits())));
        let Some(fewest) = all.first().map(|guess| guess.errors[0]) else { return all };
        let mut chosen = distinct(&all, BEST_CHECKED / 2);
        all.sort_by_cached_key(|guess| OrderedFloat(guess.bits() + self.misfit(guess)));
        chosen.extend(distinct(&all, BEST_CHECKED));
        let noise = self.misfit(all[0]) + MISFIT_NOISE;
        let exact: Vec<_> = all.iter().copied().filter(|guess| guess.errors[0] == fewest).collect();
        let is_close =
            |guess: &&Guess| jitter_needed(guess).is_some() && self.misfit(guess) <= noise;
        let close: Vec<_> = all.iter().copied().filter(is_close).collect();
        for (rivals, sign) in [(&exact, 1.0), (&exact, -1.0), (&close, 1.0), (&close, -1.0)] {
            chosen.extend(least(rivals.iter().copied(), |guess| sign * guess.per_second()));
            chosen.extend(least(rivals.iter().copied(), |guess| sign * f64::from(guess.size)));
        }
        all.retain(|guess| chosen.iter().any(|chosen| std::ptr::eq(*chosen, *guess)));
        all
    }
}

/// The first few, leaving out any that is a variant of one before it.
fn distinct<'g>(guesses: &[&'g Guess], most: usize) -> Vec<&'g Guess> {
    let mut kept: Vec<&Guess> = Vec::new();
    for guess in guesses {
        if kept.len() < most && kept.iter().all(|other| !guess.is_variant_of(other)) {
            kept.push(guess);
        }
    }
    kept
}
