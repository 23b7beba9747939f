//! The plain loop: clients, backends and tiers around one binary heap.

mod clients;
mod controls;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use ratesim::Metric;

use self::clients::{Client, Progress};
use super::limits::{Limits, Reply};
use super::queue::Queue;
use super::setup::{Hop, Setup, tokens};

/// In the order for ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Completion,
    Timeout,
    Reply,
    PassOn,
    Leave,
    New,
}

/// What an attempt waits for before it leaves.
#[derive(Clone, Copy, Default, PartialEq)]
enum Wait {
    #[default]
    Backoff,
    Pacer,
    Hold,
    Line,
    Network,
}

#[derive(Clone, Default)]
struct Attempt {
    client: String,
    /// The service that it goes to, and for a call the attempt whose worker made it.
    depth: usize,
    parent: Option<usize>,
    wanted: u64,
    number: u64,
    wait: Wait,
    /// Ties of one kind go by this.
    order: u64,
    reply: Reply,
    gives_up: Option<u64>,
    is_settled: bool,
    left: u64,
    progress: Progress,
    /// For a reply on its way back.
    has_succeeded: bool,
    is_late_timeout: bool,
}

pub struct Service<'a> {
    pub limits: Limits<'a>,
    busy: u64,
    queue: Queue,
    pub counts: BTreeMap<Metric, u64>,
}

pub struct Plain<'a> {
    setup: &'a Setup,
    now: u64,
    scheduled: u64,
    heap: BinaryHeap<Reverse<(u64, Kind, u64, usize)>>,
    attempts: Vec<Attempt>,
    clients: BTreeMap<String, Client>,
    pub services: Vec<Service<'a>>,
    /// The time, the client, and whether it was accepted.
    pub decisions: Vec<(u64, String, bool)>,
}

impl<'a> Plain<'a> {
    pub fn run(setup: &'a Setup) -> Self {
        let service = |hop: &'a Hop| Service {
            limits: Limits::new(&hop.policy),
            busy: 0,
            queue: Queue::default(),
            counts: BTreeMap::new(),
        };
        let mut plain = Self {
            setup,
            now: 0,
            scheduled: 0,
            heap: BinaryHeap::new(),
            attempts: Vec::new(),
            clients: BTreeMap::new(),
            services: setup.hops.iter().map(service).collect(),
            decisions: Vec::new(),
        };
        for (wanted, client) in setup.arrivals() {
            let id = plain.add(Attempt { client, wanted, number: 1, ..Attempt::default() });
            plain.count(id, Metric::Requests);
            plain.schedule(wanted, Kind::New, id);
        }
        while let Some(Reverse((now, kind, _, id))) = plain.heap.pop() {
            plain.now = now;
            match kind {
                Kind::New | Kind::Leave => plain.try_to_leave(id),
                Kind::PassOn => plain.pass_on(id),
                Kind::Timeout => plain.time_out(id),
                Kind::Reply => plain.receive(id),
                Kind::Completion => plain.complete(id),
            }
        }
        plain
    }

    fn add(&mut self, attempt: Attempt) -> usize {
        self.attempts.push(attempt);
        self.renumber(self.attempts.len() - 1);
        self.attempts.len() - 1
    }

    fn renumber(&mut self, id: usize) {
        self.scheduled += 1;
        self.attempts[id].order = self.scheduled;
    }

    fn schedule(&mut self, time: u64, kind: Kind, id: usize) {
        self.heap.push(Reverse((time, kind, self.attempts[id].order, id)));
    }

    fn hop(&self, id: usize) -> &'a Hop {
        &self.setup.hops[self.attempts[id].depth]
    }

    fn service(&mut self, id: usize) -> &mut Service<'a> {
        &mut self.services[self.attempts[id].depth]
    }

    fn count(&mut self, id: usize, metric: Metric) {
        *self.service(id).counts.entry(metric).or_default() += 1;
    }

    fn arrive(&mut self, id: usize) {
        let (now, settings, attempt) = (self.now, &self.hop(id).client, &mut self.attempts[id]);
        let reply = self.services[attempt.depth].limits.decide(&attempt.client, now);
        attempt.reply = reply;
        // The answer must leave in time to get back.
        attempt.gives_up = match settings.timeout {
            Some(timeout) if !attempt.is_settled => {
                Some(attempt.left + timeout - settings.latency.unwrap_or(0))
            }
            _ => None,
        };
        if attempt.depth == 0 {
            self.decisions.push((now, attempt.client.clone(), reply.delay.is_some()));
        }
        match reply.delay {
            None => {
                self.count(id, Metric::Rejected);
                if reply.is_banned {
                    self.count(id, Metric::Banned);
                }
                self.send_back(id, reply, false);
            }
            Some(0) => self.pass_on(id),
            Some(delay) => {
                self.count(id, Metric::Delayed);
                self.renumber(id);
                self.schedule(now + delay, Kind::PassOn, id);
                if let Some(gives_up) = self.attempts[id].gives_up.take_if(|at| *at <= now + delay)
                {
                    self.schedule(gives_up, Kind::Timeout, id);
                }
            }
        }
    }

    fn pass_on(&mut self, id: usize) {
        let Some(backend) = self.hop(id).backend else { return self.answer(id, true) };
        self.renumber(id);
        if let Some(gives_up) = self.attempts[id].gives_up {
            self.schedule(gives_up, Kind::Timeout, id);
        }
        let client = self.attempts[id].client.clone();
        self.service(id).queue.push(id, client);
        self.serve_next(id);
        if let Some(dropped) = self.service(id).queue.overflow(backend) {
            self.answer(dropped, false);
        }
    }

    /// In the service of this attempt.
    fn serve_next(&mut self, id: usize) {
        let (backend, service) = (self.hop(id).backend.unwrap(), self.service(id));
        if service.busy < backend.workers
            && let Some(next) = service.queue.pop(backend)
        {
            service.busy += 1;
            let time = backend.service + backend.per_token * tokens(&self.attempts[next].client);
            self.schedule(self.now + time, Kind::Completion, next);
        }
    }

    fn complete(&mut self, id: usize) {
        let Attempt { client, depth, .. } = self.attempts[id].clone();
        let fails = self.hop(id).backend.unwrap().fails;
        if fails || depth + 1 == self.services.len() {
            return self.end_work(id, !fails);
        }
        let (depth, parent, wanted) = (depth + 1, Some(id), self.now);
        let call =
            self.add(Attempt { client, depth, parent, wanted, number: 1, ..Attempt::default() });
        self.count(call, Metric::Requests);
        self.schedule(self.now, Kind::Leave, call);
    }

    fn end_request(&mut self, id: usize, has_succeeded: bool) {
        self.count(id, if has_succeeded { Metric::Succeeded } else { Metric::Failed });
        if let Some(parent) = self.attempts[id].parent {
            self.end_work(parent, has_succeeded);
        }
    }

    fn end_work(&mut self, id: usize, is_served: bool) {
        self.service(id).busy -= 1;
        self.serve_next(id);
        self.answer(id, is_served);
    }

    fn answer(&mut self, id: usize, is_served: bool) {
        let (now, reply) = (self.now, self.attempts[id].reply);
        let used = if is_served { tokens(&self.attempts[id].client) } else { 0 };
        self.service(id).limits.release(reply, used, now);
        if !is_served {
            self.count(id, Metric::Unavailable);
        }
        self.send_back(id, reply, is_served);
    }

    fn time_out(&mut self, id: usize) {
        if !self.attempts[id].is_settled {
            self.count(id, Metric::TimedOut);
            self.send_back(id, Reply::default(), false);
        }
    }
}
