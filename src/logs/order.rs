//! Puts records in order of arrival. Those at one instant stay in the order they were written.

use std::ops::Range;

use rayon::prelude::*;

use super::chunk::Records;
use crate::model::{Column, Dictionary, Instant};

pub fn put_in_order(
    records: &mut Records,
    dictionaries: &mut [Dictionary],
    files: impl Iterator<Item = Range<usize>>,
) {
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
    for (ids, dictionary) in
        records.ids.iter_mut().zip(dictionaries).filter(|(ids, _)| !ids.is_empty())
    {
        ids.resize(order.len(), Column::ABSENT);
        if !order.is_sorted() {
            renumber(ids, dictionary, &order);
        }
    }
    order.par_sort_by_key(|row| times[*row as usize]);
    for ids in &mut records.ids {
        rearrange(ids, &order);
    }
    rearrange(&mut records.times, &order);
    rearrange(&mut records.costs, &order);
    rearrange(&mut records.replies, &order);
}

/// Sticky routing draws on a client's id, which must not depend on which file or end came first.
fn renumber(ids: &mut [u32], dictionary: &mut Dictionary, order: &[u32]) {
    let old = std::mem::take(dictionary);
    let mut new_ids = vec![None; old.len() as usize];
    for &row in order {
        let id = &mut ids[row as usize];
        if let Some(new) = new_ids.get_mut(*id as usize) {
            *id = *new.get_or_insert_with(|| dictionary.intern(old.text(*id)));
        }
    }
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
