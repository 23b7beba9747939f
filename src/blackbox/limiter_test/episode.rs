//! Makes short runs of requests that are aimed at the instants where a policy's answer changes.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::blackbox::keyed_policy::{
    KeyedPolicy, KeyedRequest, KeyedRun, NANOS_PER_MS, Prediction,
};
use crate::model::{Instant, Stream};

pub const DAY_MS: u64 = 86_400_000;
/// 2026-09-22T00:00:00Z, where each limiter's clock starts.
pub const START_MS: u64 = 20_718 * DAY_MS;
/// No request is later than this, in the year 2216.
const END_MS: u64 = 90_000 * DAY_MS;
/// Idle spells after which a clock of 31 or 32 bits has wrapped, in nanoseconds, microseconds or
/// milliseconds, and others after which a store may have dropped a key.
const LONG_IDLES_MS: [u64; 12] = [
    2_148,
    4_295,
    65_536,
    2_147_484,
    4_294_968,
    1 << 31,
    1 << 31,
    1 << 32,
    3_600_000,
    DAY_MS,
    31 * DAY_MS,
    110 * DAY_MS,
];

/// What stays the same from one episode to the next.
#[derive(Clone, Copy)]
pub struct EpisodeSettings<'a> {
    pub policy: &'a KeyedPolicy,
    pub max_cost: u32,
    pub tolerance_ms: u64,
}

/// A few keys' requests, from idle.
pub struct Episode<'a> {
    settings: EpisodeSettings<'a>,
    run: KeyedRun<'a>,
    random: &'a mut Stream,
    trace: Vec<KeyedRequest>,
    most: usize,
    now: u64,
    /// The least cost of a request.
    min_cost: u32,
    /// For each of the few keys, its last request's time and what the policy did with it.
    last: Vec<Option<(u64, Prediction)>>,
}

fn ceil_ms(time: Instant) -> u64 {
    time.nanos().div_ceil(NANOS_PER_MS)
}

impl<'a> Episode<'a> {
    /// An episode of at most `most` requests, with keys from 0, soon after `START_MS`.
    pub fn new(mut settings: EpisodeSettings<'a>, random: &'a mut Stream, most: usize) -> Self {
        let keys = *[1, 1, 1, 2, 2, 4].choose(random).expect("it is not empty");
        let max_cost = settings.max_cost;
        let (min_cost, max_cost) = *[(max_cost, max_cost), (1, max_cost), (1, max_cost), (1, 1)]
            .choose(random)
            .expect("it is not empty");
        settings.max_cost = max_cost;
        let run = settings.policy.start();
        let mut episode = Self {
            settings,
            run,
            random,
            trace: Vec::new(),
            most,
            now: START_MS,
            min_cost,
            last: vec![None; keys],
        };
        if episode.random.random() {
            let (window, _) = episode.some_rate();
            episode.now += episode.random.random_range(0..window);
        }
        episode
    }

    /// Each move waits for a telling instant, and then sends one key's requests.
    pub fn moves(mut self, moves: usize) -> Vec<KeyedRequest> {
        for done in 0..moves {
            let key = self.random.random_range(0..self.last.len());
            if done > 0 {
                self.wait(key);
            }
            self.act(key);
        }
        self.trace
    }

    /// One key reaches its limit, and comes back after many others have come. Half the time they
    /// spend all they can too, which shows keys that share a counter.
    pub fn crowd(mut self, keys: u32, each_fills: bool) -> Vec<KeyedRequest> {
        self.fill(0, true);
        let filled = self.trace.len();
        let share =
            ((self.most - filled) / keys as usize).saturating_sub(1).clamp(1, filled.max(1));
        for key in 1..=keys {
            for _ in 0..if each_fills { share } else { 1 } {
                self.send(key as usize, self.settings.max_cost);
            }
        }
        self.fill(0, true);
        self.trace
    }

    /// One limit's window and the interval between its requests, in milliseconds.
    fn some_rate(&mut self) -> (u64, f64) {
        let rate = self
            .settings
            .policy
            .rules
            .limits
            .choose(self.random)
            .and_then(|limit| limit.algorithm.rate());
        rate.map_or((60_000, 1_000.0), |rate| {
            (rate.window().nanos().div_ceil(NANOS_PER_MS), 1e3 / rate.per_second())
        })
    }

    fn ready_at(&self, key: usize) -> Option<u64> {
        let (then, prediction) = self.last[key].as_ref()?;
        Some(then + prediction.wait?.nanos().div_ceil(NANOS_PER_MS))
    }

