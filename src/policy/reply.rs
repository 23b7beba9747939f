//! What the service says about a decision.

use super::ban::Ban;
use super::{Gate, HeaderStyle, ReplicaId, Replies, Stack};
use crate::limiter::{Admission, Hit, KeyedLimiter, Level};
use crate::model::{Attempt, Cause, Instant, Obey, RateLimitHeaders, Span, Verdict};

/// The exact facts from which headers are rounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reply {
    /// `None` when the attempt is accepted: then the backend has the last word.
    pub status: Option<u16>,
    /// When a rejected attempt would pass every limit, if waiting is known to be enough.
    pub ready_at: Option<Instant>,
    /// The limit that refused, else the one with least remaining.
    pub described: Option<(usize, Level)>,
    /// When the described limit next has more remaining, if the policy sends `ietf-10`.
    pub more_quota_at: Option<Instant>,
}

impl<S: Stack> Gate<'_, S> {
    fn ready_at(&self, verdict: Verdict) -> Option<Instant> {
        let Verdict::Reject { cause: Cause::TooFast | Cause::Banned, .. } = verdict else {
            return None;
        };
        let replica = self.current_replica();
        let each = self.hits().map(|(_, limit_state, hit)| {
            let view = limit_state.view(replica);
            let ready = match view.ready_at(hit) {
                None if limit_state.holds_slots => hit.now,
                ready => ready?,
            };
            Some(limit_state.banned_until(replica, hit).map_or(ready, |until| until.max(ready)))
        });
        each.reduce(|latest, ready| Some(latest?.max(ready?)))?
    }

    /// One limit's level as the client is shown it: nothing remains during a ban.
    fn shown_level(&self, limit: usize, hit: Hit) -> Level {
        let (replica, limit_state) = (self.current_replica(), &self.stack.as_ref()[limit]);
        let level = limit_state.view(replica).inspect(hit);
        let banned = |until| Level {
            remaining: 0,
            full_at: level.full_at.map(|full| full.max(until)),
            ..level
        };
        limit_state.banned_until(replica, hit).map_or(level, banned)
    }

    /// The first whole second from now at which more remains than does now.
    fn more_quota_at(&self, limit: usize, level: Level) -> Option<Instant> {
        let hit = self.stack.as_ref()[limit].hit?;
        let after = |seconds| hit.now + Span::from_secs(seconds);
        let until_full = (level.full_at? - hit.now).nanos().div_ceil(Span::SECOND.nanos());
        let (mut too_soon, mut enough) = (0, until_full);
        while enough - too_soon > 1 {
            let middle = u64::midpoint(too_soon, enough);
            let then = self.shown_level(limit, Hit { now: after(middle), ..hit });
            if then.remaining > level.remaining { enough = middle } else { too_soon = middle }
        }
        Some(after(enough))
    }

    fn described(&self, verdict: Verdict) -> Option<(usize, Level)> {
        let is_candidate =
            |limit| !matches!(verdict, Verdict::Reject { limit: refuser, .. } if refuser != limit);
        let levels = self
            .hits()
            .filter(|(limit, ..)| is_candidate(*limit))
            .map(|(limit, _, hit)| (limit, self.shown_level(limit, hit)));
        levels.min_by_key(|(_, level)| level.remaining)
    }

    fn now(&self) -> Instant {
        self.hits().next().map_or(Instant::EPOCH, |(.., hit)| hit.now)
    }
}

impl<S: Stack> Replies for Gate<'_, S> {
    fn status(&self, verdict: Verdict) -> Option<u16> {
        match verdict {
            Verdict::Accept { .. } => None,
            Verdict::Reject { cause: Cause::Banned, .. } => Some(Ban::STATUS),
            Verdict::Reject { limit, .. } => {
                Some(self.rules.status_of(self.current_route(), limit))
            }
        }
    }

    fn reply(&self, verdict: Verdict) -> Reply {
        let described = self.described(verdict);
        let more_quota_at = match described {
            Some((limit, level)) if self.rules.headers.contains(&HeaderStyle::Ietf10) => {
                self.more_quota_at(limit, level)
            }
            _ => None,
        };
        Reply {
            status: self.status(verdict),
            ready_at: self.ready_at(verdict),
            described,
            more_quota_at,
        }
    }

    fn advice(&self, verdict: Verdict, obey: &[Obey]) -> RateLimitHeaders {
        let style = |header| {
            self.rules
                .headers
                .iter()
                .find(|style| style.carries(header))
                .filter(|_| obey.contains(&header))
        };
        let mut advice = RateLimitHeaders::default();
        if let Some(style) = style(Obey::RetryAfter) {
            advice.retry_after =
                self.ready_at(verdict).map(|ready| style.moment(ready, self.now()));
        }
        if let Some(style) = style(Obey::Reset).or_else(|| style(Obey::Remaining))
            && let Some((limit, level)) = self.described(verdict)
        {
            let reset_at = match style {
                HeaderStyle::Ietf10 => self.more_quota_at(limit, level),
                _ => level.full_at,
            };
            advice.reset = reset_at.map(|at| style.moment(at, self.now()));
            advice.none_remaining = level.remaining == 0;
        }
        advice
    }

    #[inline]
    fn is_final(&self, verdict: Verdict) -> bool {
        let Verdict::Reject { limit: refuser, cause } = verdict else { return false };
        let replica = self.current_replica();
        let mut never_asked = self.hits().skip_while(|(limit, ..)| *limit != refuser).skip(1);
        cause.is_final()
            || self.stack.as_ref().len() > 1 && never_asked.any(|(_, limit_state, hit)| {
                matches!(limit_state.view(replica).ask(hit), Admission::Refuse(cause) if cause.is_final())
            })
    }

    fn replica(&self) -> ReplicaId {
        self.current_replica()
    }

    fn release(&mut self, attempt: &Attempt, replica: ReplicaId, now: Instant) {
        self.free_slots(attempt, replica, now);
    }
}
