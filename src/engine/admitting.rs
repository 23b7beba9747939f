//! An attempt at a service's limits: it is refused, or delayed and then passed on.

use super::event_key::EventKind;
use super::flight::Flight;
use super::outgoing::{Outcome, Outgoing, Wait};
use super::recorder::{Record, RecordId};
use super::service::Response;
use super::world::World;
use crate::model::{Instant, Verdict};
use crate::policy::Lease;

impl World<'_> {
    /// An attempt reaches its service. `Simulation::send` is the same, with shortcuts.
    pub fn arrive(&mut self, outgoing: &Outgoing, now: Instant) {
        let (attempt, parts) = (&outgoing.attempt, self.reply_parts(outgoing));
        let service = self.service(outgoing.to);
        let response = service.enforcer.decide(&Lease::default(), attempt, parts, now);
        if !response.lease.has_stages_left() {
            let mut entry = service.stats.at(attempt.request.group, now);
            entry.decided(attempt, response.verdict, response.is_keyless);
        }
        self.act_on(outgoing, response, now);
    }

    /// Acts on what the first stage of limits said.
    #[inline(never)]
    pub fn act_on(&mut self, outgoing: &Outgoing, response: Response, now: Instant) {
        let Response { verdict, failure, headers, reply, replica, is_keyless, lease } = response;
        let record = match (&mut self.recorder, reply) {
            (Some(recorder), Some(reply)) => recorder.decided(Record {
                time: now,
                replied: now,
                tier: outgoing.to.index().checked_sub(1),
                attempt: outgoing.attempt,
                verdict,
                reply,
                replica,
                ending: None,
            }),
            _ => RecordId::default(),
        };
        if let Some(failure) = failure {
            self.deliver(outgoing, &Outcome { result: Err(failure), headers, arrived: now }, now);
        } else if self.queue.has_room_beside(self.flights.len()) {
            let gives_up = self.gives_up_at(outgoing, now);
            let index = self.flights.insert(Flight {
                outgoing: *outgoing,
                headers,
                lease,
                record,
                is_keyless,
                arrived: now,
                passed_on: now + verdict.delay(),
                gives_up,
                is_awaited: outgoing.wait != Wait::NetworkPastTimeout,
                is_forgettable: false,
            });
            self.wait_out_delay(index, now);
        }
    }

    #[inline]
    fn wait_out_delay(&mut self, index: usize, now: Instant) {
        let Flight { passed_on, gives_up, is_awaited, .. } = self.flights[index];
        if passed_on == now {
            return self.end_delay(index, now);
        }
        let handle = self.flights.new_handle(index, self.queue.next_sequence());
        self.queue.schedule_flight(passed_on, EventKind::DelayEnds, handle);
        if is_awaited && gives_up <= passed_on {
            self.queue.schedule_flight(gives_up, EventKind::Timeout, handle);
        }
    }

    #[inline]
    pub fn end_delay(&mut self, index: usize, now: Instant) {
        if self.flights[index].lease.has_stages_left() {
            self.meet_next_stage(index, now);
        } else {
            self.pass_on(index, now);
        }
    }

    /// An attempt counts as accepted or rejected only when its last stage has spoken.
    fn meet_next_stage(&mut self, index: usize, now: Instant) {
        let outgoing = self.flights[index].outgoing;
        let (attempt, parts) = (&outgoing.attempt, self.reply_parts(&outgoing));
        let mut lease = std::mem::take(&mut self.flights[index].lease);
        let response = self.service(outgoing.to).enforcer.decide(&lease, attempt, parts, now);
        lease.extend(response.lease);
        let flight = &mut self.flights[index];
        flight.lease = lease;
        flight.is_keyless |= response.is_keyless;
        flight.passed_on = now + response.verdict.delay();
        if !flight.lease.has_stages_left() {
            let (delay, is_keyless) = (flight.passed_on - flight.arrived, flight.is_keyless);
            let verdict = response.failure.map_or(Verdict::Accept { delay }, |_| response.verdict);
            if let (Some(recorder), Some(reply)) = (&mut self.recorder, response.reply) {
                recorder.revise(flight.record, verdict, reply, now);
            }
            let mut entry = self.service(outgoing.to).stats.at(attempt.request.group, now);
            entry.decided(attempt, verdict, is_keyless);
        }
        match response.failure {
            None => self.wait_out_delay(index, now),
            Some(failure) => {
                self.flights[index].headers = response.headers;
                self.end_flight(index, Err(failure), now);
            }
        }
    }
}
