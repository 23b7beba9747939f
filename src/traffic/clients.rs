//! What one group's clients remember, and what they do next. They know only what replies say.

use super::identity::Identity;
use super::retryable::MethodFilter;
use super::senders::{SenderField, Senders};
use super::{ClientBehaviour, Failure, Group, Traffic};
use crate::limiter::{Pacer, PerKey};
use crate::model::{
    Attempt, ClientId, Counts, Field, GroupId, Instant, Obey, RateLimitHeaders, RotationCounts,
    Seed, Span,
};

/// Attempts of one client that the same hold keeps back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HoldKey {
    client: ClientId,
    is_retry: bool,
}

#[derive(Clone, Copy, Default)]
struct Holds {
    everything: Instant,
    new_requests: Instant,
}

struct Pacing {
    pacer: Pacer,
    key: SenderField,
    counts: Counts,
}

impl Pacing {
    /// Attempts without the key share slot 0.
    #[inline]
    fn slot(&self, attempt: &Attempt) -> usize {
        self.key.id(attempt).map_or(0, |id| id as usize + 1)
    }

    #[inline]
    fn ready_at(&self, attempt: &Attempt, now: Instant) -> Instant {
        self.pacer.ready_at(self.slot(attempt), now, self.counts.of(&attempt.request))
    }
}

pub struct Clients<'a> {
    pub behaviour: &'a ClientBehaviour,
    senders: Senders,
    jitter: Seed,
    turns: Option<PerKey<RotationCounts>>,
    holds: Option<PerKey<Holds>>,
    pacing: Option<Pacing>,
    methods: Option<MethodFilter>,
}

impl<'a> Clients<'a> {
    pub fn new(
        traffic: &Traffic,
        id: GroupId,
        group: &Group,
        behaviour: &'a ClientBehaviour,
        seed: Seed,
    ) -> Self {
        let rotates = group
            .spec
            .identities()
            .iter()
            .any(|(_, identity)| identity.as_ref().is_some_and(Identity::rotates));
        Self {
            turns: rotates.then(PerKey::default),
            ..Self::of(Senders::Group(id), traffic, behaviour, seed)
        }
    }

    /// The one client that makes a tier's calls to the next.
    pub fn for_calls(traffic: &Traffic, behaviour: &'a ClientBehaviour, seed: Seed) -> Self {
        Self::of(Senders::Tier, traffic, behaviour, seed)
    }

    fn of(senders: Senders, traffic: &Traffic, behaviour: &'a ClientBehaviour, seed: Seed) -> Self {
        let holds = behaviour.obey.contains(&Obey::Remaining)
            || behaviour.retry.as_ref().is_some_and(|retry| retry.pause);
        let pacing = behaviour.pace.as_ref().map(|pace| Pacing {
            pacer: Pacer::new(pace.rate, pace.burst.map_or(1, Into::into)),
            key: senders.field(pace.field().as_ref(), &traffic.field_index),
            counts: pace.counts,
        });
        Self {
            behaviour,
            jitter: seed.named("jitter"),
            senders,
            turns: None,
            holds: holds.then(PerKey::default),
            pacing,
            methods: (behaviour.retry.as_ref()).and_then(|retry| {
                MethodFilter::new(&retry.retryable, &traffic.field_index, senders)
            }),
        }
    }

    /// Whether an attempt always leaves at once, as it is.
    #[inline(always)]
    pub fn are_prompt(&self) -> bool {
        self.turns.is_none() && self.holds.is_none() && self.pacing.is_none()
    }

    /// Gives a new request its place in the client's rotation.
    pub fn take_turn(&mut self, mut attempt: Attempt) -> Attempt {
        if let Some(turns) = &mut self.turns {
            let turns = turns.entry(attempt.request.client.index());
            attempt.turns.requests = turns.requests;
            turns.requests = turns.requests.wrapping_add(1);
        }
        attempt
    }

    /// Gives an attempt the identities that its client has moved on to.
    pub fn identify(&mut self, attempt: &mut Attempt) {
        if let Some(turns) = &mut self.turns {
            attempt.turns.rejections = turns.entry(attempt.request.client.index()).rejections;
        }
    }

