//! All the state of one run.
//!
//! Its methods are in five files, along an attempt's way: `leaving` the client, `travelling` over
//! the network, `admitting` at the limits, `serving` in the backend, and `hearing` the outcome.

use super::caller::{Caller, Listeners};
use super::event_queue::EventQueue;
use super::flight::Flights;
use super::logged_times::LoggedTimes;
use super::outgoing::{Outgoing, ServiceId};
use super::recorder::Recorder;
use super::service::{AnyEnforcer, ReplyParts, Service};
use super::worker_pool::WorkerPool;
use super::{Policy, Tier};
use crate::model::{ClientId, Instant, Seed};
use crate::policy::{CompiledKeys, Enforcer};
use crate::stats::RunStats;
use crate::traffic::{Clients, Traffic, Workers};

/// The services of one run, and the attempts on their way. `L` is the front service's enforcer.
pub struct World<'a, L: ?Sized = dyn AnyEnforcer + 'a> {
    pub queue: EventQueue,
    pub flights: Flights,
    pub recorder: Option<Recorder<'a>>,
    pub logged_times: Option<LoggedTimes<'a>>,
    /// How many tiers are called: the first by `front`, and each other by the one before it.
    pub depth: usize,
    /// As in `Policy::tiers`.
    pub tiers: Vec<Service<'a, Enforcer<'a>>>,
    /// The policy's own limits and backend.
    pub front: Service<'a, L>,
}

/// What a `World` is made from.
pub struct WorldParts<'a> {
    pub traffic: &'a Traffic,
    pub policy: &'a Policy,
    pub group_seeds: Vec<Seed>,
    /// The most attempts that may wait at once.
    pub capacity: usize,
    pub keeps_timeline: bool,
    pub recorder: Option<Recorder<'a>>,
}

impl<'a> WorldParts<'a> {
    pub fn assemble<L>(self, enforcer: L) -> World<'a, L> {
        let Self { traffic, policy, .. } = self;
        let costs = traffic.costs(&self.group_seeds);
        let mut queue = EventQueue::new(traffic.origin, self.capacity);
        let listeners = Listeners {
            is_recorded: self.recorder.is_some(),
            service_has_work: policy.backend.is_some() || policy.rules.takes_leases(),
        };
        let groups = traffic.each().zip(&policy.behaviour).zip(&self.group_seeds);
        let callers = groups.map(|(((id, group), behaviour), &seed)| {
            let workers = Workers::new(traffic, id, group, seed);
            if let Some(Workers { active, .. }) = &workers {
                let clients = if active.is_empty() { 0 } else { group.spec.clients() };
                (0..clients)
                    .for_each(|client| queue.schedule_round(active.start, id, ClientId(client)));
                if active.end != Instant::NEVER {
                    queue.schedule_job_end(active.end, id);
                }
            }
            Caller::new(Clients::new(traffic, group, behaviour, seed, costs), workers, listeners)
        });
        let backend = policy.backend.as_ref();
        let mut stats = RunStats::new(traffic, policy.rules.limits.len(), self.keeps_timeline);
        if policy.baseline_role.is_some() {
            stats.keep_failed_requests();
        }
        let front = Service {
            callers: callers.collect(),
            stats,
            backend: backend
                .map(|backend| WorkerPool::new(backend, traffic, &self.group_seeds, costs)),
            enforcer,
        };
        let tiers = policy.tiers.iter().map(|tier| self.tier(tier, listeners)).collect();
        let depth = policy.tiers.iter().filter(|tier| tier.depth.is_some()).count();
        World {
            queue,
            flights: Flights::default(),
            recorder: self.recorder,
            logged_times: LoggedTimes::new(traffic, policy),
            depth,
            tiers,
            front,
        }
    }

    fn tier(&self, tier: &'a Tier, listeners: Listeners) -> Service<'a, Enforcer<'a>> {
        let (traffic, costs) = (self.traffic, self.traffic.costs(&self.group_seeds));
        let seeds: Vec<_> =
            self.group_seeds.iter().map(|seed| seed.named("tier").named(&tier.name)).collect();
        let keys = CompiledKeys::new(&tier.rules, &traffic.field_index);
        let clients = Clients::for_calls(traffic, &tier.caller, seeds[0], costs);
        Service {
            callers: vec![Caller::new(clients, None, listeners)],
            stats: RunStats::new(traffic, tier.rules.limits.len(), self.keeps_timeline),
            backend: Some(WorkerPool::new(&tier.backend, traffic, &seeds, costs)),
            enforcer: Enforcer::new(&tier.rules, keys, &seeds, traffic.origin, costs),
        }
    }
}

impl<'a> World<'a> {
    #[inline]
    pub fn service(&mut self, id: ServiceId) -> &mut Service<'a> {
        match id.index().checked_sub(1) {
            None => &mut self.front,
            Some(tier) => &mut self.tiers[tier],
        }
    }

    /// The front service, and then each tier.
    pub fn services(&self) -> impl Iterator<Item = &Service<'a>> {
        [&self.front].into_iter().chain(self.tiers.iter().map(|tier| tier as &Service))
    }

    #[inline]
    pub fn caller(&mut self, outgoing: &Outgoing) -> &mut Caller<'a> {
        self.service(outgoing.to).caller(outgoing.attempt.request.group)
    }

    pub fn queue_and_caller(&mut self, outgoing: &Outgoing) -> (&mut EventQueue, &mut Caller<'a>) {
        let service: &mut Service = match outgoing.to.index().checked_sub(1) {
            None => &mut self.front,
            Some(tier) => &mut self.tiers[tier],
        };
        (&mut self.queue, service.caller(outgoing.attempt.request.group))
    }

    #[inline]
    pub fn reply_parts(&mut self, outgoing: &Outgoing) -> ReplyParts<'a> {
        let behaviour = self.caller(outgoing).clients.behaviour;
        ReplyParts { headers: &behaviour.obey, is_recorded: self.recorder.is_some() }
    }
}
