//! The loop: one policy, fed with batches of new requests.

use super::agenda::{Agenda, Event, Outgoing, Wait};
use super::controls::{MAX_PENDING, Setting};
use super::world::{Shortcuts, World};
use super::{Controls, Policy, Stop};
use crate::model::{Advice, Attempt, ClientId, Error, GroupId, Instant, Request, Span, Verdict};
use crate::policy::{Gate, GateVisitor, Reading, Replies, Stack};
use crate::stats::Outcome;
use crate::traffic::{Draw, Setback, Traffic, Workers};

pub trait Run {
    /// Simulates up to and including these requests.
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop>;

    /// Lets retries and queues drain.
    fn finish(self: Box<Self>) -> Result<Outcome, Stop>;
}

pub fn start<'a>(
    traffic: &'a Traffic,
    policy: &'a Policy,
    reading: Reading,
    draw: Draw,
    controls: Controls<'a>,
) -> Box<dyn Run + 'a> {
    let (seeds, room) = (traffic.group_seeds(draw), MAX_PENDING / controls.side_by_side);
    let outgrows_cache = traffic.client_slots() * controls.side_by_side > CLIENTS_IN_CACHE;
    let world = World::new(traffic, policy, &seeds, room, controls.keep_details, controls.observer);
    let setting = Setting { traffic, policy, watch: controls.watch, room, outgrows_cache };
    Gate::specialised(&policy.rules, reading, &seeds, (world, setting))
}

impl<'a> GateVisitor<'a> for (World<'a>, Setting<'a>) {
    type Output = Box<dyn Run + 'a>;

    fn visit<S: Stack + 'a>(self, gate: Gate<'a, S>) -> Self::Output {
        let (world, setting) = self;
        Box::new(Simulation { gate, world, setting, events: 0 })
    }
}

const CLIENTS_IN_CACHE: usize = 50_000;
const FETCHED_AHEAD: usize = 24;
const EVENTS_BETWEEN_LOOKS: u32 = 1 << 14;

struct Simulation<'a, S> {
    gate: Gate<'a, S>,
    world: World<'a>,
    setting: Setting<'a>,
    events: u32,
}

impl<S: Stack> Run for Simulation<'_, S> {
    fn feed(&mut self, batch: &[Request]) -> Result<(), Stop> {
        let mut unfetched = if self.setting.outgrows_cache { batch } else { &[] }.iter();
        unfetched.by_ref().take(FETCHED_AHEAD).for_each(|request| self.prefetch(request));
        for request in batch {
            if let Some(later) = unfetched.next() {
                self.prefetch(later);
            }
            if self.world.agenda.may_have_one_by(request.wanted) {
                self.catch_up(Some(request))?;
            }
            self.begin(request);
        }
        self.look()
    }

    fn finish(mut self: Box<Self>) -> Result<Outcome, Stop> {
        self.catch_up(None)?;
        self.look()?;
        let Setting { traffic, policy, .. } = self.setting;
        let limits: Vec<&str> =
            policy.rules.limits.iter().map(|limit| limit.name.as_str()).collect();
        self.world.tally.finish(traffic, &policy.metrics(), &limits).map_err(Stop::Failed)
    }
}

impl<S: Stack> Simulation<'_, S> {
    fn look(&self) -> Result<(), Stop> {
        self.setting.look_at(&self.world, self.gate.unsynced())
    }

    #[inline(always)]
    fn prefetch(&mut self, request: &Request) {
        self.gate.prefetch(&Attempt::first(*request, 0));
        self.world.tally.prefetch(request);
    }

    /// Handles every event that comes before the request.
    #[inline(never)]
    fn catch_up(&mut self, request: Option<&Request>) -> Result<(), Stop> {
        let limit = Agenda::place_of(request);
        while let Some((now, event)) = self.world.agenda.pop_before(limit) {
            match event {
                Event::Leave(stored) => {
                    let (outgoing, waited) = self.world.agenda.take_outgoing(stored);
                    let shortcuts =
                        self.world.parties[outgoing.attempt.request.group.index()].shortcuts;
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
        self.world.parties[group.index()].workers.as_mut().expect("only closed loops have rounds")
    }

    #[inline(always)]
    fn begin(&mut self, request: &Request) {
        let outgoing = Outgoing { attempt: Attempt::first(*request, 0), previous_wait: Span::ZERO };
        let shortcuts = self.world.parties[request.group.index()].shortcuts;
        if shortcuts.is_prompt {
            self.send(outgoing, Counted::NotYet, shortcuts, request.wanted);
        } else {
            self.begin_in_turn(request);
        }
    }

    #[inline(never)]
    fn begin_in_turn(&mut self, request: &Request) {
        let serial = self.world.tally.at(request.group, request.wanted).requested();
        let clients = &mut self.world.parties[request.group.index()].clients;
        let attempt = clients.take_turn(Attempt::first(*request, serial));
        self.send_if_free(
            Outgoing { attempt, previous_wait: Span::ZERO },
            Wait::Backoff,
            request.wanted,
        );
    }

    #[inline(never)]
    fn send_if_free(&mut self, outgoing: Outgoing, waited: Wait, now: Instant) {
        if let Some(outgoing) = self.world.let_go(outgoing, waited, now) {
            let shortcuts = self.world.parties[outgoing.attempt.request.group.index()].shortcuts;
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
        let mut entry = self.world.tally.at(attempt.request.group, now);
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
                self.world.set_back(Setback::Rejected, &outgoing, &Advice::default(), now);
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
