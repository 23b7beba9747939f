//! The arrival processes, one a file.

mod closed;
mod log;
mod on_off;
mod poisson;
mod profile;
mod script;
mod steady;

use schemars::JsonSchema;
use serde::Deserialize;

pub use log::{LogOptions, Spread};

use self::closed::Closed;
use crate::logs::LogSettings;
use crate::model::{Error, Rate, Span, shared_table};

/// When each client sends. Rates are for one client.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename = "tagged by kind", rename_all = "kebab-case")]
#[schemars(rename = "Arrivals", tag = "kind")]
pub enum Arrivals {
    Script(script::ScriptedArrivals),
    Steady(steady::Steady),
    Poisson(poisson::Poisson),
    OnOff(on_off::OnOff),
    Profile(profile::Profile),
    Closed(Closed),
    Log(Box<LogArrivals>),
}

shared_table! {
    /// The requests of a log, at the times at which they were made.
    #[derive(Clone, Debug, PartialEq)]
    pub struct LogArrivals {
        pub options: LogOptions,
        pub settings: LogSettings,
    }
}

impl Arrivals {
    /// Gaps are rounded to nanoseconds, which would bend anything faster.
    const MAX_PER_SECOND: f64 = 1e8;

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closed(_))
    }

    pub fn is_finite(&self) -> bool {
        matches!(self, Self::Script(_) | Self::Log(_) | Self::Closed(Closed { total: Some(_), .. }))
    }

    pub(super) fn is_random(&self) -> bool {
        match self {
            Self::Script(_) | Self::Steady(_) => false,
            Self::Log(log) => log.options.growth().scale != 1.0,
            Self::Poisson(_) | Self::OnOff(_) | Self::Profile(_) => true,
            Self::Closed(closed) => closed.think.is_some_and(|think| think.is_random()),
        }
    }

    fn peak_per_second(&self) -> f64 {
        match self {
            Self::Steady(steady) => steady.rate.per_second(),
            Self::Poisson(poisson) => poisson.rate.per_second(),
            Self::OnOff(on_off) => on_off.rate.per_second(),
            Self::Profile(profile) => {
                profile.points.iter().map(|(_, rate)| Rate::per_second(*rate)).fold(0.0, f64::max)
            }
            Self::Script(_) | Self::Closed(_) | Self::Log(_) => 0.0,
        }
    }

    /// Roughly how many requests, or steps of the process, so many senders make in this time.
    pub(super) fn expected(&self, senders: f64, active: Span, loops_may_wait: bool) -> f64 {
        match self {
            Self::Script(script) => senders * script.each_sends(),
            Self::Closed(closed) => closed.expected(senders, active, loops_may_wait),
            Self::OnOff(on_off) => senders * on_off.steps_per_second() * active.seconds(),
            Self::Profile(profile) => profile.steps(senders, active),
            _ => senders * self.peak_per_second() * active.seconds(),
        }
    }

    pub(super) fn check(&self, clients: u32) -> Result<(), Error> {
        if self.peak_per_second() * f64::from(clients) > Self::MAX_PER_SECOND {
            return Err(Error::new("a group sends at most 100 million a second")
                .help("lower `rate` or `clients`"));
        }
        match self {
            Self::Script(script) => script.check(),
            Self::Poisson(poisson) => poisson.check(),
            Self::OnOff(on_off) => on_off.check(),
            Self::Profile(profile) => profile.check(),
            Self::Steady(_) | Self::Closed(_) | Self::Log(_) => Ok(()),
        }
    }
}
