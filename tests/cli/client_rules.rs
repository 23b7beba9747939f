//! Layers of retries, budgets, breakers, pacers and latency, with results worked out by hand.

use crate::sandbox::{Record, Sandbox, column, totals};

const DOWN: &str = "[backend]\nservice = '10ms'\noutages = [['0s', '1d']]";

fn sandbox(arrivals: &str, rest: &str) -> Sandbox {
    Sandbox::with("s.toml", format!("[traffic.a]\n{arrivals}\n{rest}"))
}

fn at(times: &str) -> String {
    format!("arrivals = {{ kind = 'script', at = {:?} }}", times.split(' ').collect::<Vec<_>>())
}

fn every(interval: &str, until: &str) -> String {
    format!("until = '{until}'\narrivals = {{ kind = 'steady', rate = '1/{interval}' }}")
}

fn events(arrivals: &str, rest: &str, policy: &str) -> Vec<Record> {
    sandbox(arrivals, rest).events(&format!("run s.toml --policy '{policy}'"))
}

fn times(arrivals: &str, rest: &str, policy: &str) -> String {
    column(&events(arrivals, rest, policy), "time").join(" ")
}

fn metrics<const N: usize>(arrivals: &str, rest: &str, policy: &str, names: [&str; N]) -> [f64; N] {
    let summary = sandbox(arrivals, rest).json(&format!("run s.toml --policy '{policy}'"));
    names.map(|name| totals(&summary, name)[0])
}

#[test]
fn an_outer_layer_waits_by_its_own_rule_and_starts_the_inner_one_afresh() {
    let retry = format!("retry = [{{ attempts = 3 }}, {{ attempts = 3, base = '10s' }}]\n{DOWN}");
    assert_eq!(times(&at("0s"), &retry, "none"), "0 1 3 13 14 16 36 37 39");
}

#[test]
fn each_layer_has_its_own_deadline_and_budget() {
    let inner = "{ attempts = 9, deadline = '4s', budget = { tokens = 3 } }";
    let outer = "{ attempts = 9, base = '10s', backoff = 'constant', deadline = '30s' }";
    let retry = format!("retry = [{inner}, {outer}]\n{DOWN}");
    assert_eq!(times(&at("0s"), &retry, "none"), "0 1 3 13 14 24");
}

#[test]
fn a_retry_that_is_held_past_its_deadline_is_a_failure_to_the_next_layer() {
    let retry = "retry = [{ attempts = 2, deadline = '2s' }, { attempts = 2, base = '10s' }]";
    let rest = format!("pace = {{ rate = '1/5s' }}\n{retry}\n{DOWN}");
    assert_eq!(times(&at("0s"), &rest, "none"), "0 11");
}

#[test]
fn only_the_layer_whose_preset_obeys_a_header_reads_it() {
    let retry = "retry = [{ attempts = 2 }, { preset = 'curl', attempts = 2 }]";
    assert_eq!(times(&at("0s 0s"), retry, "fixed-window 1/min"), "0 0 1 60");
}

#[test]
fn a_cap_cuts_a_header_whatever_the_preset_would_do() {
    let retry = |cap| format!("retry = {{ preset = 'openai'{cap} }}");
    assert_eq!(times(&at("0s 0s"), &retry(""), "fixed-window 1/h"), "0 0");
    let capped = retry(", retry_after_cap = '5m'");
    assert_eq!(times(&at("0s 0s"), &capped, "fixed-window 1/h"), "0 0 300 600");
}

#[test]
fn a_budget_is_spent_by_retries_and_earned_by_successes() {
    let rest = |key: &str| {
        format!(
            "clients = 2\nretry = {{ attempts = 3, backoff = 'immediate', budget = {{ tokens = 10{key} }} }}
            [backend]\nservice = '10ms'\noutages = [['0s', '50s'], ['80s', '100s']]"
        )
    };
    let attempts = |key| metrics(&every("s", "100s"), &rest(key), "none", ["attempts"]);
    assert_eq!(attempts(""), [200.0 + 2.0 * (10.0 + 3.0)]);
    assert_eq!(attempts(", key = 'global'"), [200.0 + 10.0 + 6.0]);
}

