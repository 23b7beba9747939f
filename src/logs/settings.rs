//! How to read a log, as flags or `arrivals` say it.

use std::path::PathBuf;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::formats::{self, FORMATS, KnownFormat};
use crate::model::{OrTable, did_you_mean, spelled_as_text};

/// The files of a log, and how to read them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    /// Plain, gzip or zstd, in any order.
    pub files: Vec<PathBuf>,
    /// The default is to recognise it from the first records.
    pub log_format: Option<LogFormat>,
    /// The column for each role, such as { ip = "peer", cost = "tokens_in+tokens_out" }.
    pub field: IndexMap<String, String>,
    /// For times that are plain numbers.
    pub time_unit: Option<TimeUnit>,
    /// For a column of durations whose unit the format does not fix.
    pub duration_unit: Option<DurationUnit>,
    /// For dates such as 03/04/2026.
    pub date_order: Option<DateOrder>,
    /// The client is this many addresses from the right in X-Forwarded-For.
    pub forwarded_for: Option<std::num::NonZeroUsize>,
    /// How many lines may be unreadable. The default is 1%.
    pub max_skipped: Option<Allowance>,
    /// The cost of a record whose cost column is blank.
    pub blank_cost: Option<u32>,
    /// A CSV file whose columns are added to the records that match its first column.
    pub join: Option<PathBuf>,
}

/// The name of a known format, or the format string that a server was given.
#[derive(Clone, Debug, PartialEq)]
pub enum LogFormat {
    Named(String),
    Pattern(String),
}

impl FromStr for LogFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if FORMATS.iter().any(|format| format.is_called(text)) {
            Ok(Self::Named(text.to_owned()))
        } else if text.contains(['$', '%']) {
            formats::check_pattern(text).map(|()| Self::Pattern(text.to_owned()))
        } else {
            let cure = did_you_mean(text, KnownFormat::names());
            Err(format!(
                "`{text}` is not a log format, or a format string in single quotes; {cure}"
            ))
        }
    }
}

spelled_as_text!(
    LogFormat,
    "a log format such as \"combined\" or \"json\", or the format string of nginx, Apache or Envoy"
);

/// The unit of a column of durations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DurationUnit {
    S,
    Ms,
    #[serde(alias = "µs")]
    Us,
    Ns,
}

impl DurationUnit {
    /// The unit in nanoseconds, as a power of ten.
    pub(super) fn power(self) -> i32 {
        match self {
            Self::S => 9,
            Self::Ms => 6,
            Self::Us => 3,
            Self::Ns => 0,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::S => "seconds",
            Self::Ms => "milliseconds",
            Self::Us => "microseconds",
            Self::Ns => "nanoseconds",
        }
    }
}

/// The unit of timestamps that are plain numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TimeUnit {
    S,
    Ms,
    #[serde(alias = "µs")]
    Us,
    Ns,
    /// Days since 30 December 1899, as spreadsheets count them.
    SpreadsheetDays,
}

/// Whether the day or the month comes first in a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// How many of something are tolerated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    /// At most this many.
    Count(u64),
    /// At most this share of the total, from 0 to 1.
    Share(f64),
}

impl Allowance {
    /// Whether `found` out of `total` is tolerated.
    pub fn permits(self, found: u64, total: u64) -> bool {
        match self {
            Self::Count(most) => found <= most,
            Self::Share(most) => found == 0 || found as f64 / total as f64 <= most,
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (text.parse().ok().map(Self::Count))
            .or_else(|| crate::model::share(text).map(Self::Share))
            .ok_or_else(|| format!("`{text}` is not a count or a share; write one like 10 or 0.5%"))
    }
}

impl<'de> Deserialize<'de> for Allowance {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(from)? {
            toml::Value::String(text) => text,
            number => number.to_string(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Allowance {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Allowance".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        OrTable::<f64, String>::json_schema(generator)
    }
}
