//! How long a client waits before it tries again.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Seed, Span};

/// How the wait changes from one retry to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backoff {
    Immediate,
    Constant,
    Exponential,
}

/// The random part of a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Jitter {
    None,
    /// From 0 to the wait.
    Full,
    /// From half the wait to all of it.
    Equal,
    /// The wait, plus up to `base`.
    Added,
    /// From `base` to three times the previous wait.
    Decorrelated,
    #[serde(skip)]
    UpToAQuarterLess,
    #[serde(skip)]
    UpTo100msMore,
    #[serde(skip)]
    AFifthEitherWay,
}

/// The waits before each of a request's retries.
#[derive(Clone, Debug, PartialEq)]
pub struct Waits {
    /// Before jitter. The last one repeats.
    each: Vec<Span>,
    base: Span,
    cap: Span,
    jitter: Jitter,
}

impl Waits {
    /// Each wait is `factor` times the one before; a factor of 0 means that there is no wait.
    pub fn new(base: Span, factor: f64, cap: Span, jitter: Jitter, attempts: u32) -> Self {
        let first = if factor == 0.0 { 0.0 } else { base.nanos() as f64 };
        let grow = |&wait: &f64| {
            (wait * factor > wait && wait < cap.nanos() as f64).then_some(wait * factor)
        };
        let each = std::iter::successors(Some(first), grow).take(attempts as usize);
        Self {
            each: each.map(|wait| Span::nearest(wait).min(cap)).collect(),
            base,
            cap,
            jitter: if factor == 0.0 && jitter == Jitter::Decorrelated {
                Jitter::None
            } else {
                jitter
            },
        }
    }

    pub fn is_random(&self) -> bool {
        self.jitter != Jitter::None
    }

    /// The wait after this many failures. `previous` is the wait before it, or zero.
    /// It is on the path of the `retries` benchmark.
    #[inline(always)]
    pub fn after(&self, failures: u32, previous: Span, seed: Seed) -> Span {
        let wait = self.each[(failures as usize).min(self.each.len()) - 1].nanos();
        let base = self.base.nanos();
        Span::from_nanos(match self.jitter {
            Jitter::None => wait,
            Jitter::Full => seed.below(wait),
            Jitter::Equal => wait - seed.below(wait / 2),
            Jitter::UpToAQuarterLess => wait - seed.below(wait / 4),
            Jitter::Added => wait.saturating_add(seed.below(base)),
            Jitter::UpTo100msMore => {
                wait.saturating_add(seed.below(100 * Span::MILLISECOND.nanos()))
            }
            Jitter::AFifthEitherWay => (wait - wait / 5).saturating_add(seed.below(wait / 5 * 2)),
            Jitter::Decorrelated => {
                let most = previous.nanos().max(base).saturating_mul(3);
                (base + seed.below(most - base)).min(self.cap.nanos())
            }
        })
    }

    /// The wait when a header has asked for one. Only `added` jitter applies to it.
    pub fn after_header(&self, asked: Span, seed: Seed) -> Span {
        let added = if self.jitter == Jitter::Added { seed.below(self.base.nanos()) } else { 0 };
        asked + Span::from_nanos(added)
    }
}
