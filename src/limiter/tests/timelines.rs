//! Worked examples. A row is a time, a cost, and a mark for each attempt: `+` passes at once, `-` is
//! too fast, and `N`, `B` and `Q` are the other causes.

use super::*;
use crate::limiter::Gauge;
use crate::model::Cause;

#[track_caller]
fn play(text: &str, counted: bool, rows: &[(&str, u64, &str)]) -> crate::limiter::AnyLimiter {
    let mut counters = algorithm(text).boxed();
    for &(time, cost, expected) in rows {
        let mark = |_| match attempt(&mut counters, hit(0, at(time), cost), counted) {
            PASS => '+',
            Admission::Admit { .. } => 'd',
            Admission::Refuse(Cause::TooFast) => '-',
            Admission::Refuse(Cause::NeverFits) => 'N',
            Admission::Refuse(Cause::Busy) => 'B',
            Admission::Refuse(Cause::QuotaSpent) => 'Q',
            Admission::Refuse(Cause::Banned | Cause::StoreDown) => {
                unreachable!("these belong to the policy")
            }
        };
        assert_eq!(expected.chars().map(mark).collect::<String>(), expected, "{text} at {time}");
    }
    counters
}

#[track_caller]
fn timeline(text: &str, rows: &[(&str, u64, &str)]) -> crate::limiter::AnyLimiter {
    play(text, algorithm(text).defaults().counts_rejected, rows)
}

