//! The sources that turn a group's arrivals into requests during a run.

mod generated;
mod grown;
mod interface;
mod replay;

pub use interface::RequestSource;

use self::generated::GeneratedRequests;
use super::growth::Growth;
use super::request_builder::RequestBuilder;
use super::{Arrivals, Group, Traffic, TrafficSample};
use crate::model::GroupId;

/// `None` for a closed loop, whose requests wait on outcomes.
pub fn source<'a>(
    traffic: &'a Traffic,
    id: GroupId,
    group: &'a Group,
    draw: TrafficSample,
) -> Option<Box<dyn RequestSource + 'a>> {
    let seed = draw.seed.named(&group.name);
    let (active, clients, stream) =
        (traffic.active(group), group.spec.clients(), seed.named("arrivals").stream());
    let (builder, start) = (RequestBuilder::new(id, &group.spec, seed), active.start);
    Some(match &group.spec.arrivals {
        Arrivals::Script(script) => Box::new(GeneratedRequests {
            process: script.process(traffic.origin, clients),
            builder,
            active,
        }),
        Arrivals::Steady(steady) => {
            Box::new(GeneratedRequests { process: steady.process(start, clients), builder, active })
        }
        Arrivals::Poisson(poisson) => Box::new(GeneratedRequests {
            process: poisson.process(start, clients, stream),
            builder,
            active,
        }),
        Arrivals::OnOff(on_off) => Box::new(GeneratedRequests {
            process: on_off.process(active.clone(), clients, stream),
            builder,
            active,
        }),
        Arrivals::Profile(profile) => Box::new(GeneratedRequests {
            process: profile.process(traffic.origin, active.clone(), clients, stream),
            builder,
            active,
        }),
        Arrivals::Log(_) => {
            let (log, growth) = (group.log.as_deref()?, group.growth());
            let replay = |rows| replay::Replay::new(traffic, id, group, rows, draw, stream);
            if growth == Growth::NONE {
                Box::new(replay(traffic.active_rows(group))?)
            } else {
                let (originals, seed) = (replay(0..log.times.len())?, draw.seed.named("scale"));
                Box::new(grown::Grown::new(originals, log, growth, active, seed))
            }
        }
        Arrivals::Closed(_) => return None,
    })
}
