//! What follows from a decision: the backend's work, the client's reaction, and the count.

use super::backend::Server;
use super::event_queue::{EventQueue, Flight, Outgoing, Stage, Stored, Wait};
use super::recorder::{RecordId, Recorder};
use super::{Ending, Observer, Policy, Record};
use crate::model::{
    ClientId, GroupId, Instant, Obey, RateLimitHeaders, Request, Seed, Span, Verdict,
};
use crate::policy::Replies;
use crate::stats::RunStats;
use crate::traffic::{Clients, Failure, HoldKey, Traffic, Workers};

pub struct GroupState<'a> {
    pub clients: Clients<'a>,
    pub workers: Option<Workers>,
    pub shortcuts: Shortcuts,
}

/// Steps that would do nothing for a group, and that the loop may skip.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    /// A new request leaves at once, as it is.
    pub is_prompt: bool,
    /// Nothing waits on an attempt that is accepted without delay, or reads its reply.
    pub success_is_instant: bool,
    /// Nothing follows from a rejection, or reads its reply.
    pub failure_is_instant: bool,
    pub ignores_replies: bool,
}

pub struct World<'a> {
    /// By group.
    pub groups: Vec<GroupState<'a>>,
    pub event_queue: EventQueue,
    pub run_stats: RunStats,
    pub server: Option<Server<'a>>,
    pub recorder: Option<Recorder<'a>>,
    pub holds_slots: bool,
}

impl<'a> World<'a> {
    pub fn new(
        traffic: &Traffic,
        policy: &'a Policy,
        seeds: &[Seed],
        room: usize,
        keep_details: bool,
        observer: Option<&'a mut Observer<'a>>,
    ) -> Self {
        let mut event_queue = EventQueue::new(traffic.origin, room);
        let groups = traffic.each().zip(&policy.behaviour).zip(seeds).map(
            |(((id, group), behaviour), &seed)| {
                let (clients, workers) = (
                    Clients::new(traffic, id, group, behaviour, seed),
                    Workers::new(traffic, id, group, seed),
                );
                if let Some(Workers { active, .. }) = &workers {
                    if !active.is_empty() {
                        (0..group.spec.clients()).for_each(|client| {
                            event_queue.round(active.start, id, ClientId(client))
                        });
                    }
                    if active.end != Instant::NEVER {
                        event_queue.job_ends(active.end, id);
                    }
                }
                let unwatched = observer.is_none()
                    && workers.is_none()
                    && !behaviour.obey.contains(&Obey::Remaining);
                let shortcuts = Shortcuts {
                    is_prompt: clients.are_prompt(),
                    success_is_instant: unwatched && policy.backend.is_none(),
                    failure_is_instant: unwatched
                        && clients.are_prompt()
                        && behaviour.retry.is_none(),
                    ignores_replies: observer.is_none() && !behaviour.reads_replies(),
                };
                GroupState { shortcuts, clients, workers }
            },
        );
        Self {
            groups: groups.collect(),
            event_queue,
            run_stats: RunStats::new(traffic, policy.rules.limits.len(), keep_details),
            server: policy
                .backend
                .as_ref()
                .map(|backend| Server::new(backend, traffic.origin, seeds)),
            recorder: observer.map(Recorder::new),
            holds_slots: policy.rules.holds_slots(),
        }
    }

