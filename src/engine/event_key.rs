//! An event packed into one integer, so that comparing two gives the order in which they happen.

use crate::model::{ClientId, GroupId, Instant};
use crate::traffic::{GroupSpec, Traffic};

/// The kinds of event, in the order in which they happen at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A worker ends work that nobody waits for.
    WastedWorkEnds,
    /// A worker ends an attempt's service time.
    Completion,
    Timeout,
    /// An outcome reaches its client over a network with latency.
    ReplyArrives,
    /// A limit has held an attempt back for long enough.
    DelayEnds,
    /// A retry, a held request or a call to a tier leaves its client, or reaches the limits after latency.
    Send,
    /// A request arrives, or a closed loop's worker is due.
    NewRequest,
    /// A closed loop runs out of time.
    JobEnds,
}

impl EventKind {
    /// In the order of the variants.
    const ALL: [Self; 8] = [
        Self::WastedWorkEnds,
        Self::Completion,
        Self::Timeout,
        Self::ReplyArrives,
        Self::DelayEnds,
        Self::Send,
        Self::NewRequest,
        Self::JobEnds,
    ];
}

const KIND_BITS: u32 = 4;
const KIND_SHIFT: u32 = u64::BITS - KIND_BITS;
const INDEX_BITS: u32 = 22;
const CLIENT_BITS: u32 = 25;
const GROUP_BITS: u32 = 14;
const LAP_SHIFT: u32 = GROUP_BITS + CLIENT_BITS;
const LAST_LAP: u64 = (1 << (KIND_SHIFT - LAP_SHIFT)) - 1;

const _: () = {
    assert!(EventKind::ALL.len() < 1 << KIND_BITS);
    assert!(Traffic::MAX_GROUPS <= 1 << GROUP_BITS);
    assert!(GroupSpec::MAX_CLIENTS < 1 << CLIENT_BITS);
    let mut position = 0;
    while position < EventKind::ALL.len() {
        assert!(EventKind::ALL[position] as usize == position);
        position += 1;
    }
};

/// Where a waiting attempt is kept, and its number in the order of scheduling, which breaks ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle(u64);

impl Handle {
    pub const INDEXES: usize = 1 << INDEX_BITS;
    pub const SEQUENCES: u64 = 1 << (KIND_SHIFT - INDEX_BITS);

    #[inline]
    pub fn new(sequence: u64, index: usize) -> Self {
        debug_assert!(sequence < Self::SEQUENCES && index < Self::INDEXES);
        Self(sequence << INDEX_BITS | index as u64)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize % Self::INDEXES
    }
}

/// An event as its time, its kind, and then either a `Handle` or a lap, a group and a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKey(u128);

impl EventKey {
    /// Later than every event.
    pub const LAST: Self = Self(u128::MAX);

    #[inline]
    pub fn of_handle(time: Instant, kind: EventKind, handle: Handle) -> Self {
        Self(u128::from(time.nanos()) << 64 | u128::from((kind as u64) << KIND_SHIFT | handle.0))
    }

    /// A worker that is due again at the same instant goes in the next `lap`, behind the others.
    #[inline]
    pub fn of_client(
        time: Instant,
        kind: EventKind,
        lap: u64,
        group: GroupId,
        client: ClientId,
    ) -> Self {
        // Only a log has more clients, and its requests are never compared within their group.
        let client = u64::from(client.0).min((1 << CLIENT_BITS) - 1);
        let order = lap.min(LAST_LAP) << LAP_SHIFT | u64::from(group.0) << CLIENT_BITS | client;
        Self::of_handle(time, kind, Handle(order))
    }

    #[inline]
    pub fn time(self) -> Instant {
        Instant::from_nanos((self.0 >> 64) as u64)
    }

    #[inline]
    pub fn is(self, kind: EventKind) -> bool {
        self.0 as u64 >> KIND_SHIFT == kind as u64
    }

    #[inline]
    pub fn kind(self) -> EventKind {
        EventKind::ALL[(self.0 as u64 >> KIND_SHIFT) as usize]
    }

    #[inline]
    pub fn handle(self) -> Handle {
        Handle(self.0 as u64 % (1 << KIND_SHIFT))
    }

    pub fn lap(self) -> u64 {
        self.handle().0 >> LAP_SHIFT
    }

    pub fn group(self) -> GroupId {
        GroupId((self.handle().0 >> CLIENT_BITS) as u32 % (1 << GROUP_BITS))
    }

    pub fn client(self) -> ClientId {
        ClientId(self.0 as u32 % (1 << CLIENT_BITS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_by_time_then_kind_then_sequence() {
        let key = |time, kind, sequence, index| {
            EventKey::of_handle(Instant::from_nanos(time), kind, Handle::new(sequence, index))
        };
        let last = (Handle::SEQUENCES - 1, Handle::INDEXES - 1);
        let in_order = [
            key(1, EventKind::Completion, 1, last.1),
            key(1, EventKind::Completion, last.0, 0),
            key(1, EventKind::Timeout, 0, 0),
            key(1, EventKind::JobEnds, last.0, last.1),
            key(2, EventKind::WastedWorkEnds, 0, 0),
            EventKey::LAST,
        ];
        assert!(in_order.is_sorted());
        assert_eq!(in_order[3].handle(), Handle::new(last.0, last.1));
    }

    #[test]
    fn the_largest_group_and_client_come_back_whole() {
        let group = GroupId(Traffic::MAX_GROUPS as u32 - 1);
        let client = ClientId(GroupSpec::MAX_CLIENTS - 1);
        let key = EventKey::of_client(Instant::HORIZON, EventKind::NewRequest, 7, group, client);
        assert_eq!((key.time(), key.kind()), (Instant::HORIZON, EventKind::NewRequest));
        assert_eq!((key.lap(), key.group(), key.client()), (7, group, client));
    }
}
