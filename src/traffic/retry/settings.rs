//! The settings of one layer of retries.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::backoff::{Backoff, Jitter, Waits};
use super::budget::{Budget, BudgetOptions};
use super::preset::{LongHeader, Preset, RetryDefaults};
use super::retryable::{Failure, Retryable};
use crate::model::{Error, Instant, Obey, RateLimitHeaders, Seed, Span};

/// How a client, or one layer in it, tries again after a failure.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetryOptions {
    /// A real client's defaults, which the other keys override.
    preset: Option<Preset>,
    /// The most attempts for one request, counting the first.
    attempts: Option<NonZeroU32>,
    backoff: Option<Backoff>,
    /// The first wait. The default is 1s.
    base: Option<Span>,
    /// The default is 2.
    factor: Option<f64>,
    /// The longest backoff.
    cap: Option<Span>,
    jitter: Option<Jitter>,
    /// No retry leaves later than this after the layer began on the request.
    deadline: Option<Span>,
    /// Whether all of the client's requests are held during a wait.
    pause: bool,
    /// The HTTP statuses that are retried, with or without a header.
    statuses: Option<Vec<u16>>,
    /// The HTTP methods that are retried.
    methods: Option<Vec<String>>,
    /// The longest wait that a header may ask for. A longer one is cut to this.
    retry_after_cap: Option<Span>,
    budget: Option<BudgetOptions>,
}

impl RetryOptions {
    /// A setting that the others leave without effect.
    pub fn idle_setting(&self) -> Option<&'static str> {
        let is_immediate =
            self.backoff == Some(Backoff::Immediate) && self.jitter != Some(Jitter::Added);
        let grows = self.backoff.is_none_or(|backoff| backoff == Backoff::Exponential);
        let settings = [
            ("factor", self.factor.is_some() && !grows),
            ("base", self.base.is_some() && is_immediate),
            ("jitter", self.jitter.is_some_and(|jitter| jitter != Jitter::None) && is_immediate),
        ];
        settings.into_iter().find(|(_, is_idle)| *is_idle).map(|(name, _)| name)
    }

    /// Whether it asks for a jitter that a header's wait would replace.
    pub fn has_replaceable_jitter(&self) -> bool {
        self.jitter.is_some_and(|jitter| !matches!(jitter, Jitter::None | Jitter::Added))
    }
}

/// One layer of retries, with every default filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub attempts: u32,
    pub deadline: Option<Span>,
    pub pause: bool,
    pub retryable: Retryable,
    pub budget: Option<Budget>,
    /// The headers that this layer reads.
    pub obey: Vec<Obey>,
    pub has_header_cap: bool,
    long_header: LongHeader,
    waits: Waits,
    throttled_waits: Option<Waits>,
}

impl Retry {
    /// For all layers together.
    pub const MAX_ATTEMPTS: u32 = 1_000_000;

    /// `obey` is the group's setting, which replaces the preset's.
    pub fn new(options: &RetryOptions, obey: Option<&[Obey]>) -> Result<Self, Error> {
        let defaults = RetryDefaults::of(options.preset);
        let attempts = options.attempts.map(NonZeroU32::get).or(defaults.attempts);
        let attempts = attempts.ok_or_else(|| {
            Error::new("`retry` needs `attempts`")
                .help("add attempts = 3, which means the first try and two retries")
        })?;
        if attempts > Self::MAX_ATTEMPTS {
            return Err(Error::new("`retry.attempts` is at most 1,000,000"));
        }
        // A `base` asks for a wait, even under a preset that has none.
        let backoff = options.backoff.or(options.base.map(|_| Backoff::Exponential));
        let factor = match (backoff.unwrap_or(defaults.backoff), options.factor.unwrap_or(2.0)) {
            (Backoff::Immediate, _) => 0.0,
            (Backoff::Constant, _) => 1.0,
            (Backoff::Exponential, factor @ 1.0..=1e6) => factor,
            _ => return Err(Error::new("`retry.factor` is from 1 to 1000000")),
        };
        let cap = options.cap.or(defaults.cap).unwrap_or(Span::from_nanos(u64::MAX));
        let jitter = options.jitter.unwrap_or(defaults.jitter);
        let waits_from =
            |base| Waits::new(options.base.unwrap_or(base), factor, cap, jitter, attempts);
        let budget = match (&options.budget, defaults.budget) {
            (None, None) => None,
            (written, spending) => Some(Budget::new(
                &written.clone().unwrap_or_default(),
                spending.unwrap_or_default(),
            )?),
        };
        let preset_obeys = if defaults.obeys_retry_after { &[Obey::RetryAfter][..] } else { &[] };
        Ok(Self {
            attempts,
            deadline: options.deadline,
            pause: options.pause,
            retryable: (defaults.retryable)
                .with(options.statuses.as_deref(), options.methods.as_deref())?,
            budget,
            obey: obey.unwrap_or(preset_obeys).to_vec(),
            has_header_cap: options.retry_after_cap.is_some(),
            long_header: options.retry_after_cap.map_or(defaults.long_header, LongHeader::CutsTo),
            waits: waits_from(defaults.base),
            throttled_waits: defaults.throttled_base.map(waits_from),
        })
    }

    pub fn is_random(&self) -> bool {
        self.waits.is_random()
    }

    /// The wait that the first of the obeyed headers asks for.
    #[inline]
    pub(super) fn asked_wait(&self, headers: &RateLimitHeaders, now: Instant) -> Option<Span> {
        let time = self.obey.iter().find_map(|header| match header {
            Obey::RetryAfter => headers.retry_after,
            Obey::Reset => headers.reset,
            Obey::Remaining => None,
        });
        Some(time?.read_at(now) - now)
    }

    /// The wait when a header asks for one, or `None` if that is too long for this client.
    pub(super) fn wait_as_asked(&self, asked: Span, seed: Seed) -> Option<Span> {
        let wait = match self.long_header {
            LongHeader::GivesUpAbove(most) if asked > most => return None,
            LongHeader::CutsTo(most) => asked.min(most),
            _ => asked,
        };
        Some(self.waits.after_header(wait, seed))
    }

    #[inline]
    pub(super) fn waits_after(&self, failure: Failure) -> &Waits {
        match &self.throttled_waits {
            Some(waits) if failure.is_throttling() => waits,
            _ => &self.waits,
        }
    }
}
