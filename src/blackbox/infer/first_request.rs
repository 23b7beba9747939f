//! The loads in windows that a key's first request opens.
//!
//! Near a window's end, jitter may hide which request opened the next one. So each window has an
//! earliest and a latest first row, until an acceptance that follows a rejection settles it.

use super::series::{LONG_AGO, Nanos, Observation};
use super::shape::Shape;
use super::size::{BLOCKED, whole};

/// What is known of one window.
#[derive(Clone, Copy)]
struct WindowBounds {
    /// The rows that may have opened it.
    earliest: usize,
    latest: usize,
    /// The times between which it ends.
    may_end: Nanos,
    must_end: Nanos,
}

/// `totals` has the cost that was charged before each row.
pub fn loads(
    rows: &[Observation],
    totals: &[u64],
    shape: &Shape,
    jitter: Nanos,
    loads: &mut Vec<u32>,
) {
    let Shape { window: length, counts_rejected, extra: block, .. } = *shape;
    let mut window = WindowBounds { earliest: 0, latest: 0, may_end: LONG_AGO, must_end: LONG_AGO };
    let mut previous = window;
    // The rejection that shows the window to be full.
    let mut refusal: Option<Observation> = None;
    let (mut last_accepted, mut closed_until) = (LONG_AGO, LONG_AGO);
    for (position, row) in rows.iter().enumerate() {
        let has_reopened = refusal.is_some_and(|refusal| {
            row.accepted
                && row.time >= refusal.time + jitter
                && (counts_rejected || row.cost >= refusal.cost)
        });
        // The full window may be the previous one, which ends sooner.
        let is_refusal_early = refusal.is_some_and(|refusal| refusal.time < previous.must_end);
        if has_reopened && !is_refusal_early {
            closed_until = window.may_end;
        }
        let is_too_soon = row.accepted && row.time < closed_until;
        let surely_opens =
            has_reopened || row.time >= window.must_end && (row.accepted || counts_rejected);
        if surely_opens || row.accepted && row.time >= window.may_end {
            let (mut latest, mut latest_start) = (position, row.time);
            previous = WindowBounds {
                earliest: if is_refusal_early { previous.earliest } else { window.earliest },
                ..window
            };
            if surely_opens {
                previous.must_end = previous.must_end.min(row.time + jitter);
            } else {
                latest = rows.partition_point(|row| row.time < window.must_end);
                let before = rows[latest - 1].time;
                let next = rows.get(latest).filter(|next| next.time < before + length + jitter);
                latest_start = next.map_or(before, |next| next.time);
            }
            window = WindowBounds {
                earliest: position,
                latest,
                may_end: row.time + length - jitter,
                must_end: latest_start + length + jitter,
            };
            refusal = None;
        }
        let first = match row.accepted {
            true => window.latest.min(position),
            false if row.time < previous.must_end => previous.earliest,
            false if row.time < window.must_end => window.earliest,
            false => position,
        };
        let is_blocked =
            block.is_some() && !row.accepted && (refusal.is_some() && row.time < window.must_end);
        let load = whole(totals[position] - totals[first] + u64::from(row.cost));
        loads.push(if is_too_soon || is_blocked { BLOCKED } else { load });
        if row.accepted {
            last_accepted = row.time;
            refusal.take_if(|_| is_refusal_early);
        } else if row.time >= previous.must_end || row.time >= last_accepted + jitter {
            if let (None, Some(block)) = (refusal, block) {
                (window.may_end, window.must_end) =
                    (row.time + block - jitter, row.time + block + jitter);
            }
            if refusal.is_none_or(|refusal| row.cost < refusal.cost && !counts_rejected) {
                refusal = Some(*row);
            }
        }
    }
}
