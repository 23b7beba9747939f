//! The plain loop's pacers and breakers.

use crate::differential::SECOND;

/// A pacer's whole rate, in parts that it can be halved into.
const FULL_RATE: u128 = 1 << 48;

/// A token bucket that is moved forward one second at a time. If it adapts, a cut halves its rate,
/// and both its increase and its lowest rate are an eighth of the whole.
#[derive(Clone, Copy, Default)]
pub struct Pacer {
    at: u64,
    /// A token is `FULL_RATE` times the interval.
    lacking: u128,
    slowed_by: u128,
    cut_at: u64,
}

impl Pacer {
    fn next_increase(&self) -> u64 {
        self.at + SECOND - (self.at - self.cut_at) % SECOND
    }

    fn advance(&mut self, to: u64) {
        while self.at < to {
            let increase = if self.slowed_by > 0 { self.next_increase() } else { u64::MAX };
            let next = increase.min(to);
            let refill = u128::from(next - self.at) * (FULL_RATE - self.slowed_by);
            (self.at, self.lacking) = (next, self.lacking.saturating_sub(refill));
            if next == increase {
                self.slowed_by = self.slowed_by.saturating_sub(FULL_RATE / 8);
            }
        }
    }

    pub fn ready_at(mut self, (interval, burst): (u64, u64), now: u64) -> u64 {
        self.advance(now);
        let mut ready = now;
        loop {
            let missing =
                self.lacking.saturating_sub(FULL_RATE * u128::from(interval * (burst - 1)));
            if missing == 0 {
                return ready.max(self.at);
            }
            ready = self.at + missing.div_ceil(FULL_RATE - self.slowed_by) as u64;
            if self.slowed_by == 0 || ready <= self.next_increase() {
                return ready;
            }
            self.advance(self.next_increase());
        }
    }

    pub fn take(&mut self, interval: u64, at: u64) {
        self.advance(at);
        self.lacking += FULL_RATE * u128::from(interval);
    }

    pub fn cut(&mut self, left: u64, now: u64) {
        if left >= self.cut_at {
            self.advance(now);
            let rate = (FULL_RATE - self.slowed_by).div_ceil(2).max(FULL_RATE / 8);
            (self.slowed_by, self.cut_at) = (FULL_RATE - rate, now);
        }
    }
}

#[derive(Default)]
pub struct Breaker {
    /// Whether each attempt failed.
    history: Vec<bool>,
    open_until: Option<u64>,
    probe: Option<u64>,
}

impl Breaker {
    /// `name` is unique to the attempt.
    pub fn lets_out(&mut self, name: u64, now: u64) -> bool {
        let is_probe = self.probe.is_none() && self.open_until.is_some_and(|until| until <= now);
        if is_probe {
            self.probe = Some(name);
        }
        is_probe || self.open_until.is_none()
    }

    pub fn hear(
        &mut self,
        (after, of, length): (usize, usize, u64),
        name: u64,
        failed: bool,
        now: u64,
    ) {
        if self.probe == Some(name) {
            *self = Self { open_until: failed.then_some(now + length), ..Self::default() };
        } else if self.open_until.is_none() {
            self.history.push(failed);
            if self.history.iter().rev().take(of).filter(|failed| **failed).count() >= after {
                self.open_until = Some(now + length);
            }
        }
    }
}
