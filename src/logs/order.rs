//! Puts records in order of arrival. Those at one instant stay in the order they were written.

use std::ops::Range;

use rayon::prelude::*;

use super::chunk::Records;
use crate::model::{Column, Instant};

pub fn put_in_order(records: &mut Records, files: impl Iterator<Item = Range<usize>>) {
    let times = &records.times;
    if times.is_sorted() {
        return;
    }
    let mut files: Vec<_> = files.collect();
    files.sort_by_cached_key(|rows| times[rows.clone()].iter().min());
    let mut order: Vec<u32> = Vec::with_capacity(times.len());
    for rows in files {
        let start = order.len();
        order.extend(rows.start as u32..rows.end as u32);
        if is_newest_first(&times[rows]) {
            order[start..].reverse();
        }
    }
    order.par_sort_by_key(|row| times[*row as usize]);
    for ids in records.ids.iter_mut().filter(|ids| !ids.is_empty()) {
        ids.resize(order.len(), Column::ABSENT);
        rearrange(ids, &order);
    }
    rearrange(&mut records.times, &order);
    rearrange(&mut records.costs, &order);
    rearrange(&mut records.replies, &order);
}

/// A few lines are out of place in any server's log, whichever way it runs.
fn is_newest_first(times: &[Instant]) -> bool {
    let steps = |test: fn(&Instant, &Instant) -> bool| {
        times.windows(2).filter(|pair| test(&pair[0], &pair[1])).count()
    };
    times.first() > times.last() && steps(Instant::gt) > 2 * steps(Instant::lt)
}

fn rearrange<T: Copy + Send + Sync>(column: &mut Vec<T>, order: &[u32]) {
    if !column.is_empty() {
        *column = order.par_iter().map(|row| column[*row as usize]).collect();
    }
}
