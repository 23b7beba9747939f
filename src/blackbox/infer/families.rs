//! Searches every family of limits on one series.

use rayon::prelude::*;

use super::round::SECOND;
use super::search::ShapeSearch;
use super::series::Jittered;
use super::shape::{Family, Shape};

/// One search for each family. The rarer families are tried only if no other is free of errors.
pub fn search_families<'a>(data: &'a Jittered) -> Vec<ShapeSearch<'a>> {
    use Family::*;
    let mut plain = vec![ClockWindow, FirstRequestWindow, Bucket, SlidingLog, SlidingWindow, Quota];
    let mut counted = vec![SlidingLog, SlidingWindow, Bucket];
    if data.series.has_costs() {
        // Without costs, these decide just as others do.
        plain.push(Queue);
        counted.extend([ClockWindow, FirstRequestWindow]);
    } else {
        plain.extend([NginxBucket, TraefikBucket]);
        counted.push(HaproxyWindow);
        if data.series.rows.iter().any(|row| row.duration > 0) {
            plain.push(Concurrency);
        }
    }
    let plain = plain.into_iter().map(|family| Shape::new(family, false));
    let shapes: Vec<_> =
        plain.chain(counted.into_iter().map(|family| Shape::new(family, true))).collect();
    let scanned = |shape: &Shape| {
        let mut search = ShapeSearch::new(data);
        search.scan_intervals(*shape);
        search
    };
    let mut searches: Vec<_> = shapes.par_iter().map(scanned).collect();
    if data.jitter > 0 || searches.iter().all(|search| search.fewest_errors() > 0) {
        let rarer = shapes
            .par_iter()
            .zip(&searches)
            .filter_map(|(shape, search)| with_one_more_setting(data, shape, search));
        searches.extend(rarer.collect::<Vec<_>>());
    }
    searches
}

/// Goes on from a family's best windows to one with a further setting: from a clock window to a
/// bucket refilled in steps, or to a block or an expiry.
fn with_one_more_setting<'a>(
    data: &'a Jittered,
    shape: &Shape,
    simpler: &ShapeSearch,
) -> Option<ShapeSearch<'a>> {
    let usual = [1, 10, 60].map(|seconds| Shape { window: seconds * SECOND, ..*shape });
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