    pub fn hold_key(&self, attempt: &Attempt) -> HoldKey {
        HoldKey { client: self.senders.client(attempt), is_retry: attempt.number > 1 }
    }

    pub fn held_until(&self, attempt: &Attempt, now: Instant) -> Option<Instant> {
        let holds = self
            .holds
            .as_ref()?
            .get(self.senders.client(attempt).index())
            .copied()
            .unwrap_or_default();
        let new_requests = if attempt.number == 1 { holds.new_requests } else { now };
        // A place booked ahead would go to waste if a hold began before it came.
        let own_pacer =
            self.pacing.as_ref().filter(|_| self.behaviour.field() == Some(Field::Client));
        let paced = own_pacer.map_or(now, |pacing| pacing.ready_at(attempt, now));
        Some(holds.everything.max(new_requests).max(paced)).filter(|until| *until > now)
    }

    /// Books the attempt's place with the pacer. `None` if that would be past its deadline.
    pub fn pace(&mut self, attempt: &Attempt, now: Instant) -> Option<Instant> {
        let deadline = self.deadline(attempt);
        let Some(pacing) = &mut self.pacing else { return Some(now) };
        let leaves = Some(pacing.ready_at(attempt, now)).filter(|leaves| *leaves <= deadline)?;
        pacing.pacer.charge(pacing.slot(attempt), leaves, pacing.counts.of(&attempt.request));
        Some(leaves)
    }

    /// The last instant at which this attempt may leave.
    #[inline]
    pub fn deadline(&self, attempt: &Attempt) -> Instant {
        let deadline = self
            .behaviour
            .retry
            .as_ref()
            .and_then(|retry| retry.deadline)
            .filter(|_| attempt.number > 1);
        deadline.map_or(Instant::NEVER, |deadline| attempt.request.wanted + deadline)
    }

    /// Reads the headers of any reply.
    #[inline]
    pub fn hear(&mut self, attempt: &Attempt, advice: &RateLimitHeaders, now: Instant) {
        if advice.none_remaining
            && self.behaviour.obey.contains(&Obey::Remaining)
            && let (Some(reset), Some(holds)) = (advice.reset, &mut self.holds)
        {
            let holds = holds.entry(self.senders.client(attempt).index());
            holds.new_requests = holds.new_requests.max(reset.read_at(now));
        }
    }

    /// The wait before the next attempt, or `None` if the client gives up.
    #[inline(always)]
    pub fn after(
        &mut self,
        failure: Failure,
        attempt: &Attempt,
        previous_wait: Span,
        advice: &RateLimitHeaders,
        now: Instant,
    ) -> Option<Span> {
        let client = attempt.request.client;
        if let Some(turns) = &mut self.turns
            && matches!(failure, Failure::Rejected { .. })
        {
            turns.entry(client.index()).rejections = attempt.turns.rejections.wrapping_add(1);
        }
        let retry = self.behaviour.retry.as_ref()?;
        if attempt.number >= retry.attempts
            || self.methods.as_ref().is_some_and(|methods| !methods.allows(attempt))
        {
            return None;
        }
        let told = self.behaviour.obey.iter().find_map(|header| match header {
            Obey::RetryAfter => advice.retry_after,
            Obey::Reset => advice.reset,
            Obey::Remaining => None,
        });
        if !retry.retryable.covers(failure, told.is_some()) {
            return None;
        }
        let luck = self.jitter.for_attempt(attempt);
        let wait = match told {
            Some(moment) => retry.as_told(moment.read_at(now) - now, luck)?,
            None => retry.backoff(attempt.number, previous_wait, luck),
        };
        if now + wait > self.deadline(&Attempt { number: attempt.number + 1, ..*attempt }) {
            return None;
        }
        if let Some(holds) = self.holds.as_mut().filter(|_| retry.pause) {
            let holds = holds.entry(self.senders.client(attempt).index());
            holds.everything = holds.everything.max(now + wait);
        }
        Some(wait)
    }
}
