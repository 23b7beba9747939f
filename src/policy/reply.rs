//! What the service says about a decision: its status, and the facts behind its headers.

use super::ban::Ban;
use super::enforcer::steps;
use super::{Decision, HeaderStyle, Stack, Step, Store};
use crate::limiter::{Admission, Algorithm, Hit, KeyedLimiter, Level};
use crate::model::{Cause, Instant, Obey, RateLimitHeaders, Span, Verdict};

/// The exact facts about a decision from which its headers are rounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reply {
    /// `None` when the attempt is accepted: then the backend has the last word.
    pub status: Option<u16>,
    /// When a rejected attempt would pass every limit, if waiting is known to be enough.
    pub ready_at: Option<Instant>,
    /// The instant that `Retry-After` names.
    pub retry_at: Option<Instant>,
    /// The limit that refused, else the one with least remaining.
    pub described: Option<(usize, Level)>,
    /// When the described limit next has more remaining, if the policy sends `ietf-10`.
    pub more_quota_at: Option<Instant>,
    /// How many replicas there were, which decides the size of a divided limit.
    pub replicas: u32,
}

/// The limit that the headers describe.
#[derive(Clone, Copy)]
struct Described {
    position: usize,
    limit: usize,
    hit: Hit,
    level: Level,
}

impl<S: Stack> Decision<'_, '_, S> {
    /// The HTTP status of a rejection.
    pub fn status(&self) -> Option<u16> {
        match self.verdict {
            Verdict::Accept { .. } => None,
            Verdict::Reject { cause: Cause::Banned, .. } => Some(Ban::STATUS),
            Verdict::Reject { cause: Cause::StoreDown, .. } => Some(Store::STATUS),
            Verdict::Reject { .. } => {
                let step = &steps::<S>(&self.enforcer.stages, self.stage)[self.refuser?];
                Some(self.enforcer.rules.status_of(step))
            }
        }
    }

    pub fn reply(&self) -> Reply {
        let described = self.described();
        let sends_ietf = self.enforcer.rules.headers.contains(&HeaderStyle::Ietf10);
        let ready_at = self.ready_at();
        Reply {
            status: self.status(),
            replicas: self.enforcer.replica_set.count(),
            ready_at,
            retry_at: ready_at.map(|ready| self.retry_at(ready)),
            described: described.map(|described| (described.limit, described.level)),
            more_quota_at: match described {
                Some(described) if sends_ietf => self.more_quota_at(described),
                _ => None,
            },
        }
    }

    /// Traefik names the instant at which its bucket has a token, though it would take the request
    /// a little earlier and let it wait.
    fn retry_at(&self, ready: Instant) -> Instant {
        let Verdict::Reject { limit, cause: Cause::TooFast } = self.verdict else { return ready };
        match &self.enforcer.rules.limits[limit].algorithm {
            Algorithm::Traefik(traefik) => ready + traefik.longest_wait(),
            _ => ready,
        }
    }

    /// Works out only the headers that the client reads.
    pub fn headers(&self, obey: &[Obey], now: Instant) -> RateLimitHeaders {
        let style = |header| {
            let mut styles = self.enforcer.rules.headers.iter();
            styles.find(|style| obey.contains(&header) && style.carries(header))
        };
        let mut headers = RateLimitHeaders::default();
        if let Some(style) = style(Obey::RetryAfter) {
            headers.retry_after =
                self.ready_at().map(|ready| style.moment(self.retry_at(ready), now));
        }
        if let Some(style) = style(Obey::Reset).or_else(|| style(Obey::Remaining))
            && let Some(described) = self.described()
        {
            let reset_at = match style {
                HeaderStyle::Ietf10 => self.more_quota_at(described),
                _ => described.level.full_at,
            };
            headers.reset = reset_at.map(|at| style.moment(at, now));
            headers.none_remaining = described.level.remaining == 0;
        }
        headers
    }

