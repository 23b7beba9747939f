//! What an accepted attempt holds until it is answered.

use super::ReplicaId;
use crate::limiter::Hit;

/// The concurrency slots and reservations that an accepted attempt holds, and the stage that it has
/// yet to meet. `Enforcer::release` consumes it.
#[derive(Debug, Default)]
#[must_use = "a lease that is never released keeps its slots for ever"]
pub struct Lease {
    pub(super) charges: Vec<HeldCharge>,
    pub(super) next_stage: Option<usize>,
    pub(super) replica: ReplicaId,
}

/// A charge that lasts until its lease is released.
#[derive(Debug)]
pub(super) struct HeldCharge {
    pub limit: usize,
    pub hit: Hit,
    /// Otherwise it is a reservation.
    pub is_slot: bool,
}

impl Lease {
    /// Whether releasing it would change nothing.
    pub fn is_empty(&self) -> bool {
        self.charges.is_empty()
    }

    /// Whether the attempt meets more limits once its delay has ended.
    pub fn has_stages_left(&self) -> bool {
        self.next_stage.is_some()
    }

    /// Moves its concurrency slots to a lease of their own, and keeps its reservations.
    pub fn take_slots(&mut self) -> Self {
        let charges = if self.charges.iter().all(|charge| charge.is_slot) {
            std::mem::take(&mut self.charges)
        } else {
            self.charges.extract_if(.., |charge| charge.is_slot).collect()
        };
        Self { charges, next_stage: None, replica: self.replica }
    }

    /// Takes in the lease of the same attempt's next stage.
    pub fn extend(&mut self, later: Self) {
        if self.charges.is_empty() {
            self.charges = later.charges;
        } else {
            self.charges.extend(later.charges);
        }
        (self.next_stage, self.replica) = (later.next_stage, later.replica);
    }
}
