//! Decides whether a failed attempt is retried, by which layer, and when.

use rustc_hash::FxHashMap;

use super::budget::{Budgets, RetryCost};
use super::retryable::{Failure, MethodFilter};
use super::settings::Retry;
use crate::model::{Attempt, HeaderTime, Instant, RateLimitHeaders, RequestId, Seed, Span};
use crate::traffic::sharing::Senders;

/// A decision to try again.
#[derive(Clone, Copy)]
pub struct NextTry {
    pub wait: Span,
    /// Whether the client holds all of its requests meanwhile.
    pub pauses: bool,
}

/// What a client learned from an attempt that failed.
#[derive(Clone, Copy)]
pub struct FailedReply {
    pub failure: Failure,
    pub headers: RateLimitHeaders,
}

/// How far one layer has come with one request.
#[derive(Clone, Copy)]
struct LayerProgress {
    began: Instant,
    failures: u32,
    previous_wait: Span,
    paid: Option<RetryCost>,
}

impl LayerProgress {
    fn begun_at(began: Instant) -> Self {
        Self { began, failures: 0, previous_wait: Span::ZERO, paid: None }
    }
}

/// How far every layer has come with a request that is being retried.
struct RequestProgress {
    layers: Box<[LayerProgress]>,
    /// The layer that decided on the latest retry.
    retrying: usize,
    last_reply: FailedReply,
}

struct Layer<'a> {
    settings: &'a Retry,
    methods: Option<MethodFilter<'a>>,
    budgets: Option<Budgets<'a>>,
}

impl Layer<'_> {
    #[inline]
    fn deadline(&self, began: Instant) -> Instant {
        self.settings.deadline.map_or(Instant::NEVER, |deadline| began + deadline)
    }

    // Inlined for the `retries` benchmark, where `progress` then stays in registers.
    #[inline(always)]
    fn decide(
        &mut self,
        progress: &mut LayerProgress,
        attempt: &Attempt,
        reply: &FailedReply,
        seed: Seed,
        now: Instant,
    ) -> Option<NextTry> {
        let retry = self.settings;
        let asked = retry.asked_wait(&reply.headers, now);
        if !retry.retryable.covers(reply.failure, asked.is_some())
            || self.methods.as_ref().is_some_and(|methods| !methods.allows(attempt))
        {
            return None;
        }
        if let Some(budgets) = &mut self.budgets {
            budgets.record_failure(attempt);
        }
        progress.failures += 1;
        if progress.failures >= retry.attempts {
            return None;
        }
        let seed = seed.for_attempt(attempt);
        let wait = match asked {
            Some(asked) => retry.wait_as_asked(asked, seed)?,
            None => {
                let waits = retry.waits_after(reply.failure);
                waits.after(progress.failures, progress.previous_wait, seed)
            }
        };
        if now + wait > self.deadline(progress.began) {
            return None;
        }
        if let Some(budgets) = &mut self.budgets {
            progress.paid = Some(budgets.pay(attempt, reply.failure)?);
        }
        progress.previous_wait = wait;
        Some(NextTry { wait, pauses: retry.pause })
    }
}

/// A group's layers of retries at work, innermost first.
pub struct RetryLayers<'a> {
    layers: Vec<Layer<'a>>,
    seed: Seed,
    /// `None` where the attempt itself says all that is needed, which
    /// is for one layer whose budget refunds nothing.
    in_progress: Option<FxHashMap<RequestId, RequestProgress>>,
}

