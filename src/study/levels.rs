//! One key's level in one limit over time, read while a run is decided again.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::observe;
use super::replayer::{Replayed, Replayer};
use crate::engine::Record;
use crate::limiter::Level;
use crate::model::{Attempt, Error, Instant, Span};
use crate::policy::ReplicaId;
use crate::scenario::Scenario;

const EVEN_SAMPLES: u64 = 160;
const MOST_EDGES: usize = 200;

/// Which level to read: a limit's, on one replica, for the key of an attempt.
#[derive(Clone, Copy)]
pub struct LevelProbe {
    pub limit: usize,
    pub attempt: Attempt,
    pub replica: ReplicaId,
}

/// A level over a span of time. It is empty if the limit does not apply to the attempt.
#[derive(Default)]
pub struct LevelCurve {
    /// In time order. Each instant comes twice: before its attempts, and after them.
    pub levels: Vec<(Instant, Level)>,
    pub window_edges: Vec<Instant>,
}

struct Sampler<'a> {
    replayer: Replayer<'a>,
    probe: LevelProbe,
    end: Instant,
    unread: BTreeSet<Instant>,
    /// An instant that has been read before its attempts, and not yet after them.
    half_read: Option<Instant>,
    curve: LevelCurve,
}

impl Sampler<'_> {
    fn read(&mut self, now: Instant) -> Option<Level> {
        let LevelProbe { limit, attempt, replica } = self.probe;
        let level = self.replayer.level_on(replica, limit, &attempt, now)?;
        self.curve.levels.push((now, level));
        Some(level)
    }

    /// Takes every reading that comes before the attempts at `time`.
    fn read_until(&mut self, time: Instant) {
        loop {
            if let Some(now) = self.half_read.take_if(|now| *now < time)
                && let Some(edge) = self.read(now).and_then(|level| level.window_end)
            {
                self.add_edge(edge, now);
            }
            if self.half_read.is_some() || self.unread.first().is_none_or(|next| *next > time) {
                return;
            }
            self.half_read = self.unread.pop_first();
            self.half_read.and_then(|now| self.read(now));
        }
    }

    /// The level jumps at a window's edge, so it is read on both sides.
    fn add_edge(&mut self, edge: Instant, now: Instant) {
        let edges = &mut self.curve.window_edges;
        if now < edge && edge <= self.end && edges.len() < MOST_EDGES && edges.last() != Some(&edge)
        {
            edges.push(edge);
            let sides = [Instant::from_nanos(edge.nanos() - 1), edge];
            self.unread.extend(sides.into_iter().filter(|side| *side > now));
        }
    }
}

/// Reads the level evenly over the span, and at those of `times` that lie in it.
pub fn level_curve(
    scenario: &Scenario,
    policy: usize,
    probe: LevelProbe,
    span: &RangeInclusive<Instant>,
    times: impl Iterator<Item = Instant>,
) -> Result<LevelCurve, Error> {
    let (start, end) = (*span.start(), *span.end());
    let step = (end - start).nanos() / EVEN_SAMPLES;
    let even = (0..EVEN_SAMPLES).map(|sample| start + Span::from_nanos(step * sample));
    let mut sampler = Sampler {
        replayer: Replayer::new(scenario, &scenario.policies[policy]),
        probe,
        end,
        unread: even.chain([end]).chain(times.filter(|time| span.contains(time))).collect(),
        half_read: None,
        curve: LevelCurve::default(),
    };
    observe(scenario, policy, &mut |record: &Record| {
        if record.time <= end {
            sampler.read_until(record.time);

            sampler.replayer.send(Replayed::of_record(record), record.time);
        }
    })?;
    sampler.read_until(Instant::NEVER);
    Ok(sampler.curve)
}
