//! The plain loop: clients and a backend around one binary heap.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use ratesim::Metric;

use super::limits::{Limits, Reply};
use super::setup::Setup;

/// In the order for ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Completion,
    Timeout,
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
}

#[derive(Clone, Default)]
struct Attempt {
    client: String,
    wanted: u64,
    number: u64,
    wait: Wait,
    /// Ties of one kind go by this.
    order: u64,
    reply: Reply,
    gives_up: Option<u64>,
    is_settled: bool,
}

#[derive(Default)]
struct Client {
    paused_until: u64,
    no_new_until: u64,
    pacer_full_at: u64,
    /// New requests, and retries.
    held: [VecDeque<usize>; 2],
}

pub struct Plain<'a> {
    setup: &'a Setup,
    now: u64,
    scheduled: u64,
    heap: BinaryHeap<Reverse<(u64, Kind, u64, usize)>>,
    attempts: Vec<Attempt>,
    clients: BTreeMap<String, Client>,
    limits: Limits<'a>,
    busy: u64,
    queue: VecDeque<usize>,
    /// The time, the client, and whether it was accepted.
    pub decisions: Vec<(u64, String, bool)>,
    pub counts: BTreeMap<Metric, u64>,
}

impl<'a> Plain<'a> {
    pub fn run(setup: &'a Setup) -> Self {
        let mut plain = Self {
            setup,
            now: 0,
            scheduled: 0,
            heap: BinaryHeap::new(),
            attempts: Vec::new(),
            clients: BTreeMap::new(),
            limits: Limits::new(&setup.policy),
            busy: 0,
            queue: VecDeque::new(),
            decisions: Vec::new(),
            counts: BTreeMap::new(),
        };
        for (wanted, client) in setup.arrivals() {
            let id = plain.add(Attempt { client, wanted, number: 1, ..Attempt::default() });
            plain.schedule(wanted, Kind::New, id);
        }
        while let Some(Reverse((now, kind, _, id))) = plain.heap.pop() {
            plain.now = now;
            match kind {
                Kind::New | Kind::Leave => plain.try_to_leave(id),
                Kind::PassOn => plain.pass_on(id),
                Kind::Timeout => plain.time_out(id),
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

    fn count(&mut self, metric: Metric) {
        *self.counts.entry(metric).or_default() += 1;
    }

    fn client(&mut self, id: usize) -> &mut Client {
        self.clients.entry(self.attempts[id].client.clone()).or_default()
    }

    fn held(&mut self, id: usize) -> &mut VecDeque<usize> {
        let is_retry = self.attempts[id].number > 1;
        &mut self.client(id).held[usize::from(is_retry)]
    }

    fn try_to_leave(&mut self, id: usize) {
        let (now, settings) = (self.now, &self.setup.client);
        let Attempt { wanted, number, wait, .. } = self.attempts[id];
        let deadline = match settings.deadline {
            Some(deadline) if number > 1 => wanted + deadline,
            _ => u64::MAX,
        };
        let client = self.client(id);
        let paced = settings.pace.map_or(now, |(interval, burst)| {
            client.pacer_full_at.saturating_sub((burst - 1) * interval).max(now)
        });
        // A client that can be held waits for its pacer in the same queue.
        let mut free_at = client.paused_until.max(now);
        if settings.pause || settings.obeys_remaining {
            free_at = free_at.max(paced).max(if number == 1 { client.no_new_until } else { 0 });
        }
        if free_at > now && free_at <= deadline {
            return self.hold(id, free_at);
        }
        if wait == Wait::Hold {
            self.held(id).pop_front();
            if let Some(&next) = self.held(id).front() {
                self.schedule(now, Kind::Leave, next);
            }
        }
        if free_at > deadline || wait != Wait::Pacer && paced > deadline {
            return self.count(Metric::Failed);
        }
        if let Some((interval, _)) = settings.pace
            && wait != Wait::Pacer
        {
            self.client(id).pacer_full_at = self.client(id).pacer_full_at.max(paced) + interval;
            if paced > now {
                self.attempts[id].wait = Wait::Pacer;
                self.renumber(id);
                return self.schedule(paced, Kind::Leave, id);
            }
        }
        self.arrive(id);
    }

    fn hold(&mut self, id: usize, until: u64) {
        if self.attempts[id].wait == Wait::Hold {
            self.held(id).clone().into_iter().for_each(|held| self.renumber(held));
        } else {
            self.attempts[id].wait = Wait::Hold;
            self.renumber(id);
            self.held(id).push_back(id);
        }
        if self.held(id)[0] == id {
            self.schedule(until, Kind::Leave, id);
        }
    }

    fn arrive(&mut self, id: usize) {
        let (now, attempt) = (self.now, &mut self.attempts[id]);
        let reply = self.limits.decide(&attempt.client, now);
        attempt.reply = reply;
        attempt.gives_up = self.setup.client.timeout.map(|timeout| now + timeout);
        self.decisions.push((now, attempt.client.clone(), reply.delay.is_some()));
        match reply.delay {
            None => {
                self.count(Metric::Rejected);
                if reply.is_banned {
                    self.count(Metric::Banned);
                }
                self.hear(id, reply, false);
            }
            Some(0) => self.pass_on(id),
            Some(delay) => {
                self.count(Metric::Delayed);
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
        let Some(backend) = self.setup.backend else { return self.answer(id, true) };
        if self.busy == backend.workers && self.queue.len() == backend.queue {
            return self.answer(id, false);
        }
        self.renumber(id);
        if let Some(gives_up) = self.attempts[id].gives_up {
            self.schedule(gives_up, Kind::Timeout, id);
        }
        self.queue.push_back(id);
        self.serve_next();
    }

    fn serve_next(&mut self) {
        let backend = self.setup.backend.unwrap();
        if let Some(id) = self.queue.pop_front_if(|_| self.busy < backend.workers) {
            self.busy += 1;
            self.schedule(self.now + backend.service, Kind::Completion, id);
        }
    }

    fn complete(&mut self, id: usize) {
        self.busy -= 1;
        self.serve_next();
        self.answer(id, true);
    }

    fn answer(&mut self, id: usize, is_served: bool) {
        let reply = self.attempts[id].reply;
        self.limits.release(reply.replica, self.now);
        if !is_served {
            self.count(Metric::Unavailable);
        }
        if !self.attempts[id].is_settled {
            self.hear(id, reply, is_served);
        }
    }

    fn time_out(&mut self, id: usize) {
        if !self.attempts[id].is_settled {
            self.count(Metric::TimedOut);
            self.hear(id, Reply::default(), false);
        }
    }

    fn hear(&mut self, id: usize, reply: Reply, has_succeeded: bool) {
        let (now, settings) = (self.now, &self.setup.client);
        self.attempts[id].is_settled = true;
        if let (true, Some(reset)) = (settings.obeys_remaining, reply.reset) {
            self.client(id).no_new_until = self.client(id).no_new_until.max(now + reset);
        }
        if has_succeeded {
            return self.count(Metric::Succeeded);
        }
        let Attempt { client, wanted, number, .. } = self.attempts[id].clone();
        let wait = match reply.retry_after {
            Some(told) if settings.obeys_retry_after => told,
            _ => settings.base << (number - 1),
        };
        let is_late = settings.deadline.is_some_and(|deadline| now + wait > wanted + deadline);
        if reply.is_banned || number == settings.attempts || is_late {
            return self.count(Metric::Failed);
        }
        if settings.pause {
            self.client(id).paused_until = self.client(id).paused_until.max(now + wait);
        }
        let retry = self.add(Attempt { client, wanted, number: number + 1, ..Attempt::default() });
        self.schedule(now + wait, Kind::Leave, retry);
    }
}
