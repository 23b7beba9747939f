//! What one group's clients remember, and what they do next. They know only what replies say.

use super::breaker::Breakers;
use super::identity::Identity;
use super::network::Network;
use super::pace::Pacers;
use super::retry::{FailedReply, Failure, NextTry, RetryLayers};
use super::sharing::{KeyLookup, Senders};
use super::{ClientBehaviour, Group, Traffic};
use crate::limiter::{KeyIndex, PerKey};
use crate::model::{Attempt, Costs, Instant, Obey, RateLimitHeaders, RotationCounts, Seed, Span};

/// The attempts of one client that the same hold keeps back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HoldKey {
    client: KeyIndex,
    is_retry: bool,
}

/// Until when one client holds its attempts back.
#[derive(Clone, Copy, Default)]
struct Holds {
    everything: Instant,
    new_requests: Instant,
}

/// The state of one group's clients during a run, or of the service that calls a tier.
pub struct Clients<'a> {
    pub behaviour: &'a ClientBehaviour,
    pub network: Option<Network>,
    pub pacers: Option<Pacers<'a>>,
    client: KeyLookup<'a>,
    retries: RetryLayers<'a>,
    breakers: Option<Breakers<'a>>,
    rotations: Option<PerKey<RotationCounts>>,
    holds: Option<PerKey<Holds>>,
}

impl<'a> Clients<'a> {
    pub fn new(
        traffic: &'a Traffic,
        group: &Group,
        behaviour: &'a ClientBehaviour,
        seed: Seed,
        costs: Costs,
    ) -> Self {
        let identities = group.spec.identities();
        let rotates = identities.iter().flat_map(|(_, identity)| *identity).any(Identity::rotates);
        let senders = Senders { field_index: &traffic.field_index, is_one_caller: false };
        Self {
            rotations: rotates.then(PerKey::default),
            ..Self::of(senders, behaviour, seed, costs)
        }
    }

    /// The one client that makes all of a service's calls to a tier.
    pub fn for_calls(
        traffic: &'a Traffic,
        behaviour: &'a ClientBehaviour,
        seed: Seed,
        costs: Costs,
    ) -> Self {
        Self::of(
            Senders { field_index: &traffic.field_index, is_one_caller: true },
            behaviour,
            seed,
            costs,
        )
    }

    fn of(senders: Senders<'a>, behaviour: &'a ClientBehaviour, seed: Seed, costs: Costs) -> Self {
        let holds = behaviour.obey.contains(&Obey::Remaining)
            || behaviour.retry.iter().any(|layer| layer.pause);
        Self {
            behaviour,
            network: behaviour.latency.map(|latency| Network::new(latency, seed)),
            pacers: (!behaviour.pace.is_empty())
                .then(|| Pacers::new(&behaviour.pace, senders, costs)),
            client: senders.lookup(None),
            retries: RetryLayers::new(&behaviour.retry, senders, seed),
            breakers: behaviour.breaker.as_ref().map(|breaker| Breakers::new(breaker, senders)),
            rotations: None,
            holds: holds.then(PerKey::default),
        }
    }

    /// Whether an attempt always reaches the limits at once, as it is.
    pub fn are_prompt(&self) -> bool {
        self.rotations.is_none()
            && self.holds.is_none()
            && self.pacers.is_none()
            && self.breakers.is_none()
            && self.network.is_none()
    }

    /// Whether a success changes what they do later, or when they hear of it.
    pub fn hear_successes(&self) -> bool {
        self.behaviour.obey.contains(&Obey::Remaining)
            || self.retries.hears_successes()
            || self.breakers.is_some()
            || self.network.is_some()
    }

    /// Gives a new request its place in the client's rotation.
    pub fn take_turn(&mut self, mut attempt: Attempt) -> Attempt {
        if let Some(rotations) = &mut self.rotations {
            let counts = rotations.entry(self.client.index(&attempt));
            attempt.turns.requests = counts.requests;
            counts.requests = counts.requests.wrapping_add(1);
        }
        attempt
    }

    /// Gives an attempt the identities that its client has moved on to.
    pub fn identify(&mut self, attempt: &mut Attempt) {
        if let Some(rotations) = &mut self.rotations {
            attempt.turns.rejections = rotations.entry(self.client.index(attempt)).rejections;
        }
    }

