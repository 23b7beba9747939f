//! Circuit breakers: clients that stop sending after repeated failures.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::sharing::{KeyLookup, Senders};
use crate::limiter::PerKey;
use crate::model::{Attempt, Error, Field, Instant, RequestId, Span};

/// A circuit breaker: after repeated failures, requests fail at once without being sent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Breaker {
    /// It opens when this many of the last `of` attempts have failed.
    after: NonZeroU32,
    /// How many attempts it remembers. The default is `after`, which means failures in a row.
    of: Option<NonZeroU32>,
    /// How long it stays open before it lets one probe through.
    #[serde(rename = "for")]
    open_for: Span,
    /// Which clients share one breaker. The default is `client`.
    pub key: Option<Field>,
}

impl Breaker {
    const MAX_REMEMBERED: u32 = 1_000_000;

    fn remembered(&self) -> u32 {
        self.of.unwrap_or(self.after).get()
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.remembered() < self.after.get() {
            let error =
                Error::new("this breaker would never open, since `of` is less than `after`");
            return Err(
                error.help("to open on 5 failures in 20 attempts, write after = 5, of = 20")
            );
        }
        if self.remembered() > Self::MAX_REMEMBERED {
            return Err(Error::new("a breaker remembers at most 1,000,000 attempts")
                .help("lower `after` and `of`"));
        }
        if self.open_for == Span::ZERO {
            return Err(Error::new("a breaker's `for` must be above zero")
                .help("write how long it stays open, such as for = \"30s\""));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Closed,
    Open {
        until: Instant,
    },
    /// Open, with this attempt on its way as the probe.
    Probing {
        request: RequestId,
        number: u32,
    },
}

impl Position {
    fn probing(attempt: &Attempt) -> Self {
        Self::Probing { request: attempt.request_id(), number: attempt.number }
    }
}

#[derive(Default)]
struct Circuit {
    position: Position,
    outcomes: u64,
    /// Where the remembered failures stand among the outcomes, oldest first.
    failures: VecDeque<u64>,
}

/// The state of every breaker in a group.
pub struct Breakers<'a> {
    settings: &'a Breaker,
    key: KeyLookup<'a>,
    circuits: PerKey<Circuit>,
}

impl<'a> Breakers<'a> {
    pub fn new(settings: &'a Breaker, senders: Senders<'a>) -> Self {
        Self { settings, key: senders.lookup(settings.key.as_ref()), circuits: PerKey::default() }
    }

    /// Whether the attempt may leave now. The first to leave an open breaker is its probe.
    pub fn lets_out(&mut self, attempt: &Attempt, now: Instant) -> bool {
        let circuit = self.circuits.entry(self.key.index(attempt));
        match circuit.position {
            Position::Closed => true,
            Position::Open { until } if until <= now => {
                circuit.position = Position::probing(attempt);
                true
            }
            Position::Open { .. } | Position::Probing { .. } => false,
        }
    }

    pub fn record_success(&mut self, attempt: &Attempt) {
        let circuit = self.circuits.entry(self.key.index(attempt));
        circuit.outcomes += 1;
        if circuit.position == Position::probing(attempt) {
            circuit.position = Position::Closed;
        }
    }

    pub fn record_failure(&mut self, attempt: &Attempt, now: Instant) {
        let circuit = self.circuits.entry(self.key.index(attempt));
        let opens = if circuit.position == Position::Closed {
            circuit.outcomes += 1;
            let forgotten = circuit.outcomes.saturating_sub(self.settings.remembered().into());
            while circuit.failures.pop_front_if(|failure| *failure <= forgotten).is_some() {}
            circuit.failures.push_back(circuit.outcomes);
            circuit.failures.len() >= self.settings.after.get() as usize
        } else {
            circuit.position == Position::probing(attempt)
        };
        if opens {
            circuit.position = Position::Open { until: now + self.settings.open_for };
            circuit.failures.clear();
        }
    }
}
