//! Everything that is still to happen, in the written order for ties.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::recorder::RecordId;
use super::slab::Slab;
use super::wheel::{EventKey, Wheel};
use crate::model::{Attempt, ClientId, GroupId, Instant, RateLimitHeaders, Request, Span};
use crate::policy::ReplicaId;
use crate::traffic::HoldKey;

/// An attempt that has yet to leave its client.
#[derive(Clone, Copy)]
pub struct Outgoing {
    pub attempt: Attempt,
    pub previous_wait: Span,
}

/// Why an outgoing attempt waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Backoff,
    Pacer,
    /// It is first in its lane; the rest follow when it goes.
    Hold,
}

/// An accepted attempt that has yet to be answered.
#[derive(Clone, Copy)]
pub struct Flight {
    pub outgoing: Outgoing,
    pub replica: ReplicaId,
    pub advice: RateLimitHeaders,
    pub passed_on: Instant,
    pub gives_up: Instant,
    pub record: RecordId,
}

/// What happens to a flight, in the order for ties.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Completion = 0,
    Timeout = 1,
    Passing = 2,
}

/// Where an attempt is kept until its event takes it.
pub struct Stored(usize);

pub enum Event {
    Flight(Stage, Stored),
    Leave(Stored),
    Round(GroupId, ClientId),
    JobEnds(GroupId),
    /// The backend ends work that nobody waits for.
    WastedWorkEnds(GroupId),
}

// An order is a class, then either a sequence number and a shelf index, or a lap, a group and a client.
const LEAVE: u64 = 3;
const NEW_REQUEST: u64 = 4;
const JOB_ENDS: u64 = 5;
const WASTED_WORK_ENDS: u64 = 6;
const CLASS_SHIFT: u32 = 61;
const LAP_SHIFT: u32 = 39;
const GROUP_SHIFT: u32 = 25;
const LAST_LAP: u64 = (1 << (CLASS_SHIFT - LAP_SHIFT)) - 1;
const INDEX_BITS: u32 = 22;
pub const MAX_STORED: usize = 1 << INDEX_BITS;
pub const MAX_SEQUENCE: u64 = 1 << (CLASS_SHIFT - INDEX_BITS);

/// One cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Waiting(Outgoing, Wait);

#[derive(Default)]
struct Followers {
    held: VecDeque<(u64, Outgoing)>,
    /// When the whole lane was last held back again.
    sequence: u64,
}

pub struct EventQueue {
    wheel: Wheel,
    outgoing: Slab<Waiting>,
    flights: Slab<Flight>,
    /// One event stands for a whole lane, so that holding it again is one step, not one each.
    lanes: FxHashMap<HoldKey, Followers>,
    sequence: u64,
    /// Its time and its lap.
    last_round: (Instant, u64),
    stored: usize,
    room: usize,
    /// Once either is set, events have been dropped and the run is void.
    pub overcrowded: bool,
    pub past_horizon: bool,
}

/// A worker that is due again at once goes in the next lap, behind the others that are due.
fn client_order(class: u64, lap: u64, group: GroupId, client: ClientId) -> u64 {
    let client = u64::from(client.0).min((1 << GROUP_SHIFT) - 1);
    class << CLASS_SHIFT
        | lap.min(LAST_LAP) << LAP_SHIFT
        | u64::from(group.0) << GROUP_SHIFT
        | client
}

impl EventQueue {
    pub fn new(start: Instant, room: usize) -> Self {
        Self {
            wheel: Wheel::new(start),
            outgoing: Slab::default(),
            flights: Slab::default(),
            lanes: FxHashMap::default(),
            sequence: 0,
            last_round: (Instant::NEVER, 0),
            stored: 0,
            room: room.min(MAX_STORED),
            overcrowded: false,
            past_horizon: false,
        }
    }

    pub fn scheduled(&self) -> u64 {
        self.sequence
    }

    #[inline(always)]
    pub fn may_have_one_by(&self, time: Instant) -> bool {
        self.wheel.may_have_one_by(time)
    }

    #[inline(always)]
    pub fn schedule_send(&mut self, time: Instant, outgoing: Outgoing, wait: Wait) {
        if let Some(sequence) = self.admit(time) {
            self.schedule_send_in_order(time, sequence, outgoing, wait);
        }
    }

    #[inline(always)]
    pub fn schedule_flight(&mut self, time: Instant, stage: Stage, flight: Flight) {
        if let Some(sequence) = self.admit(time) {
            let index = self.flights.insert(flight);
            self.push(time, stage as u64, sequence, index);
        }
    }

    pub fn round(&mut self, time: Instant, group: GroupId, client: ClientId) {
        if self.is_in_reach(time) {
            let lap = if time == self.last_round.0 { self.last_round.1 + 1 } else { 0 };
            self.wheel.push(EventKey::new(time, client_order(NEW_REQUEST, lap, group, client)));
        }
    }