impl<'a> RetryLayers<'a> {
    pub fn new(retries: &'a [Retry], senders: Senders<'a>, seed: Seed) -> Self {
        let layer = |settings: &'a Retry| Layer {
            settings,
            methods: MethodFilter::new(&settings.retryable, senders.field_index),
            budgets: settings.budget.as_ref().map(|budget| Budgets::new(budget, senders)),
        };
        let refunds = retries.iter().flat_map(|retry| &retry.budget).any(|budget| budget.refunds());
        Self {
            layers: retries.iter().map(layer).collect(),
            seed: seed.named("jitter"),
            in_progress: (retries.len() > 1 || refunds).then(FxHashMap::default),
        }
    }

    /// Whether `record_success` does anything.
    pub fn hears_successes(&self) -> bool {
        self.in_progress.is_some() || self.layers.iter().any(|layer| layer.budgets.is_some())
    }

    /// `previous_wait` is the wait that came before the attempt. `None` if every layer gives up.
    // Inlined for the `retries` benchmark.
    #[inline(always)]
    pub fn after_failure(
        &mut self,
        attempt: &Attempt,
        previous_wait: Span,
        reply: &FailedReply,
        now: Instant,
    ) -> Option<NextTry> {
        if self.in_progress.is_some() {
            return self.ask_outwards(attempt, Some(reply), now);
        }
        let failures = attempt.number - 1;
        let mut progress =
            LayerProgress { began: attempt.request.wanted, failures, previous_wait, paid: None };
        self.layers.first_mut()?.decide(&mut progress, attempt, reply, self.seed, now)
    }

    /// The layer whose retry was held past its deadline gives up, and the next one decides.
    pub fn after_missed_deadline(&mut self, unsent: &Attempt, now: Instant) -> Option<NextTry> {
        self.ask_outwards(unsent, None, now)
    }

    /// Asks each layer in turn until one retries. With no new reply, it starts outside the layer
    /// that retried last.
    fn ask_outwards(
        &mut self,
        attempt: &Attempt,
        reply: Option<&FailedReply>,
        now: Instant,
    ) -> Option<NextTry> {
        let in_progress = self.in_progress.as_mut()?;
        let (progress, innermost) = match reply {
            Some(reply) => {
                let progress = in_progress.entry(attempt.request_id()).or_insert_with(|| {
                    let fresh = LayerProgress::begun_at(attempt.request.wanted);
                    let layers = vec![fresh; self.layers.len()].into();
                    RequestProgress { layers, retrying: 0, last_reply: *reply }
                });
                progress.last_reply = reply.received_at(now);
                (progress, 0)
            }
            None => {
                let progress = in_progress.get_mut(&attempt.request_id())?;
                let outside = progress.retrying + 1;
                (progress, outside)
            }
        };
        for (index, layer) in self.layers.iter_mut().enumerate().skip(innermost) {
            let own = &mut progress.layers[index];
            if let Some(next) = layer.decide(own, attempt, &progress.last_reply, self.seed, now) {
                progress.layers[..index].fill(LayerProgress::begun_at(now + next.wait));
                progress.retrying = index;
                return Some(next);
            }
        }
        in_progress.remove(&attempt.request_id());
        None
    }

    /// The last instant at which this attempt may leave.
    pub fn deadline(&self, attempt: &Attempt) -> Instant {
        if attempt.number == 1 {
            return Instant::NEVER;
        }
        match &self.in_progress {
            Some(in_progress) => {
                in_progress.get(&attempt.request_id()).map_or(Instant::NEVER, |progress| {
                    self.layers[progress.retrying]
                        .deadline(progress.layers[progress.retrying].began)
                })
            }
            None => self.layers[0].deadline(attempt.request.wanted),
        }
    }

    pub fn record_success(&mut self, attempt: &Attempt) {
        let progress = self.take_progress(attempt);
        for (index, layer) in self.layers.iter_mut().enumerate() {
            if let Some(budgets) = &mut layer.budgets {
                let paid = progress.as_ref().and_then(|progress| progress.layers[index].paid);
                budgets.record_success(attempt, paid);
            }
        }
    }

    /// The request ends here, with no layer asked.
    pub fn abandon(&mut self, attempt: &Attempt) {
        self.take_progress(attempt);
    }

    fn take_progress(&mut self, attempt: &Attempt) -> Option<RequestProgress> {
        if attempt.number == 1 {
            return None;
        }
        self.in_progress.as_mut()?.remove(&attempt.request_id())
    }
}

impl FailedReply {
    /// With the headers' times made absolute, so that they can be read again later.
    fn received_at(mut self, now: Instant) -> Self {
        for time in [&mut self.headers.retry_after, &mut self.headers.reset].into_iter().flatten() {
            *time = HeaderTime::At(time.read_at(now));
        }
        self
    }
}
