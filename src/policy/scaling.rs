//! What happens to the counters when replicas come and go.

use super::replicas::Sharing;
use super::{Enforcer, Stack};
use crate::limiter::KeyedLimiter;
use crate::model::Instant;

impl<S: Stack> Enforcer<'_, S> {
    /// Makes every change to the number of replicas that is due by now.
    #[inline]
    pub(super) fn scale(&mut self, now: Instant) {
        while let Some(at) = self.replica_set.next_change_at()
            && at <= now
        {
            self.scale_once(at);
        }
    }

    #[cold]
    fn scale_once(&mut self, at: Instant) {
        let (rules, changed) = (self.rules, self.replica_set.change_count());
        if rules.replicas.counters == Sharing::Shared {
            return;
        }
        for (state, limit) in self.stack.as_any_mut().iter_mut().zip(&rules.limits) {
            let share = rules.enforced_among(limit, self.replica_set.count());
            let share = share.expect("rules were checked");
            for replica in state.replicas().take(changed.end as usize) {
                if changed.contains(&replica.0) {
                    state.restart(replica, share.boxed());
                } else if rules.replicas.counters == Sharing::Divided {
                    state.view_mut(replica).resize(&mut share.boxed(), at);
                }
            }
        }
    }
}
