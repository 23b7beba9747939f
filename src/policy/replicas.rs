//! Several copies of the service: which one an attempt meets, and what each knows.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::replica_count::{ReplicaCount, sticky_replica};
use crate::limiter::Hit;
use crate::model::{Attempt, Error, Instant, Seed, Span};

/// A replica's position, from 0 for the oldest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicaId(pub u32);

/// The copies of a limiter: how many there are, how they count, and which one an attempt meets.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replicas {
    pub count: ReplicaCount,
    #[serde(default)]
    pub counters: Sharing,
    #[serde(default)]
    pub routing: Routing,
    /// With shared counters: how late the other replicas see a charge.
    #[serde(default)]
    pub sync: Span,
}

/// How replicas share a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    /// Each replica has the whole limit.
    #[default]
    Local,
    /// Each has its share of the limit, rounded down.
    Divided,
    /// One count for all.
    Shared,
}

/// How attempts are spread over the replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Routing {
    #[default]
    Random,
    RoundRobin,
    /// By client.
    Sticky,
}

impl Default for Replicas {
    fn default() -> Self {
        Self {
            count: ReplicaCount::Fixed(NonZeroU32::MIN),
            counters: Sharing::Local,
            routing: Routing::Random,
            sync: Span::ZERO,
        }
    }
}

impl Replicas {
    pub(super) fn check(&self) -> Result<(), Error> {
        self.count.check()?;
        if self.sync > Span::ZERO && self.counters != Sharing::Shared {
            let error = Error::new("`replicas.sync` has a meaning only for shared counters");
            return Err(error.help("add `counters = \"shared\"`, or remove `sync`"));
        }
        Ok(())
    }

    /// How many separate allowances one client can draw on.
    pub fn open_to_one_client(&self) -> u32 {
        if self.counters == Sharing::Shared || self.routing == Routing::Sticky {
            1
        } else {
            self.count.most()
        }
    }

    /// The same, before any replica has heard from another.
    pub fn open_at_one_instant(&self) -> u32 {
        if self.routing == Routing::Sticky { 1 } else { self.views() }
    }

    /// How many different states there are of each limit.
    pub fn views(&self) -> u32 {
        if self.has_one_view() { 1 } else { self.count.most() }
    }

    #[inline]
    fn has_one_view(&self) -> bool {
        self.counters == Sharing::Shared && self.sync == Span::ZERO
    }
}

/// A change to one replica's counters that the others will hear of.
#[derive(Clone, Copy)]
pub struct SyncMessage {
    pub from: ReplicaId,
    pub limit: usize,
    pub hit: Hit,
    pub change: CounterChange,
}

/// What happened to a counter.
#[derive(Clone, Copy)]
pub enum CounterChange {
    Charged,
    Refused,
    Released,
}

/// A policy's replicas during a run: how many there are, and what they have yet to tell each other.
pub struct ReplicaSet<'a> {
    replicas: &'a Replicas,
    /// Time 0 of the scenario.
    pub origin: Instant,
    count: u32,
    changes_left: &'a [(Span, NonZeroU32)],
    /// By replica: when it last came or went. Empty if none ever does, or their counts outlive them.
    restarted_at: Vec<Instant>,
    /// By group.
    seeds: Vec<Seed>,
    next_in_turn: u32,
    in_transit: VecDeque<SyncMessage>,
}

impl<'a> ReplicaSet<'a> {
    pub fn new(replicas: &'a Replicas, group_seeds: &[Seed], origin: Instant) -> Self {
        let changes_left = replicas.count.changes();
        let restarts = !changes_left.is_empty() && replicas.counters != Sharing::Shared;
        Self {
            replicas,
            origin,
            count: replicas.count.initial(),
            changes_left,
            restarted_at: vec![
                Instant::EPOCH;
                if restarts { replicas.views() as usize } else { 0 }
            ],
            seeds: group_seeds.iter().map(|seed| seed.named("routing")).collect(),
            next_in_turn: 0,
            in_transit: VecDeque::new(),
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub fn next_change_at(&self) -> Option<Instant> {
        self.changes_left.first().map(|(time, _)| self.origin + *time)
    }

    /// Makes the next change to the count, and gives the replicas that came or went.
    pub fn change_count(&mut self) -> Range<u32> {
        let (time, count) = *self.changes_left.split_off_first().expect("a change is due");
        let changed = self.count.min(count.get())..self.count.max(count.get());
        self.count = count.get();
        self.next_in_turn %= self.count;
        if let Some(restarted) =
            self.restarted_at.get_mut(changed.start as usize..changed.end as usize)
        {
            restarted.fill(self.origin + time);
        }
        changed
    }

    /// Whether the replica has come or gone since then, and so has lost what it was charged then.
    pub fn has_restarted_since(&self, replica: ReplicaId, then: Instant) -> bool {
        self.restarted_at.get(replica.0 as usize).is_some_and(|restarted| then < *restarted)
    }

    #[inline]
    pub fn route(&mut self, attempt: &Attempt) -> ReplicaId {
        if self.count == 1 || self.replicas.has_one_view() {
            return ReplicaId(0);
        }
        let seed = self.seeds[attempt.request.group.index()];
        ReplicaId(match self.replicas.routing {
            Routing::Random => seed.for_attempt(attempt).below(self.count.into()) as u32,
            Routing::Sticky => {
                let of_client = seed.numbered(attempt.request.client.0.into());
                sticky_replica(of_client, self.replicas.count.initial(), self.count)
            }
            Routing::RoundRobin => {
                let next = (self.next_in_turn + 1) % self.count;
                std::mem::replace(&mut self.next_in_turn, next)
            }
        })
    }

    pub fn shares_bans(&self) -> bool {
        self.replicas.counters == Sharing::Shared
    }

    #[inline]
    pub fn send(&mut self, message: SyncMessage) {
        if self.replicas.sync > Span::ZERO {
            self.in_transit.push_back(message);
        }
    }

    #[inline]
    pub fn receive(&mut self, now: Instant) -> Option<SyncMessage> {
        self.in_transit.pop_front_if(|message| message.hit.now + self.replicas.sync <= now)
    }

    pub fn in_transit(&self) -> usize {
        self.in_transit.len()
    }
}
