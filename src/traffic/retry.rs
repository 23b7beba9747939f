//! How long a client waits before it tries again, when no header tells it.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::retryable::{Retryable, Statuses};
use crate::model::{Error, Seed, Span};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetryOptions {
    /// A real client's defaults, which the other keys override.
    pub preset: Option<Preset>,
    /// The most attempts for one request, counting the first.
    attempts: Option<NonZeroU32>,
    backoff: Option<Backoff>,
    /// The first wait. The default is 1s.
    base: Option<Span>,
    /// The default is 2.
    factor: Option<f64>,
    /// The longest backoff.
    cap: Option<Span>,
    pub jitter: Option<Jitter>,
    /// No retry leaves later than this after the request was wanted.
    deadline: Option<Span>,
    /// Whether all of the client's requests are held during a wait.
    pause: bool,
    /// The HTTP statuses that are retried, with or without a header.
    statuses: Option<Vec<u16>>,
    /// The HTTP methods that are retried.
    methods: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Urllib3,
    Openai,
    Got,
    Curl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Backoff {
    Immediate,
    Constant,
    Exponential,
}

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
}

/// What a client does with a header that asks for a very long wait.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Patience {
    Endless,
    CutsAt(Span),
    GivesUpAbove(Span),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub attempts: u32,
    pub deadline: Option<Span>,
    pub pause: bool,
    pub retryable: Retryable,
    /// Before jitter, for each retry; the last repeats.
    waits: Vec<Span>,
    base: Span,
    cap: Span,
    jitter: Jitter,
    patience: Patience,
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
}

impl Preset {
    fn retryable(self) -> Retryable {
        let idempotent = ["GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"];
        let (always, with_header): (Vec<u16>, &[u16]) = match self {
            Self::Urllib3 => (vec![], &[413, 429, 503]),
            Self::Openai => ([408, 409, 429].into_iter().chain(500..600).collect(), &[]),
            Self::Got => (vec![408, 429, 500, 502, 503, 504, 521, 522, 524], &[413]),
            Self::Curl => (vec![408, 429, 500, 502, 503, 504], &[]),
        };
        Retryable {
            statuses: Some(Statuses { always, with_header }),
            methods: matches!(self, Self::Urllib3 | Self::Got)
                .then(|| idempotent.map(str::to_owned).into()),
        }
    }

    fn defaults(self) -> (RetryOptions, Patience) {
        let tries = |attempts| RetryOptions {
            attempts: NonZeroU32::new(attempts),
            ..RetryOptions::default()
        };
        match self {
            Self::Urllib3 => (tries(4), Patience::CutsAt(Span::from_secs(21_600))),
            Self::Openai => {
                let (base, cap) = (Some(Span::from_nanos(500_000_000)), Some(Span::from_secs(8)));
                let options =
                    RetryOptions { base, cap, jitter: Some(Jitter::UpToAQuarterLess), ..tries(3) };
                (options, Patience::GivesUpAbove(Span::from_secs(120)))
            }
            Self::Got => (
                RetryOptions { jitter: Some(Jitter::UpTo100msMore), ..tries(3) },
                Patience::Endless,
            ),
            Self::Curl => (
                RetryOptions { cap: Some(Span::from_secs(600)), ..RetryOptions::default() },
                Patience::Endless,
            ),
        }
    }
}

impl Retry {
    const MAX_ATTEMPTS: u32 = 1_000_000;

    pub fn new(options: &RetryOptions) -> Result<Self, Error> {
        let (preset, patience) =
            options.preset.map_or((RetryOptions::default(), Patience::Endless), Preset::defaults);
        let attempts = options.attempts.or(preset.attempts).ok_or_else(|| {
            Error::new("`retry` needs `attempts`")
                .help("add attempts = 3, which counts the first try (curl's --retry N is N + 1)")
        })?;
        if attempts.get() > Self::MAX_ATTEMPTS {
            return Err(Error::new("`retry.attempts` is at most 1,000,000"));
        }
        let backoff = options.backoff.unwrap_or(Backoff::Exponential);
        let factor =
            if backoff == Backoff::Exponential { options.factor.unwrap_or(2.0) } else { 1.0 };
        if !(1.0..=1e6).contains(&factor) {
            return Err(Error::new("`retry.factor` is from 1 to 1000000"));
        }
        let base = options.base.or(preset.base).unwrap_or(Span::SECOND);
        let cap = options.cap.or(preset.cap).unwrap_or(Span::from_nanos(u64::MAX));
        // urllib3's `backoff_factor` is 0 until it is set.
        let has_no_backoff = options.preset == Some(Preset::Urllib3)
            && options.backoff.is_none()
            && options.base.is_none();
        let first =
            if backoff == Backoff::Immediate || has_no_backoff { 0.0 } else { base.nanos() as f64 };
        let grow = |&wait: &f64| {
            (wait * factor > wait && wait < cap.nanos() as f64).then_some(wait * factor)
        };

        let waits = std::iter::successors(Some(first), grow).take(attempts.get() as usize);
        Ok(Self {
            attempts: attempts.get(),
            deadline: options.deadline,
            pause: options.pause,
            retryable: (options.preset.map(Preset::retryable).unwrap_or_default())
                .with(options.statuses.as_deref(), options.methods.as_deref())?,
            waits: waits.map(|wait| Span::nearest(wait).min(cap)).collect(),
            base,
            cap,
            jitter: match options.jitter.or(preset.jitter) {
                Some(Jitter::Decorrelated) if first == 0.0 => Jitter::None,
                jitter => jitter.unwrap_or(Jitter::None),
            },
            patience,
        })
    }

    pub fn is_random(&self) -> bool {
        self.jitter != Jitter::None
    }

    /// The wait after attempt `number`. `previous` is the wait before it, or zero.
    #[inline]
    pub fn backoff(&self, number: u32, previous: Span, luck: Seed) -> Span {
        let wait = self.waits[(number as usize).min(self.waits.len()) - 1].nanos();
        let base = self.base.nanos();
        Span::from_nanos(match self.jitter {
            Jitter::None => wait,
            Jitter::Full => luck.below(wait),
            Jitter::Equal => wait - luck.below(wait / 2),
            Jitter::UpToAQuarterLess => wait - luck.below(wait / 4),
            Jitter::Added => wait.saturating_add(luck.below(base)),
            Jitter::UpTo100msMore => {
                wait.saturating_add(luck.below(100 * Span::MILLISECOND.nanos()))
            }
            Jitter::Decorrelated => {
                let most = previous.nanos().max(base).saturating_mul(3);
                (base + luck.below(most - base)).min(self.cap.nanos())
            }
        })
    }

    /// The wait when a header asks for this one.
    pub fn as_told(&self, told: Span, luck: Seed) -> Option<Span> {
        let wait = match self.patience {
            Patience::GivesUpAbove(most) if told > most => return None,
            Patience::CutsAt(most) => told.min(most),
            _ => told,
        };
        let added = if self.jitter == Jitter::Added { luck.below(self.base.nanos()) } else { 0 };
        Some(wait + Span::from_nanos(added))
    }
}
