//! The load of each request: the least size of limit at which it passes, given the decisions
//! that were really made before it.
//!
//! Loads do not depend on the size, so one pass over a log tries every size at once. They only
//! propose settings; the real models in `limiter` have the last word.
//!
//! Under jitter, each request gets the benefit of the doubt: an accepted one has the least load
//! that it could have met, and a rejected one the greatest.

use std::collections::VecDeque;
use std::ops::Range;

use super::first_request;
use super::round::{MILLISECOND, SECOND};
use super::series::{Jittered, LONG_AGO, Nanos, Observation};
use super::shape::{Family, Shape};
use super::size::{BLOCKED, whole};
use crate::limiter::Traefik;

/// Keeps a rounding error from turning an exact tie.
const TIE: f64 = 1e-7;

pub fn loads(data: &Jittered, shape: &Shape, loads: &mut Vec<u32>) {
    loads.clear();
    let each_key = |loads: &mut Vec<u32>, debt_cap| {
        for rows in &data.series.keys {
            Key::new(data, shape, rows.clone()).loads(debt_cap, loads);
        }
    };
    each_key(loads, None);
    if shape.family.is_bucket() && shape.counts_rejected {
        // A counted rejection empties the bucket, so its size is needed after all. The largest
        // burst that passed is the estimate.
        let passed = loads.iter().zip(&data.series.rows).filter(|(_, row)| row.accepted);
        let size = passed.map(|(load, _)| f64::from(*load)).fold(1.0, f64::max);
        loads.clear();
        each_key(loads, Some(size));
    }
    if shape.family.is_bucket() {
        return;
    }
    for (load, change) in loads.iter_mut().zip(data.reordered(shape.counts_rejected)) {
        if *load != BLOCKED {
            *load = load.saturating_add_signed(*change);
        }
    }
}

/// One key's rows, read under one shape.
struct Key<'a> {
    rows: &'a [Observation],
    totals: &'a [u64],
    shape: &'a Shape,
    jitter: Nanos,
    /// Where the last searches by time ended: two for accepted rows, and two for rejected ones.
    cursors: [usize; 4],
}

impl<'a> Key<'a> {
    fn new(data: &'a Jittered, shape: &'a Shape, rows: Range<usize>) -> Self {
        let totals = &data.series.totals(shape.counts_rejected)[rows.start..=rows.end];
        Self { rows: &data.series.rows[rows], totals, shape, jitter: data.jitter, cursors: [0; 4] }
    }

    fn loads(mut self, debt_cap: Option<f64>, loads: &mut Vec<u32>) {
        let Shape { window, clock_offset, .. } = *self.shape;
        let start_of = |time: Nanos| time - (time + clock_offset).rem_euclid(window);
        match self.shape.family {
            Family::Bucket | Family::NginxBucket | Family::TraefikBucket | Family::Queue => {
                self.bucket(debt_cap, |time| time, loads)
            }
            Family::StepBucket => self.bucket(debt_cap, start_of, loads),
            Family::Quota => self.each(loads, |key, row, _, _| key.totals[row] - key.totals[0]),
            Family::SlidingLog => {
                self.each(loads, |key, row, time, _| key.charged_since(time - window + 1, row, 0))
            }
            Family::ClockWindow => {
                self.each(loads, |key, row, time, shift| {
                    key.charged_since(start_of(time) + shift, row, 0)
                });
            }
            Family::SlidingWindow => {
                self.each(loads, |key, row, time, shift| {
                    key.weighted(row, time, start_of(time), LONG_AGO, shift)
                });
            }
            Family::Concurrency => self.in_flight(loads),
            Family::HaproxyWindow => self.haproxy(loads),
            Family::FirstRequestWindow => {
                first_request::loads(self.rows, self.totals, self.shape, self.jitter, loads)
            }
        }
    }

    /// How far to move a request in time to favour its decision.
    fn shift(&self, row: &Observation) -> Nanos {
        if row.accepted { self.jitter } else { -self.jitter }
    }

    /// `used` gives the cost that is in a row's way, from the row, its shifted time and the shift.
    fn each(
        &mut self,
        loads: &mut Vec<u32>,
        mut used: impl FnMut(&mut Self, usize, Nanos, Nanos) -> u64,
    ) {
        let rows = self.rows;
        loads.extend(rows.iter().enumerate().map(|(position, row)| {
            let shift = self.shift(row);
            whole(used(self, position, row.time + shift, shift) + u64::from(row.cost))
        }));
    }

    /// The cost that was charged from `time` on, before `row`.
    fn charged_since(&mut self, time: Nanos, row: usize, cursor: usize) -> u64 {
        let first = &mut self.cursors[cursor + 2 * usize::from(self.rows[row].accepted)];
        while *first < row && self.rows[*first].time < time {
            *first += 1;
        }
        while *first > 0 && self.rows[*first - 1].time >= time {
            *first -= 1;
        }
        self.totals[row] - self.totals[*first]
    }

