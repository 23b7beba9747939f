//! A request is what a client wants done; an attempt is one try at it.

use super::{Instant, Span};

/// A traffic group's position in the scenario.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub u32);

/// A client's position in its group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u32);

impl GroupId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl ClientId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Something that a client wants done, which may take several attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub wanted: Instant,
    pub group: GroupId,
    pub client: ClientId,
    pub cost: u32,
    /// Its record in a log, or else which of the group's endpoints it calls.
    pub row: u32,
}

/// How far a client has moved through its rotating identities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RotationCounts {
    pub requests: u32,
    pub rejections: u32,
}

/// One try at a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    pub request: Request,
    /// The request's position in its group, from 0.
    pub serial: u64,
    /// From 1.
    pub number: u32,
    /// 0 for a client's own attempt. For a call to a tier, a hash of the attempts that led to it,
    /// which gives each call random draws of its own.
    pub call_path: u32,
    pub turns: RotationCounts,
}

/// The identity of one request, or of one call to a tier, within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId {
    group: GroupId,
    serial: u64,
    call_path: u32,
}

impl Attempt {
    pub fn first(request: Request, serial: u64) -> Self {
        Self { request, serial, number: 1, call_path: 0, turns: RotationCounts::default() }
    }

    /// What all the attempts at one request, or at one call to a tier, have in common.
    pub fn request_id(&self) -> RequestId {
        RequestId { group: self.request.group, serial: self.serial, call_path: self.call_path }
    }

    /// The first attempt at the call that a worker makes for this attempt.
    pub fn call(&self, now: Instant) -> Self {
        let mix = |hash: u32, part: u32| (hash ^ part).wrapping_mul(0x9e37_79b1).rotate_left(15);
        let call_path = [self.request.group.0, self.number].into_iter().fold(self.call_path, mix);
        Self { request: Request { wanted: now, ..self.request }, number: 1, call_path, ..*self }
    }
}

/// What a policy's limits say to an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Accept {
        delay: Span,
    },
    /// `limit` is the position in the policy of the first limit to refuse.
    Reject {
        limit: usize,
        cause: Cause,
    },
}

impl Verdict {
    /// How long a limit holds the attempt back, which for a rejection is no time.
    pub fn delay(self) -> Span {
        match self {
            Self::Accept { delay } => delay,
            Self::Reject { .. } => Span::ZERO,
        }
    }
}

/// Why a limit refused an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Over a rate: waiting helps.
    TooFast,
    /// No free slot: waiting may help, but nobody knows for how long.
    Busy,
    QuotaSpent,
    NeverFits,
    Banned,
    /// The store of the counters is down, and the policy fails closed.
    StoreDown,
}

impl Cause {
    /// Clients do not retry after such a rejection.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::TooFast | Self::Busy | Self::StoreDown)
    }
}