    /// Gives the attempt back if nothing on the client's side keeps it from leaving now.
    pub fn try_send(
        &mut self,
        mut outgoing: Outgoing,
        waited: Wait,
        now: Instant,
    ) -> Option<Outgoing> {
        let attempt = outgoing.attempt;
        let clients = &mut self.groups[attempt.request.group.index()].clients;
        let held_until = clients.held_until(&attempt, now);
        let is_late = held_until.unwrap_or(now) > clients.deadline(&attempt);
        match (held_until.filter(|_| !is_late), waited) {
            (Some(until), Wait::Hold) => self.event_queue.hold_again(until, outgoing),
            (Some(until), _) => self.event_queue.hold(until, outgoing),
            (None, _) => {
                if waited == Wait::Hold {
                    self.event_queue.advance(HoldKey::of(&attempt), now);
                }
                let leaves = if is_late {
                    None
                } else if waited == Wait::Pacer {
                    Some(now)
                } else {
                    clients.pace(&attempt, now)
                };
                match leaves {
                    None => self.fail(&attempt.request, now),
                    Some(later) if later > now => {
                        self.event_queue.schedule_send(later, outgoing, Wait::Pacer)
                    }
                    Some(_) => {
                        clients.identify(&mut outgoing.attempt);
                        return Some(outgoing);
                    }
                }
            }
        }
        None
    }

    #[inline(never)]
    pub fn rejected(
        &mut self,
        gate: &dyn Replies,
        outgoing: &Outgoing,
        verdict: Verdict,
        now: Instant,
    ) {
        let (advice, _) = self.read_reply(gate, outgoing, verdict, now);
        let failure =
            Failure::Rejected { status: gate.status(verdict), is_final: gate.is_final(verdict) };
        self.retry_or_fail(failure, outgoing, &advice, now);
    }

    #[inline(never)]
    pub fn accepted(
        &mut self,
        gate: &mut dyn Replies,
        outgoing: &Outgoing,
        delay: Span,
        now: Instant,
    ) {
        let (advice, record) = self.read_reply(gate, outgoing, Verdict::Accept { delay }, now);
        let timeout = self.groups[outgoing.attempt.request.group.index()].clients.behaviour.timeout;
        let gives_up = timeout.map_or(Instant::NEVER, |timeout| now + timeout);
        let flight = Flight {
            outgoing: *outgoing,
            replica: gate.replica(),
            advice,
            passed_on: now + delay,
            gives_up,
            record,
        };
        if delay == Span::ZERO {
            return self.pass_on(gate, &flight, now);
        }
        self.event_queue.schedule_flight(flight.passed_on, Stage::Passing, flight);
        if gives_up <= flight.passed_on {
            self.event_queue.schedule_flight(gives_up, Stage::Timeout, flight);
        }
    }

    #[inline(never)]
    pub fn reach(&mut self, gate: &mut dyn Replies, stage: Stage, stored: Stored, now: Instant) {
        let flight = &self.event_queue.take_flight(stored);
        match stage {
            Stage::Passing => self.pass_on(gate, flight, now),
            Stage::Completion => self.answer(gate, flight, true, now),
            Stage::Timeout => {
                self.run_stats.at(flight.outgoing.attempt.request.group, now).timed_out();
                self.retry_or_fail(
                    Failure::TimedOut,
                    &flight.outgoing,
                    &RateLimitHeaders::default(),
                    now,
                );
            }
        }
    }

    #[inline(never)]
    pub fn end_wasted_work(&mut self, group: GroupId, now: Instant) {
        self.run_stats.at(group, now);
        self.note_load(now);
    }

    #[inline(never)]
    pub fn end_job(&mut self, group: GroupId, now: Instant) {
        let unsent = self.groups[group.index()].workers.as_ref().map_or(0, Workers::unsent);
        if unsent > 0 {
            self.run_stats.at(group, now).abandoned(unsent);
        }
    }

    #[inline(always)]
    fn read_reply(
        &mut self,
        gate: &dyn Replies,
        outgoing: &Outgoing,
        verdict: Verdict,
        now: Instant,
    ) -> (RateLimitHeaders, RecordId) {
        let attempt = &outgoing.attempt;
        let obey = &self.groups[attempt.request.group.index()].clients.behaviour.obey;
        let advice =
            if obey.is_empty() { RateLimitHeaders::default() } else { gate.advice(verdict, obey) };
        let record = self.recorder.as_mut().map(|recorder| {
            recorder.decided(Record {
                time: now,
                attempt: *attempt,
                verdict,
                reply: gate.reply(verdict),
                replica: gate.replica(),
                ending: None,
            })
        });
        (advice, record.unwrap_or_default())
    }

