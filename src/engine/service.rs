//! One hop of a run: limits, the backend behind them, those who call it, and its counts.

use super::caller::Caller;
use super::worker_pool::WorkerPool;
use crate::model::{Attempt, GroupId, Instant, Obey, RateLimitHeaders, Verdict};
use crate::policy::{Committed, Enforcer, Lease, ReplicaId, Reply, Stack};
use crate::stats::RunStats;
use crate::traffic::Failure;

/// Limits and a backend, with their callers. `L` is known only to the loop's fast path.
pub struct Service<'a, L: ?Sized = dyn AnyEnforcer + 'a> {
    /// One for each traffic group, or in a tier the one that calls it.
    pub callers: Vec<Caller<'a>>,
    pub stats: RunStats,
    pub backend: Option<WorkerPool<'a>>,
    pub enforcer: L,
}

impl<'a> Service<'a> {
    #[inline]
    pub fn caller(&mut self, group: GroupId) -> &mut Caller<'a> {
        let last = self.callers.len() - 1;
        &mut self.callers[group.index().min(last)]
    }

    /// Gives the timeline the backend's load, after anything that may have changed it.
    #[inline]
    pub fn note_load(&mut self, now: Instant) {
        if let Some(backend) = &self.backend
            && self.stats.keeps_timeline()
        {
            self.stats.backend_load(backend.load(), now);
        }
    }
}

/// Which parts of a reply anyone reads. The others are not worked out.
#[derive(Clone, Copy)]
pub struct ReplyParts<'a> {
    pub headers: &'a [Obey],
    pub is_recorded: bool,
}

/// A committed decision, copied out of its enforcer.
pub struct Response {
    pub verdict: Verdict,
    /// `None` if the attempt is accepted.
    pub failure: Option<Failure>,
    pub headers: RateLimitHeaders,
    /// Only if the run is recorded.
    pub reply: Option<Reply>,
    pub replica: ReplicaId,
    pub is_keyless: bool,
    pub lease: Lease,
}

impl Response {
    #[inline(never)]
    pub fn new<S: Stack>(decision: Committed<S>, parts: ReplyParts, now: Instant) -> Self {
        let status = decision.status();
        Self {
            verdict: decision.verdict(),
            failure: status.map(|_| Failure::Rejected { status, is_final: decision.is_final() }),
            headers: if parts.headers.is_empty() {
                RateLimitHeaders::default()
            } else {
                decision.headers(parts.headers, now)
            },
            reply: parts.is_recorded.then(|| decision.reply()),
            replica: decision.replica(),
            is_keyless: decision.is_keyless(),
            lease: decision.into_lease(),
        }
    }
}

/// An `Enforcer` of any stack, so that the code after a decision is compiled only once.
pub trait AnyEnforcer {
    /// Checks and commits the stage that the lease has left, or else the first.
    fn decide(
        &mut self,
        lease: &Lease,
        attempt: &Attempt,
        parts: ReplyParts,
        now: Instant,
    ) -> Response;

    fn release(&mut self, lease: Lease, served: Option<&Attempt>, now: Instant);

    fn unsynced(&self) -> usize;

    fn stored(&mut self) -> usize;
}

impl<S: Stack> AnyEnforcer for Enforcer<'_, S> {
    fn decide(
        &mut self,
        lease: &Lease,
        attempt: &Attempt,
        parts: ReplyParts,
        now: Instant,
    ) -> Response {
        Response::new(self.check_next(lease, attempt, now).commit(), parts, now)
    }

    fn release(&mut self, lease: Lease, served: Option<&Attempt>, now: Instant) {
        self.release(lease, served, now);
    }

    fn unsynced(&self) -> usize {
        self.unsynced()
    }

    fn stored(&mut self) -> usize {
        self.stored()
    }
}
