//! The loop: one policy, fed with batches of new requests.
//!
//! `#[inline(always)]` here marks the path of a new request, which the `thousand` benchmark measures.

use super::caller::Shortcuts;
use super::event_key::{EventKey, EventKind};
use super::event_queue::EventQueue;
use super::outgoing::{Outcome, Outgoing, ServiceId};
use super::recorder::Recorder;
use super::service::{ReplyParts, Response};
use super::watchdog::Watchdog;
use super::world::{World, WorldParts};
use super::{Policy, RunControls, Stop};
use crate::model::{Attempt, Error, GroupId, Instant, Request, Span, Verdict};
use crate::policy::{CompiledKeys, Enforcer, EnforcerVisitor, Stack};
use crate::stats::RunOutcome;
use crate::traffic::{Failure, Traffic, TrafficSample, Workers};

/// A simulation in progress.
pub trait Run {
    /// Simulates up to and including these requests.
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop>;

    /// Lets retries and queues drain.
    fn finish(self: Box<Self>) -> Result<RunOutcome, Stop>;
}

pub fn start<'a>(
    traffic: &'a Traffic,
    policy: &'a Policy,
    keys: CompiledKeys,
    draw: TrafficSample,
    controls: RunControls<'a>,
) -> Box<dyn Run + 'a> {
    let seeds = traffic.group_seeds(draw);
    let watchdog = Watchdog::new(traffic, policy, controls.watch, controls.side_by_side);
    let parts = WorldParts {
        traffic,
        policy,
        group_seeds: seeds.clone(),
        capacity: watchdog.capacity(),
        keeps_timeline: controls.keep_details,
        recorder: controls.observer.map(Recorder::new),
    };
    let outgrows_cache = traffic.client_slots() * controls.side_by_side > CLIENTS_IN_CACHE;
    Enforcer::specialised(
        &policy.rules,
        keys,
        &seeds,
        traffic.origin,
        traffic.costs(&seeds),
        (parts, watchdog, outgrows_cache),
    )
}

impl<'a> EnforcerVisitor<'a> for (WorldParts<'a>, Watchdog<'a>, bool) {
    type Output = Box<dyn Run + 'a>;

    fn visit<S: Stack + 'a>(self, enforcer: Enforcer<'a, S>) -> Self::Output {
        let (parts, watchdog, outgrows_cache) = self;
        Box::new(Simulation {
            world: parts.assemble(enforcer),
            watchdog,
            outgrows_cache,
            events: 0,
        })
    }
}

const CLIENTS_IN_CACHE: usize = 50_000;
const FETCHED_AHEAD: usize = 24;
const EVENTS_BETWEEN_CHECKS: u32 = 1 << 14;

struct Simulation<'a, S: Stack> {
    world: World<'a, Enforcer<'a, S>>,
    watchdog: Watchdog<'a>,
    /// Whether the clients' state is worth fetching ahead.
    outgrows_cache: bool,
    events: u32,
}

impl<'a, S: Stack + 'a> Run for Simulation<'a, S> {
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop> {
        let mut unfetched = if self.outgrows_cache { batch } else { &[] }.iter();
        unfetched.by_ref().take(FETCHED_AHEAD).for_each(|request| self.prefetch(request));
        for request in batch {
            if let Some(later) = unfetched.next() {
                self.prefetch(later);
            }
            if self.world.queue.may_have_one_by(request.wanted) {
                self.catch_up(Some(request))?;
            }
            self.begin(request);
        }
        self.watchdog.check(&mut self.world)
    }

    fn finish(mut self: Box<Self>) -> Result<RunOutcome, Stop> {
        self.catch_up(None)?;
        self.watchdog.check(&mut self.world)?;
        debug_assert_eq!(self.world.flights.len(), 0, "every lease ends with its flight");
        let Watchdog { traffic, policy, .. } = self.watchdog;
        let World { front, tiers, .. } = self.world;
        let outcome = front.stats.finish(traffic, &policy.metrics(), &policy.rules.limit_names());
        let mut outcome = outcome.map_err(Stop::Failed)?;
        let mut tiers: Vec<_> = policy.tiers.iter().zip(tiers).collect();
        tiers.sort_by_key(|(tier, _)| tier.row);
        for (tier, service) in tiers {
            let own = service.stats.finish(traffic, &tier.metrics(), &tier.rules.limit_names());
            outcome.add_tier(own.map_err(Stop::Failed)?);
        }
        Ok(outcome)
    }
}

/// Whether the request of an attempt has yet to be counted and given its serial number.
#[derive(PartialEq)]
enum Counted {
    NotYet,
    Already,
}

