//! `governor` against the crate itself.

use std::num::NonZeroU32;
use std::time::Duration;

use ::governor::clock::{Clock, FakeRelativeClock};
use ::governor::{Quota, RateLimiter};
use proptest::prelude::*;

use super::*;
use crate::model::Cause;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn it_decides_and_waits_as_the_crate_does(
        (count, burst) in (1..200_u32, 1..8_u32),
        steps in prop::collection::vec((0..5_u64, 0..3_u64, 1..5_u32), 1..100),
    ) {
        let positive = |number| NonZeroU32::new(number).unwrap();
        let clock = FakeRelativeClock::default();
        let quota = Quota::per_minute(positive(count)).allow_burst(positive(burst));
        let real = RateLimiter::direct_with_clock(quota, clock.clone());
        let mut counters = algorithm(&format!("governor {count}/min burst={burst}")).boxed();
        let mut now = Instant::EPOCH;
        for (halves, nudge, cost) in steps {
            let interval = Span::MINUTE.nanos() / u64::from(count);
            let gap = (interval * halves / 2 + nudge).saturating_sub(1);
            clock.advance(Duration::from_nanos(gap));
            now = now + Span::from_nanos(gap);
            let expected = match real.check_n(positive(cost)) {
                Ok(Ok(())) => (PASS, Some(now)),
                Ok(Err(not_until)) => {
                    let wait = not_until.wait_time_from(clock.now()).as_nanos() as u64;
                    (Admission::Refuse(Cause::TooFast), Some(now + Span::from_nanos(wait)))
                }
                Err(_) => (Admission::Refuse(Cause::NeverFits), None),
            };
            let hit = hit(0, now, cost.into());
            let ready = counters.ready_at(hit);
            prop_assert_eq!((attempt(&mut counters, hit, false), ready), expected);
        }
    }
}
