//! The interface of an algorithm's settings, and the checks that they share.

use super::KeyedLimiter;
use crate::model::{Error, Rate, thousands};

/// The outcome of checking settings. A failure names the setting at fault, and says what is wrong
/// with it.
pub type SettingsCheck = Result<(), (&'static str, Error)>;

/// The rate limit headers that a limiter sends unless it is told otherwise, from fewest to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DefaultHeaders {
    None,
    RetryAfter,
    /// Retry-After, and X-RateLimit-Limit, -Remaining and -Reset in Unix seconds.
    RetryAfterAndXRatelimit,
}

/// What a limiter does around its arithmetic, unless the policy says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlgorithmDefaults {
    /// The status of a rejection.
    pub status: u16,
    pub headers: DefaultHeaders,
    /// Whether requests that lack the key are counted together, where others skip the limit.
    pub counts_keyless: bool,
    /// Whether limits before the refusing one keep their charge.
    pub charges_in_order: bool,
    /// Whether it may hold an accepted request back.
    pub can_delay: bool,
    /// Whether a later limit meets a request only when this one's delay has ended.
    pub delays_in_turn: bool,
    /// Whether a request may cost more than 1.
    pub has_costs: bool,
    /// The default for `count_rejected`.
    pub counts_rejected: bool,
    /// Whether a charge lasts until it is released.
    pub holds_slots: bool,
    /// Whether a charge can be corrected later, as `reserve` needs.
    pub can_reserve: bool,
    /// The default for `ipv6_prefix`.
    pub ipv6_prefix: Option<u8>,
}

impl AlgorithmDefaults {
    pub(super) const TEXTBOOK: Self = Self {
        status: 429,
        headers: DefaultHeaders::RetryAfter,
        counts_keyless: false,
        charges_in_order: false,
        can_delay: false,
        delays_in_turn: false,
        has_costs: true,
        counts_rejected: false,
        holds_slots: false,
        can_reserve: false,
        ipv6_prefix: None,
    };

    /// A textbook algorithm that counts costs, and can correct them.
    pub(super) const RESERVING: Self = Self { can_reserve: true, ..Self::TEXTBOOK };

    /// A library that the application calls: it sends nothing itself, each call charges at once,
    /// and a missing key is one more key.
    pub(super) const LIBRARY: Self = Self {
        headers: DefaultHeaders::None,
        counts_keyless: true,
        charges_in_order: true,
        ..Self::TEXTBOOK
    };
}

/// The settings of one algorithm as a user writes them, from which its limiter is built.
pub trait AlgorithmSettings {
    type KeyedLimiter: KeyedLimiter + 'static;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::TEXTBOOK;

    /// Whether the engine is compiled around these counters. Each such type is one more copy of
    /// the engine, so the less used ones go behind a box.
    const INLINED: bool = true;

    /// Whether the rate's window may be calendar months.
    const FOLLOWS_CALENDAR: bool = false;

    fn rate(&self) -> Option<Rate>;

    /// May assume that the rate's count is above zero.
    fn check(&self) -> SettingsCheck {
        Ok(())
    }

    /// The same settings with each count, burst, maximum and total passed through `resize`.
    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self;

    fn counters(&self) -> Self::KeyedLimiter;
}

pub fn resized_rate(rate: Rate, resize: impl Fn(u64) -> u64) -> Rate {
    rate.with_count(resize(rate.count()))
}

pub fn require(holds: bool, setting: &'static str, fault: &str, cure: &str) -> SettingsCheck {
    if holds { Ok(()) } else { Err((setting, Error::new(fault).help(cure))) }
}

pub fn at_most(setting: &'static str, amount: u64, most: u64) -> SettingsCheck {
    let fault = format!("a `{setting}` of {} is too large", thousands(amount));
    require(amount <= most, setting, &fault, &format!("the largest is {}", thousands(most)))
}

pub fn positive(setting: &'static str, amount: u64) -> SettingsCheck {
    let fault = format!("a `{setting}` of 0 would let nothing through");
    require(amount > 0, setting, &fault, "use 1 or more")?;
    at_most(setting, amount, Rate::MAX_COUNT)
}

/// Refuses a window of calendar months, which have no fixed length.
pub fn require_fixed_length(rate: Rate) -> SettingsCheck {
    let Some(months) = rate.months() else { return Ok(()) };
    let days = months.get() / 12 * 365 + months.get() % 12 * 30;
    let fault =
        format!("`{rate}` follows the calendar, which only a `fixed-window` on the clock can");
    Err(("rate", Error::new(fault).help(format!("write {}/{days}d", rate.count()))))
}
