//! The state of one limit during a run.
//!
//! `#[inline(always)]` here marks the path of every attempt, which the `thousand` benchmark measures.

use std::sync::Arc;

use super::ban::Bans;
use super::lookup::Lookup;
use super::replicas::CounterChange;
use super::{Limit, ReplicaId};
use crate::limiter::{Hit, KeyedLimiter};
use crate::model::{Attempt, Costs, Instant, Meter, Selection};

/// One limit's counters on every replica, with its bans and its way to an attempt's key.
pub struct LimitState<C> {
    pub(super) key: Lookup,
    selection: Option<Arc<Selection>>,
    /// What an attempt is charged when it arrives.
    meter: Meter,
    /// With `reserve`, what the charge is corrected to.
    pub(super) used: Option<Meter>,
    pub(super) count_rejected: bool,
    pub(super) holds_slots: bool,
    /// Whether a charge goes into the attempt's lease.
    pub(super) is_leased: bool,
    /// Inline, since most policies have only this one.
    first_view: C,
    other_views: Vec<C>,
    /// By replica, or one for all, or none without a `ban`.
    bans: Vec<Bans>,
}

impl<C: KeyedLimiter> LimitState<C> {
    pub(super) fn new(
        limit: &Limit,
        (key, selection): (Lookup, Option<Arc<Selection>>),
        (views, ban_lists): (u32, u32),
        costs: Costs,
        fresh: impl Fn() -> C,
    ) -> Self {
        Self {
            key,
            selection,
            meter: limit.arrival_meter(costs),
            used: limit.reserve.as_ref().map(|_| costs.meter(&limit.counts)),
            count_rejected: limit.count_rejected,
            holds_slots: limit.algorithm.defaults().holds_slots,
            is_leased: limit.is_leased(),
            first_view: fresh(),
            other_views: (1..views).map(|_| fresh()).collect(),
            bans: (0..ban_lists).filter_map(|_| limit.ban.map(Bans::new)).collect(),
        }
    }

    #[inline(always)]
    pub(super) fn applies_to(&self, attempt: &Attempt) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.takes(attempt))
    }

    /// `None` if the attempt lacks the key.
    #[inline(always)]
    pub(super) fn hit_of(&mut self, attempt: &Attempt, now: Instant, usage: usize) -> Option<Hit> {
        let key = self.key.number(attempt)? as usize;
        Some(Hit { key, now, cost: self.meter.of(attempt), usage })
    }

    #[inline(always)]
    pub(super) fn view(&self, replica: ReplicaId) -> &C {
        replica.0.checked_sub(1).map_or(&self.first_view, |other| &self.other_views[other as usize])
    }

    #[inline(always)]
    pub(super) fn view_mut(&mut self, replica: ReplicaId) -> &mut C {
        match replica.0.checked_sub(1) {
            None => &mut self.first_view,
            Some(other) => &mut self.other_views[other as usize],
        }
    }

    #[inline(always)]
    pub(super) fn apply(&mut self, replica: ReplicaId, change: CounterChange, hit: Hit) {
        let counted = self.count_rejected;
        let view = self.view_mut(replica);
        match change {
            CounterChange::Charged => view.charge(hit),
            CounterChange::Refused => view.refused(hit, counted),
            CounterChange::Released => view.release(hit),
        }
    }

    /// How many counters and log entries it keeps, on all replicas.
    pub(super) fn stored(&mut self) -> usize {
        self.first_view.stored() + self.other_views.iter_mut().map(C::stored).sum::<usize>()
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = ReplicaId> + use<C> {
        (0..=self.other_views.len() as u32).map(ReplicaId)
    }

    #[inline(always)]
    pub(super) fn banned_until(&self, replica: ReplicaId, hit: Hit) -> Option<Instant> {
        self.bans.get(self.ban_list(replica))?.until(hit.key, hit.now)
    }

    /// Notes an attempt during a ban.
    pub(super) fn renew_ban(&mut self, replica: ReplicaId, hit: Hit) {
        let list = self.ban_list(replica);
        if let Some(bans) = self.bans.get_mut(list) {
            bans.renew(hit.key, hit.now);
        }
    }

    /// Gives a replica that counts on its own idle counters and no bans.
    pub(super) fn restart(&mut self, replica: ReplicaId, idle: C) {
        *self.view_mut(replica) = idle;
        if let Some(bans) = self.bans.get_mut(replica.0 as usize) {
            bans.clear();
        }
    }

    /// Notes a rejection, and says whether it starts a ban.
    #[inline(always)]
    pub(super) fn strike(&mut self, replica: ReplicaId, hit: Hit) -> bool {
        let list = self.ban_list(replica);
        self.bans.get_mut(list).is_some_and(|bans| bans.strike(hit.key, hit.now))
    }

    #[inline(always)]
    fn ban_list(&self, replica: ReplicaId) -> usize {
        if self.bans.len() > 1 { replica.0 as usize } else { 0 }
    }
}