/// The counts are those that botocore 1.45.11 and grpcio 1.86.1 made against a mock server.
#[test]
fn the_aws_and_grpc_presets_make_as_many_attempts_as_the_real_clients() {
    let backend = |outages| format!("[backend]\nservice = '2s'\noutages = {outages}");
    let (recovering, slow) =
        (backend("[['0s', '200m'], ['300m', '1d']]"), format!("timeout = '1s'\n{}", backend("[]")));
    for (preset, until, rest, policy, attempts) in [
        ("aws", "200m", DOWN, "none", 235.0),
        ("aws", "200m", &slow, "none", 235.0),
        ("aws", "200m", "cost = 2", "fixed-window 1/s", 300.0),
        ("aws", "400m", &recovering, "none", 442.0),
        ("grpc", "200m", DOWN, "none", 203.0),
        ("grpc", "200m", &slow, "none", 200.0),
        ("grpc", "400m", &recovering, "none", 406.0),
    ] {
        let rest = format!("retry = {{ preset = '{preset}' }}\n{rest}");
        assert_eq!(metrics(&every("m", until), &rest, policy, ["attempts"]), [attempts], "{rest}");
    }
}

#[test]
fn aws_refunds_only_the_last_retry() {
    let outages: Vec<_> = (0..10).map(|minute| format!("['{minute}m', '{minute}m2s'], ")).collect();
    let rest = format!(
        "retry = {{ preset = 'aws', base = '1s', jitter = 'none' }}
        [backend]\nservice = '10ms'\noutages = [{}['10m', '1d']]",
        outages.concat()
    );
    assert_eq!(metrics(&every("m", "210m"), &rest, "none", ["attempts"]), [30.0 + 225.0]);
}

#[test]
fn a_breaker_sheds_until_a_probe_succeeds() {
    let rest = "breaker = { after = 5, for = '30s' }
        [backend]\nservice = '10ms'\noutages = [['10s', '60s']]";
    let names = ["unavailable", "shed", "attempts", "failed"];
    assert_eq!(metrics(&every("s", "2m"), rest, "none", names), [6.0, 58.0, 62.0, 64.0]);
}

#[test]
fn a_breaker_counts_failures_among_the_last_attempts() {
    // Every second attempt is rejected.
    let sent = |of| {
        let breaker = format!("breaker = {{ after = 3, of = {of}, for = '1h' }}");
        metrics(&every("s", "20s"), &breaker, "fixed-window 1/2s", ["attempts"])
    };
    assert_eq!((sent(4), sent(5)), ([20.0], [6.0]));
}

#[test]
fn an_attempt_that_is_shed_takes_no_token_from_the_pacer() {
    let rest =
        format!("pace = {{ rate = '1/10s' }}\nbreaker = {{ after = 1, for = '15s' }}\n{DOWN}");
    assert_eq!(times(&at("0s 0s 0s 15s"), &rest, "none"), "0 15");
}

#[test]
fn an_attempt_leaves_when_it_fits_every_pacer() {
    let pace =
        "cost = 50\npace = [{ rate = '1/s', counts = 'requests' }, { rate = '10/s', burst = 120 }]";
    assert_eq!(times(&at("0s 0s 0s 0s"), pace, "none"), "0 1 3 8");
}

#[test]
fn an_adaptive_pacer_is_cut_at_once_and_climbs_each_second() {
    let pace = "pace = { rate = '4/s', adapt = { decrease = 0.25, increase = '1/s' } }";
    // The second attempt is rejected. The rate is then 1/s until 1.25 s, and 2/s until 2.25 s.
    let policy = "token-bucket 10/3s burst=1";
    assert_eq!(times(&at("0s 0s 0s 0s 0s"), pace, policy), "0 0.25 1.25 1.75 2.25");
}

