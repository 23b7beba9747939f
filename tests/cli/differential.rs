//! The engine against a plain loop around a binary heap, written from the manual's rules.

mod limits;
mod plain;
mod queue;
mod setup;

use ratesim::{Call, Metric};

use self::plain::Plain;
use self::setup::Setup;
use crate::random::Dice;

const MS: u64 = 1_000_000;
const SECOND: u64 = 1_000 * MS;

const COUNTS: [Metric; 9] = [
    Metric::Requests,
    Metric::Succeeded,
    Metric::Failed,
    Metric::Rejected,
    Metric::Delayed,
    Metric::Banned,
    Metric::Unavailable,
    Metric::TimedOut,
    Metric::Shed,
];

#[test]
fn the_engine_decides_as_a_plain_loop_does() {
    let mut seen = [COUNTS.map(|_| 0); 2];
    for seed in 0..200 {
        let setup = Setup::new(&mut Dice::new(seed));
        let (plain, scenario) = (Plain::run(&setup), setup.scenario());
        let mut decisions = plain.decisions.iter();
        let follow = |call: &Call| {
            let (time, client, is_accepted) = decisions.next().unwrap();
            assert_eq!(
                (call.elapsed.as_nanos() as u64, &call.keys[0]),
                (*time, client),
                "{setup:?}"
            );
            *is_accepted
        };
        assert_eq!(scenario.first_difference("p", follow).unwrap(), None, "{setup:?}");
        assert_eq!(decisions.next(), None, "{setup:?}");
        // A run that nobody watches takes shortcuts.
        let results = scenario.run().unwrap();
        for (depth, service) in plain.services.iter().enumerate() {
            let row = if depth == 0 { "all".to_owned() } else { format!("t{depth}") };
            for (metric, seen) in COUNTS.iter().zip(&mut seen[depth.min(1)]) {
                let expected = service.counts.get(metric).copied().unwrap_or(0);
                let got = results.row("p", &row).unwrap().value(metric).unwrap_or(0.0);
                assert_eq!(got, expected as f64, "{row}.{metric} {setup:?}");
                *seen += expected;
            }
            assert_eq!(service.limits.open_leases, 0, "{row} {setup:?}");
        }
    }
    assert!(!seen.as_flattened().contains(&0), "some outcome never came up: {seen:?}");
}
