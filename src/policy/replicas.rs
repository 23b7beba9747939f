//! Several copies of the service: which one an attempt meets, and what each knows.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::Hit;
use crate::model::{Attempt, Error, Instant, Seed, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicaId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replicas {
    pub count: NonZeroU32,
    #[serde(default)]
    pub counters: Sharing,
    #[serde(default)]
    pub routing: Routing,
    /// With shared counters: how late the other replicas see a charge.
    #[serde(default)]
    pub sync: Span,
}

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
            count: NonZeroU32::MIN,
            counters: Sharing::Local,
            routing: Routing::Random,
            sync: Span::ZERO,
        }
    }
}

impl Replicas {
    const MAX_COUNT: u32 = 1_000;

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.count.get() > Self::MAX_COUNT {
            return Err(Error::new(format!("`replicas.count` is at most {}", Self::MAX_COUNT)));
        }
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
            self.count.get()
        }
    }

    /// The same, before any replica has heard from another.
    pub fn open_at_one_instant(&self) -> u32 {
        if self.routing == Routing::Sticky { 1 } else { self.views() }
    }

    /// How many different states there are of each limit.
    pub fn views(&self) -> u32 {
        if self.counters == Sharing::Shared && self.sync == Span::ZERO {
            1
        } else {
            self.count.get()
        }
    }
}

/// A change to one replica's counters that the others will hear of.
#[derive(Clone, Copy)]
pub struct SyncMessage {
    pub from: ReplicaId,
    pub limit: usize,
    pub hit: Hit,
    pub change: Change,
}

#[derive(Clone, Copy)]
pub enum Change {
    Charged,
    Refused,
    Released,
}

pub struct ReplicaSet {
    replicas: Replicas,
    /// By group.
    luck: Vec<Seed>,
    routed: u32,
    in_transit: VecDeque<SyncMessage>,
}

impl ReplicaSet {
    pub fn new(replicas: Replicas, group_seeds: &[Seed]) -> Self {
        let luck = group_seeds.iter().map(|seed| seed.named("routing")).collect();
        Self { replicas, luck, routed: 0, in_transit: VecDeque::new() }
    }

    #[inline]
    pub fn route(&mut self, attempt: &Attempt) -> ReplicaId {
        let count = self.replicas.views();
        if count == 1 {
            return ReplicaId(0);
        }
        let luck = self.luck[attempt.request.group.index()];
        ReplicaId(match self.replicas.routing {
            Routing::Random => luck.for_attempt(attempt).below(count.into()) as u32,
            Routing::Sticky => {
                luck.numbered(attempt.request.client.0.into()).below(count.into()) as u32
            }
            Routing::RoundRobin => {
                let next = (self.routed + 1) % count;
                std::mem::replace(&mut self.routed, next)
            }
        })
    }

    pub fn shares_bans(&self) -> bool {
        self.replicas.counters == Sharing::Shared
    }

    #[inline]
    pub fn send(&mut self, news: SyncMessage) {
        if self.replicas.sync > Span::ZERO {
            self.in_transit.push_back(news);
        }
    }

    #[inline]
    pub fn receive(&mut self, now: Instant) -> Option<SyncMessage> {
        self.in_transit.pop_front_if(|news| news.hit.now + self.replicas.sync <= now)
    }

    pub fn in_transit(&self) -> usize {
        self.in_transit.len()
    }
}
