//! A charge that was only a reservation is corrected to what was used.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::limiter::AnyLimiter;

/// Reserves at 1s, and corrects that at `now`.
fn settled(text: &str, reserved: u64, used: u64, now: &str) -> AnyLimiter {
    let (mut counters, charged) = (algorithm(text).boxed(), hit(0, at("1s"), reserved));
    counters.charge(charged);
    counters.correct(charged, used, at(now));
    counters
}

#[test]
fn a_bucket_gains_up_to_its_burst_or_goes_into_debt() {
    let tokens = |reserved, used, now| {
        settled("token-bucket 1/s burst=10", reserved, used, now)
            .inspect(hit(0, at(now), 1))
            .reading
    };
    assert_eq!(tokens(8, 5, "2s"), 6.0);
    assert_eq!(tokens(8, 1, "6s"), 10.0);
    assert_eq!(tokens(0, 25, "60s"), -15.0);
}

#[test]
fn exactly_at_the_limit_is_not_over_it() {
    let limits = [
        "fixed-window 9/min",
        "sliding-window 9/min",
        "sliding-log 9/min",
        "gcra 9/min",
        "quota total=9",
    ];
    for text in limits {
        let passes = |used| admits(settled(text, 0, used, "2s").ask(hit(0, at("2s"), 0)));
        assert_eq!((passes(9), passes(10)), (true, false), "{text}");
    }
}

#[test]
fn a_fixed_window_that_has_ended_is_left_alone() {
    for text in ["fixed-window 9/10s", "fixed-window 9/10s anchor=first-request"] {
        let (mut counters, charged) = (algorithm(text).boxed(), hit(0, at("1s"), 5));
        counters.charge(charged);
        counters.charge(hit(0, at("11s"), 7));
        counters.correct(charged, 1, at("12s"));
        assert_eq!(counters.inspect(hit(0, at("12s"), 1)).reading, 7.0, "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn logs_and_clock_windows_end_as_if_the_right_cost_had_been_known(
        name in select(&["fixed-window", "sliding-window", "sliding-log"][..]),
        charges in prop::collection::vec((0..30_u64, 0..9_u64, 0..9_u64), 1..25),
    ) {
        let second = |seconds| Instant::EPOCH + Span::from_secs(seconds);
        let fresh = || algorithm(&format!("{name} 1000/10s")).boxed();
        let (mut corrected, mut known) = (fresh(), fresh());
        let mut in_order = charges.clone();
        in_order.sort_unstable();
        for (at, reserved, used) in in_order {
            corrected.charge(hit(0, second(at), reserved));
            known.charge(hit(0, second(at), used));
        }
        for (at, reserved, used) in charges {
            corrected.correct(hit(0, second(at), reserved), used, second(29));
        }
        for probe in (29..50).map(|now| hit(0, second(now), 1)) {
            prop_assert_eq!(corrected.inspect(probe), known.inspect(probe));
        }
    }
}
