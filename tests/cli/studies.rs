//! `sweep`, `tune`, `explain` and replications.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column, records, totals};

/// Only a window whose edge splits these bursts lets them pass, so results are not monotonic.
const BURSTS: &str = "
[traffic.a]
clients = 3
arrivals = { kind = 'script', at = ['58s', '59s', '60s', '61s', '118s', '119s', '120s', '121s'] }
[traffic.b]
clients = 20
arrivals = { kind = 'poisson', rate = '4/min' }
until = '2m'";

#[test]
fn tune_equals_brute_force_where_results_are_not_monotonic() {
    let sandbox = Sandbox::with("s.toml", BURSTS);
    let rates: Vec<_> = (1..=19).rev().map(|seconds| format!("2/{seconds}s")).collect();
    let vary = format!("s.toml --policy 'p: fixed-window 1/s' --vary rate={}", rates.join(","));
    let passes = |rate: &String| {
        sandbox.json(&format!("run s.toml --policy 'fixed-window {rate}'"))["results"][1]["rejected"]
            == 0
    };
    let verdicts: Vec<_> = rates.iter().map(passes).collect();
    assert!(verdicts.windows(2).filter(|pair| pair[0] != pair[1]).count() > 2);
    let best = sandbox.json(&format!("tune {vary} --require 'p.a.rejected == 0'"))["best"].clone();
    assert_eq!(best, json!({ "rate": rates[verdicts.iter().position(|passes| *passes).unwrap()] }));
}

#[test]
fn the_frontier_is_that_of_a_full_sweep() {
    let sandbox = Sandbox::with("s.toml", BURSTS);
    let grid = "s.toml --policy 'gcra 1/min' --vary rate=2/min..30/min:2 --vary burst=1..8";
    let sweep = sandbox.json(&format!("sweep {grid}"));
    for (metric, most) in [("client_reject_rate", 0.2), ("reject_rate", 0.05), ("rejected", 9.0)] {
        let rows = sweep["results"].as_array().unwrap().iter();
        let passing =
            rows.filter(|row| row["traffic"] == "all" && row[metric].as_f64().unwrap() <= most);
        let mut frontier: Vec<Value> = Vec::new();
        for set in passing.map(|row| &row["set"]) {
            if frontier.last().is_none_or(|last| set["burst"].as_u64() < last["burst"].as_u64()) {
                frontier.push(set.clone());
            }
        }
        assert!(frontier.len() > 1);
        assert_eq!(
            sandbox.json(&format!("tune {grid} --require '{metric} <= {most}'"))["frontier"],
            json!(frontier)
        );
    }
}

#[test]
fn a_row_of_a_sweep_equals_the_single_run() {
    let lessons = Sandbox::copy_of("scenarios");
    let sweep = lessons
        .json("sweep retry-storm.toml --runs 2 --vary traffic.app.clients=10,20 --vary burst=2..3");
    let single =
        lessons.json("run retry-storm.toml --runs 2 --set traffic.app.clients=20 --set burst=2");
    let mut rows = sweep["results"].as_array().unwrap().clone();
    rows.retain_mut(|row| {
        row.as_object_mut().unwrap().remove("set")
            == Some(json!({ "traffic.app.clients": 20, "burst": 2 }))
    });
    assert_eq!(json!(rows), single["results"]);
}

#[test]
fn maximize_finds_how_many_clients_fit() {
    let sandbox = Sandbox::with(
        "s.toml",
        "duration = '10s'\ntraffic.a.arrivals = { kind = 'steady', rate = '2/s' }",
    );
    let tune = "tune s.toml --policy 'fixed-window 25/s key=global' --maximize --require 'rejected == 0' --vary traffic.a.clients=";
    let found = sandbox.json(&format!("{tune}1..40"));
    assert_eq!(
        [&found["best"], &found["nearest_failing"]].map(|set| &set["traffic.a.clients"]),
        [12, 13]
    );
    sandbox.run(&format!("{tune}1..5 --no-files")).ends(0).says(&["warning", "end of"]);
    let none = sandbox.run(&format!("{tune}20..40 --no-files --format json")).ends(1).json();
    assert_eq!(
        [&none["best"], &none["nearest_failing"]["traffic.a.clients"]],
        [&Value::Null, &json!(20)]
    );
}

#[test]
fn the_whole_interval_must_qualify() {
    let sandbox = Sandbox::with("s.toml", BURSTS);
    let grid = "s.toml --runs 3 --policy 'gcra 1/min burst=2' --vary rate=1/min..60/min";
    let sweep = sandbox.json(&format!("sweep {grid}"));
    let first = |metric| totals(&sweep, metric).iter().position(|share| *share <= 0.1).unwrap() + 1;
    assert!(first("reject_rate") < first("reject_rate_high"));
    let tuned = sandbox.json(&format!("tune {grid} --require 'reject_rate <= 10%'"));
    assert_eq!(tuned["best"]["rate"], format!("{}/min", first("reject_rate_high")));
}

