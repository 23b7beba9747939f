//! Attempts and replies on a network with latency.
//!
//! Every outcome reaches the client one return trip after the service has it. A timeout is such an
//! outcome too, so the service's side takes it to happen one return trip early.

use super::event_key::EventKey;
use super::outgoing::{Outcome, Outgoing, Wait};
use super::world::World;
use crate::model::Instant;
use crate::traffic::{Failure, Network};

impl World<'_> {
    /// Sends an attempt on its way to the limits.
    pub fn start_trip(&mut self, mut outgoing: Outgoing, network: &Network, now: Instant) {
        let there = network.there(&outgoing.attempt);
        outgoing.wait = Wait::Network;
        if let Some(timeout) = self.caller(&outgoing).clients.behaviour.timeout
            && timeout < there + network.back(&outgoing.attempt)
        {
            outgoing.wait = Wait::NetworkPastTimeout;
            self.queue.schedule_reply(
                now + timeout,
                outgoing,
                Outcome::without_headers(Failure::TimedOut),
            );
        }
        self.queue.schedule_send(now + there, outgoing);
    }

    /// The last instant at which an answer to an attempt that arrives now is in time.
    #[inline]
    pub fn gives_up_at(&mut self, outgoing: &Outgoing, now: Instant) -> Instant {
        let clients = &self.caller(outgoing).clients;
        let Some(timeout) = clients.behaviour.timeout else { return Instant::NEVER };
        match &clients.network {
            None => now + timeout,
            Some(network) => (now + timeout)
                .earlier_by(network.there(&outgoing.attempt) + network.back(&outgoing.attempt)),
        }
    }

    /// An outcome reaches its client.
    pub fn end_return_trip(&mut self, event: EventKey) {
        let ((outgoing, outcome), now) = (self.queue.take_reply(event), event.time());
        // Any other timeout was counted by the service.
        if outgoing.wait == Wait::NetworkPastTimeout {
            self.service(outgoing.to).stats.at(outgoing.attempt.request.group, now).timed_out();
        }
        self.hear(&outgoing, &outcome, now);
    }

    /// Sends an outcome on its way to the client, unless that has timed out already.
    #[inline(never)]
    pub fn start_return_trip(&mut self, outgoing: &Outgoing, outcome: &Outcome, now: Instant) {
        if let Some(network) = self.caller(outgoing).clients.network
            && outgoing.wait != Wait::NetworkPastTimeout
        {
            self.queue.schedule_reply(now + network.back(&outgoing.attempt), *outgoing, *outcome);
        }
    }
}
