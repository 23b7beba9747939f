//! Turns an arrival into requests: how many, at what cost, to which endpoint.

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;

use super::GroupSpec;
use crate::model::{ClientId, Distribution, GroupId, Instant, Request, Seed, Stream};

/// A builder of one group's requests. The fan-out, the cost and the endpoint each have their own
/// random stream, so that changing one leaves the others' draws alone.
pub struct RequestBuilder {
    group: GroupId,
    fan_out: (Distribution<u32>, Stream),
    cost: (Distribution<u32>, Stream),
    endpoints: Option<(WeightedAliasIndex<f64>, Stream)>,
    typical_fan_out: usize,
}

impl RequestBuilder {
    pub fn new(group: GroupId, spec: &GroupSpec, seed: Seed) -> Self {
        let one = Distribution::Constant(1);
        let several = spec.endpoint.as_ref().filter(|endpoints| endpoints.0.len() > 1);
        Self {
            group,
            fan_out: (spec.fan_out.unwrap_or(one), seed.named("fan_out").stream()),
            typical_fan_out: spec.typical_fan_out() as usize,
            cost: (spec.cost.unwrap_or(one), seed.named("cost").stream()),
            endpoints: several.map(|endpoints| {
                let weights = WeightedAliasIndex::new(endpoints.0.values().copied().collect())
                    .expect("weights were checked");
                (weights, seed.named("endpoint").stream())
            }),
        }
    }

    pub fn arrivals_for(&self, requests: usize) -> usize {
        requests.div_ceil(self.typical_fan_out)
    }

    /// A request of cost 1 to the first endpoint, which `apply` then completes.
    pub fn plain_request(&self) -> Request {
        Request { group: self.group, cost: 1, ..Request::default() }
    }

    /// Gives the plain requests from `start` on their fan-out, costs and endpoints.
    pub fn apply(&mut self, requests: &mut Vec<Request>, start: usize) {
        let one = Distribution::Constant(1);
        if self.fan_out.0 == one && self.cost.0 == one && self.endpoints.is_none() {
            return;
        }
        if self.fan_out.0 != one {
            for arrival in requests.split_off(start) {
                requests.extend(std::iter::repeat_n(arrival, self.fan_out() as usize));
            }
        }
        for request in &mut requests[start..] {
            *request = self.request(request.wanted, request.client);
        }
    }

    // This and `request` are inlined for the `costs` and `closed` benchmarks.
    #[inline(always)]
    pub fn fan_out(&mut self) -> u32 {
        match &mut self.fan_out {
            (Distribution::Constant(count), _) => *count,
            (distribution, stream) => distribution.sample(stream).clamp(1, GroupSpec::MAX_FAN_OUT),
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