    fn pass_on(&mut self, gate: &mut dyn Replies, flight: &Flight, now: Instant) {
        let attempt = &flight.outgoing.attempt;
        self.run_stats.at(attempt.request.group, now).passed_on();
        let served = self.server.as_mut().map_or(Some(now), |server| server.take(attempt, now));
        let answered = served.unwrap_or(now);
        if let Some(recorder) = &mut self.recorder {
            recorder.ended(
                flight.record,
                Ending {
                    answered,
                    unavailable: served.is_none(),
                    timed_out: flight.times_out(answered),
                },
            );
        }
        if answered == now {
            return self.answer(gate, flight, served.is_some(), now);
        }
        self.note_load(now);
        // An overloaded backend holds millions of these, so they are not kept whole.
        if self.holds_slots || !flight.times_out(answered) {
            self.event_queue.schedule_flight(answered, Stage::Completion, *flight);
        } else if self.run_stats.keeps_timeline() || answered > Instant::HORIZON {
            self.event_queue.wasted_work_ends(answered, attempt.request.group);
        }
        if (now < flight.gives_up) && flight.times_out(answered) {
            self.event_queue.schedule_flight(flight.gives_up, Stage::Timeout, *flight);
        }
    }

    fn answer(&mut self, gate: &mut dyn Replies, flight: &Flight, served: bool, now: Instant) {
        let attempt = &flight.outgoing.attempt;
        let request = &attempt.request;
        if self.holds_slots {
            gate.release(attempt, flight.replica, now);
        }
        let mut entry = self.run_stats.at(request.group, now);
        let is_awaited = !flight.times_out(now);
        if !served {
            entry.unavailable();
        } else if is_awaited {
            entry.succeeded(flight.passed_on - request.wanted);
            if self.server.is_some() {
                entry.answered(now - request.wanted);
            }
            self.groups[request.group.index()].clients.hear(request.client, &flight.advice, now);
            self.next_round(request.group, request.client, now);
        }
        self.note_load(now);
        if !served && is_awaited {
            self.retry_or_fail(Failure::Unavailable, &flight.outgoing, &flight.advice, now);
        }
    }

    fn note_load(&mut self, now: Instant) {
        if let Some(server) = self.server.as_mut().filter(|_| self.run_stats.keeps_timeline()) {
            self.run_stats.backend_load(server.load(now));
        }
    }

    #[inline(always)]
    pub fn retry_or_fail(
        &mut self,
        failure: Failure,
        outgoing: &Outgoing,
        advice: &RateLimitHeaders,
        now: Instant,
    ) {
        let mut attempt = outgoing.attempt;
        let clients = &mut self.groups[attempt.request.group.index()].clients;
        clients.hear(attempt.request.client, advice, now);
        match clients.after(failure, &attempt, outgoing.previous_wait, advice, now) {
            Some(wait) => {
                attempt.number += 1;
                self.event_queue.schedule_send(
                    now + wait,
                    Outgoing { attempt, previous_wait: wait },
                    Wait::Backoff,
                );
            }
            None => self.fail(&attempt.request, now),
        }
    }

    #[inline]
    fn fail(&mut self, request: &Request, now: Instant) {
        self.run_stats.at(request.group, now).failed();
        self.next_round(request.group, request.client, now);
    }

    #[inline]
    fn next_round(&mut self, group: GroupId, client: ClientId, now: Instant) {
        if let Some(next) = self.groups[group.index()]
            .workers
            .as_mut()
            .and_then(|workers| workers.finish(client, now))
        {
            self.event_queue.round(next, group, client);
        }
    }
}

impl Flight {
    /// At one instant a completion comes before a timeout, and a timeout before passing on.
    fn times_out(&self, answered: Instant) -> bool {
        self.gives_up <= self.passed_on || self.gives_up < answered
    }
}
