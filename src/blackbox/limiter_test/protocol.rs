//! What a limiter under test is asked, and what it answers.

use serde::{Deserialize, Serialize};

use crate::blackbox::keyed_policy::{KeyedRequest, NANOS_PER_MS, Prediction};

/// One request to a limiter under test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TestRequest {
    /// The limiter's clock, in milliseconds since the Unix epoch. It never goes back.
    pub unix_ms: u64,
    /// Whose request it is.
    pub key: String,
    /// What the request costs.
    pub cost: u32,
}

/// A limiter's answer to a [`TestRequest`]. A plain `bool` converts into one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct TestAnswer {
    /// Whether the request passes.
    pub accept: bool,
    /// How long an accepted request is held back. It is checked if it is given.
    pub delay_ms: Option<f64>,
    /// How long a rejected client is told to wait. It is checked if it is given.
    pub retry_after_ms: Option<f64>,
}

impl From<bool> for TestAnswer {
    fn from(accept: bool) -> Self {
        Self { accept, ..Self::default() }
    }
}

impl TestRequest {
    pub(super) fn of(probe: KeyedRequest) -> Self {
        Self { unix_ms: probe.unix_ms, key: format!("k{}", probe.key + 1), cost: probe.cost }
    }
}

impl TestAnswer {
    /// The policy's own answer, in whole milliseconds.
    pub(super) fn of(prediction: &Prediction) -> Self {
        let whole_ms = |span: crate::model::Span| span.nanos().div_ceil(NANOS_PER_MS) as f64;
        Self {
            accept: prediction.accepted,
            delay_ms: prediction.accepted.then(|| whole_ms(prediction.delay)),
            retry_after_ms: prediction.wait.map(whole_ms),
        }
    }
}
