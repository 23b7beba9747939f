use super::*;
use crate::limiter::Pacer;

/// When attempts of these costs leave, if all are wanted at time 0.
fn departures(rate: &str, burst: u64, costs: &[u64]) -> Vec<Instant> {
    let mut pacer = Pacer::new(rate.parse().unwrap(), burst);
    let depart = |&cost| {
        let leaves = pacer.ready_at(1, Instant::EPOCH, cost);
        pacer.charge(1, leaves, cost);
        assert_eq!(pacer.ready_at(0, Instant::EPOCH, cost), Instant::EPOCH, "another key");
        leaves
    };
    costs.iter().map(depart).collect()
}

#[test]
fn attempts_after_the_burst_leave_evenly_without_drift() {
    let expected = ["0s", "0s", "333333334ns", "666666667ns", "1s"].map(at);
    assert_eq!(departures("3/s", 2, &[1; 5]), expected);
}

#[test]
fn a_cost_above_the_burst_waits_for_a_full_bucket_and_leaves_a_debt() {
    assert_eq!(departures("1/s", 2, &[1, 5, 1]), ["0s", "1s", "5s"].map(at));
}
