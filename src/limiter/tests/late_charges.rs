//! A replica that hears of another's charges after making its own.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// Charges one at each time, in the order given.
fn charged(text: &str, times: &[&str]) -> crate::limiter::AnyLimiter {
    let mut counters = algorithm(text).boxed();
    for time in times {
        counters.charge(hit(0, at(time), 1));
    }
    counters
}

fn reading(text: &str, times: &[&str], now: &str) -> f64 {
    charged(text, times).inspect(hit(0, at(now), 1)).reading
}

#[test]
fn a_window_that_has_ended_takes_its_late_charges_with_it() {
    assert_eq!(reading("fixed-window 5/10s", &["11s", "9s", "10s"], "11s"), 2.0);
    let own = "fixed-window 5/10s anchor=first-request";
    assert_eq!(reading(own, &["3s", "14s", "12s", "13s"], "14s"), 2.0);
    assert_eq!(reading(own, &["14s", "4s"], "14s"), 1.0);
}

#[test]
fn replicas_that_open_a_window_at_nearly_the_same_time_share_it() {
    assert_eq!(reading("express-rate-limit 5/10s", &["14s", "13s"], "14s"), 2.0);
}

#[test]
fn haproxy_counts_a_late_charge_in_the_window_that_held_it() {
    assert_eq!(reading("haproxy 5/10s", &["20s", "31s", "30s", "29s", "19s"], "35s"), 3.0);
}

#[test]
fn a_bucket_goes_into_debt() {
    let times = ["5s", "4s", "4s", "4s"];
    for (text, ready) in
        [("gcra 1/s burst=2", "8s"), ("leaky-bucket 1/s", "9s"), ("nginx 1/s", "9s")]
    {
        let (counters, next) = (charged(text, &times), hit(0, at("5s"), 1));
        assert_eq!(counters.inspect(next).remaining, 0, "{text}");
        assert_eq!(counters.ready_at(next), Some(at(ready)), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn logs_and_clock_windows_do_not_care_in_what_order_they_hear(
        name in select(
            &["fixed-window", "sliding-window", "sliding-log", "limits-sliding-window"][..]
        ),
        mut charges in prop::collection::vec((0..30_u64, 0..4_u64), 1..25),
    ) {
        let second = |seconds| Instant::EPOCH + Span::from_secs(seconds);
        let levels = |charges: &[(u64, u64)]| {
            let mut counters = algorithm(&format!("{name} 9/10s")).boxed();
            for &(at, cost) in charges {
                counters.charge(hit(0, second(at), cost));
            }
            (29..50).map(|now| counters.inspect(hit(0, second(now), 1))).collect::<Vec<_>>()
        };
        let as_heard = levels(&charges);
        charges.sort_unstable();
        prop_assert_eq!(as_heard, levels(&charges));
    }
}
