//! How a group's clients behave once they have a request: settings that a policy may vary.

use schemars::JsonSchema;
use serde::Deserialize;

use super::breaker::Breaker;
use super::pace::Pace;
use super::retry::{Retry, RetryOptions};
use crate::model::{Distribution, Error, Field, Obey, Span};

/// The settings of how clients retry, pace themselves and time out, as a scenario writes them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BehaviourOptions {
    /// How long a client waits for an answer before it gives up on the attempt.
    timeout: Option<Span>,
    /// One way of retrying, or a list of layers with the innermost first.
    retry: Vec<RetryOptions>,
    /// One pacer, or a list of pacers that an attempt must all fit.
    pace: Vec<Pace>,
    /// The headers that the client reads.
    obey: Option<Vec<Obey>>,
    breaker: Option<Breaker>,
    /// The time from the client to the limiter, which is drawn again for the reply.
    latency: Option<Distribution<Span>>,
}

/// How clients retry, pace themselves and time out, with every default filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientBehaviour {
    pub timeout: Option<Span>,
    /// Innermost first.
    pub retry: Vec<Retry>,
    pub pace: Vec<Pace>,
    /// The headers that any part of the client reads.
    pub obey: Vec<Obey>,
    pub breaker: Option<Breaker>,
    pub latency: Option<Distribution<Span>>,
    /// Whether the scenario asks for a jitter that a header's wait would replace.
    pub has_replaceable_jitter: bool,
    /// A setting of `retry` that the others leave without effect.
    pub idle_retry_setting: Option<&'static str>,
}

impl ClientBehaviour {
    const MAX_LAYERS: usize = 8;

    /// On failure, gives the setting at fault.
    pub fn new(options: BehaviourOptions) -> Result<Self, (&'static str, Error)> {
        let BehaviourOptions { timeout, retry: layers, pace, obey, breaker, latency } = options;
        if timeout == Some(Span::ZERO) {
            let error = Error::new("`timeout` must be above zero");
            return Err(("timeout", error.help("leave it out for none")));
        }
        if pace.len() > Pace::MAX_PACERS {
            let error = Error::new(format!("a client has at most {} pacers", Pace::MAX_PACERS));
            return Err(("pace", error.help("remove those that never delay anything")));
        }
        pace.iter().try_for_each(Pace::check).map_err(|error| ("pace", error))?;
        breaker.iter().try_for_each(Breaker::check).map_err(|error| ("breaker", error))?;
        let retry = Self::layers(&layers, obey.as_deref()).map_err(|error| ("retry", error))?;
        let of_presets = || retry.iter().flat_map(|layer| &layer.obey).take(1).copied().collect();
        Ok(Self {
            obey: obey.unwrap_or_else(of_presets),
            idle_retry_setting: layers.iter().find_map(RetryOptions::idle_setting),
            has_replaceable_jitter: layers.iter().any(RetryOptions::has_replaceable_jitter),
            timeout,
            retry,
            pace,
            breaker,
            latency,
        })
    }

    fn layers(written: &[RetryOptions], obey: Option<&[Obey]>) -> Result<Vec<Retry>, Error> {
        if written.len() > Self::MAX_LAYERS {
            let error = Error::new(format!("`retry` has at most {} layers", Self::MAX_LAYERS));
            return Err(error.help("remove some"));
        }
        let layers = written.iter().map(|layer| Retry::new(layer, obey));
        let layers = layers.collect::<Result<Vec<_>, _>>()?;
        if layers.iter().map(|layer| layer.attempts).fold(1, u32::saturating_mul)
            > Retry::MAX_ATTEMPTS
        {
            let error =
                Error::new("these layers multiply to more than 1,000,000 attempts for one request");
            return Err(error.help("lower their `attempts`"));
        }
        Ok(layers)
    }

    /// The most attempts that one request can take.
    pub fn most_attempts(&self) -> u32 {
        self.retry.iter().map(|layer| layer.attempts).product()
    }

    /// The fields by which its pacers, budgets and breaker are shared, each with its setting.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, &Field)> {
        let pacers = self.pace.iter().map(|pace| ("pace", &pace.key));
        let budgets = self.retry.iter().flat_map(|layer| &layer.budget);
        let keys = pacers
            .chain(budgets.map(|budget| ("retry", &budget.key)))
            .chain(self.breaker.iter().map(|breaker| ("breaker", &breaker.key)));
        keys.filter_map(|(setting, key)| match key.as_ref()? {
            Field::Client | Field::Global => None,
            field => Some((setting, field)),
        })
    }

    /// The field that it reads where the traffic has it.
    pub fn optional_field(&self) -> Option<Field> {
        self.retry.iter().any(|layer| layer.retryable.methods.is_some()).then_some(Field::Method)
    }

    /// Whether the status or the headers of a rejection change what the client does.
    pub fn reads_replies(&self) -> bool {
        !self.obey.is_empty() || self.retry.iter().any(|layer| layer.retryable.reads_status())
    }

    /// Whether attempts wait in line for their pacers. Otherwise an attempt books its time with
    /// the pacer as soon as it is due, which is faster, and right when nothing can move that time.
    pub fn paces_in_line(&self) -> bool {
        match &self.pace[..] {
            [] => false,
            [pace] => pace.adapt.is_some() || self.breaker.is_some(),
            _ => true,
        }
    }

    pub fn is_random(&self) -> bool {
        self.retry.iter().any(Retry::is_random)
            || self.latency.is_some_and(|latency| latency.is_random())
    }
}
