//! How to read a log, as flags or `arrivals` say it.

use std::path::PathBuf;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::formats::Format;
use super::role::Role;
use crate::model::OrTable;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    /// Plain, gzip or zstd, in any order.
    pub files: Vec<PathBuf>,
    /// The default is to recognise it from the first records.
    pub log_format: Option<Format>,
    /// The column for each role, such as { ip = "peer", cost = "tokens_in+tokens_out" }.
    pub field: IndexMap<String, String>,
    /// For times that are plain numbers.
    pub time_unit: Option<TimeUnit>,
    /// For dates such as 03/04/2026.
    pub date_order: Option<DateOrder>,
    /// The client is this many addresses from the right in X-Forwarded-For.
    pub forwarded_for: Option<std::num::NonZeroUsize>,
    /// How many lines may be unreadable. The default is 1%.
    pub max_skipped: Option<Allowance>,
}

impl LogSettings {
    /// The name that `field` gives for a role.
    pub(super) fn column_for(&self, role: &Role) -> Option<&str> {
        let is_it = |name: &str| Role::named(name, &[]).is_ok_and(|named| named == *role);
        self.field.iter().find(|(name, _)| is_it(name)).map(|(_, column)| column.as_str())
    }
}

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
