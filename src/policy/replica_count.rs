//! How many replicas there are over time, and which of them a sticky client uses.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

use crate::model::{Error, Seed, Span};

/// A number of replicas, or a list of times with the number from each time on.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum ReplicaCount {
    Fixed(NonZeroU32),
    Changing(Vec<(Span, NonZeroU32)>),
}

// `#[serde(untagged)]` would lose the message and the place of a mistake inside the list.
impl<'de> Deserialize<'de> for ReplicaCount {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NumberOrList)
    }
}

struct NumberOrList;

impl<'de> de::Visitor<'de> for NumberOrList {
    type Value = ReplicaCount;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a whole number, or times and counts such as [[\"0s\", 3], [\"5m\", 12]]")
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<ReplicaCount, E> {
        NonZeroU32::deserialize(number.into_deserializer()).map(ReplicaCount::Fixed)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<ReplicaCount, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(ReplicaCount::Changing)
    }
}

impl ReplicaCount {
    const MAX: u32 = 1_000;
    const MAX_CHANGES: usize = 10_000;

    pub(super) fn check(&self) -> Result<(), Error> {
        if let Self::Changing(steps) = self {
            let starts_at_zero = steps.first().is_some_and(|(time, _)| *time == Span::ZERO);
            if !starts_at_zero || !steps.is_sorted_by(|(earlier, _), (later, _)| earlier < later) {
                let error =
                    Error::new("the times in `replicas.count` must start at 0s, and be in order");
                return Err(error.help("write a list such as [[\"0s\", 3], [\"5m\", 12]]"));
            }
            if steps.len() > Self::MAX_CHANGES {
                return Err(Error::new("`replicas.count` changes at most 10,000 times")
                    .help("leave out the small changes"));
            }
        }
        if self.most() > Self::MAX {
            return Err(Error::new(format!("`replicas.count` is at most {}", Self::MAX)));
        }
        Ok(())
    }

    /// The count at time 0.
    pub fn initial(&self) -> u32 {
        match self {
            Self::Fixed(count) => count.get(),
            Self::Changing(steps) => steps[0].1.get(),
        }
    }

    /// Each later time, with the count from then on.
    pub fn changes(&self) -> &[(Span, NonZeroU32)] {
        match self {
            Self::Fixed(_) => &[],
            Self::Changing(steps) => &steps[1..],
        }
    }

    pub fn most(&self) -> u32 {
        self.changes().iter().map(|(_, count)| count.get()).fold(self.initial(), u32::max)
    }
}

/// The replica of the client with this seed, among `count`. This is consistent hashing: when a
/// replica comes or goes, only the clients of that replica move.
pub fn sticky_replica(seed: Seed, initial_count: u32, count: u32) -> u32 {
    let mut replica = seed.below(initial_count.into());
    let mut draws = (0..).map(|number| seed.numbered(number));
    let mut draw = || draws.next().expect("the range has no end");
    // When its replica leaves, the client moves to one of the older ones.
    while replica >= u64::from(count) {
        replica = draw().below(replica);
    }
    // The nth replica takes one client in n. As in Lamping and Veach's jump hash, one draw skips
    // straight to the next replica that takes this client.
    let mut passed = u64::from(initial_count);
    while passed < u64::from(count) {
        let taker = (passed << 32) / (draw().below(1 << 32) + 1);
        if taker < u64::from(count) {
            replica = taker;
        }
        passed = taker + 1;
    }
    replica as u32
}
