//! Named random streams, so that adding a group, a policy or a thread changes nothing else.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::Attempt;

/// A request has at most a million attempts.
const ATTEMPT_NUMBER_BITS: u32 = 20;

/// A generator of random numbers.
pub type Stream = Xoshiro256PlusPlus;

/// The start of a random stream, from which others are derived by name or by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(pub u64);

impl Seed {
    pub fn named(self, name: &str) -> Self {
        name.bytes().fold(self.numbered(name.len() as u64), |seed, byte| seed.numbered(byte.into()))
    }

    /// SplitMix64's mixer, fixed here because saved seeds must keep their results.
    #[inline]
    pub fn numbered(self, number: u64) -> Self {
        let step = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = self.0.wrapping_add(step);
        let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(mixed ^ (mixed >> 31))
    }

    #[inline]
    pub fn stream(self) -> Stream {
        Stream::seed_from_u64(self.0)
    }

    /// The seed of one attempt: the same under every policy, whatever was decided before it.
    #[inline]
    pub fn for_attempt(self, attempt: &Attempt) -> Self {
        Self(self.0 ^ u64::from(attempt.call_path))
            .numbered(attempt.serial << ATTEMPT_NUMBER_BITS | u64::from(attempt.number))
    }

    /// The seed itself as a uniform draw from `0..end`.
    #[inline]
    pub fn below(self, end: u64) -> u64 {
        ((u128::from(self.0) * u128::from(end)) >> 64) as u64
    }
}