    pub fn job_ends(&mut self, time: Instant, group: GroupId) {
        self.wheel.push(EventKey::new(time, client_order(JOB_ENDS, 0, group, ClientId(0))));
    }

    pub fn wasted_work_ends(&mut self, time: Instant, group: GroupId) {
        if self.is_in_reach(time) {
            self.wheel
                .push(EventKey::new(time, client_order(WASTED_WORK_ENDS, 0, group, ClientId(0))));
        }
    }

    /// Puts an attempt at the back of its lane.
    pub fn hold(&mut self, until: Instant, outgoing: Outgoing) {
        let Some(sequence) = self.admit(until) else { return };
        match self.lanes.entry(HoldKey::of(&outgoing.attempt)) {
            Entry::Occupied(lane) => lane.into_mut().held.push_back((sequence, outgoing)),
            Entry::Vacant(lane) => {
                lane.insert(Followers::default());
                self.schedule_send_in_order(until, sequence, outgoing, Wait::Hold);
            }
        }
    }

    /// The first of a lane is still held, and so is everything behind it.
    pub fn hold_again(&mut self, until: Instant, first: Outgoing) {
        self.schedule_send(until, first, Wait::Hold);
        self.lanes.entry(HoldKey::of(&first.attempt)).or_default().sequence = self.sequence;
    }

    /// The first of a lane has gone, so the next may try.
    pub fn advance(&mut self, lane: HoldKey, now: Instant) {
        let Entry::Occupied(mut followers) = self.lanes.entry(lane) else { return };
        match followers.get_mut().held.pop_front() {
            Some((sequence, next)) => {
                let sequence = sequence.max(followers.get().sequence);
                self.schedule_send_in_order(now, sequence, next, Wait::Hold);
            }
            None => drop(followers.remove()),
        }
    }

    /// Where a new request stands among the events. With none, that is after them all.
    #[inline(always)]
    pub fn place_of(request: Option<&Request>) -> EventKey {
        request.map_or(EventKey::LAST, |request| {
            EventKey::new(
                request.wanted,
                client_order(NEW_REQUEST, 0, request.group, request.client),
            )
        })
    }

    #[inline(always)]
    pub fn pop_before(&mut self, limit: EventKey) -> Option<(Instant, Event)> {
        let warm = |key: EventKey| self.outgoing.prefetch(key.order() as usize % MAX_STORED);
        let key = self.wheel.pop_before(limit, warm)?;
        let order = key.order();
        let index = order as usize % MAX_STORED;
        let group = GroupId(((order % (1 << LAP_SHIFT)) >> GROUP_SHIFT) as u32);
        let event = match order >> CLASS_SHIFT {
            LEAVE => Event::Leave(Stored(index)),
            NEW_REQUEST => {
                self.last_round = (key.time(), order >> LAP_SHIFT & LAST_LAP);
                Event::Round(group, ClientId(order as u32 % (1 << GROUP_SHIFT)))
            }
            JOB_ENDS => Event::JobEnds(group),
            WASTED_WORK_ENDS => Event::WastedWorkEnds(group),
            stage => Event::Flight(
                [Stage::Completion, Stage::Timeout, Stage::Passing][stage as usize],
                Stored(index),
            ),
        };
        Some((key.time(), event))
    }

    #[inline(always)]
    pub fn take_outgoing(&mut self, Stored(index): Stored) -> (Outgoing, Wait) {
        self.stored -= 1;
        let Waiting(outgoing, wait) = self.outgoing.remove(index);
        (outgoing, wait)
    }

    #[inline(always)]
    pub fn take_flight(&mut self, Stored(index): Stored) -> Flight {
        self.stored -= 1;
        self.flights.remove(index)
    }

    #[inline(always)]
    fn is_in_reach(&mut self, time: Instant) -> bool {
        self.past_horizon |= time > Instant::HORIZON;
        !self.past_horizon
    }

    /// Makes room for one more attempt, and gives its sequence number.
    #[inline(always)]
    fn admit(&mut self, time: Instant) -> Option<u64> {
        self.overcrowded |= self.stored >= self.room;
        if self.overcrowded || !self.is_in_reach(time) {
            return None;
        }
        self.stored += 1;
        self.sequence += 1;
        Some(self.sequence)
    }

    #[inline(always)]
    fn schedule_send_in_order(
        &mut self,
        time: Instant,
        sequence: u64,
        outgoing: Outgoing,
        wait: Wait,
    ) {
        let index = self.outgoing.insert(Waiting(outgoing, wait));
        self.push(time, LEAVE, sequence, index);
    }

    #[inline(always)]
    fn push(&mut self, time: Instant, class: u64, sequence: u64, index: usize) {
        self.wheel.push(EventKey::new(
            time,
            class << CLASS_SHIFT | sequence << INDEX_BITS | index as u64,
        ));
    }
}
