//! The load of each request: the least size of limit at which it passes, given the decisions
//! that were really made before it.
//!
//! Loads do not depend on the size, so one pass over a log tries every size at once. They only
//! propose settings; the real models in `limiter` have the last word.
//!
//! Under jitter, each request gets the benefit of the doubt: an accepted one has the least load
//! that it could have met, and a rejected one the greatest.

use std::ops::Range;

use super::round::{MILLISECOND, SECOND};
use super::series::{Jittered, Nanos, Observation};
use super::shape::{Family, Shape};
use crate::limiter::Traefik;

/// The load of a request that no size would pass.
pub const BLOCKED: u32 = u32::MAX;
const LONG_AGO: Nanos = Nanos::MIN / 2;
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

fn whole(load: u64) -> u32 {
    load.min(u64::from(BLOCKED - 1)) as u32
}

impl<'a> Key<'a> {
    fn new(data: &'a Jittered, shape: &'a Shape, rows: Range<usize>) -> Self {
        let totals = &data.series.totals(shape.counts_rejected)[rows.start..=rows.end];
        Self { rows: &data.series.rows[rows], totals, shape, jitter: data.jitter, cursors: [0; 4] }
    }

    fn loads(mut self, debt_cap: Option<f64>, loads: &mut Vec<u32>) {
        let window = self.shape.window;
        match self.shape.family {
            Family::Bucket | Family::NginxBucket | Family::TraefikBucket | Family::Queue => {
                self.bucket(debt_cap, |time| time, loads)
            }
            Family::StepBucket => self.bucket(debt_cap, |time| time - time % window, loads),
            Family::Quota => self.each(loads, |key, row, _, _| key.totals[row] - key.totals[0]),
            Family::SlidingLog => {
                self.each(loads, |key, row, time, _| key.charged_since(time - window + 1, row, 0))
            }
            Family::ClockWindow => {
                self.each(loads, |key, row, time, shift| {
                    key.charged_since(time - time % window + shift, row, 0)
                });
            }
            Family::SlidingWindow => {
                self.each(loads, |key, row, time, shift| {
                    key.weighted(row, time, time - time % window, LONG_AGO, shift)
                });
            }
            Family::HaproxyWindow => self.haproxy(loads),
            Family::FirstRequestWindow => self.first_request(loads),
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
        let (per_nano, is_queue) =
            (1.0 / self.shape.interval(), self.shape.family == Family::Queue);
        let (mut longest_wait, mut lifetime) = (0, None);
        if self.shape.family == Family::TraefikBucket {
            let traefik = Traefik { rate: self.shape.rate(self.shape.refill), burst: None };
            (longest_wait, lifetime) = (
                traefik.longest_wait().nanos() as Nanos,
                Some(traefik.lifetime().nanos() as Nanos),
            );
        }
        let borrowed = longest_wait as f64 * per_nano;
        let (mut debt, mut charged_at, mut forgotten_at) = (0.0, LONG_AGO, LONG_AGO);
        loads.extend(self.rows.iter().map(|row| {
            if let Some(lifetime) = lifetime {
                debt = if row.time >= forgotten_at { 0.0 } else { debt };
                forgotten_at = row.time - row.time % SECOND + lifetime;
            }
            let debt_at = |time| (debt - (clock(time) - charged_at) as f64 * per_nano).max(0.0);
            let cost = f64::from(row.cost);
            let load = debt_at(row.time + self.shift(row)) + if is_queue { 1.0 } else { cost };
            if let Some(cap) = if row.accepted { Some(f64::INFINITY) } else { debt_cap } {
                (debt, charged_at) = ((debt_at(row.time) + cost).min(cap), clock(row.time));
            }
            whole((load - borrowed + 1.0 - TIE) as u64)
        }));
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

    /// Near a window's end it may be unknown which request opened the next one, so each window
    /// has an earliest and a latest first row. An acceptance after a rejection settles it.
    fn first_request(&self, loads: &mut Vec<u32>) {
        let (rows, jitter, Shape { window, counts_rejected, extra: block, .. }) =
            (self.rows, self.jitter, *self.shape);
        let (mut earliest, mut latest, mut previous_earliest) = (0, 0, 0);
        let (mut may_end, mut must_end, mut previous_must_end) = (LONG_AGO, LONG_AGO, LONG_AGO);
        let mut refusal: Option<Observation> = None;
        for (position, row) in rows.iter().enumerate() {
            let shows_new_window = |refusal: &Observation| {
                row.accepted
                    && row.time >= refusal.time + jitter
                    && (counts_rejected || row.cost >= refusal.cost)
            };
            let reopened = refusal.filter(shows_new_window);
            let is_too_soon = reopened
                .is_some_and(|refusal| row.time < may_end && refusal.time >= previous_must_end);
            let is_sure =
                reopened.is_some() || row.time >= must_end && (row.accepted || counts_rejected);
            if is_sure || row.accepted && row.time >= may_end {
                let after_end = || rows.partition_point(|row| row.time < must_end);
                (previous_earliest, earliest, latest) =
                    (earliest, position, if is_sure { position } else { after_end() });
                let mut latest_start = row.time;
                if !is_sure {
                    let before = rows[latest - 1].time;
                    let next = rows.get(latest).filter(|next| next.time < before + window + jitter);
                    latest_start = next.map_or(before, |next| next.time);
                }
                previous_must_end =
                    if is_sure { must_end.min(row.time + jitter) } else { must_end };
                (may_end, must_end) = (row.time + window - jitter, latest_start + window + jitter);
                refusal = None;
            }
            let first = match row.accepted {
                true => latest.min(position),
                false if row.time < previous_must_end => previous_earliest,
                false if row.time < must_end => earliest,
                false => position,
            };
            let is_blocked =
                block.is_some() && refusal.is_some() && !row.accepted && row.time < must_end;
            let load = whole(self.totals[position] - self.totals[first] + u64::from(row.cost));
            loads.push(if is_too_soon || is_blocked { BLOCKED } else { load });
            if row.accepted
                || row.time < rows[earliest].time + jitter && row.time < previous_must_end
            {
                continue;
            }
            if let (None, Some(block)) = (refusal, block) {
                (may_end, must_end) = (row.time + block - jitter, row.time + block + jitter);
            }
            if refusal.is_none_or(|refusal| row.cost < refusal.cost && !counts_rejected) {
                refusal = Some(*row);
            }
        }
    }
}
