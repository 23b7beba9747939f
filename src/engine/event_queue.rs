//! Everything that is still to happen.
//!
//! `#[inline(always)]` here marks the path of a retry, which the `retries` benchmark measures.

use super::event_key::{EventKey, EventKind, Handle};
use super::outgoing::{Outcome, Outgoing, ServiceId};
use super::slab::Slab;
use super::wheel::Wheel;
use crate::model::{ClientId, GroupId, Instant, Request};

/// An attempt that waits to leave, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Waiting(Outgoing);

/// The events of one run in order of time, and the attempts that wait for a `Send` event.
pub struct EventQueue {
    wheel: Wheel,
    waiting: Slab<Waiting>,
    /// The outcomes that are on their way to clients.
    replies: Slab<(Outgoing, Outcome)>,
    sequence: u64,
    /// The time and the lap of the closed-loop round that started last.
    last_round: (Instant, u64),
    /// The most attempts that may wait.
    capacity: usize,
    /// Once either is set, events have been dropped and the run is void.
    pub is_overfull: bool,
    pub is_past_horizon: bool,
}

impl EventQueue {
    pub fn new(start: Instant, capacity: usize) -> Self {
        Self {
            wheel: Wheel::new(start),
            waiting: Slab::default(),
            replies: Slab::default(),
            sequence: 0,
            last_round: (Instant::NEVER, 0),
            capacity: capacity.min(Handle::INDEXES),
            is_overfull: false,
            is_past_horizon: false,
        }
    }

    /// How many sequence numbers have been given out.
    pub fn scheduled(&self) -> u64 {
        self.sequence
    }

    /// How many attempts wait for a `Send` or a `ReplyArrives` event.
    pub fn waiting(&self) -> usize {
        self.waiting.len() + self.replies.len()
    }

    /// Numbers something that is scheduled now, to order it among events of its time and kind.
    #[inline(always)]
    pub fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    /// Whether one more attempt may wait beside so many others. If not, the run is void.
    #[inline(always)]
    pub fn has_room_beside(&mut self, others: usize) -> bool {
        self.is_overfull |= others >= self.capacity;
        !self.is_overfull
    }

    #[inline(always)]
    pub fn schedule_send(&mut self, time: Instant, outgoing: Outgoing) {
        let sequence = self.next_sequence();
        self.schedule_send_in_sequence(time, sequence, outgoing);
    }

    #[inline(always)]
    pub fn schedule_send_in_sequence(&mut self, time: Instant, sequence: u64, outgoing: Outgoing) {
        if self.has_room_beside(self.waiting.len()) {
            let index = self.waiting.insert(Waiting(outgoing));
            self.push(EventKey::of_handle(time, EventKind::Send, Handle::new(sequence, index)));
        }
    }

    #[inline]
    pub fn schedule_reply(&mut self, time: Instant, outgoing: Outgoing, outcome: Outcome) {
        if self.has_room_beside(self.replies.len()) {
            let handle =
                Handle::new(self.next_sequence(), self.replies.insert((outgoing, outcome)));
            self.push(EventKey::of_handle(time, EventKind::ReplyArrives, handle));
        }
    }

    /// The attempt and the outcome of a `ReplyArrives` event that was just popped.
    #[inline]
    pub fn take_reply(&mut self, event: EventKey) -> (Outgoing, Outcome) {
        *self.replies.remove(event.handle().index())
    }

    #[inline]
    pub fn schedule_flight(&mut self, time: Instant, kind: EventKind, flight: Handle) {
        self.push(EventKey::of_handle(time, kind, flight));
    }

    pub fn schedule_wasted_work(&mut self, ends: Instant, service: ServiceId) {
        let handle = Handle::new(0, service.index());
        self.push(EventKey::of_handle(ends, EventKind::WastedWorkEnds, handle));
    }

    pub fn schedule_round(&mut self, time: Instant, group: GroupId, client: ClientId) {
        let lap = if time == self.last_round.0 { self.last_round.1 + 1 } else { 0 };
        self.push(EventKey::of_client(time, EventKind::NewRequest, lap, group, client));
    }

    pub fn schedule_job_end(&mut self, time: Instant, group: GroupId) {
        self.wheel.push(EventKey::of_client(time, EventKind::JobEnds, 0, group, ClientId(0)));
    }

    /// Notes the round that is starting, so that those it leads to at this instant go after it.
    pub fn start_round(&mut self, round: EventKey) {
        self.last_round = (round.time(), round.lap());
    }

    /// Where a new request stands among the events. With none, that is after them all.
    #[inline(always)]
    pub fn place_of(request: Option<&Request>) -> EventKey {
        request.map_or(EventKey::LAST, |&Request { wanted, group, client, .. }| {
            EventKey::of_client(wanted, EventKind::NewRequest, 0, group, client)
        })
    }

    /// A quick test that is never false when an event is due by then.
    #[inline(always)]
    pub fn may_have_one_by(&self, time: Instant) -> bool {
        self.wheel.may_have_one_by(time)
    }

    #[inline(always)]
    pub fn pop_before(&mut self, limit: EventKey) -> Option<EventKey> {
        self.wheel.pop_before(limit, |soon| self.waiting.prefetch(soon.handle().index()))
    }

    /// The attempt of a `Send` event that was just popped.
    #[inline(always)]
    pub fn take_outgoing(&mut self, send: EventKey) -> Outgoing {
        self.waiting.remove(send.handle().index()).0
    }

    #[inline(always)]
    fn push(&mut self, key: EventKey) {
        self.is_past_horizon |= key.time() > Instant::HORIZON;
        if !self.is_past_horizon {
            self.wheel.push(key);
        }
    }
}
