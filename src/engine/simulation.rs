//! The loop: one policy, fed with batches of new requests.

use super::controls::{MAX_PENDING, RunContext};
use super::event_queue::{Event, EventQueue, Outgoing, Wait};
use super::world::{Shortcuts, World};
use super::{Policy, RunControls, Stop};
use crate::model::{
    Attempt, ClientId, Error, GroupId, Instant, RateLimitHeaders, Request, Span, Verdict,
};
use crate::policy::{CompiledKeys, Gate, GateVisitor, Replies, Stack};
use crate::stats::RunOutcome;
use crate::traffic::{Failure, Traffic, TrafficSample, Workers};

pub trait Run {
    /// Simulates up to and including these requests.
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop>;

    /// Lets retries and queues drain.
    fn finish(self: Box<Self>) -> Result<RunOutcome, Stop>;
}

pub fn start<'a>(
    traffic: &'a Traffic,
    policy: &'a Policy,
    compiled_keys: CompiledKeys,
    draw: TrafficSample,
    controls: RunControls<'a>,
) -> Box<dyn Run + 'a> {
    let (seeds, room) = (traffic.group_seeds(draw), MAX_PENDING / controls.side_by_side);
    let outgrows_cache = traffic.client_slots() * controls.side_by_side > CLIENTS_IN_CACHE;
    let world = World::new(traffic, policy, &seeds, room, controls.keep_details, controls.observer);
    let context = RunContext { traffic, policy, watch: controls.watch, room, outgrows_cache };
    Gate::specialised(&policy.rules, compiled_keys, &seeds, (world, context))
}

impl<'a> GateVisitor<'a> for (World<'a>, RunContext<'a>) {
    type Output = Box<dyn Run + 'a>;

    fn visit<S: Stack + 'a>(self, gate: Gate<'a, S>) -> Self::Output {
        let (world, context) = self;
        Box::new(Simulation { gate, world, context, events: 0 })
    }
}

const CLIENTS_IN_CACHE: usize = 50_000;
const FETCHED_AHEAD: usize = 24;
const EVENTS_BETWEEN_LOOKS: u32 = 1 << 14;

struct Simulation<'a, S> {
    gate: Gate<'a, S>,
    world: World<'a>,
    context: RunContext<'a>,
    events: u32,
}

impl<S: Stack> Run for Simulation<'_, S> {
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop> {
        let mut unfetched = if self.context.outgrows_cache { batch } else { &[] }.iter();
        unfetched.by_ref().take(FETCHED_AHEAD).for_each(|request| self.prefetch(request));
        for request in batch {
            if let Some(later) = unfetched.next() {
                self.prefetch(later);
            }
            if self.world.event_queue.may_have_one_by(request.wanted) {
                self.catch_up(Some(request))?;
            }
            self.begin(request);
        }
        self.look()
    }

    fn finish(mut self: Box<Self>) -> Result<RunOutcome, Stop> {
        self.catch_up(None)?;
        self.look()?;
        let RunContext { traffic, policy, .. } = self.context;
        let limits: Vec<&str> =
            policy.rules.limits.iter().map(|limit| limit.name.as_str()).collect();
        self.world.run_stats.finish(traffic, &policy.metrics(), &limits).map_err(Stop::Failed)
    }
}

