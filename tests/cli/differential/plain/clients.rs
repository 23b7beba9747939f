//! The plain loop's clients: when an attempt leaves, and what follows from its outcome.

use std::collections::VecDeque;

use ratesim::Metric;

use super::controls::{Breaker, Pacer};
use super::{Attempt, Kind, Plain, Wait};
use crate::differential::limits::Reply;

/// One client, or what a group's clients share.
#[derive(Default)]
pub struct Client {
    paused_until: u64,
    no_new_until: u64,
    pacer: Pacer,
    /// New requests, and retries.
    held: [VecDeque<usize>; 2],
    line: VecDeque<usize>,
    /// In tenths of a token.
    budget_spent: u64,
    breaker: Breaker,
}

/// How far the two layers of retries have come with a request.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    failures: [u64; 2],
    /// When the outer layer last started the inner one.
    restarted: u64,
    deadline: Option<u64>,
    is_banned: bool,
    told_to_come_at: Option<u64>,
    /// Tells an attempt from others, in the copy that carries its reply too.
    name: u64,
}

impl Plain<'_> {
    /// A service makes its calls as one client.
    fn state(&mut self, id: usize, is_shared: bool) -> &mut Client {
        let Attempt { client, depth, .. } = &self.attempts[id];
        let name = match depth {
            0 if is_shared => client[..2].to_owned(),
            0 => client.clone(),
            _ => format!("{depth} {is_shared}"),
        };
        self.clients.entry(name).or_default()
    }

    fn client(&mut self, id: usize) -> &mut Client {
        self.state(id, false)
    }

    fn held(&mut self, id: usize) -> &mut VecDeque<usize> {
        let is_retry = self.attempts[id].number > 1;
        &mut self.client(id).held[usize::from(is_retry)]
    }

    fn line(&mut self, id: usize) -> &mut VecDeque<usize> {
        &mut self.state(id, self.hop(id).client.shared_pace.is_some()).line
    }

    /// Whether each pacer is shared, with its interval and burst.
    fn pacers(&self, id: usize) -> impl Iterator<Item = (bool, (u64, u64))> + use<> {
        let settings = &self.hop(id).client;
        let own = settings.pace.map(|pace| (false, pace));
        own.into_iter().chain(settings.shared_pace.map(|pace| (true, pace)))
    }

    fn charge_pacers(&mut self, id: usize, at: u64) {
        for (is_shared, (interval, _)) in self.pacers(id) {
            self.state(id, is_shared).pacer.take(interval, at);
        }
    }

    fn wait_until(&mut self, id: usize, wait: Wait, time: u64) {
        self.attempts[id].wait = wait;
        self.renumber(id);
        self.schedule(time, Kind::Leave, id);
    }

    pub(super) fn try_to_leave(&mut self, id: usize) {
        let (now, settings) = (self.now, &self.hop(id).client);
        let Attempt { number, wait, progress, .. } = self.attempts[id];
        if wait == Wait::Network {
            return self.arrive(id);
        }
        let (deadline, in_line) = (progress.deadline.unwrap_or(u64::MAX), settings.paces_in_line());
        let pacers = self.pacers(id);
        let ready = |(is_shared, pace)| self.state(id, is_shared).pacer.ready_at(pace, now);
        let paced = pacers.map(ready).fold(now, u64::max);
        let client = self.client(id);
        let mut free_at =
            client.paused_until.max(if number == 1 { client.no_new_until } else { 0 });
        // A client that can be held waits for a pacer that books times in the same queue.
        if (settings.pause || settings.obeys_remaining) && !in_line {
            free_at = free_at.max(paced);
        }
        let is_late = free_at.max(now) > deadline || wait != Wait::Pacer && paced > deadline;
        if wait == Wait::Line && (free_at > now || is_late || paced == now) {
            self.line(id).pop_front();
            if let Some(&next) = self.line(id).front() {
                self.wait_until(next, Wait::Line, now);
            }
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
        if is_late {
            return self.retry_or_fail(id, false);
        }
        if in_line && wait != Wait::Line && (paced > now || !self.line(id).is_empty()) {
            self.line(id).push_back(id);
            if self.line(id).len() > 1 {
                return;
            }
        }
        if !in_line && wait != Wait::Pacer {
            self.charge_pacers(id, paced);
        }
        if paced > now && wait != Wait::Pacer {
            return self.wait_until(id, if in_line { Wait::Line } else { Wait::Pacer }, paced);
        }
        self.leave(id);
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

    fn leave(&mut self, id: usize) {
        let (now, settings) = (self.now, &self.hop(id).client);
        (self.attempts[id].left, self.attempts[id].progress.name) = (now, id as u64);
        if !self.state(id, settings.shares).breaker.lets_out(id as u64, now) {
            self.count(id, Metric::Shed);
            return self.end_request(id, false);
        }
        if settings.paces_in_line() {
            self.charge_pacers(id, now);
        }
        let Some(latency) = settings.latency else { return self.arrive(id) };
        if let Some(timeout) = settings.timeout.filter(|timeout| *timeout < 2 * latency) {
            let late = self.add(Attempt { is_late_timeout: true, ..self.attempts[id].clone() });
            self.schedule(now + timeout, Kind::Reply, late);
            self.attempts[id].is_settled = true;
        }
        self.wait_until(id, Wait::Network, now + latency);
    }

    /// Only an attempt's first outcome counts.
    pub(super) fn send_back(&mut self, id: usize, reply: Reply, has_succeeded: bool) {
        if std::mem::replace(&mut self.attempts[id].is_settled, true) {
            return;
        }
        let copy = self.add(Attempt { reply, has_succeeded, ..self.attempts[id].clone() });
        match self.hop(id).client.latency {
            Some(latency) => self.schedule(self.now + latency, Kind::Reply, copy),
            None => self.receive(copy),
        }
    }

    pub(super) fn receive(&mut self, id: usize) {
        let (now, settings) = (self.now, &self.hop(id).client);
        let Attempt { reply, has_succeeded, is_late_timeout, left, progress, .. } =
            self.attempts[id];
        if is_late_timeout {
            self.count(id, Metric::TimedOut);
        }
        if let (true, Some(reset)) = (settings.obeys_remaining, reply.reset) {
            self.client(id).no_new_until = self.client(id).no_new_until.max(now + reset);
        }
        if settings.adapts && reply.is_rejected {
            self.client(id).pacer.cut(left, now);
        }
        let shared = self.state(id, settings.shares);
        if let Some(breaker) = settings.breaker {
            shared.breaker.hear(breaker, progress.name, !has_succeeded, now);
        }
        if has_succeeded {
            let earned = settings.budget.map_or(0, |(_, tenths)| tenths);
            shared.budget_spent = shared.budget_spent.saturating_sub(earned);
            return self.end_request(id, true);
        }
        let told = if settings.obeys_retry_after { reply.retry_after } else { None };
        self.attempts[id].progress = Progress {
            is_banned: reply.is_banned,
            told_to_come_at: told.map(|wait| now + wait),
            ..progress
        };
        self.retry_or_fail(id, true);
    }

    /// An attempt that was not sent is a retry of the inner layer, which has now given up.
    fn retry_or_fail(&mut self, id: usize, was_sent: bool) {
        let (now, settings) = (self.now, &self.hop(id).client);
        let Attempt { client, depth, parent, wanted, number, mut progress, .. } =
            self.attempts[id].clone();
        let told = progress.told_to_come_at.map(|at| at.saturating_sub(now));
        let deadline = settings.deadline.map(|deadline| wanted.max(progress.restarted) + deadline);
        let [inner, outer] = progress.failures;
        let capped = told.map(|told| told.min(settings.header_cap.unwrap_or(u64::MAX)));
        let mut wait = capped.unwrap_or(settings.base << inner);
        let spent = self.state(id, settings.shares).budget_spent;
        if progress.is_banned {
            return self.end_request(id, false);
        } else if was_sent
            && inner + 1 < settings.attempts
            && deadline.is_none_or(|deadline| now + wait <= deadline)
            && settings.budget.is_none_or(|(tokens, _)| spent + 10 <= tokens * 10)
        {
            self.state(id, settings.shares).budget_spent += 10;
            if settings.pause {
                self.client(id).paused_until = self.client(id).paused_until.max(now + wait);
            }
            progress = Progress { failures: [inner + 1, outer], deadline, ..progress };
        } else if let (Some(base), 0) = (settings.outer_base, outer) {
            wait = told.unwrap_or(base);
            progress =
                Progress { failures: [0, 1], restarted: now + wait, deadline: None, ..progress };
        } else {
            return self.end_request(id, false);
        }
        let number = number + u64::from(was_sent);
        let retry = self.add(Attempt {
            client,
            depth,
            parent,
            wanted,
            number,
            progress,
            ..Attempt::default()
        });
        self.schedule(now + wait, Kind::Leave, retry);
    }
}