    /// The count of the window that begins at `start`, plus the share of the one before it that
    /// is still in view. Charges before `known_since` are forgotten.
    fn weighted(
        &mut self,
        row: usize,
        time: Nanos,
        start: Nanos,
        known_since: Nanos,
        shift: Nanos,
    ) -> u64 {
        let window = self.shape.window;
        let current = self.charged_since((start + shift).max(known_since), row, 0);
        let previous =
            self.charged_since((start - window + shift).max(known_since), row, 1) - current;
        current + (previous as f64 * (start + window - time) as f64 / window as f64 + TIE) as u64
    }

    fn bucket(&self, debt_cap: Option<f64>, clock: impl Fn(Nanos) -> Nanos, loads: &mut Vec<u32>) {
        let (family, per_nano) = (self.shape.family, 1.0 / self.shape.interval());
        let traefik = (family == Family::TraefikBucket)
            .then(|| Traefik { rate: self.shape.rate(self.shape.refill), burst: None });
        let borrowed = traefik
            .as_ref()
            .map_or(0.0, |traefik| traefik.longest_wait().nanos() as f64 * per_nano);
        let lifetime = traefik.map(|traefik| traefik.lifetime().nanos() as Nanos);
        let load = |debt: f64, row: &Observation| {
            let cost = if family == Family::Queue { 1.0 } else { f64::from(row.cost) };
            whole((debt + cost - borrowed + 1.0 - TIE) as u64)
        };
        let (mut debt, mut charged_at, mut forgotten_at) = (0.0, LONG_AGO, LONG_AGO);
        let (first, mut debts_after) = (loads.len(), Vec::new());
        for row in self.rows {
            if let Some(lifetime) = lifetime {
                debt = if row.time >= forgotten_at { 0.0 } else { debt };
                forgotten_at = row.time - row.time % SECOND + lifetime;
            }
            let debt_at = |time| {
                let drained = (clock(time) - charged_at) as f64 * per_nano;
                // nginx counts whole thousandths of a request.
                let drained = if family == Family::NginxBucket {
                    (drained * 1e3 + TIE) as i64 as f64 / 1e3
                } else {
                    drained
                };
                (debt - drained).max(0.0)
            };
            loads.push(load(debt_at(row.time + self.shift(row)), row));
            if let Some(cap) = if row.accepted { Some(f64::INFINITY) } else { debt_cap } {
                (debt, charged_at) =
                    ((debt_at(row.time) + f64::from(row.cost)).min(cap), clock(row.time));
            }
            if self.jitter > 0 {
                debts_after.push(debt);
            }
        }
        // A rejected request may have come just after any that was accepted within the jitter.
        let mut peaks: VecDeque<(Nanos, f64)> = VecDeque::new();
        for ((row, debt), own) in self.rows.iter().zip(debts_after).zip(&mut loads[first..]).rev() {
            while peaks.pop_front_if(|(time, _)| *time > row.time + self.jitter).is_some() {}
            if row.accepted {
                let debt =
                    debt + (clock(row.time) - clock(row.time - self.jitter)) as f64 * per_nano;
                while peaks.pop_back_if(|(_, peak)| *peak <= debt).is_some() {}
                peaks.push_back((row.time, debt));
            } else if let Some((_, peak)) = peaks.front() {
                *own = load(*peak, row).max(*own);
            }
        }
    }

    fn in_flight(&mut self, loads: &mut Vec<u32>) {
        let accepted = self.rows.iter().filter(|row| row.accepted);
        let mut ends: Vec<_> = accepted.map(|row| row.time + row.duration.max(1)).collect();
        ends.sort_unstable();
        self.each(loads, |key, row, time, _| {
            (key.totals[row] - key.totals[0])
                .saturating_sub(ends.partition_point(|end| *end <= time) as u64)
        });
    }

    fn haproxy(&mut self, loads: &mut Vec<u32>) {
        let (window, expire) = (self.shape.window, self.shape.extra.unwrap_or(Nanos::MAX));
        let (mut start, mut known_since, mut last_seen) = (LONG_AGO, LONG_AGO, LONG_AGO);
        self.each(loads, |key, row, time, shift| {
            let now = time - shift;
            if now - last_seen >= expire || now - start >= 2 * window {
                (start, known_since) = (now - now % (2 * MILLISECOND), now);
            } else if now - start >= window {
                start += window;
            }
            last_seen = now;
            let shifted_start =
                start + window * (Nanos::from(time >= start + window) - Nanos::from(time < start));
            // The first window starts with its first request, so that edge is in no doubt.
            let edge_shift = if shifted_start <= known_since { -2 * MILLISECOND } else { shift };
            key.weighted(row, time, shifted_start, known_since, edge_shift)
        });
    }
}