/// The delay of each attempt in turn, or `-`.
fn delays(text: &str, attempts: &[(&str, u64)]) -> String {
    let mut counters = algorithm(text).boxed();
    let delay = |&(time, cost)| match attempt(&mut counters, hit(0, at(time), cost), false) {
        Admission::Admit { delay } => delay.to_string(),
        Admission::Refuse(_) => "-".to_owned(),
    };
    attempts.iter().map(delay).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_burst_on_each_side_of_an_edge_passes_20_11_and_10() {
    for (text, after) in [
        ("fixed-window 10/min", "++++++++++"),
        ("sliding-window 10/min", "+---------"),
        ("token-bucket 10/min", "----------"),
    ] {
        timeline(text, &[("59s", 1, "++++++++++"), ("61s", 1, after)]);
    }
}

#[test]
fn a_fixed_window_starts_with_the_clock_or_the_first_request() {
    timeline("fixed-window 2/10s", &[("7s", 1, "++-"), ("9.999s", 1, "-"), ("10s", 1, "++-")]);
    timeline(
        "fixed-window 2/10s anchor=first-request",
        &[("7s", 1, "++-"), ("16.999s", 1, "-"), ("17s", 1, "++-"), ("40s", 2, "+-")],
    );
}

#[test]
fn a_rejected_cost_is_free_unless_it_is_counted() {
    let rows = |last| [("0s", 3, "+-"), ("1s", 2, last)];
    for text in ["fixed-window 5/min", "sliding-window 5/min", "sliding-log 5/min", "gcra 5/min"] {
        play(text, false, &rows("+"));
        play(text, true, &rows("-"));
    }
    timeline("limits-fixed-window 5/min", &rows("-"));
    timeline("rate-limiter-flexible 5/min", &rows("-"));
    timeline("limits-moving-window 5/min", &rows("+"));
    timeline("limits-sliding-window 5/min", &rows("+"));
}

#[test]
fn a_cost_above_the_capacity_never_fits_and_a_cost_of_zero_takes_nothing() {
    for name in ["fixed-window", "sliding-window", "sliding-log", "token-bucket", "governor"] {
        let rows = [("0s", 6, "N"), ("0s", 0, "++"), ("0s", 5, "+-"), ("0s", 0, "+")];
        let counters = timeline(&format!("{name} 5/min"), &rows);
        assert_eq!(counters.ready_at(hit(0, at("0s"), 6)), None);
    }
}

#[test]
fn a_sliding_window_estimates_49_and_a_half() {
    let rows = [("30s", 42, "+"), ("75s", 18, "+")];
    let mut counters = timeline("sliding-window 50/min", &rows);
    let one = hit(0, at("75s"), 1);
    let level = counters.inspect(one);
    assert_eq!((level.gauge, level.reading, level.remaining), (Gauge::Estimate, 49.5, 1));
    assert_eq!(level.window_end, Some(at("2m")));
    assert_eq!(attempt(&mut counters, one, false), PASS);
    // 42 x 31/42 + 19 is 50, and just after that it rounds down to 49.
    assert_eq!(counters.ready_at(one), Some(at("75.714285715s")));
}

#[test]
fn a_log_entry_expires_after_exactly_one_window_but_not_in_pythons_limits() {
    let rows =
        |tie, after| [("1s", 1, "+"), ("5s", 1, "+-"), ("11s", 1, tie), ("11s 1ns", 1, after)];
    timeline("sliding-log 2/10s", &rows("+-", "-"));
    timeline("limits-moving-window 2/10s", &rows("-", "+-"));
}

#[test]
fn counted_rejections_keep_a_log_shut_but_leave_a_bucket_only_empty() {
    let rows = |last| [("0s", 1, "++"), ("9s", 1, last), ("14s", 1, "-")];
    play("sliding-log 2/10s", true, &rows("---"));
    play("token-bucket 2/10s", true, &[("0s", 1, "++---"), ("4s", 1, "-"), ("9s", 1, "+-")]);
    play("leaky-bucket 1/5s", true, &[("0s", 1, "+---"), ("4s", 1, "-"), ("9s", 1, "+-")]);
    play("nginx 1/s", true, &[("0s", 1, "+---"), ("0.5s", 1, "-"), ("1s", 1, "-"), ("2s", 1, "+")]);
}

#[test]
fn a_token_bucket_passes_with_exactly_enough() {
    for name in ["token-bucket", "gcra", "go-x-time-rate"] {
        timeline(
            &format!("{name} 3/s burst=2"),
            &[
                ("0s", 1, "++-"),
                ("333333333ns", 1, "-"),
                ("333333334ns", 1, "+-"),
                ("999999999ns", 2, "-"),
                ("1s", 2, "+-"),
                ("1h", 1, "++-"),
            ],
        );
    }
}

#[test]
fn governor_cuts_its_interval_to_whole_nanoseconds() {
    let rows = [("0s", 1, "+-"), ("333333332ns", 1, "-"), ("333333333ns", 1, "+-")];
    timeline("governor 3/s burst=1", &rows);
}

#[test]
fn a_step_refill_comes_with_each_clock_window() {
    let counters = timeline(
        "token-bucket 2/10s burst=5 refill=step",
        &[("9s", 1, "+++++-"), ("10s", 1, "++-"), ("19.999s", 1, "-"), ("35s", 1, "++++-")],
    );
    assert_eq!(counters.ready_at(hit(0, at("35s"), 3)), Some(at("50s")));
}

#[test]
fn a_leaky_bucket_delays_by_the_costs_ahead() {
    assert_eq!(
        delays("leaky-bucket 3/s queue=2", &[("0s", 1); 4]),
        "0s 333.333334ms 666.666667ms -"
    );
    assert_eq!(
        delays("leaky-bucket 1/s queue=2", &[("0s", 5), ("2.9s", 1), ("3s", 9), ("4s", 0)]),
        "0s - 2s -"
    );
    assert_eq!(delays("leaky-bucket 1/s", &[("0s", 1), ("0.9s", 1), ("1s", 1)]), "0s - 0s");
}

#[test]
fn a_slot_is_held_whatever_the_cost_until_it_is_released() {
    let mut counters = play("concurrency max=2", true, &[("0s", 9, "+"), ("1h", 0, "+BB")]);
    let next = hit(0, at("1h"), 1);
    assert_eq!((counters.ready_at(next), counters.inspect(next).full_at), (None, None));
    counters.release(next);
    assert_eq!(attempt(&mut counters, next, true), PASS);
    assert_eq!(counters.ask(next), Admission::Refuse(Cause::Busy));
}

#[test]
fn waiting_does_not_refill_a_quota() {
    let rows = [("0s", 6, "Q"), ("0s", 2, "++Q"), ("100d", 1, "+Q")];
    assert_eq!(timeline("quota total=5", &rows).ready_at(hit(0, at("100d"), 1)), None);
}

#[test]
fn nginx_passes_one_more_than_its_burst() {
    let five = [("0s", 1); 5];
    assert_eq!(delays("nginx 3r/s", &five), "0s - - - -");
    assert_eq!(delays("nginx 3r/s burst=3", &five), "0s 333ms 666ms 1s -");
    assert_eq!(delays("nginx 3r/s burst=3 delay=2", &five), "0s 0s 0s 333ms -");
    assert_eq!(delays("nginx 3r/s burst=3 nodelay=true", &five), "0s 0s 0s 0s -");
}

#[test]
fn nginx_rounds_a_rate_per_minute_down() {
    timeline("nginx 1r/m", &[("0s", 1, "+"), ("62.4999s", 1, "-"), ("62.5s", 1, "+")]);
    timeline("nginx 10r/m", &[("0s", 1, "+"), ("6.024s", 1, "-"), ("6.025s", 1, "+")]);
}

#[test]
fn haproxy_counts_what_it_denies_in_windows_of_the_keys_own() {
    // Six in the first window weigh 3 at 18 s, and 1 at 20 s.
    timeline("haproxy 3/10s", &[("3s", 1, "+++---"), ("18s", 1, "-"), ("20s", 1, "+-")]);
    timeline("haproxy 1/10s expire=2s", &[("0s", 1, "+"), ("1.999s", 1, "-"), ("3.999s", 1, "+")]);
    timeline("haproxy 1/10s expire=0s", &[("0s", 1, "+-")]);
    // Both windows start at 0 ms.
    timeline("haproxy 1/s", &[("0ms", 1, "+"), ("1001ms", 1, "+")]);
    timeline("haproxy 1/s", &[("1ms", 1, "+"), ("1001ms", 1, "+")]);
    // The window due at 1,001 ms starts at 1,000, so at 2,001 it is already over and rolls again.
    timeline("haproxy 1/1001ms", &[("0ms", 1, "+"), ("2001ms", 1, "++-")]);
}

#[test]
fn express_opens_its_window_at_the_first_request() {
    timeline("express-rate-limit 2/s", &[("0.5s", 1, "++-"), ("1.499s", 1, "-"), ("1.5s", 1, "+")]);
}

#[test]
fn only_a_windows_first_rejection_blocks_and_it_may_shorten_the_window() {
    for counted in [true, false] {
        play(
            "rate-limiter-flexible 2/10s block=30s",
            counted,
            &[("0s", 1, "+"), ("1s", 2, "-"), ("30s", 1, "-"), ("31s", 1, "++")],
        );
        play(
            "rate-limiter-flexible 2/min block=5s",
            counted,
            &[("0s", 1, "++-"), ("4s", 1, "-"), ("5s", 1, "++")],
        );
    }
}

#[test]
fn the_doubles_of_pythons_limits_decide_ties() {
    // Exactly 7 of the previous 10 are in view, but in doubles it is 6.9999999.
    let rows = |last| [("1799971190s", 10, "+"), ("1799971203s", 4, last)];
    timeline("sliding-window 10/10s", &rows("-"));
    timeline("limits-sliding-window 10/10s", &rows("+"));
}

#[test]
fn traefik_lets_a_request_wait_briefly_and_forgets_an_idle_bucket() {
    let attempts = [("0s", 1), ("149ms", 1), ("150ms", 1)];
    assert_eq!(delays("traefik 150/min", &attempts), "0s - 250ms");
    // The pause that fills the bucket is shorter when it starts late in a second.
    timeline("traefik 1/s burst=4", &[("900ms", 1, "++++-"), ("2s", 1, "++++-")]);
    timeline("traefik 1/s burst=4", &[("1s", 1, "++++-"), ("2999ms", 1, "+d-")]);
}

#[test]
fn envoy_drops_the_least_recently_used_bucket() {
    let passes = |clients: usize| {
        let mut counters = algorithm("envoy 1/min max_keys=20").boxed();
        let turns = (0..100).map(|turn| hit(turn % clients, at("0s"), 1));
        turns.filter(|&hit| admits(attempt(&mut counters, hit, false))).count()
    };
    assert_eq!((passes(20), passes(21)), (20, 100));
    timeline("envoy 5/s burst=0", &[("0s", 1, "-"), ("1h", 1, "-")]);
}
