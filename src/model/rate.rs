//! A whole count per window.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use super::{Span, spelled_as_text};

/// Never reduced: `10/min` and `1/6s` are different limits. The window is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: u64,
    window: Span,
    months: Option<NonZeroU32>,
}

const NAMED_WINDOWS: [(Span, &str); 4] =
    [(Span::SECOND, "s"), (Span::MINUTE, "min"), (Span::HOUR, "h"), (Span::DAY, "d")];

impl Rate {
    /// The largest count, burst or total, so that products with times fit in 128 bits.
    pub const MAX_COUNT: u64 = 1_000_000_000_000_000;

    /// The window must not be zero.
    pub const fn new(count: u64, window: Span) -> Self {
        Self { count, window, months: None }
    }

    pub const fn count(self) -> u64 {
        self.count
    }

    /// For calendar months, their average length.
    pub const fn window(self) -> Span {
        self.window
    }

    /// How many calendar months the window is, if it was written in months or years.
    pub const fn months(self) -> Option<NonZeroU32> {
        self.months
    }

    pub const fn with_count(self, count: u64) -> Self {
        Self { count, ..self }
    }

    pub fn per_second(self) -> f64 {
        self.count as f64 / self.window.seconds()
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |cure: &str| format!("`{text}` is not a rate; {cure}");
        let (count, window) =
            text.split_once('/').ok_or_else(|| refuse("write one like 10/min or 20/10s"))?;
        let (count, window) = (count.trim(), window.trim());
        let count = (count.strip_suffix('r').unwrap_or(count).parse())
            .map_err(|_| refuse("the count is a whole number: for 0.5/s write 1/2s"))?;
        if count > Self::MAX_COUNT {
            return Err(refuse("the largest count is 10^15"));
        }
        let one = if window.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "1" };
        let text = format!("{one}{window}");
        match text.parse() {
            Ok(window) if window > Span::ZERO => Ok(Self { count, window, months: months(&text) }),
            _ => {
                Err(refuse("the window is s, min, h, d, month or a duration above zero, like 10s"))
            }
        }
    }
}

/// Reads a window such as `1month`, `3months` or `1year`.
fn months(window: &str) -> Option<NonZeroU32> {
    let (number, unit) = window.split_at(window.find(|next: char| !next.is_ascii_digit())?);
    let each = match unit.trim() {
        "month" | "months" => 1,
        "y" | "yr" | "yrs" | "year" | "years" => 12,
        _ => return None,
    };
    NonZeroU32::new(number.parse::<u32>().ok()?.checked_mul(each)?)
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.months.map(NonZeroU32::get) {
            Some(1) => return write!(out, "{}/month", self.count),
            Some(12) => return write!(out, "{}/year", self.count),
            Some(months) if months % 12 == 0 => {
                return write!(out, "{}/{}years", self.count, months / 12);
            }
            Some(months) => return write!(out, "{}/{months}months", self.count),
            None => {}
        }
        match NAMED_WINDOWS.iter().find(|(window, _)| *window == self.window) {
            Some((_, name)) => write!(out, "{}/{name}", self.count),
            None => write!(out, "{}/{}", self.count, self.window),
        }
    }
}

spelled_as_text!(Rate, "a rate such as \"10/min\" or \"20/10s\"");
