//! A shape with a size, and how it fits the decisions at each amount of jitter.

use super::series::{Jittered, Nanos};
use super::shape::{Family, Shape};
use super::{load, round, size};

/// A limit that may have made the decisions of one series.
#[derive(Clone, Debug)]
pub struct Guess {
    /// Which of the series.
    pub series: usize,
    pub(super) shape: Shape,
    /// What passes at once.
    pub size: u32,
    /// How much of that passes with no delay, if any request was delayed.
    pub(super) undelayed: Option<u32>,
    /// How many decisions it contradicts, at each amount of jitter. They never rise.
    pub errors: Vec<usize>,
    /// How many its shape would contradict at best, if the same decisions had fallen at random.
    pub errors_by_chance: Vec<usize>,
    /// How many of the same decisions a constant answer would contradict.
    pub baseline_errors: usize,
}

/// If the best sizes are no further apart than this, every size between them is tried too.
const SIZES_TRIED: u32 = 24;

impl Guess {
    /// The shape at each size that is the best for some jitter. `shuffled` has the same jitters,
    /// and may be only a sample.
    pub(super) fn at_each_size(
        series: usize,
        shape: Shape,
        jittered: &[Jittered],
        shuffled: &[Jittered],
    ) -> Vec<Self> {
        let rows = &jittered[0].series.rows;
        let (mut loads, mut sizes, mut by_decision, mut undelayed) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for data in jittered {
            load::loads(data, &shape, &mut loads);
            let best = size::best_sizes(rows, &loads);
            let roundest = round::roundest_count(&(best.least.into()..=best.most.into()));
            sizes.extend([best.least, best.least.midpoint(best.most), best.most]);
            sizes.extend(roundest.map(|size| size as u32));
            let of = |accepted| -> Vec<_> {
                rows.iter()
                    .zip(&loads)
                    .filter(|(row, _)| row.accepted == accepted)
                    .map(|(_, load)| *load)
                    .collect()
            };
            by_decision.push((of(true), of(false)));
            if data.jitter == 0 && rows.iter().any(|row| row.delayed) {
                // A delay under a millisecond is logged as none, so the delayed requests say more.
                let delayed = rows.iter().zip(&loads).filter(|(row, _)| row.delayed);
                undelayed = delayed.map(|(_, load)| load.saturating_sub(1)).min();
            }
        }
        sizes.sort_unstable();
        sizes.dedup();
        if let [first, .., last] = sizes[..]
            && last - first <= SIZES_TRIED
        {
            sizes = (first..=last).collect();
        }
        let baseline_errors = by_decision[0].0.len().min(by_decision[0].1.len());
        let by_chance = |data: &Jittered| {
            load::loads(data, &shape, &mut loads);
            size::best_sizes(&data.series.rows, &loads).errors * baseline_errors
                / data.series.rarer_decisions().max(1)
        };
        let errors_by_chance: Vec<_> = shuffled.iter().map(by_chance).collect();
        let guess =
            |size: u32| {
                let mut errors: Vec<usize> = Vec::new();
                for (((accepted, rejected), data), by_chance) in
                    by_decision.iter().zip(jittered).zip(&errors_by_chance)
                {
                    let wrong = accepted.iter().filter(|load| **load > size).count()
                        + rejected.iter().filter(|load| **load <= size).count();
                    // Jitter gets no credit once it would explain nearly any decisions at all.
                    let is_telling =
                        shape.outlasts(size, data.jitter) && *by_chance >= baseline_errors / 10;
                    errors.push(errors.last().map_or(wrong, |&fewest| {
                        if is_telling { fewest.min(wrong) } else { fewest }
                    }));
                }
                Self {
                    series,
                    shape,
                    size,
                    undelayed,
                    errors,
                    errors_by_chance: errors_by_chance.clone(),
                    baseline_errors,
                }
            };
        sizes.into_iter().map(guess).collect()
    }

    pub fn per_second(&self) -> f64 {
        self.shape.per_second(self.size.into())
    }

    pub fn has_delays(&self) -> bool {
        self.undelayed.is_some()
    }

    pub fn clock_offset(&self) -> Nanos {
        self.shape.clock_offset
    }

    /// Whether it is the other, but for a hair's change to its times that makes them less round.
    pub fn is_variant_of(&self, other: &Self) -> bool {
        let outline = |guess: &Self| {
            (guess.series, guess.shape.family, guess.shape.counts_rejected, guess.size)
        };
        outline(self) == outline(other)
            && (self.shape.interval() / other.shape.interval() - 1.0).abs() < 0.015
            && self.bits() > other.bits()
    }

    /// How unlikely a person is to choose these settings.
    pub fn bits(&self) -> f64 {
        let is_default = self.shape.family.is_bucket() && self.shape.refill == u64::from(self.size);
        let written = self.size - u32::from(self.shape.family == Family::NginxBucket);
        self.shape.bits() + if is_default { 0.0 } else { round::count_bits(written.into()) }
    }
}
