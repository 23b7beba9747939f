//! Works out from a limiter's decisions which settings it may have, for `identify` and `test`.
//!
//! `load` says how large a limit of some shape must be to pass each request, `size` picks the size
//! that fits best, `search` varies the shape, and `spelling` writes the result as policies.

mod families;
mod first_request;
mod guess;
mod load;
mod round;
mod search;
mod series;
mod shape;
mod size;
mod spelling;

use std::collections::{BTreeMap, BTreeSet};

use ordered_float::OrderedFloat;
use rayon::prelude::*;

pub use guess::Guess;
pub use round::least;
pub use series::{Nanos, Observation, Series};
pub use spelling::{Spelling, spellings};

use search::ShapeSearch;
use series::Jittered;
use shape::Shape;

/// The outcome of searching one family on a sample of one series.
struct Lead {
    series: usize,
    shapes: Vec<Shape>,
    /// Its errors, as a share of those of a constant answer.
    error_share: f64,
}

/// With so few errors, neither another key nor jitter is looked for.
const NEARLY_EXACT: f64 = 0.002;
const LEADS_FOLLOWED: usize = 8;

/// The limits that come closest to a sample of each series. The series are the same requests
/// under different keys, the likeliest first. `jitters` rises from zero.
pub fn guesses(all: &[Series], jitters: &[Nanos]) -> Vec<Guess> {
    let samples: Vec<_> = all.par_iter().map(Series::sample).collect();
    let samples: Vec<_> =
        samples.iter().zip(all).map(|(sample, whole)| sample.as_ref().unwrap_or(whole)).collect();
    let mut leads = best_leads(&samples, 0);
    if let [_, lesser @ .., most, _, _] = jitters
        && leads.first().is_some_and(|lead| lead.error_share > NEARLY_EXACT)
    {
        // Much jitter finds the right region, and less and less of it narrows that down.
        let mut jittered_leads = best_leads(&samples, *most);
        jittered_leads.par_iter_mut().for_each(|lead| {
            for jitter in lesser.iter().rev().skip(1).step_by(2).take(3) {
                let closer = refined(&samples[lead.series].jittered(*jitter), &lead.shapes);
                lead.shapes.extend(closer);
            }
        });
        leads.extend(jittered_leads);
    }
    let shapes =
        leads.iter().flat_map(|lead| lead.shapes.iter().map(|shape| (lead.series, *shape)));
    sized(&samples, shapes.collect(), jitters)
}

/// Fits guesses that were made on samples to the whole of their series, allowing for one jitter.
pub fn refit(all: &[Series], guesses: &[&Guess], jitters: &[Nanos], jitter: Nanos) -> Vec<Guess> {
    let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Guess { series, shape, .. } in guesses {
        families.entry((*series, shape.family, shape.counts_rejected)).or_default().push(*shape);
    }
    let shapes = families.into_par_iter().flat_map_iter(|((series, ..), mut shapes)| {
        shapes.extend(refined(&all[series].jittered(jitter), &shapes));
        shapes.into_iter().map(move |shape| (series, shape))
    });
    sized(&all.iter().collect::<Vec<_>>(), shapes.collect(), jitters)
}

/// The families and keys that come close to the best, in order.
fn best_leads(samples: &[&Series], jitter: Nanos) -> Vec<Lead> {
    let mut leads: Vec<Lead> = Vec::new();
    for (series, sample) in samples.iter().enumerate() {
        let (data, rarer) = (sample.jittered(jitter), sample.rarer_decisions().max(1) as f64);
        let lead = |search: &ShapeSearch| Lead {
            series,
            shapes: search.shortlist(),
            error_share: search.fewest_errors() as f64 / rarer,
        };
        leads.extend(families::search_families(&data).iter().map(lead));
        if jitter == 0 && leads.iter().any(|lead| lead.error_share <= NEARLY_EXACT) {
            break;
        }
    }
    leads.sort_by_key(|lead| OrderedFloat(lead.error_share));
    let worst = leads.first().map_or(0.0, |best| 2.0 * best.error_share + 0.05);
    let is_close = |(rank, lead): &(usize, Lead)| {
        lead.error_share <= if *rank < LEADS_FOLLOWED { worst } else { 5.0 * NEARLY_EXACT }
    };
    leads.into_iter().enumerate().take_while(is_close).map(|(_, lead)| lead).collect()
}

/// The best shapes near these, which are of one family.
fn refined(data: &Jittered, shapes: &[Shape]) -> Vec<Shape> {
    let mut search = ShapeSearch::new(data);
    search.try_all(shapes.iter().copied());
    if search.fewest_errors() > 0 {
        search.refine(1);
    }
    search.shortlist()
}

fn sized(all: &[&Series], shapes: BTreeSet<(usize, Shape)>, jitters: &[Nanos]) -> Vec<Guess> {
    let mut guesses = Vec::new();
    for of_series in Vec::from_iter(shapes).chunk_by(|a, b| a.0 == b.0) {
        let series = all[of_series[0].0];
        let shuffled = series.sample().as_ref().unwrap_or(series).shuffled();
        let [jittered, shuffled] = [series, &shuffled]
            .map(|series| Vec::from_iter(jitters.iter().map(|jitter| series.jittered(*jitter))));
        let each = of_series.par_iter().flat_map_iter(|(series, shape)| {
            Guess::at_each_size(*series, *shape, &jittered, &shuffled)
        });
        guesses.par_extend(each);
    }
    guesses
}
