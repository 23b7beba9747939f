//! A length of time or a count that is constant or drawn at random.

use rand::RngExt;
use rand_distr::{Exp1, LogNormal, Pareto};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OrTable, Span, Stream};

/// Something measured in whole units.
pub trait Quantity: Copy + Ord {
    fn units(self) -> f64;
    fn from_units(units: f64) -> Self;
}

impl Quantity for Span {
    fn units(self) -> f64 {
        self.nanos() as f64
    }

    fn from_units(nanos: f64) -> Self {
        Self::nearest(nanos)
    }
}

impl Quantity for u32 {
    fn units(self) -> f64 {
        self.into()
    }

    fn from_units(units: f64) -> Self {
        (units + 0.5) as Self
    }
}

/// A constant, or a table with a `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "OrTable<T, Parameters<T>>", bound = "T: Quantity + Deserialize<'de>")]
#[schemars(bound = "T: JsonSchema", rename = "Distribution_{T}")]
pub enum Distribution<T> {
    Constant(T),
    Exponential { mean: T },
    Uniform { min: T, max: T },
    Lognormal(#[schemars(with = "()")] LogNormal<f64>),
    Pareto(#[schemars(with = "()")] Pareto<f64>),
}

/// A distribution as it is written: its `kind`, and whichever settings that kind takes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Parameters<T> {
    kind: Kind,
    mean: Option<T>,
    min: Option<T>,
    max: Option<T>,
    median: Option<T>,
    p99: Option<T>,
    shape: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum Kind {
    Exponential,
    Uniform,
    Lognormal,
    Pareto,
}

const NORMAL_P99: f64 = 2.326_347_874_040_841;

impl<T: Quantity> TryFrom<OrTable<T, Parameters<T>>> for Distribution<T> {
    type Error = &'static str;

    fn try_from(written: OrTable<T, Parameters<T>>) -> Result<Self, Self::Error> {
        let Parameters { kind, mean, min, max, median, p99, shape } = match written {
            OrTable::Value(constant) => return Ok(Self::Constant(constant)),
            OrTable::Table(parameters) => parameters,
        };
        match (&kind, mean, min, max, median, p99, shape) {
            (Kind::Exponential, Some(mean), None, None, None, None, None) if mean.units() > 0.0 => {
                Some(Self::Exponential { mean })
            }
            (Kind::Uniform, None, Some(min), Some(max), None, None, None) if min <= max => {
                Some(if min == max { Self::Constant(min) } else { Self::Uniform { min, max } })
            }
            (Kind::Lognormal, None, None, None, Some(median), Some(p99), None) if median <= p99 => {
                let sigma = (p99.units() / median.units()).ln() / NORMAL_P99;
                LogNormal::new(median.units().ln(), sigma).ok().map(Self::Lognormal)
            }
            (Kind::Pareto, None, Some(min), None, None, None, Some(shape)) => {
                Pareto::new(min.units(), shape).ok().map(Self::Pareto)
            }
            _ => None,
        }
        .ok_or(match kind {
            Kind::Exponential => "`exponential` takes only a `mean` above zero",
            Kind::Uniform => "`uniform` takes only `min` and `max`, with min <= max",
            Kind::Lognormal => "`lognormal` takes only `median` and `p99`, with 0 < median <= p99",
            Kind::Pareto => "`pareto` takes only `min` and `shape`, both above zero",
        })
    }
}

impl<T: Quantity> Distribution<T> {
    /// Inlined so that a stream for one draw stays in registers (`backend` and `latency` benchmarks).
    #[inline(always)]
    pub fn sample(&self, stream: &mut Stream) -> T {
        T::from_units(match *self {
            Self::Constant(constant) => return constant,
            Self::Exponential { mean } => mean.units() * stream.sample::<f64, _>(Exp1),
            // Half a unit at each end, so that after rounding the ends are as likely as the rest.
            Self::Uniform { min, max } => {
                min.units() - 0.5 + (max.units() - min.units() + 1.0) * stream.random::<f64>()
            }
            Self::Lognormal(lognormal) => stream.sample(lognormal),
            Self::Pareto(pareto) => stream.sample(pareto),
        })
    }

    pub fn is_random(&self) -> bool {
        !matches!(self, Self::Constant(_))
    }

    /// Near enough the mean to tell a run that would never finish.
    pub fn typical(&self) -> f64 {
        let mut stream = super::Seed(0).stream();
        (0..16).map(|_| self.sample(&mut stream).units()).sum::<f64>() / 16.0
    }
}
