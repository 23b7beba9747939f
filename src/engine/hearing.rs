//! What follows on the client's side from an attempt's outcome.

use super::outgoing::{Outcome, Outgoing, ServiceId, Wait};
use super::world::World;
use crate::model::{GroupId, Instant};
use crate::traffic::{FailedReply, Workers};

// The `#[inline(always)]` methods are the path of a retry, which the `retries` benchmark measures.
impl World<'_> {
    /// Sends an attempt's outcome to its client. Every outcome that no shortcut covers comes here.
    #[inline(always)]
    pub fn deliver(&mut self, outgoing: &Outgoing, outcome: &Outcome, now: Instant) {
        match outgoing.wait {
            Wait::Network | Wait::NetworkPastTimeout => {
                self.start_return_trip(outgoing, outcome, now)
            }
            _ => self.hear(outgoing, outcome, now),
        }
    }

    /// An outcome reaches the client, which succeeds, retries or gives up.
    #[inline(always)]
    pub fn hear(&mut self, outgoing: &Outgoing, outcome: &Outcome, now: Instant) {
        let mut attempt = outgoing.attempt;

        let caller = self.caller(outgoing);
        let clients = &mut caller.clients;
        clients.hear(&attempt, &outcome.headers, now);
        let failure = match outcome.result {
            Ok(passed_on) => return self.succeed(outgoing, passed_on, now),
            Err(failure) => failure,
        };
        if !caller.shortcuts.is_prompt {
            clients.record_failure(&outgoing.attempt, failure, outcome.arrived, now);
        }
        let reply = FailedReply { failure, headers: outcome.headers };
        match clients.wait_after(&attempt, outgoing.previous_wait, &reply, now) {
            Some(wait) => {
                attempt.number += 1;
                let retry =
                    Outgoing { attempt, previous_wait: wait, wait: Wait::Backoff, ..*outgoing };
                self.queue.schedule_send(now + wait, retry);
            }
            None => self.fail(outgoing, now),
        }
    }

    #[inline]
    fn succeed(&mut self, outgoing: &Outgoing, passed_on: Instant, now: Instant) {
        let clients = &mut self.caller(outgoing).clients;
        clients.record_success(&outgoing.attempt);
        let has_latency = clients.network.is_some();
        let (request, service) = (&outgoing.attempt.request, self.service(outgoing.to));
        let mut entry = service.stats.at(request.group, now);
        entry.succeeded(passed_on - request.wanted);
        if service.backend.is_some() || has_latency {
            entry.answered(now - request.wanted);
        }
        self.end_request(outgoing, true, now);
    }

    #[inline]
    pub fn fail(&mut self, outgoing: &Outgoing, now: Instant) {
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
