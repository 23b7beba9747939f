//! How a group replays a log.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::Filter;
use crate::traffic::growth::Growth;

/// Which of a log's records a group replays, and how.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogOptions {
    pub spread: Spread,
    pub only: Option<Filter>,
    pub except: Option<Filter>,
    /// How many times the clients there are. A fraction takes a sample of them.
    scale: Option<f64>,
    /// Every time since the first record is divided by this.
    speed: Option<f64>,
}

impl LogOptions {
    pub fn growth(&self) -> Growth {
        Growth { scale: self.scale.unwrap_or(1.0), speed: self.speed.unwrap_or(1.0) }
    }
}

/// How a log with whole-second stamps is replayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Spread {
    /// Once as logged, and once spread.
    #[default]
    Both,
    /// As logged: the stamps are exact.
    None,
    /// At random within each second.
    Random,
}
