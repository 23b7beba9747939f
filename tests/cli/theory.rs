//! Random traffic against queueing theory.

use std::collections::BTreeMap;

use crate::sandbox::{Sandbox, totals};

#[track_caller]
fn assert_near(actual: f64, expected: f64, share: f64) {
    assert!((actual - expected).abs() <= share * expected, "{actual} is not {expected}");
}

fn poisson(rest: &str) -> Sandbox {
    Sandbox::with(
        "s.toml",
        format!(
            "duration = '6h'\ntraffic.all-comers.arrivals = {{ kind = 'poisson', rate = '8/s' }}\n{rest}"
        ),
    )
}

#[test]
fn losses_follow_erlang_b() {
    let erlang_b = (1..=10).fold(1.0, |loss, slots| 8.0 * loss / (f64::from(slots) + 8.0 * loss));
    let sandbox = poisson("backend.service = { kind = 'exponential', mean = '1s' }");
    let summary =
        sandbox.json("run s.toml --policy 'concurrency max=10' --policy 'sliding-log 10/s'");
    totals(&summary, "reject_rate").into_iter().for_each(|loss| assert_near(loss, erlang_b, 0.03));
}

#[test]
fn one_worker_is_an_m_m_1_queue() {
    let summary =
        poisson("backend = { workers = 1, service = { kind = 'exponential', mean = '62500us' } }")
            .json("run s.toml --policy none");
    // The time in the system is exponential, at the service rate less the arrival rate.
    assert_near(totals(&summary, "latency_p50")[0], 2_f64.ln() / 8.0, 0.03);
    assert_near(totals(&summary, "latency_p99")[0], 100_f64.ln() / 8.0, 0.05);
}

#[test]
fn each_jitter_is_uniform_over_its_range() {
    for (jitter, retry, low, high) in [
        ("full", 3, 0.0, 4.0),
        ("equal", 3, 2.0, 4.0),
        ("added", 3, 4.0, 5.0),
        ("decorrelated", 1, 1.0, 3.0),
    ] {
        let sandbox = Sandbox::with(
            "s.toml",
            format!(
                "[traffic.a]\nclients = 2001\narrivals = {{ kind = 'script', at = ['0s'] }}\nretry = {{ attempts = 4, jitter = '{jitter}' }}"
            ),
        );
        let mut times = BTreeMap::<_, Vec<f64>>::new();
        for event in sandbox.events("run s.toml --policy 'fixed-window 1/h key=global'") {
            times.entry(event["client"].clone()).or_default().push(event["time"].parse().unwrap());
        }
        let mut waits: Vec<_> =
            times.values().filter_map(|times| Some(times.get(retry)? - times[retry - 1])).collect();
        waits.sort_by(f64::total_cmp);
        assert!(waits.len() == 2_000 && low <= waits[0] && waits[1_999] <= high, "{jitter}");
        // Kolmogorov and Smirnov's bound at 1%.
        for (rank, wait) in waits.iter().enumerate() {
            assert!(
                ((wait - low) / (high - low) - rank as f64 / 2_000.0).abs() < 0.0365,
                "{jitter}"
            );
        }
    }
}

#[test]
fn arrivals_come_at_their_mean_rates() {
    for (arrivals, per_second) in [
        ("kind = 'poisson', rate = '3/s', skew = 1.2", 3.0),
        (
            "kind = 'on-off', rate = '8/s', on = '1s', off = { kind = 'exponential', mean = '3s' }",
            2.0,
        ),
        ("kind = 'profile', points = [['0s', '1/s'], ['10s', '7/s']], repeat = true", 4.0),
        (
            "kind = 'profile', points = [['0s', '0/s'], ['9s', '6/s'], ['9s', '2/s'], ['25s', '0/s']], repeat = true",
            1.72,
        ),
        ("kind = 'closed', think = { kind = 'uniform', min = '0s', max = '1s' }", 2.0),
    ] {
        let sandbox = Sandbox::with(
            "s.toml",
            format!("duration = '1000s'\n[traffic.a]\nclients = 40\narrivals = {{ {arrivals} }}"),
        );
        assert_near(
            totals(&sandbox.json("run s.toml --policy none"), "requests")[0],
            per_second * 40_000.0,
            0.02,
        );
    }
}

#[test]
fn intervals_from_three_runs_cover_the_mean_95_times_in_100() {
    let covers = |seed: &u64| {
        let text = format!(
            "seed = {seed}\nruns = 3\nduration = '100s'\npolicy.p.limits = []\ntraffic.a.arrivals = {{ kind = 'poisson', rate = '2/s' }}"
        );
        let results = ratesim::Scenario::from_toml(&text).unwrap().run().unwrap();
        let (low, high) =
            results.rows()[0].estimate(&ratesim::Metric::Requests).unwrap().interval.unwrap();
        (low..=high).contains(&200.0)
    };
    assert_near((0..1_000).filter(covers).count() as f64, 950.0, 0.02);
}