    fn wait(&mut self, key: usize) {
        let ((window, interval), now) = (self.some_rate(), self.now);
        let level = self.last[key]
            .as_ref()
            .and_then(|(_, prediction)| prediction.levels.choose(self.random).copied());
        let target =
            match self.random.random_range(0..16) {
                0..3 => self.ready_at(key),
                3..5 => level.and_then(|level| level.full_at).map(ceil_ms),
                5..7 => level.and_then(|level| level.window_end).map(ceil_ms),
                7 => self.trace.choose(self.random).map(|earlier| earlier.unix_ms + window),
                8 => Some(now + window * self.random.random_range(1..=3)),
                9 => Some(now.next_multiple_of(
                    *[1_000, window].choose(self.random).expect("it is not empty"),
                )),
                10 => LONG_IDLES_MS.choose(self.random).map(|idle| now + idle),
                11 => Some(now),
                12 => Some(now + self.random.random_range(0..=3 * window)),
                _ => None,
            };
        self.now = match target.filter(|target| *target >= now) {
            Some(target) => self.near(target),
            None if self.random.random() => now + self.random.random_range(0..=window),
            None => {
                now + (interval * f64::from(self.random.random_range(1..=6)) / 2.0).ceil() as u64
            }
        };
    }

    /// The instant itself, or the nearest one on either side that the tolerance does not excuse.
    fn near(&mut self, target: u64) -> u64 {
        let tolerance = self.settings.tolerance_ms;
        let choices = [target.saturating_sub(tolerance + 1), target, target + tolerance.max(1)];
        choices[self.random.random_range(0..3)].max(self.now)
    }

    fn act(&mut self, key: usize) {
        match self.random.random_range(0..12) {
            0..2 => self.repeat(key, 1, 0),
            2 => {
                let count = self.random.random_range(2..=5);
                self.repeat(key, count, 0);
            }
            3..5 => self.fill(key, false),
            5..9 => self.fill(key, true),
            9 => {
                self.fill(key, true);
                let (count, gap) = (self.random.random_range(1..=8), self.some_gap());
                self.repeat(key, count, gap);
            }
            10 => {
                let (count, gap) = (self.random.random_range(2..=20), self.some_gap());
                self.repeat(key, count, gap);
            }
            _ => {
                // Staying at the limit lets a small error in the rate add up.
                for _ in 0..1 << self.random.random_range(1..6) {
                    self.fill(key, true);
                    self.now = self.ready_at(key).map_or(self.now, |ready| self.near(ready));
                }
            }
        }
    }

    fn some_gap(&mut self) -> u64 {
        let (_, interval) = self.some_rate();
        (interval * [0.0, 0.1, 0.4, 0.9, 1.0, 1.5].choose(self.random).expect("it is not empty"))
            .ceil() as u64
    }

    fn repeat(&mut self, key: usize, count: usize, gap: u64) {
        for done in 0..count {
            self.now += if done > 0 { gap } else { 0 };
            let cost = self.random.random_range(self.min_cost..=self.settings.max_cost);
            self.send(key, cost);
        }
    }

    /// Spends exactly what is left, in one millisecond, and may then ask for one more.
    fn fill(&mut self, key: usize, overflows: bool) {
        let mut left = None;
        while left != Some(0) || overflows {
            let cost = self.random.random_range(self.min_cost..=self.settings.max_cost);
            let cost = left.map_or(cost, |left: u64| left.clamp(1, cost.into()) as u32);
            left = match self.send(key, cost) {
                Some(prediction) if prediction.accepted => {
                    prediction.levels.iter().map(|level| level.remaining).min()
                }
                _ => None,
            };
            if left.is_none() {
                return;
            }
        }
    }

    fn send(&mut self, key: usize, cost: u32) -> Option<Prediction> {
        // Within the tolerance of an edge, two right limiters may count a request in different
        // windows, and nothing shows until later.
        let tolerance = self.settings.tolerance_ms;
        let levels = self.last.iter().flatten().flat_map(|(_, prediction)| &prediction.levels);
        for edge in levels.filter_map(|level| level.window_end).map(ceil_ms) {
            if (edge - tolerance..edge + tolerance).contains(&self.now) {
                self.now = edge + tolerance;
            }
        }
        if self.trace.len() >= self.most || self.now > END_MS {
            self.now = self.now.min(END_MS + 1);
            return None;
        }
        let probe = KeyedRequest { unix_ms: self.now, key: key as u32, cost };
        let prediction = self.run.decide(probe);
        self.trace.push(probe);
        if let Some(last) = self.last.get_mut(key) {
            *last = Some((self.now, prediction.clone()));
        }
        Some(prediction)
    }
}
