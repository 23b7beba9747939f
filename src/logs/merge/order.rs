//! Puts records in order of arrival. Those at one instant stay in the order they were written.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use crate::logs::clock::Clock;
use crate::logs::records::Records;
use crate::model::{Column, Dictionary, Instant, Span};

/// Leaves out the stray times that a wrong clock gives: those that are over a year away from the
/// rest, and are either few or from before there were web servers. `None` for a log that spans under a year.
pub fn plausible_times(times: &[Instant]) -> Option<RangeInclusive<Instant>> {
    const YEAR: Span = Span::from_secs(365 * 86_400);
    const ENOUGH_TO_TELL: usize = 10;
    let (first, last) =
        times.iter().fold((Instant::NEVER, Instant::EPOCH), |(first, last), time| {
            (first.min(*time), last.max(*time))
        });
    if last - first <= YEAR {
        return None;
    }
    let mut sorted = times.to_vec();
    sorted.par_sort_unstable();
    let parts: Vec<_> = sorted.chunk_by(|earlier, later| *later - *earlier <= YEAR).collect();
    let largest = parts.iter().map(|part| part.len()).max().unwrap_or(0);
    let is_stray = |part: &[Instant]| {
        let is_ancient = part[0] < Instant::EPOCH + Span::from_secs(Clock::UNIX_SECONDS.start);
        let is_few = largest >= ENOUGH_TO_TELL && part.len() <= (largest / 100).max(1);
        is_few || is_ancient && part.len() < largest
    };
    let mut kept = parts.into_iter().filter(|part| !is_stray(part)).flatten();
    let start = kept.next().copied().unwrap_or(first);
    Some(start..=kept.next_back().copied().unwrap_or(start))
}

/// Also drops the records whose times are not `kept`.
pub fn put_in_order(
    records: &mut Records,
    dictionaries: &mut [Dictionary],
    files: impl Iterator<Item = Range<usize>>,
    kept: Option<RangeInclusive<Instant>>,
) {
    let times = &records.times;
    if kept.is_none() && times.is_sorted() {
        return;
    }
    let kept = kept.unwrap_or(Instant::EPOCH..=Instant::NEVER);
    let mut files: Vec<_> = files.collect();
    files.sort_by_cached_key(|rows| {
        let times = || times[rows.clone()].iter().filter(|time| kept.contains(time));
        (times().min(), times().max())
    });
    let mut order: Vec<u32> = Vec::with_capacity(times.len());
    for rows in files {
        let start = order.len();
        order.extend(rows.start as u32..rows.end as u32);
        if is_newest_first(&times[rows]) {
            order[start..].reverse();
        }
    }
    order.retain(|row| kept.contains(&times[*row as usize]));
    for (ids, dictionary) in
        records.ids.iter_mut().zip(dictionaries).filter(|(ids, _)| !ids.is_empty())
    {
        ids.resize(times.len(), Column::ABSENT);
        if !order.is_sorted() || order.len() < times.len() {
            renumber(ids, dictionary, &order);
        }
    }
    order.par_sort_by_key(|row| times[*row as usize]);
    for ids in &mut records.ids {
        rearrange(ids, &order);
    }
    rearrange(&mut records.times, &order);
    rearrange(&mut records.costs, &order);
    rearrange(&mut records.durations, &order);
    rearrange(&mut records.replies, &order);
    rearrange(&mut records.lines, &order);
    rearrange(&mut records.is_exact, &order);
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
