//! Weighs how round a policy is against how well it fits. Both are counted in bits.

use ordered_float::OrderedFloat;

use crate::blackbox::infer::{Guess, Nanos, least};
use crate::model::Span;

/// Guesses whose misfits are closer than this differ by no more than jitter's luck.
pub const MISFIT_NOISE: f64 = 6.0;
/// Errors are counted as if the log had no more than this many of its rarer decision. In a longer
/// log, an odd rate that absorbs a little of the jitter would otherwise beat the true one.
const DECISIONS_WEIGHED: f64 = 2_000.0;
const BEST_CHECKED: usize = 10;

/// The amounts by which timestamps may be off against each other, given their last digit.
pub fn jitters(resolution: Span) -> Vec<Nanos> {
    let (tick, ms) = (resolution.nanos() as Nanos, Span::MILLISECOND.nanos() as Nanos);
    match resolution >= Span::from_nanos(100 * ms as u64) {
        true => vec![0, tick / 4, tick / 2, tick, tick + 100 * ms, tick + 250 * ms],
        false => [0, 10, 25, 50, 100, 250].map(|jitter| jitter * ms).to_vec(),
    }
}

/// Scores the guesses about one log.
pub struct Ranking {
    /// How often the log has its rarer decision.
    pub rarer_decisions: usize,
}

impl Ranking {
    /// A count of errors varies by its square root, so equal steps in this are equally surprising.
    pub fn error_bits(&self, errors: usize) -> f64 {
        2.0 * (errors as f64 * (DECISIONS_WEIGHED / self.rarer_decisions.max(1) as f64).min(1.0))
            .sqrt()
    }

    /// An error that a little jitter explains counts once or twice, and one that none does, six times.
    pub fn misfit(&self, guess: &Guess) -> f64 {
        guess.errors.iter().map(|errors| self.error_bits(*errors)).sum()
    }

    /// Whether the most jitter leaves only the odd decision unexplained, such as one made before
    /// the log shows a key's history.
    pub fn is_close(&self, guess: &Guess) -> bool {
        guess.errors.last().is_some_and(|errors| *errors <= self.rarer_decisions / 100)
    }

    /// The guesses to replay in full: the best, and the furthest apart of those that fit as well.
    pub fn shortlist<'a>(&self, guesses: &'a [Guess]) -> Vec<&'a Guess> {
        let mut all: Vec<_> = guesses.iter().collect();
        all.sort_by_cached_key(|guess| (guess.errors[0], OrderedFloat(guess.bits())));
        let mut chosen: Vec<_> = all.iter().copied().take(BEST_CHECKED / 2).collect();
        let Some(fewest) = all.first().map(|guess| guess.errors[0]) else { return chosen };
        all.sort_by_cached_key(|guess| OrderedFloat(guess.bits() + self.misfit(guess)));
        chosen.extend(all.iter().take(BEST_CHECKED));
        let noise = self.misfit(all[0]) + MISFIT_NOISE;
        let exact: Vec<_> = all.iter().copied().filter(|guess| guess.errors[0] == fewest).collect();
        let close: Vec<_> = all
            .iter()
            .copied()
            .filter(|guess| self.is_close(guess) && self.misfit(guess) <= noise)
            .collect();
        for (rivals, sign) in [(&exact, 1.0), (&exact, -1.0), (&close, 1.0), (&close, -1.0)] {
            chosen.extend(least(rivals.iter().copied(), |guess| sign * guess.per_second()));
            chosen.extend(least(rivals.iter().copied(), |guess| sign * f64::from(guess.size)));
        }
        all.retain(|guess| chosen.iter().any(|chosen| std::ptr::eq(*chosen, *guess)));
        all
    }
}
