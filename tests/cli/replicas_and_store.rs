//! Replicas that come and go, outages of the store, and bans that extend.

use crate::sandbox::{Record, Sandbox, column};

fn events(traffic: &str, policy: &str) -> Vec<Record> {
    Sandbox::with("s.toml", format!("[traffic.a]\n{traffic}\n[policy.p]\n{policy}"))
        .events("run s.toml")
}

fn statuses(times: &str, policy: &str) -> String {
    let at: Vec<_> = times.split(' ').collect();
    let events = events(&format!("arrivals = {{ kind = 'script', at = {at:?} }}"), policy);
    column(&events, "status").join(" ")
}

/// How many pass in each of three minutes, from ten requests a second.
fn accepted_each_minute(limit: &str, replicas: &str) -> Vec<usize> {
    let events = events(
        "until = '3m'\narrivals = { kind = 'steady', rate = '10/s' }",
        &format!("limits = [{{ {limit} }}]\nreplicas = {{ routing = 'round-robin', {replicas} }}"),
    );
    let accepted =
        |minute: &[Record]| minute.iter().filter(|event| event["status"] == "200").count();
    events.chunks(600).map(accepted).collect()
}

#[test]
fn a_new_replica_starts_idle_and_one_that_leaves_takes_its_counts() {
    let (window, quota) =
        ("algorithm = 'fixed-window', rate = '10/min'", "algorithm = 'quota', total = 12");
    let (out_and_in, in_and_out) =
        ("count = [['0s', 1], ['1m', 4], ['2m', 2]]", "count = [['0s', 3], ['1m', 2], ['2m', 3]]");
    assert_eq!(accepted_each_minute(window, out_and_in), [10, 40, 20]);
    assert_eq!(accepted_each_minute(quota, in_and_out), [36, 0, 12]);
    // Shares of 4, then 6 of which 4 are used, then 4 for the newcomer.
    assert_eq!(
        accepted_each_minute(quota, &format!("{in_and_out}, counters = 'divided'")),
        [12, 4, 4]
    );
    let shared = format!("{in_and_out}, counters = 'shared', sync = '1ms'");
    assert_eq!(accepted_each_minute(quota, &shared), [12, 0, 0]);
}

#[test]
fn a_slot_on_a_replica_that_left_frees_nothing_on_its_successor() {
    let policy = "limits = [{ algorithm = 'concurrency', max = 1 }]
        replicas = { routing = 'round-robin', count = [['0s', 2], ['1s', 1], ['2s', 2]] }
        [backend]\nservice = '10s'";
    assert_eq!(statuses("0s 0s 5s 5s 11s 11s", policy), "200 200 429 200 200 429");
}

#[test]
fn sticky_routing_moves_only_the_clients_that_it_must() {
    let replicas = |count: &str| -> Vec<Vec<u32>> {
        let events = events(
            "clients = 600\narrivals = { kind = 'script', at = ['0s', '1m', '2m'] }",
            &format!(
                "limits = [{{ algorithm = 'gcra', rate = '9/s' }}]\nreplicas = {{ routing = 'sticky', count = {count} }}"
            ),
        );
        let numbers =
            |round| column(round, "replica").iter().map(|id| id.parse().unwrap()).collect();
        events.chunks(600).map(numbers).collect()
    };
    let (fixed, rounds) = (replicas("4"), replicas("[['0s', 4], ['1m', 6], ['2m', 2]]"));
    assert_eq!(rounds[0], fixed[0]);
    let first = *rounds[0].iter().min().unwrap();
    for ((at_four, at_six), at_two) in rounds[0].iter().zip(&rounds[1]).zip(&rounds[2]) {
        assert!(at_six == at_four || *at_six >= first + 4);
        assert!(at_two == at_four || *at_four >= first + 2);
    }
    for (round, count) in [(&rounds[1], 6), (&rounds[2], 2)] {
        for replica in first..first + count {
            let clients = round.iter().filter(|id| **id == replica).count() as u32;
            assert!(clients.abs_diff(600 / count) < 40, "{clients} of {count}");
        }
    }
}

#[test]
fn in_an_outage_of_the_store_nothing_is_asked_or_charged() {
    let policy = |on_failure| {
        format!(
            "limits = [{{ algorithm = 'quota', total = 2, ban = {{ after = 2, within = '1h', for = '1h' }} }}]
            store = {{ outages = [['1s', '3s']], on_failure = '{on_failure}' }}"
        )
    };
    assert_eq!(statuses("0s 1s 2s 2s 3s 4s 5s", &policy("allow")), "200 200 200 200 200 429 403");
    assert_eq!(statuses("0s 1s 2s 2s 3s 4s 5s", &policy("reject")), "200 503 503 503 200 429 403");
}

#[test]
fn failing_closed_sends_no_headers_and_spares_requests_that_meet_no_limit() {
    let events = events(
        "arrivals = { kind = 'script', at = '0s' }\n[traffic.exempt]\narrivals = { kind = 'script', at = '0s' }",
        "limits = [{ algorithm = 'gcra', rate = '1/s', only = { traffic = 'a' } }]
        headers = ['retry-after', 'ietf-10']\nstore = { outages = [['0s', '1s']], on_failure = 'reject' }",
    );
    assert_eq!(column(&events, "status"), ["503", "200"]);
    assert_eq!(events[0]["headers"], "");
}

#[test]
fn each_attempt_starts_an_extending_ban_again() {
    let policy = "limits = [{ algorithm = 'fixed-window', rate = '1/s', ban = { after = 1, within = '1s', for = '10s', extend = true } }]";
    assert_eq!(statuses("0s 0s 9s 18s 28s", policy), "200 403 403 403 200");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (setting, said) in [
        ("replicas = { count = [['1m', 2]] }", "0s"),
        ("replicas = { count = [] }", "0s"),
        ("replicas = { count = [['0s', 2], ['2m', 3], ['1m', 4]] }", "order"),
        ("replicas = { count = [['0s', 2], ['1m', 0]] }", "from 1"),
        ("replicas = { count = [['0s', 2], ['1m', 1001]] }", "at most"),
        ("replicas = { count = [['0s', 2], ['1m', 20]], counters = 'divided' }", "among 20"),
        ("store = { outages = [['2s', '1s']] }", "end"),
        ("store = { outages = [], on_failure = 'open' }", "allow"),
    ] {
        let scenario = format!(
            "[policy.p]\n{setting}\nlimits = [{{ algorithm = 'gcra', rate = '9/s' }}]
            [traffic.a]\narrivals = {{ kind = 'script', at = '0s' }}"
        );
        Sandbox::with("s.toml", scenario).run("run s.toml").ends(2).says(&["s.toml:2", said]);
    }
}
