//! A log's requests with more clients, or at another speed. The copies are made as they are needed.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::interface::RequestSource;
use crate::logs::Log;
use crate::model::{ClientId, Instant, Request, Seed, Span};
use crate::traffic::growth::Growth;

const LEAST_TAKEN_AT_ONCE: usize = 1_024;

/// The requests of a log's clients and of their copies, in order of time.
pub struct Grown<'a, S> {
    /// The whole log at its own times.
    originals: S,
    copier: Copier<'a>,
    active: Range<Instant>,
    /// Sorted. Those from `sent` up to `settled` can no longer be overtaken by a later original's copy.
    pending: Vec<Request>,
    sent: usize,
    settled: usize,
    has_ended: bool,
}

struct Copier<'a> {
    log: &'a Log,
    growth: Growth,
    seed: Seed,
    /// For a `scale` with a fraction, whether each named client is in the last copy.
    in_last_copy: Option<Vec<bool>>,
    /// Offsets are a whole number of these, so that whole-second timestamps stay whole.
    tick: Span,
}

impl<'a> Copier<'a> {
    fn new(log: &'a Log, growth: Growth, seed: Seed) -> Self {
        let in_last_copy = (growth.scale.fract() > 0.0).then(|| {
            let clients = log.clients.dictionary.len() as usize;
            let least = usize::from(growth.copies() == 1);
            let chosen = ((clients as f64 * growth.scale.fract()).round() as usize).max(least);
            // The order is the same for every fraction, so a larger one only adds clients.
            let mut ranks = Vec::from_iter(0..clients);
            ranks.shuffle(&mut seed.named("sample").stream());
            ranks.into_iter().map(|rank| rank < chosen).collect()
        });
        let tick = log.summary.resolution.max(Span::MILLISECOND);
        Self { log, growth, seed, in_last_copy, tick }
    }

    /// A request with no client is copied and moved on its own.
    fn copy(&self, original: Request, copy: u32) -> Option<Request> {
        let named = self.log.clients.dictionary.len();
        let sender = u64::from(original.client.0)
            + if original.client.0 == named { u64::from(original.row) } else { 0 };
        let draw = self.seed.numbered(copy.into()).numbered(sender);
        if let Some(chosen) =
            self.in_last_copy.as_ref().filter(|_| copy + 1 == self.growth.copies())
        {
            let by_chance = || {
                (draw.numbered(0).below(1 << 32) as f64)
                    < self.growth.scale.fract() * 2_f64.powi(32)
            };
            chosen.get(original.client.index()).copied().unwrap_or_else(by_chance).then_some(())?;
        }
        let ticks = if copy == 0 { 0 } else { Growth::LONGEST_OFFSET.nanos() / self.tick.nanos() };
        Some(Request {
            wanted: original.wanted + Span::from_nanos(draw.below(ticks + 1) * self.tick.nanos()),
            client: ClientId(original.client.0 + copy * (named + 1)),
            ..original
        })
    }
}

impl<'a, S: RequestSource> Grown<'a, S> {
    /// `seed` must be the same for all the groups of one log, so that a client's copy moves as one.
    pub fn new(
        originals: S,
        log: &'a Log,
        growth: Growth,
        active: Range<Instant>,
        seed: Seed,
    ) -> Self {
        let copier = Copier::new(log, growth, seed);
        Self {
            originals,
            copier,
            active,
            pending: Vec::new(),
            sent: 0,
            settled: 0,
            has_ended: false,
        }
    }

    /// Takes about as many as are waiting, so that each request is sorted only a few times.
    fn take_more(&mut self) {
        self.pending.drain(..std::mem::take(&mut self.sent));
        let copies = self.copier.growth.copies();
        let enough = (self.pending.len() / copies as usize).max(LEAST_TAKEN_AT_ONCE);
        let mut originals = Vec::with_capacity(enough);
        self.originals.fill(&mut originals, enough);
        for copy in 0..copies {
            self.pending.extend(originals.iter().filter_map(|it| self.copier.copy(*it, copy)));
        }
        self.pending.sort_by_key(|request| request.wanted);
        self.has_ended = originals.is_empty();
        let latest = originals.last().map_or(Instant::NEVER, |request| request.wanted);
        self.settled = self.pending.partition_point(|request| request.wanted < latest);
    }
}

impl<S: RequestSource> RequestSource for Grown<'_, S> {
    fn fill(&mut self, requests: &mut Vec<Request>, enough: usize) {
        while requests.len() < enough && (self.sent < self.settled || !self.has_ended) {
            if self.sent == self.settled {
                self.take_more();
            }
            let end = self.settled.min(self.sent + enough - requests.len());
            let Copier { log, growth, .. } = self.copier;
            let replayed = self.pending[self.sent..end].iter().map(|request| Request {
                wanted: growth.replayed_time(log, request.wanted),
                ..*request
            });
            requests.extend(replayed.filter(|request| self.active.contains(&request.wanted)));
            self.sent = end;
        }
    }
}
