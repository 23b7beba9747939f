//! How a group's clients behave once they have a request: settings that a policy may vary.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::retry::{Jitter, Retry, RetryOptions};
use crate::limiter::require_fixed_length;
use crate::model::{Counts, Error, Field, Obey, Rate, Span};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BehaviourOptions {
    /// How long a client waits for an answer before it gives up on the attempt.
    timeout: Option<Span>,
    retry: Option<RetryOptions>,
    pace: Option<Pace>,
    /// The headers that the client reads.
    obey: Option<Vec<Obey>>,
}

/// A token bucket on the client's side, which delays every attempt until it fits.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pace {
    pub rate: Rate,
    /// The default is 1.
    pub burst: Option<NonZeroU64>,
    #[serde(default)]
    pub counts: Counts,
    /// Which of the group's clients share one bucket. The default is `client`.
    key: Option<Field>,
}

impl Pace {
    /// `None` for one bucket over the whole group.
    pub fn field(&self) -> Option<Field> {
        self.key.clone().unwrap_or(Field::Client).unless_global()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientBehaviour {
    pub timeout: Option<Span>,
    pub retry: Option<Retry>,
    pub pace: Option<Pace>,
    pub obey: Vec<Obey>,
    /// Whether the scenario asks for a jitter that a header's wait would replace.
    pub has_replaceable_jitter: bool,
    pub idle_retry_setting: Option<&'static str>,
}

impl ClientBehaviour {
    /// On failure, gives the setting at fault.
    pub fn new(options: BehaviourOptions) -> Result<Self, (&'static str, Error)> {
        if options.timeout == Some(Span::ZERO) {
            return Err((
                "timeout",
                Error::new("`timeout` must be above zero").help("leave it out for none"),
            ));
        }
        if let Some(pace) = &options.pace
            && (pace.rate.count() == 0
                || pace.burst.is_some_and(|burst| burst.get() > Rate::MAX_COUNT))
        {
            return Err(("pace", Error::new("a pacer's `rate` and `burst` count from 1 to 10^15")));
        }
        if let Some(pace) = &options.pace {
            require_fixed_length(pace.rate).map_err(|(_, error)| ("pace", error))?;
        }
        let retry = options.retry.as_ref();
        let has_preset = retry.is_some_and(|retry| retry.preset.is_some());
        Ok(Self {
            timeout: options.timeout,
            retry: retry.map(Retry::new).transpose().map_err(|error| ("retry", error))?,
            pace: options.pace,
            obey: options.obey.unwrap_or(if has_preset { vec![Obey::RetryAfter] } else { vec![] }),
            idle_retry_setting: retry.and_then(RetryOptions::idle_setting),
            has_replaceable_jitter: retry
                .and_then(|retry| retry.jitter)
                .is_some_and(|jitter| !matches!(jitter, Jitter::None | Jitter::Added)),
        })
    }

    /// The field that its pacer is keyed by.
    pub fn field(&self) -> Option<Field> {
        self.pace.as_ref()?.field()
    }

    /// The field that it reads where the traffic has it.
    pub fn optional_field(&self) -> Option<Field> {
        self.retry.as_ref()?.retryable.methods.is_some().then_some(Field::Method)
    }

    /// Whether the status or the headers of a rejection change what the client does.
    pub fn reads_replies(&self) -> bool {
        !self.obey.is_empty()
            || self.retry.as_ref().is_some_and(|retry| retry.retryable.reads_status())
    }

    pub fn is_random(&self) -> bool {
        self.retry.as_ref().is_some_and(Retry::is_random)
    }
}
