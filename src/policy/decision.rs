//! The life of a decision: it is checked, committed, and turned into a lease.
//!
//! `#[inline(always)]` here keeps a decision in registers, as the `thousand` benchmark needs.

use std::ops::Deref;

use super::enforcer::steps;
use super::lease::HeldCharge;
use super::limit_state::LimitState;
use super::replicas::CounterChange;
use super::{AnyStack, Charge, Enforcer, Lease, ReplicaId, Stack, Step};
use crate::limiter::{Admission, Hit, KeyedLimiter};
use crate::model::{Attempt, Cause, Instant, Span, Verdict};

/// What one stage of limits says to one attempt. Nothing is charged until `commit`, so a decision
/// that is dropped leaves no trace.
#[must_use]
pub struct Decision<'e, 'a, S: Stack = AnyStack> {
    pub(super) enforcer: &'e mut Enforcer<'a, S>,
    pub(super) stage: usize,
    pub(super) verdict: Verdict,
    /// The position among the stage's steps of the one that refused.
    pub(super) refuser: Option<usize>,
    replica: ReplicaId,
    is_keyless: bool,
}

/// A decision that has been charged for. Its verdict and its reply are those that the client gets.
#[must_use]
pub struct Committed<'e, 'a, S: Stack = AnyStack>(Decision<'e, 'a, S>);

impl<'a, S: Stack> Enforcer<'a, S> {
    /// Asks the first stage of the attempt's limits.
    #[inline(always)]
    pub fn check(&mut self, attempt: &Attempt, now: Instant) -> Decision<'_, 'a, S> {
        if S::IS_PLAIN {
            return self.check_stage(0, ReplicaId(0), attempt, now);
        }
        self.scale(now);
        let replica = self.replica_set.route(attempt);
        let route = self.router.number(attempt).unwrap_or_default();
        self.check_stage(route as usize, replica, attempt, now)
    }

    /// Asks the stage that the lease has left, or with no such stage the first.
    pub fn check_next(
        &mut self,
        lease: &Lease,
        attempt: &Attempt,
        now: Instant,
    ) -> Decision<'_, 'a, S> {
        match lease.next_stage {
            Some(stage) if !S::IS_PLAIN => self.check_stage(stage, lease.replica, attempt, now),
            _ => self.check(attempt, now),
        }
    }

    #[inline(always)]
    fn apply_to_step(
        &mut self,
        stage: usize,
        position: usize,
        replica: ReplicaId,
        change: CounterChange,
    ) {
        if let Some(hit) = self.hits.as_ref()[position] {
            self.apply(replica, steps::<S>(&self.stages, stage)[position].limit, change, hit);
        }
    }

    /// Charges the limits that a refused attempt has passed, but takes no lease, since no answer
    /// would ever end it.
    #[inline(always)]
    fn charge_before(&mut self, stage: usize, refuser: usize, replica: ReplicaId) {
        for position in 0..refuser {
            if !self.stack.as_ref()[steps::<S>(&self.stages, stage)[position].limit].is_leased {
                self.apply_to_step(stage, position, replica, CounterChange::Charged);
            }
        }
    }

    /// Looks for a ban, and then asks the limits in order up to the first refusal.
    #[inline(always)]
    fn check_stage(
        &mut self,
        stage: usize,
        replica: ReplicaId,
        attempt: &Attempt,
        now: Instant,
    ) -> Decision<'_, 'a, S> {
        if !S::IS_PLAIN {
            self.scale(now);
            self.apply_syncs(now);
        }
        let store_is_down = !S::IS_PLAIN && self.store_outages.is_down(now);
        let steps = steps::<S>(&self.stages, stage);
        let (states, hits) = (self.stack.as_mut(), self.hits.as_mut());
        let (mut refusal, mut is_keyless) = (None, false);
        for (position, step) in steps.iter().enumerate() {
            let state = &mut states[step.limit];
            let applies = state.applies_to(attempt);
            hits[position] = if applies { state.hit_of(attempt, now, step.usage) } else { None };
            match hits[position] {
                Some(_) if store_is_down => {
                    hits[position] = None;
                    if self.rules.store.ever_rejects() {
                        refusal.get_or_insert((position, step.limit, Cause::StoreDown));
                    }
                }
                Some(hit) if !S::IS_PLAIN && state.banned_until(replica, hit).is_some() => {
                    refusal.get_or_insert((position, step.limit, Cause::Banned));
                }
                Some(_) => {}
                None => is_keyless |= applies,
            }
        }
        let mut longest = Span::ZERO;
        if refusal.is_none() {
            for (position, step) in steps.iter().enumerate() {
                let Some(hit) = hits[position] else { continue };
                match states[step.limit].view_mut(replica).check(hit) {
                    Admission::Admit { delay } => longest = longest.max(delay),
                    Admission::Refuse(cause) => {
                        refusal = Some((position, step.limit, cause));
                        break;
                    }
                }
            }
        }
        let (verdict, refuser) = match refusal {
            None => (Verdict::Accept { delay: longest }, None),
            Some((position, limit, cause)) => (Verdict::Reject { limit, cause }, Some(position)),
        };
        Decision { enforcer: self, stage, verdict, refuser, replica, is_keyless }
    }
}

