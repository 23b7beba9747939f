//! The size of limit that best divides the loads of accepted requests from those of rejected ones.

use super::series::Observation;

/// The sizes from `least` to `most` all contradict this many decisions, and no size fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BestSizes {
    pub least: u32,
    pub most: u32,
    pub errors: usize,
}

/// The load of a request that no size would pass.
pub const BLOCKED: u32 = u32::MAX;
const BINS: u32 = 1_024;

/// A load that is kept below `BLOCKED`.
pub fn whole(load: u64) -> u32 {
    load.min(u64::from(BLOCKED - 1)) as u32
}

/// How many decisions a limit of this size contradicts.
fn errors(rows: &[Observation], loads: &[u32], size: u32) -> usize {
    rows.iter().zip(loads).filter(|(row, load)| row.accepted != (**load <= size)).count()
}

pub fn best_sizes(rows: &[Observation], loads: &[u32]) -> BestSizes {
    let (mut most_accepted, mut least_rejected) = (1, BLOCKED);
    for (row, &load) in rows.iter().zip(loads) {
        most_accepted = most_accepted.max(if row.accepted && load != BLOCKED { load } else { 1 });
        least_rejected = least_rejected.min(if row.accepted { BLOCKED } else { load });
    }
    if most_accepted < least_rejected {
        let most = if least_rejected == BLOCKED { most_accepted } else { least_rejected - 1 };
        return BestSizes { least: most_accepted, most, errors: errors(rows, loads, most) };
    }
    // The best size is where the two overlap. A wide overlap is narrowed bin by bin.
    let (mut low, mut high) = (least_rejected.saturating_sub(1).max(1), most_accepted);
    loop {
        let shift = ((high - low) / BINS + 1).next_power_of_two().ilog2();
        let mut changes = vec![0_isize; ((high - low) >> shift) as usize + 2];
        for (row, &load) in rows.iter().zip(loads) {
            // Bin n holds the loads that first pass at the size low + (n << shift).
            let bin = u64::from(load.saturating_sub(low)).div_ceil(1 << shift) as usize;
            changes[0] += isize::from(row.accepted);
            if let Some(change) = changes.get_mut(bin).filter(|_| load != BLOCKED) {
                *change += if row.accepted { -1 } else { 1 };
            }
        }
        let mut running = 0;
        for change in &mut changes {
            running += *change;
            *change = running;
        }
        let fewest = *changes.iter().min().expect("there are at least two bins");
        let first = changes.iter().take_while(|errors| **errors != fewest).count();
        let width = changes[first..].iter().take_while(|errors| **errors == fewest).count();
        let size = |bin: usize| (u64::from(low) + ((bin as u64) << shift)).min(high.into()) as u32;
        if shift == 0 {
            return BestSizes {
                least: size(first),
                most: size(first + width - 1),
                errors: fewest as usize,
            };
        }
        (low, high) = (size(first.saturating_sub(1)), size(first + 1));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_size_has_fewer_errors_than_the_best(decided in prop::collection::vec((0..40_u32, any::<bool>()), 1..60)) {
            let loads: Vec<_> = decided.iter().map(|(load, _)| *load).collect();
            let rows: Vec<_> = decided.iter().map(|&(_, accepted)| Observation { time: 0, duration: 0, cost: 1, accepted, delayed: false }).collect();
            let best = best_sizes(&rows, &loads);
            prop_assert_eq!((1..50).map(|size| errors(&rows, &loads, size)).min(), Some(best.errors));
            prop_assert!((best.least..=best.most).all(|size| errors(&rows, &loads, size) == best.errors));
        }
    }
}
