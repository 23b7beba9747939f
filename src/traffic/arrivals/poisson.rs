//! Independent random arrivals. A group has one stream of them, and each goes to a random client.

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Distribution, Exp1};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{ClientId, Error, Instant, Rate, Seed, Span, Stream};

/// Independent random arrivals at a constant rate.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poisson {
    pub rate: Rate,
    /// Keeps the group's total, and deals it to the clients by Zipf's law with this exponent.
    #[serde(default)]
    skew: f64,
}

/// The time to the next arrival. This and the two below are inlined for the `token-bucket` benchmark.
#[inline(always)]
pub fn gap(stream: &mut Stream, mean_nanos: f64) -> Span {
    Span::nearest(Distribution::<f64>::sample(&Exp1, stream) * mean_nanos)
}

/// One of the clients, at random.
#[inline(always)]
pub fn anyone(stream: &mut Stream, clients: u32) -> u32 {
    Seed(stream.random()).below(clients.into()) as u32
}

impl Poisson {
    pub fn check(&self) -> Result<(), Error> {
        if !(0.0..=10.0).contains(&self.skew) {
            return Err(Error::new("`skew` is from 0 to 10").help("1.0 is typical of web traffic"));
        }
        Ok(())
    }

    pub fn process(
        &self,
        start: Instant,
        clients: u32,
        mut stream: Stream,
    ) -> impl Iterator<Item = (Instant, ClientId)> + use<> {
        let mean_gap = 1e9 / (self.rate.per_second() * f64::from(clients));
        let zipf = (self.skew > 0.0).then(|| {
            let weights = (1..=clients).map(|rank| f64::from(rank).powf(-self.skew)).collect();
            WeightedAliasIndex::new(weights).expect("the first weight is 1")
        });
        let mut time = start;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                time = time + gap(&mut stream, mean_gap);
                let client = match &zipf {
                    None => anyone(&mut stream, clients),
                    Some(zipf) => stream.sample(zipf) as u32,
                };
                Some((time, ClientId(client)))
            },
        )
    }
}
