//! An attempt in a backend: it waits for a worker, is served, may call a tier, and is answered.

use super::event_key::{EventKind, Handle};
use super::flight::Flight;
use super::outgoing::{Outcome, Outgoing, ServiceId};
use super::recorder::Ending;
use super::worker_pool::{Placement, Work};
use super::world::World;
use crate::model::{Instant, Span};
use crate::traffic::Failure;

impl World<'_> {
    /// Gives an attempt that has passed every limit to the backend.
    pub fn pass_on(&mut self, index: usize, now: Instant) {
        let Outgoing { attempt, to, .. } = self.flights[index].outgoing;
        let handle = self.flights.new_handle(index, self.queue.next_sequence());
        let (makes_calls, service) = (self.makes_calls(to), self.service(to));
        service.stats.at(attempt.request.group, now).passed_on();
        let Some(backend) = &mut service.backend else { return self.answer_at_once(index, now) };
        let can_forget = !makes_calls && backend.serves_all_it_takes();
        let placement = backend.admit(handle, &attempt, now);
        let flight = &mut self.flights[index];
        flight.is_forgettable = can_forget && flight.lease.is_empty();
        let mut may_time_out = flight.gives_up <= Instant::HORIZON;
        match placement {
            Placement::Refused => return self.answer(index, false, now),
            Placement::Started(Span::ZERO) => self.complete(index, now),
            Placement::Started(time) => {
                may_time_out &= makes_calls || flight.gives_up < now + time;
                self.start_work(to, Work { attempt: handle, time }, now);
            }
            Placement::Queued => {}
            Placement::Displaced(other) => self.answer(other.index(), false, now),
        }
        self.service(to).note_load(now);
        match self.flights.get(handle) {
            Some(flight) if flight.is_awaited && may_time_out => {
                self.queue.schedule_flight(flight.gives_up, EventKind::Timeout, handle);
            }
            Some(flight) if !flight.is_awaited && flight.is_forgettable => self.forget(index, now),
            _ => {}
        }
    }

    /// With no backend the client is answered now, but a logged request keeps its slots for as
    /// long as the log says.
    fn answer_at_once(&mut self, index: usize, now: Instant) {
        let flight = &mut self.flights[index];
        let request = &flight.outgoing.attempt.request;
        let ends = self.logged_times.map_or(now, |times| times.end(request, flight.arrived, now));
        if ends == now || flight.lease.is_empty() {
            return self.answer(index, true, now);
        }
        let holder = Flight { lease: flight.lease.take_slots(), is_awaited: false, ..*flight };
        self.record_ending(index, true, ends);
        if self.queue.has_room_beside(self.flights.len()) {
            let holder = self.flights.insert(holder);
            let handle = self.flights.new_handle(holder, self.queue.next_sequence());
            self.queue.schedule_flight(ends, EventKind::Completion, handle);
        }
        self.end_flight(index, Ok(now), now);
    }

    #[inline]
    fn makes_calls(&self, service: ServiceId) -> bool {
        service.index() < self.depth
    }

    #[inline]
    fn start_work(&mut self, service: ServiceId, work: Work<Handle>, now: Instant) {
        let ends = now + work.time;
        let is_needed = |flight: &Flight| {
            !flight.is_forgettable || flight.is_awaited && ends <= flight.gives_up
        };
        if self.flights.get(work.attempt).is_some_and(is_needed) {
            self.queue.schedule_flight(ends, EventKind::Completion, work.attempt);
        } else {
            self.queue.schedule_wasted_work(ends, service);
        }
    }

    /// An attempt's own service time has ended, or with no backend its logged duration.
    pub fn complete(&mut self, index: usize, now: Instant) {
        let Outgoing { attempt, to, .. } = self.flights[index].outgoing;
        let Some(backend) = &self.service(to).backend else {
            return self.end_flight(index, Ok(now), now);
        };
        let fails = backend.fails(&attempt);
        if fails || !self.makes_calls(to) {
            return self.end_work(index, !fails, now);
        }
        let (attempt, to) = (attempt.call(now), ServiceId(to.0 + 1));
        self.service(to).stats.at(attempt.request.group, now).requested();
        self.queue
            .schedule_send(now, Outgoing { to, parent: index as u32, ..Outgoing::new(attempt) });
    }

    /// An attempt's worker is done with it, its call included.
    #[inline(never)]
    pub fn end_work(&mut self, index: usize, is_served: bool, now: Instant) {
        self.free_worker(self.flights[index].outgoing.to, now);
        self.answer(index, is_served, now);
    }

    #[inline]
    pub fn free_worker(&mut self, service: ServiceId, now: Instant) {
        if let Some(next) = self.service(service).backend.as_mut().and_then(|pool| pool.finish()) {
            self.start_work(service, next, now);
        }
        self.service(service).note_load(now);
    }

    /// The handle is stale if the attempt was answered in time.
    pub fn time_out(&mut self, handle: Handle, now: Instant) {
        let Some(&Flight { outgoing, is_forgettable, .. }) = self.flights.get(handle) else {
            return;
        };
        self.flights[handle.index()].is_awaited = false;
        if is_forgettable {
            self.forget(handle.index(), now);
        }
        self.service(outgoing.to).stats.at(outgoing.attempt.request.group, now).timed_out();
        self.deliver(&outgoing, &Outcome::without_headers(Failure::TimedOut), now);
    }

    /// An overloaded backend holds millions of attempts that nobody waits for. Of those it keeps
    /// only the service time.
    fn forget(&mut self, index: usize, now: Instant) {
        let record = self.flights.remove(index).record;
        if let Some(recorder) = &mut self.recorder {
            recorder.ended(record, Ending { released: now, unavailable: false, timed_out: true });
        }
    }

    #[inline]
    fn record_ending(&mut self, index: usize, is_served: bool, released: Instant) {
        if let Some(recorder) = &mut self.recorder {
            let Flight { record, is_awaited, .. } = self.flights[index];
            recorder.ended(
                record,
                Ending { released, unavailable: !is_served, timed_out: !is_awaited },
            );
        }
    }

    #[inline]
    fn answer(&mut self, index: usize, is_served: bool, now: Instant) {
        self.record_ending(index, is_served, now);
        let Flight { outgoing, passed_on, .. } = self.flights[index];
        let mut entry = self.service(outgoing.to).stats.at(outgoing.attempt.request.group, now);
        if !is_served {
            entry.unavailable();
        }
        self.end_flight(
            index,
            if is_served { Ok(passed_on) } else { Err(Failure::Unavailable) },
            now,
        );
    }

    /// Releases what a flight holds, and tells its client if that still waits.
    pub fn end_flight(&mut self, index: usize, result: Result<Instant, Failure>, now: Instant) {
        let flight = self.flights.remove(index);
        let Flight { outgoing, headers, is_awaited, arrived, .. } = *flight;
        let lease = std::mem::take(&mut flight.lease);
        if !lease.is_empty() {
            let served = result.is_ok().then_some(&outgoing.attempt);
            self.service(outgoing.to).enforcer.release(lease, served, now);
        }
        if is_awaited {
            self.deliver(&outgoing, &Outcome { result, headers, arrived }, now);
        }
    }
}
