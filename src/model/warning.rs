//! Things that are allowed, but that may make a result mislead.

use std::fmt;

use serde::Serialize;

/// A reason to doubt a result, although the run went ahead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// One sentence for people, with no full stop.
    pub message: String,
}

/// The subject of a [`Warning`]. In JSON it is written in lower case, with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A setting has no effect.
    UnusedSetting,
    /// The run is too short to show what a limit does in the long term.
    ShortRun,
    /// The log seems to have a proxy's address in place of the client's.
    ProxyAddress,
    /// Part of the log was not used, or may have been misread.
    Log,
    /// The log was written behind a limiter, so it holds rejections and their retries.
    AlreadyLimited,
    /// The real program would reject at least as much as was simulated, and perhaps more.
    LowerBound,
    /// A configuration does not do what it seems to, or no request met one of its limits.
    Configuration,
    /// A tuned value is at an end of the range that was searched.
    RangeEnd,
    /// The answer comes from one run of random traffic.
    SingleRun,
    /// The answer fails on the held-out part of the log, or could not be tried on it.
    Holdout,
    /// The answer fails once its headroom is added.
    Headroom,
    /// The log has too few clients for the share of them that may be rejected.
    FewClients,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}