    /// Whether this is a rejection that no waiting can cure.
    #[inline(always)]
    pub fn is_final(&self) -> bool {
        let Verdict::Reject { cause, .. } = self.verdict else { return false };
        let mut never_asked = self.hits().filter(|(position, ..)| Some(*position) > self.refuser);
        cause.is_final()
            || self.enforcer.stack.as_ref().len() > 1
                && never_asked.any(|(_, _, state, hit)| {
                    let answer = state.view(self.replica()).ask(hit);
                    matches!(answer, Admission::Refuse(cause) if cause.is_final())
                })
    }

    /// Whether this stage refuses with this status. `None` if it has no limits.
    pub fn refuses_with(&self, status: u16) -> Option<bool> {
        let (rules, steps) = (self.enforcer.rules, steps::<S>(&self.enforcer.stages, self.stage));
        let gives = |step: &Step| {
            rules.status_of(step) == status
                || status == Ban::STATUS && rules.limits[step.limit].ban.is_some()
                || status == Store::STATUS && rules.store.ever_rejects()
        };
        (!steps.is_empty()).then(|| steps.iter().any(gives))
    }

    /// Whether a later stage, or the proxy itself, can answer an accepted attempt with this status.
    pub fn may_be_followed_by(&self, status: u16) -> bool {
        let stages = &self.enforcer.stages;
        let later = std::iter::successors(stages[self.stage].next, |stage| stages[*stage].next);
        let mut steps = later.flat_map(|stage| &stages[stage].steps);
        steps.any(|step| !step.dry_run && self.enforcer.rules.status_of(step) == status)
            || stages[self.stage].answers.as_ref().is_some_and(|answers| answers.contains(&status))
    }

    /// Whether no more limits follow this stage.
    pub fn is_last_stage(&self) -> bool {
        self.enforcer.stages[self.stage].next.is_none()
    }

    /// Whether the stage has a concurrency limit.
    pub fn counts_in_flight(&self) -> bool {
        let mut steps = steps::<S>(&self.enforcer.stages, self.stage).iter();
        steps.any(|step| self.enforcer.stack.as_ref()[step.limit].holds_slots)
    }

    /// Takes on someone else's verdict. A rejection is put down to the limit that came closest.
    pub fn overrule(&mut self, is_accepted: bool) {
        if is_accepted {
            let delay = match self.verdict {
                Verdict::Accept { delay } => delay,
                Verdict::Reject { .. } => Span::ZERO,
            };
            (self.verdict, self.refuser) = (Verdict::Accept { delay }, None);
        } else if let Some(Described { position, limit, .. }) = self.described() {
            self.verdict = Verdict::Reject { limit, cause: Cause::TooFast };
            self.refuser = Some(position);
        }
    }

    fn ready_at(&self) -> Option<Instant> {
        let Verdict::Reject { cause: Cause::TooFast | Cause::Banned, .. } = self.verdict else {
            return None;
        };
        let each = self.hits().map(|(_, _, state, hit)| {
            let ready = match state.view(self.replica()).ready_at(hit) {
                None if state.holds_slots => hit.now,
                ready => ready?,
            };
            Some(state.banned_until(self.replica(), hit).map_or(ready, |until| until.max(ready)))
        });
        each.reduce(|latest, ready| Some(latest?.max(ready?)))?
    }

    /// One limit's level as the client is shown it: nothing remains during a ban.
    fn shown_level(&self, limit: usize, hit: Hit) -> Level {
        let state = &self.enforcer.stack.as_ref()[limit];
        let level = state.view(self.replica()).inspect(hit);
        let banned = |until| Level {
            remaining: 0,
            full_at: level.full_at.map(|full| full.max(until)),
            ..level
        };
        state.banned_until(self.replica(), hit).map_or(level, banned)
    }

    /// The first whole second from now at which more remains than does now.
    fn more_quota_at(&self, described: Described) -> Option<Instant> {
        let Described { limit, hit, level, .. } = described;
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

    fn described(&self) -> Option<Described> {
        let is_accepted = matches!(self.verdict, Verdict::Accept { .. });
        let candidates =
            self.hits().filter(|(position, ..)| is_accepted || self.refuser == Some(*position));
        let levels = candidates.map(|(position, step, _, hit)| Described {
            position,
            limit: step.limit,
            hit,
            level: self.shown_level(step.limit, hit),
        });
        levels.min_by_key(|described| described.level.remaining)
    }
}