impl<'e, 'a, S: Stack> Decision<'e, 'a, S> {
    /// Until `commit`, this is what the limits say even in a dry run.
    #[inline(always)]
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Whether the stage only counts, and neither refuses nor delays.
    #[inline(always)]
    pub fn is_dry_run(&self) -> bool {
        !S::IS_PLAIN && self.enforcer.stages[self.stage].dry_run
    }

    /// Whether the attempt skipped a limit because it lacks the key.
    #[inline(always)]
    pub fn is_keyless(&self) -> bool {
        self.is_keyless
    }

    #[inline(always)]
    pub fn replica(&self) -> ReplicaId {
        if S::IS_PLAIN { ReplicaId(0) } else { self.replica }
    }

    /// Charges the limits. This alone decides who is charged for an attempt.
    #[inline(always)]
    pub fn commit(mut self) -> Committed<'e, 'a, S> {
        if !S::IS_PLAIN && self.is_or_starts_ban() {
            return Committed(self);
        }
        let (replica, enforcer) = (self.replica(), &mut *self.enforcer);
        match self.refuser {
            None => {
                for position in 0..steps::<S>(&enforcer.stages, self.stage).len() {
                    enforcer.apply_to_step(self.stage, position, replica, CounterChange::Charged);
                }
            }
            Some(refuser) => {
                if enforcer.rules.charge == Charge::InOrder {
                    enforcer.charge_before(self.stage, refuser, replica);
                }
                enforcer.apply_to_step(self.stage, refuser, replica, CounterChange::Refused);
            }
        }
        if self.is_dry_run() {
            self.verdict = Verdict::Accept { delay: Span::ZERO };
        }
        Committed(self)
    }

    /// Notes a rejection against the key, which may start a ban or renew one.
    #[inline(always)]
    fn is_or_starts_ban(&mut self) -> bool {
        let (Verdict::Reject { limit, cause }, Some(refuser)) = (&mut self.verdict, self.refuser)
        else {
            return false;
        };
        if *cause == Cause::Banned {
            let Enforcer { stages, stack, hits, .. } = &mut *self.enforcer;
            for (step, hit) in steps::<S>(stages, self.stage).iter().zip(hits.as_ref()) {
                if let Some(hit) = *hit {
                    stack.as_mut()[step.limit].renew_ban(self.replica, hit);
                }
            }
        } else if let Some(hit) = self.enforcer.hits.as_ref()[refuser]
            && self.enforcer.stack.as_mut()[*limit].strike(self.replica, hit)
        {
            *cause = Cause::Banned;
        }
        *cause == Cause::Banned
    }

    /// The steps whose limits apply to the attempt, in order, each with its position.
    pub(super) fn hits(
        &self,
    ) -> impl Iterator<Item = (usize, &Step, &LimitState<S::Limiter>, Hit)> {
        let Enforcer { stages, stack, hits, .. } = &*self.enforcer;
        let steps = steps::<S>(stages, self.stage).iter().zip(hits.as_ref()).enumerate();
        steps.filter_map(|(position, (step, hit))| {
            Some((position, step, &stack.as_ref()[step.limit], (*hit)?))
        })
    }
}

impl<S: Stack> Committed<'_, '_, S> {
    /// The same value in a new place. Only that place then needs an address, so a caller's own
    /// decision can stay in registers on the paths that do not pass it on.
    #[inline(always)]
    pub fn moved(self) -> Self {
        Self(Decision { ..self.0 })
    }

    /// Whether the attempt is accepted so far, and meets more limits once its delay has ended.
    #[inline(always)]
    pub fn has_stages_left(&self) -> bool {
        self.next_stage().is_some()
    }

    #[inline(always)]
    fn next_stage(&self) -> Option<usize> {
        match self.verdict {
            Verdict::Accept { .. } if !S::IS_PLAIN => self.enforcer.stages[self.stage].next,
            _ => None,
        }
    }

    /// What the attempt now holds, which for a refused one is nothing.
    pub fn into_lease(self) -> Lease {
        let mut charges = Vec::new();
        if self.refuser.is_none() {
            for (_, step, state, hit) in self.hits().filter(|(_, _, state, _)| state.is_leased) {
                charges.push(HeldCharge { limit: step.limit, hit, is_slot: state.holds_slots });
            }
        }
        Lease { charges, next_stage: self.next_stage(), replica: self.replica() }
    }
}

impl<'e, 'a, S: Stack> Deref for Committed<'e, 'a, S> {
    type Target = Decision<'e, 'a, S>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