#[test]
fn rejections_of_attempts_that_left_before_a_cut_do_not_cut_again() {
    let rest = "latency = '1s'\npace = { rate = '1/s', burst = 4, adapt = { increase = '0/s' } }";
    // Three rejections come back at 2 s, and halve the rate once.
    let all = times(&at("0s 0s 0s 0s 2s 2s 2s"), rest, "fixed-window 1/2s");
    assert_eq!(all, "1 1 1 1 3 3 5");
}

#[test]
fn latency_counts_both_ways_except_in_the_wait() {
    let rest = "latency = '100ms'\n[backend]\nservice = '1s'";
    let [wait, latency, finished] =
        metrics(&at("0s"), rest, "none", ["wait_max", "latency_p50", "finished_at"]);
    assert_eq!((wait, finished), (0.1, 1.2));
    assert!((latency - 1.2).abs() < 0.01, "{latency}");
    let obeying = "latency = '100ms'\nretry = { attempts = 2 }\nobey = 'retry-after'";
    assert_eq!(times(&at("0s 0s"), obeying, "token-bucket 1/s"), "0.1 0.1 1.3");
}

#[test]
fn an_attempt_that_timed_out_on_the_network_still_arrives() {
    let names = ["attempts", "accepted", "timed_out", "failed"];
    for timeout in ["50ms", "150ms"] {
        let rest = format!("latency = '100ms'\ntimeout = '{timeout}'");
        assert_eq!(metrics(&at("0s 0s"), &rest, "fixed-window 1/s", names), [2.0, 1.0, 2.0, 2.0]);
    }
    let rest = "latency = '100ms'\ntimeout = '200ms'";
    assert_eq!(metrics(&at("0s 0s"), rest, "fixed-window 1/s", names), [2.0, 1.0, 0.0, 1.0]);
}

#[test]
fn a_policy_and_a_sweep_may_change_any_of_them() {
    let rest = format!(
        "retry = [{{ attempts = 2 }}, {{ attempts = 2 }}]\n{DOWN}
        [policy.plain]\nlimits = []
        [policy.breaker]\nlimits = []
        set = {{ 'traffic.a.breaker' = {{ after = 3, for = '1h' }}, 'traffic.a.latency' = '1ms' }}"
    );
    let sandbox = sandbox(&at("0s"), &rest);
    assert_eq!(totals(&sandbox.json("run s.toml"), "attempts"), [4.0, 3.0]);
    let swept = sandbox.json("sweep s.toml --vary traffic.a.retry.1.attempts=1,3");
    assert_eq!(totals(&swept, "attempts"), [2.0, 2.0, 6.0, 3.0]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (setting, said) in [
        ("retry = [{ attempts = 2000 }, { attempts = 2000 }]", "1,000,000"),
        ("retry = [{ attempts = 2 }, { base = '1s' }]", "needs `attempts`"),
        ("retry = { attempts = 2, budget = { per_success = 1 } }", "needs `tokens`"),
        ("retry = { attempts = 2, budget = { tokens = -1 } }", "from 0"),
        (
            "retry = { attempts = 2, budget = { tokens = 1, per_success = 0.0001 } }",
            "three decimal",
        ),
        ("retry = { attempts = 2, statuses = [200] }", "400 to 599"),
        ("breaker = { after = 5, of = 4, for = '1s' }", "never open"),
        ("breaker = { after = 5, for = '0s' }", "above zero"),
        ("breaker = { after = 5, for = '1s', key = 'tenant' }", "tenant"),
        ("pace = [{ rate = '1/s' }, { rate = '0/s' }]", "from 1"),
        ("pace = { rate = '1/month' }", "1/30d"),
        ("pace = { rate = '1/s', adapt = { decrease = 1.5 } }", "below 1"),
        ("pace = { rate = '1/s', adapt = { min = '2/s' } }", "at most `pace.rate`"),
    ] {
        sandbox(&at("0s"), setting)
            .run("run s.toml --policy none")
            .ends(2)
            .says(&["s.toml:3", said]);
    }
}
