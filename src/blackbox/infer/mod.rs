//! Works out from a limiter's decisions which settings it may have, for `identify` and `test`.
//!
//! `load` says how large a limit of some shape must be to pass each request, `size` picks the size
//! that fits best, `search` varies the shape, and `spelling` writes the result as policies.

mod load;
mod round;
mod search;
mod series;
mod shape;
mod size;
mod spelling;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

pub use round::least;
pub use series::{Nanos, Observation, Series};
pub use spelling::{Spelling, spellings};

use search::ShapeSearch;
use series::Jittered;
use shape::{Family, Shape};

/// A limit that may have made the decisions of one series.
#[derive(Clone, Debug)]
pub struct Guess {
    /// Which of the series.
    pub series: usize,
    shape: Shape,
    /// What passes at once.
    pub size: u32,
    /// How much of that passes with no delay, if any request was delayed.
    undelayed: Option<u32>,
    /// How many decisions it contradicts, at each amount of jitter.
    pub errors: Vec<usize>,
}

/// The outcome of searching one family on a sample of one series.
struct Lead {
    series: usize,
    /// The position of the jitter that it was found with.
    jitter: usize,
    shapes: Vec<Shape>,
    /// Its errors, as a share of those of a constant answer.
    error_share: f64,
}

/// With so few errors, neither another key nor jitter is looked for.
const NEARLY_EXACT: f64 = 0.01;
const LEADS_FOLLOWED: usize = 8;

impl Guess {
    pub fn per_second(&self) -> f64 {
        self.shape.per_second(self.size.into())
    }

    pub fn has_delays(&self) -> bool {
        self.undelayed.is_some()
    }

    /// How unlikely a person is to choose these settings.
    pub fn bits(&self) -> f64 {
        let is_default = self.shape.family.is_bucket() && self.shape.refill == u64::from(self.size);
        let written = self.size - u32::from(self.shape.family == Family::NginxBucket);
        self.shape.bits() + if is_default { 0.0 } else { round::count_bits(written.into()) }
    }

    /// The errors that this shape would have at best, if the same decisions had fallen at random.
    pub fn errors_by_chance(&self, series: &Series, jitter: Nanos) -> usize {
        let (shuffled, mut loads) = (series.shuffled(), Vec::new());
        load::loads(&shuffled.jittered(jitter), &self.shape, &mut loads);
        size::best_sizes(&shuffled.rows, &loads).errors
    }
}

/// The limits that come closest. Each series is the same requests under another key, the likeliest
/// first. `jitters` rises from zero, and the search allows for the last but one.
pub fn guesses(all: &[Series], jitters: &[Nanos]) -> Vec<Guess> {
    let samples: Vec<_> = all.par_iter().map(Series::sample).collect();
    let mut leads: Vec<Lead> = Vec::new();
    let passes = [Some(0), jitters.len().checked_sub(2)].into_iter().flatten();
    for (jitter, series) in
        passes.flat_map(|jitter| (0..all.len()).map(move |series| (jitter, series)))
    {
        let sample = samples[series].as_ref().unwrap_or(&all[series]);
        let rarer = sample.rarer_decisions().max(1) as f64;
        let found = search_families(&sample.jittered(jitters[jitter]));
        leads.extend(found.into_iter().map(|(shapes, errors)| Lead {
            series,
            jitter,
            shapes,
            error_share: errors as f64 / rarer,
        }));
        if leads.iter().any(|lead| lead.jitter == 0 && lead.error_share <= NEARLY_EXACT) {
            break;
        }
    }
    leads.sort_by_key(|lead| OrderedFloat(lead.error_share));
    let mut followed: Vec<&Lead> = Vec::new();
    for jitter in [0, jitters.len().saturating_sub(2)].into_iter().take(jitters.len()) {
        let leads: Vec<_> = leads.iter().filter(|lead| lead.jitter == jitter).collect();
        let is_close = |(rank, lead): &(usize, &&Lead)| {
            lead.error_share == 0.0
                || *rank < LEADS_FOLLOWED && lead.error_share <= 2.0 * leads[0].error_share + 0.05
        };
        followed.extend(leads.iter().enumerate().filter(is_close).map(|(_, lead)| *lead));
    }
    let mut guesses = Vec::new();
    for (position, series) in all.iter().enumerate() {
        let leads: Vec<_> = followed.iter().filter(|lead| lead.series == position).collect();
        if leads.is_empty() {
            continue;
        }
        let jittered: Vec<_> = jitters.par_iter().map(|jitter| series.jittered(*jitter)).collect();
        let on_all_rows = |lead: &&&Lead| {
            if samples[position].is_none() {
                return lead.shapes.clone();
            }
            let mut search = ShapeSearch::new(&jittered[lead.jitter]);
            search.try_all(lead.shapes.iter().copied());
            search.refine(1);
            search.shortlist()
        };
        let mut shapes: Vec<_> = leads.par_iter().flat_map_iter(on_all_rows).collect();
        shapes.sort();
        shapes.dedup();
        guesses.par_extend(
            shapes.par_iter().flat_map_iter(|shape| sized(position, *shape, &jittered)),
        );
    }
    guesses
}

