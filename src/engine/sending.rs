//! The client's side of an attempt: when it leaves, and what follows from its outcome.

use super::outgoing::{Outcome, Outgoing, ServiceId, Wait};
use super::world::World;
use crate::model::{GroupId, Instant};
use crate::traffic::{HoldKey, Workers};

impl World<'_> {
    /// Gives the attempt back if nothing on the client's side keeps it from leaving now.
    pub fn try_send(&mut self, mut outgoing: Outgoing, now: Instant) -> Option<Outgoing> {
        let attempt = outgoing.attempt;
        let clients = &self.caller(&outgoing).clients;
        let (held_until, key) = (clients.held_until(&attempt, now), clients.hold_key(&attempt));
        let is_late = held_until.unwrap_or(now) > clients.deadline(&attempt);
        if let Some(until) = held_until
            && !is_late
        {
            self.hold(key, outgoing, until);
            return None;
        }
        if outgoing.wait == Wait::Hold
            && let Some((sequence, next)) = self.caller(&outgoing).held.advance(key)
        {
            self.queue.schedule_send_in_sequence(now, sequence, next);
        }
        let clients = &mut self.caller(&outgoing).clients;
        let leaves = match outgoing.wait {
            _ if is_late => None,
            Wait::Pacer => Some(now),
            Wait::Backoff | Wait::Hold => clients.pace(&attempt, now),
        };
        match leaves {
            None => self.fail(&outgoing, now),
            Some(later) if later > now => {
                self.queue.schedule_send(later, Outgoing { wait: Wait::Pacer, ..outgoing });
            }
            Some(_) => {
                clients.identify(&mut outgoing.attempt);
                return Some(outgoing);
            }
        }
        None
    }

    fn hold(&mut self, key: HoldKey, outgoing: Outgoing, until: Instant) {
        let sequence = self.queue.next_sequence();
        let held = &mut self.caller(&outgoing).held;
        let first = if outgoing.wait == Wait::Hold {
            held.hold_again(key, sequence);
            Some(outgoing)
        } else {
            held.join(key, sequence, Outgoing { wait: Wait::Hold, ..outgoing })
        };
        if let Some(first) = first {
            self.queue.schedule_send_in_sequence(until, sequence, first);
        }
    }

    /// Tells the client how an attempt ended. Every outcome that no shortcut covers comes here.
    #[inline(always)]
    pub fn deliver(&mut self, outgoing: &Outgoing, outcome: &Outcome, now: Instant) {
        let mut attempt = outgoing.attempt;
        let clients = &mut self.caller(outgoing).clients;
        clients.hear(&attempt, &outcome.headers, now);
        let failure = match outcome.result {
            Ok(passed_on) => return self.succeed(outgoing, passed_on, now),
            Err(failure) => failure,
        };
        match clients.after(failure, &attempt, outgoing.previous_wait, &outcome.headers, now) {
            Some(wait) => {
                attempt.number += 1;
                let retry =
                    Outgoing { attempt, previous_wait: wait, wait: Wait::Backoff, ..*outgoing };
                self.queue.schedule_send(now + wait, retry);
            }
            None => self.fail(outgoing, now),
        }
    }

    fn succeed(&mut self, outgoing: &Outgoing, passed_on: Instant, now: Instant) {
        let (request, service) = (&outgoing.attempt.request, self.service(outgoing.to));
        let mut entry = service.stats.at(request.group, now);
        entry.succeeded(passed_on - request.wanted);
        if service.backend.is_some() {
            entry.answered(now - request.wanted);
        }
        self.end_request(outgoing, true, now);
    }

    #[inline]
    fn fail(&mut self, outgoing: &Outgoing, now: Instant) {
        let attempt = &outgoing.attempt;
        self.service(outgoing.to).stats.at(attempt.request.group, now).failed(attempt);
        self.end_request(outgoing, false, now);
    }

    /// Wakes whoever waits for a request: a worker of the tier above, or of a closed loop.
    #[inline]
    fn end_request(&mut self, outgoing: &Outgoing, has_succeeded: bool, now: Instant) {
        let request = &outgoing.attempt.request;
        if outgoing.to != ServiceId::FRONT {
            self.end_work(outgoing.parent as usize, has_succeeded, now);
        } else if let Some(workers) = &mut self.caller(outgoing).workers
            && let Some(next) = workers.finish(request.client, now)
        {
            self.queue.schedule_round(next, request.group, request.client);
        }
    }

    /// Fails what a closed loop has not sent when its time is up.
    pub fn end_job(&mut self, group: GroupId, now: Instant) {
        let unsent = self.front.caller(group).workers.as_ref().map_or(0, Workers::unsent);
        if unsent > 0 {
            self.front.stats.at(group, now).abandoned(unsent);
        }
    }
}