#[test]
fn a_holdout_is_not_tuned_on() {
    let calm: String = (0..75).map(|second| format!("{second}.5,a\n")).collect();
    let sandbox = Sandbox::with("l.csv", format!("time,ip\n{calm}{}", "80.5,a\n".repeat(25)));
    let found = sandbox.json(
        "tune l.csv --policy 'gcra 1/s' --vary burst=1..30 --require 'rejected == 0' --holdout 25%",
    );
    assert_eq!(found["best"]["burst"], 1);
    assert_eq!(totals(&found["holdout"], "rejected"), [24.0]);
}

#[test]
fn policies_that_runs_cannot_tell_apart_are_named() {
    let sandbox = Sandbox::with("s.toml", BURSTS);
    let run = "run s.toml --runs 4 --policy 'x: gcra 4/min' --policy 'y: token-bucket 4/min' --policy 'z: gcra 1/min'";
    assert_eq!(sandbox.json(run)["ties"], json!([["x", "y"]]));
    sandbox.run(&format!("{run} --no-files")).says(&["±"]);
    let rows = records(&sandbox.run(&format!("{run} --no-files --format csv")).out);
    assert!(!column(&rows, "rejected_high").contains(&""));
}

#[test]
fn explain_gives_what_the_limiter_really_does() {
    for (policy, at_once, per_second) in [
        ("token-bucket 2/s burst=7", 7, 2.0),
        ("nginx 6000r/m", 1, 100.0),
        ("nginx 1r/m burst=4 nodelay", 5, 0.016),
        ("fixed-window 30/min + gcra 10/s", 10, 0.5),
    ] {
        let found = Sandbox::new().json(&format!("explain '{policy}'"));
        assert_eq!(found["at_once"], at_once, "{policy}");
        assert!(
            (found["per_second"].as_f64().unwrap() / per_second - 1.0).abs() < 0.002,
            "{policy}: {found}"
        );
    }
}

#[test]
fn a_saved_scenario_gives_the_same_results_from_anywhere() {
    let sandbox = Sandbox::copy_of("tests/data/shop");
    let first = sandbox.json("run access.log --nginx nginx.conf --policy 'gcra 2/s burst=9' --seed 7 --save-scenario saved/s.toml");
    assert_eq!(sandbox.json("run saved/s.toml"), first);
}

#[test]
fn explain_sees_through_stacks_and_replicas() {
    let explain = |policy: &str| Sandbox::new().json(&format!("explain '{policy}'"));
    assert_eq!(explain("token-bucket 10/s + fixed-window 100/min")["most_in_window"], 200);
    assert_eq!(
        explain("gcra 10/s replicas.count=3 replicas.counters=shared replicas.sync=1s")["at_once"],
        30
    );
    let said = |policy| explain(policy)["surprises"].to_string();
    assert!(
        said("gcra 10/s replicas.count=3 replicas.counters=divided").contains("really 9 a second")
    );
    assert!(said("gcra 1/s only.endpoint=/login").contains("`only`"));
}

#[test]
fn a_metric_that_is_null_in_any_run_fails() {
    let scenario = "runs = 20\nduration = '1s'\nexpect = ['wait_max <= 1s']\ntraffic.a.arrivals = { kind = 'poisson', rate = '1/s' }";
    Sandbox::with("s.toml", scenario).run("check s.toml --policy none").ends(1);
}

#[test]
fn a_bare_setting_reaches_the_only_zone_of_a_config() {
    let sandbox = Sandbox::copy_of("tests/data/shop");
    sandbox.write(
        "one.conf",
        "limit_req_zone $binary_remote_addr zone=z:1m rate=2r/s; limit_req zone=z nodelay;",
    );
    let rejected = |policy| {
        totals(&sandbox.json(&format!("sweep timed.jsonl {policy} --vary burst=1,9")), "rejected")
    };
    assert_eq!(rejected("--nginx one.conf"), rejected("--policy 'nginx 2/s nodelay'"));
    sandbox
        .run("run timed.jsonl --nginx nginx.conf --set burst=3")
        .ends(2)
        .says(&["policy.nginx.zones.login.burst"]);
}

#[test]
fn config_lines_are_given_only_where_they_decide_as_the_policy_does() {
    let sandbox = Sandbox::with("s.toml", BURSTS);
    let tune = |policy: &str| {
        let goal = "--vary policy.p.limits.0.rate=1/s,99/s --require 'rejected <= 9' --no-files";
        sandbox.run(&format!("tune s.toml --policy 'p: {policy}' {goal}")).ends(0)
    };
    tune("nginx 1/s burst=3 + nginx 90/min burst=9 status=429").says(&[
        "zone=per_ip_0:",
        "zone=per_ip_1:",
        "limit_req_status 429;",
    ]);
    tune("haproxy 1/s + haproxy 99/s key=global")
        .says(&["track-sc0 src table limit_0", "sc_http_req_rate(1) gt 99"]);
    for policy in
        ["haproxy 1/s count_rejected=false", "nginx 1/s ipv6_prefix=64", "nginx 1/s + haproxy 99/s"]
    {
        assert!(!tune(policy).out.contains("For "), "{policy}");
    }
}
