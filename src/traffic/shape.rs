//! Turns an arrival into requests: how many, at what cost, to which endpoint.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::Demand;
use crate::model::{ClientId, Distribution, GroupId, Instant, Request, Seed, Stream};

/// Each has its own stream, so that changing one leaves the others' draws alone.
pub struct Shape {
    group: GroupId,
    fan_out: (Distribution<u32>, Stream),
    cost: (Distribution<u32>, Stream),
    endpoints: Option<(WeightedIndex<f64>, Stream)>,
}

impl Shape {
    pub fn new(group: GroupId, demand: &Demand, seed: Seed) -> Self {
        let one = Distribution::Constant(1);
        let several = demand.endpoint.as_ref().filter(|endpoints| endpoints.0.len() > 1);
        Self {
            group,
            fan_out: (demand.fan_out.unwrap_or(one), seed.named("fan_out").stream()),
            cost: (demand.cost.unwrap_or(one), seed.named("cost").stream()),
            endpoints: several.map(|endpoints| {
                let weights =
                    WeightedIndex::new(endpoints.0.values()).expect("weights were checked");
                (weights, seed.named("endpoint").stream())
            }),
        }
    }

    #[inline(always)]
    pub fn fan_out(&mut self) -> u32 {
        match &mut self.fan_out {
            (Distribution::Constant(count), _) => *count,
            (distribution, stream) => distribution.sample(stream).min(Demand::MAX_FAN_OUT),
        }
    }

    #[inline(always)]
    pub fn request(&mut self, wanted: Instant, client: ClientId) -> Request {
        let cost = match &mut self.cost {
            (Distribution::Constant(cost), _) => *cost,
            (distribution, stream) => distribution.sample(stream),
        };
        let row =
            self.endpoints.as_mut().map_or(0, |(weights, stream)| stream.sample(&*weights) as u32);
        Request { wanted, group: self.group, client, cost, row }
    }
}