    pub fn hold_key(&self, attempt: &Attempt) -> HoldKey {
        HoldKey { client: self.client.index(attempt), is_retry: attempt.number > 1 }
    }

    /// When the pause or the header that holds this attempt back ends.
    pub fn held_until(&self, attempt: &Attempt, now: Instant) -> Option<Instant> {
        let holds =
            self.holds.as_ref()?.get(self.client.index(attempt)).copied().unwrap_or_default();
        let mut until = holds.everything;
        if attempt.number == 1 {
            until = until.max(holds.new_requests);
        }
        // A time booked with the client's own pacer would go to waste if a hold began before it.
        if let Some(pacers) = &self.pacers
            && !self.behaviour.paces_in_line()
            && self.behaviour.pace[0].is_per_client()
        {
            until = until.max(pacers.ready_at(attempt, now));
        }
        (until > now).then_some(until)
    }

    /// The last instant at which this attempt may leave.
    pub fn deadline(&self, attempt: &Attempt) -> Instant {
        self.retries.deadline(attempt)
    }

    /// Whether an open breaker fails the request of an attempt that would leave now.
    pub fn sheds(&mut self, attempt: &Attempt, now: Instant) -> bool {
        let sheds = self.breakers.as_mut().is_some_and(|breakers| !breakers.lets_out(attempt, now));
        if sheds {
            self.retries.abandon(attempt);
        }
        sheds
    }

    /// Reads the headers of any reply.
    #[inline]
    pub fn hear(&mut self, attempt: &Attempt, headers: &RateLimitHeaders, now: Instant) {
        if headers.none_remaining
            && self.behaviour.obey.contains(&Obey::Remaining)
            && let (Some(reset), Some(holds)) = (headers.reset, &mut self.holds)
        {
            let holds = holds.entry(self.client.index(attempt));
            holds.new_requests = holds.new_requests.max(reset.read_at(now));
        }
    }

    pub fn record_success(&mut self, attempt: &Attempt) {
        if let Some(breakers) = &mut self.breakers {
            breakers.record_success(attempt);
        }
        self.retries.record_success(attempt);
    }

    /// Tells the breaker, the pacers and the rotation of a failure. Prompt clients have none of
    /// these. `arrived` is when the attempt reached the limits.
    pub fn record_failure(
        &mut self,
        attempt: &Attempt,
        failure: Failure,
        arrived: Instant,
        now: Instant,
    ) {
        if let Some(breakers) = &mut self.breakers {
            breakers.record_failure(attempt, now);
        }
        let Failure::Rejected { .. } = failure else { return };
        if let Some(rotations) = &mut self.rotations {
            rotations.entry(self.client.index(attempt)).rejections =
                attempt.turns.rejections.wrapping_add(1);
        }
        if let Some(pacers) = &mut self.pacers {
            let on_the_way = self.network.map_or(Span::ZERO, |network| network.there(attempt));
            pacers.record_rejection(attempt, arrived.earlier_by(on_the_way), now);
        }
    }

    /// The wait before the next attempt, or `None` if the client gives up.
    // Inlined for the `retries` benchmark.
    #[inline(always)]
    pub fn wait_after(
        &mut self,
        attempt: &Attempt,
        previous_wait: Span,
        reply: &FailedReply,
        now: Instant,
    ) -> Option<Span> {
        let next = self.retries.after_failure(attempt, previous_wait, reply, now)?;
        Some(self.start_wait(attempt, next, now))
    }

    /// The same, for a retry that could not leave before its deadline.
    pub fn wait_after_missed_deadline(&mut self, unsent: &Attempt, now: Instant) -> Option<Span> {
        let next = self.retries.after_missed_deadline(unsent, now)?;
        Some(self.start_wait(unsent, next, now))
    }

    #[inline]
    fn start_wait(&mut self, attempt: &Attempt, next: NextTry, now: Instant) -> Span {
        if next.pauses
            && let Some(holds) = &mut self.holds
        {
            let holds = holds.entry(self.client.index(attempt));
            holds.everything = holds.everything.max(now + next.wait);
        }
        next.wait
    }
}