impl<S: Stack> Simulation<'_, S> {
    fn look(&self) -> Result<(), Stop> {
        self.context.look_at(&self.world, self.gate.unsynced())
    }

    #[inline(always)]
    fn prefetch(&mut self, request: &Request) {
        self.gate.prefetch(&Attempt::first(*request, 0));
        self.world.run_stats.prefetch(request);
    }

    /// Handles every event that comes before the request.
    #[inline(never)]
    fn catch_up(&mut self, request: Option<&Request>) -> Result<(), Stop> {
        let limit = EventQueue::place_of(request);
        while let Some((now, event)) = self.world.event_queue.pop_before(limit) {
            match event {
                Event::Leave(stored) => {
                    let (outgoing, waited) = self.world.event_queue.take_outgoing(stored);
                    let shortcuts =
                        self.world.groups[outgoing.attempt.request.group.index()].shortcuts;
                    if shortcuts.is_prompt {
                        self.send(outgoing, Counted::Already, shortcuts, now);
                    } else {
                        self.send_if_free(outgoing, waited, now);
                    }
                }
                Event::Flight(stage, stored) => {
                    self.world.reach(&mut self.gate, stage, stored, now)
                }
                Event::Round(group, client) => {
                    self.round(group, client, now).map_err(Stop::Failed)?
                }
                Event::WastedWorkEnds(group) => self.world.end_wasted_work(group, now),
                Event::JobEnds(group) => self.world.end_job(group, now),
            }
            self.events = self.events.wrapping_add(1);
            if self.events.is_multiple_of(EVENTS_BETWEEN_LOOKS) {
                self.look()?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn round(&mut self, group: GroupId, client: ClientId, now: Instant) -> Result<(), Error> {
        let count = self.workers(group).start_round(client, now)?;
        for _ in 0..count {
            let request = self.workers(group).request(client, now);
            self.begin(&request);
        }
        Ok(())
    }

    fn workers(&mut self, group: GroupId) -> &mut Workers {
        self.world.groups[group.index()].workers.as_mut().expect("only closed loops have rounds")
    }

    #[inline(always)]
    fn begin(&mut self, request: &Request) {
        let outgoing = Outgoing { attempt: Attempt::first(*request, 0), previous_wait: Span::ZERO };
        let shortcuts = self.world.groups[request.group.index()].shortcuts;
        if shortcuts.is_prompt {
            self.send(outgoing, Counted::NotYet, shortcuts, request.wanted);
        } else {
            self.begin_in_turn(request);
        }
    }

    #[inline(never)]
    fn begin_in_turn(&mut self, request: &Request) {
        let serial = self.world.run_stats.at(request.group, request.wanted).requested();
        let clients = &mut self.world.groups[request.group.index()].clients;
        let attempt = clients.take_turn(Attempt::first(*request, serial));
        self.send_if_free(
            Outgoing { attempt, previous_wait: Span::ZERO },
            Wait::Backoff,
            request.wanted,
        );
    }

    #[inline(never)]
    fn send_if_free(&mut self, outgoing: Outgoing, waited: Wait, now: Instant) {
        if let Some(outgoing) = self.world.try_send(outgoing, waited, now) {
            let shortcuts = self.world.groups[outgoing.attempt.request.group.index()].shortcuts;
            self.send(outgoing, Counted::Already, shortcuts, now);
        }
    }

    #[inline(always)]
    fn send(
        &mut self,
        mut outgoing: Outgoing,
        request: Counted,
        shortcuts: Shortcuts,
        now: Instant,
    ) {
        let attempt = &mut outgoing.attempt;
        let mut entry = self.world.run_stats.at(attempt.request.group, now);
        if request == Counted::NotYet {
            attempt.serial = entry.requested();
        }
        let verdict = self.gate.decide(attempt, now);
        entry.decided(attempt, verdict, self.gate.was_keyless());
        match verdict {
            Verdict::Accept { delay: Span::ZERO } if shortcuts.success_is_instant => {
                entry.passed_on();
                entry.succeeded(now - attempt.request.wanted);
            }
            Verdict::Accept { delay } => {
                self.world.accepted(&mut self.gate, &{ outgoing }, delay, now)
            }
            Verdict::Reject { .. } if shortcuts.failure_is_instant => entry.failed(),
            Verdict::Reject { .. } if shortcuts.ignores_replies && !self.gate.is_final(verdict) => {
                self.world.retry_or_fail(
                    Failure::Rejected { status: None, is_final: false },
                    &outgoing,
                    &RateLimitHeaders::default(),
                    now,
                );
            }
            Verdict::Reject { .. } => self.world.rejected(&self.gate, &{ outgoing }, verdict, now),
        }
    }
}

#[derive(PartialEq)]
enum Counted {
    NotYet,
    Already,
}