impl<'a, S: Stack + 'a> Simulation<'a, S> {
    /// The world without the type of its enforcer, for all that is off the fast path.
    #[inline(always)]
    fn world(&mut self) -> &mut World<'a> {
        &mut self.world
    }

    #[inline(always)]
    fn shortcuts(&self, group: GroupId) -> Shortcuts {
        self.world.front.callers[group.index()].shortcuts
    }

    #[inline(always)]
    fn prefetch(&mut self, request: &Request) {
        self.world.front.enforcer.prefetch(&Attempt::first(*request, 0));
        self.world.front.stats.prefetch(request);
    }

    /// Handles every event that comes before the request.
    #[inline(never)]
    fn catch_up(&mut self, request: Option<&Request>) -> Result<(), Stop> {
        let limit = EventQueue::place_of(request);
        while let Some(event) = self.world.queue.pop_before(limit) {
            if event.is(EventKind::Send) {
                let outgoing = self.world.queue.take_outgoing(event);
                let shortcuts = self.shortcuts(outgoing.attempt.request.group);
                if shortcuts.is_prompt && outgoing.to == ServiceId::FRONT {
                    self.send(outgoing, Counted::Already, shortcuts, event.time());
                } else {
                    self.send_when_free(outgoing, event.time());
                }
            } else {
                self.handle(event).map_err(Stop::Failed)?;
            }
            self.events = self.events.wrapping_add(1);
            if self.events.is_multiple_of(EVENTS_BETWEEN_CHECKS) {
                self.watchdog.check(&mut self.world)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn handle(&mut self, event: EventKey) -> Result<(), Error> {
        let (world, now, handle) = (self.world(), event.time(), event.handle());
        match event.kind() {
            EventKind::WastedWorkEnds => world.free_worker(ServiceId(handle.index() as u8), now),
            EventKind::Completion => world.complete(handle.index(), now),
            EventKind::Timeout => world.time_out(handle, now),
            EventKind::ReplyArrives => world.end_return_trip(event),
            EventKind::DelayEnds => world.end_delay(handle.index(), now),
            EventKind::Send => unreachable!("`catch_up` sends"),
            EventKind::NewRequest => self.start_round(event)?,
            EventKind::JobEnds => world.end_job(event.group(), now),
        }
        Ok(())
    }

    #[inline(never)]
    fn start_round(&mut self, round: EventKey) -> Result<(), Error> {
        let (group, client, now) = (round.group(), round.client(), round.time());
        self.world.queue.start_round(round);
        for _ in 0..self.workers(group).start_round(client, now)? {
            let request = self.workers(group).request(client, now);
            self.begin(&request);
        }
        Ok(())
    }

    fn workers(&mut self, group: GroupId) -> &mut Workers {
        let workers = self.world.front.callers[group.index()].workers.as_mut();
        workers.expect("only closed loops have rounds")
    }

    #[inline(always)]
    fn begin(&mut self, request: &Request) {
        let shortcuts = self.shortcuts(request.group);
        if shortcuts.is_prompt {
            let outgoing = Outgoing::new(Attempt::first(*request, 0));
            self.send(outgoing, Counted::NotYet, shortcuts, request.wanted);
        } else {
            self.begin_in_turn(request);
        }
    }

    #[inline(never)]
    fn begin_in_turn(&mut self, request: &Request) {
        let front = &mut self.world.front;
        let serial = front.stats.at(request.group, request.wanted).requested();
        let clients = &mut front.callers[request.group.index()].clients;
        let attempt = clients.take_turn(Attempt::first(*request, serial));
        self.send_when_free(Outgoing::new(attempt), request.wanted);
    }

    /// The one place where an attempt that is not prompt leaves its client.
    #[inline(never)]
    fn send_when_free(&mut self, outgoing: Outgoing, now: Instant) {
        let Some(outgoing) = self.world().try_send(outgoing, now) else { return };
        if outgoing.to == ServiceId::FRONT {
            let shortcuts = self.shortcuts(outgoing.attempt.request.group);
            self.send(outgoing, Counted::Already, shortcuts, now);
        } else {
            self.world().arrive(&outgoing, now);
        }
    }

    /// An attempt reaches the front service. Each `&{ outgoing }` lends a copy, so that the fastest
    /// paths can keep the attempt itself in registers.
    #[inline(always)]
    fn send(
        &mut self,
        mut outgoing: Outgoing,
        request: Counted,
        shortcuts: Shortcuts,
        now: Instant,
    ) {
        let (attempt, front) = (&mut outgoing.attempt, &mut self.world.front);
        let mut entry = front.stats.at(attempt.request.group, now);
        if request == Counted::NotYet {
            attempt.serial = entry.requested();
        }
        let decision = front.enforcer.check(attempt, now).commit();
        if !decision.has_stages_left() {
            entry.decided(attempt, decision.verdict(), decision.is_keyless());
            match decision.verdict() {
                Verdict::Accept { delay: Span::ZERO } if shortcuts.success_is_instant => {
                    entry.passed_on();
                    return entry.succeeded(now - attempt.request.wanted);
                }
                Verdict::Reject { .. } if shortcuts.failure_is_instant => {
                    return entry.failed(attempt);
                }
                Verdict::Reject { .. } if shortcuts.ignores_replies && !decision.is_final() => {
                    let failure = Failure::Rejected { status: None, is_final: false };
                    let outcome = Outcome { arrived: now, ..Outcome::without_headers(failure) };
                    return self.world().deliver(&{ outgoing }, &outcome, now);
                }
                _ => {}
            }
        }
        let headers = &front.callers[attempt.request.group.index()].clients.behaviour.obey;
        let parts = ReplyParts { headers, is_recorded: self.world.recorder.is_some() };
        let response = Response::new(decision.moved(), parts, now);
        self.world().act_on(&{ outgoing }, response, now);
    }
}