/// Each family's shortlist and fewest errors. The rarer families are tried if no other is exact.
fn search_families(data: &Jittered) -> Vec<(Vec<Shape>, usize)> {
    use Family::*;
    let plain = [ClockWindow, FirstRequestWindow, Bucket, SlidingLog, SlidingWindow, Quota]
        .map(|family| Shape::new(family, false));
    let counted = [SlidingLog, SlidingWindow, Bucket].map(|family| Shape::new(family, true));
    // Without costs, a fixed window decides alike whether or not it counts rejections.
    let others = match data.series.has_costs() {
        true => vec![
            Shape::new(ClockWindow, true),
            Shape::new(FirstRequestWindow, true),
            Shape::new(Queue, false),
        ],
        false => vec![
            Shape::new(NginxBucket, false),
            Shape::new(TraefikBucket, false),
            Shape::new(HaproxyWindow, true),
        ],
    };
    let scanned = |shape: Shape| {
        let mut search = ShapeSearch::new(data);
        search.scan_intervals(shape);
        (shape, search)
    };
    let mut searches: Vec<_> =
        [&plain[..], &counted, &others].concat().into_par_iter().map(scanned).collect();
    if searches.iter().all(|(_, search)| search.fewest_errors() > 0) {
        let rarer: Vec<_> = searches
            .par_iter()
            .filter_map(|(shape, search)| {
                Some((*shape, with_one_more_setting(data, shape, search)?))
            })
            .collect();
        searches.extend(rarer);
    }
    searches.iter().map(|(_, search)| (search.shortlist(), search.fewest_errors())).collect()
}

/// Goes on from a family's best windows to one with a further setting: from a clock window to a
/// bucket refilled in steps, or to a block or an expiry.
fn with_one_more_setting<'a>(
    data: &'a Jittered,
    shape: &Shape,
    simpler: &ShapeSearch,
) -> Option<ShapeSearch<'a>> {
    let usual = [1, 10, 60].map(|seconds| Shape { window: seconds * round::SECOND, ..*shape });
    let starts = simpler.best(2, 2.0).into_iter().chain(usual);
    let mut search = ShapeSearch::new(data);
    match (shape.family, shape.counts_rejected) {
        (Family::ClockWindow, false) => {
            starts.for_each(|start| {
                search.scan_intervals(Shape { family: Family::StepBucket, ..start })
            });
        }
        (Family::FirstRequestWindow, false) | (Family::HaproxyWindow, _) => {
            starts.for_each(|start| search.scan_extra(Shape { counts_rejected: true, ..start }));
            search.refine(1);
            search.scan_intervals(*search.best(1, 2.0).first()?);
        }
        _ => return None,
    }
    Some(search)
}

/// The shape at each size that is the best for some jitter.
fn sized(series: usize, shape: Shape, jittered: &[Jittered]) -> Vec<Guess> {
    let rows = &jittered[0].series.rows;
    let mut loads = vec![Vec::new(); jittered.len()];
    let mut sizes = Vec::new();
    for (data, loads) in jittered.iter().zip(&mut loads) {
        load::loads(data, &shape, loads);
        let best = size::best_sizes(rows, loads);
        let roundest = round::roundest_count(&(best.least.into()..=best.most.into()));
        sizes.extend(
            [best.least, best.least.midpoint(best.most), best.most]
                .into_iter()
                .chain(roundest.map(|size| size as u32)),
        );
    }
    sizes.sort_unstable();
    sizes.dedup();
    let straight_through =
        rows.iter().zip(&loads[0]).filter(|(row, _)| row.accepted && !row.delayed);
    let undelayed = match rows.iter().any(|row| row.delayed) {
        true => straight_through.map(|(_, load)| *load).max(),
        false => None,
    };
    let guess = |size| {
        let errors = loads.iter().map(|loads| size::errors(rows, loads, size)).collect();
        Guess { series, shape, size, undelayed, errors }
    };
    sizes.into_iter().map(guess).collect()
}
