//! `baseline` and `diff`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column, records};

const METRICS: [&str; 3] = ["newly_failed", "newly_succeeded", "clients_newly_failed"];

/// Each policy refuses `a` once, but not the same request.
const LOG: &str = "time,ip,path\n0.5,a,/x\n59.5,a,/y\n60.5,a,/z\n61.5,b,/x\n";
const POLICIES: &str = "--policy 'old: fixed-window 1/min' --policy 'new: token-bucket 1/59s'";

fn changes(summary: &Value, policy: &str, traffic: &str) -> [Value; 3] {
    let mut rows = summary["results"].as_array().unwrap().iter();
    let row = rows.find(|row| row["policy"] == policy && row["traffic"] == traffic).unwrap();
    METRICS.map(|metric| row[metric].clone())
}

#[test]
fn equal_totals_do_not_hide_a_newly_refused_request() {
    let sandbox = Sandbox::with("l.csv", LOG);
    let found = sandbox.json(&format!("diff l.csv {POLICIES}"));
    assert_eq!(changes(&found, "new", "all"), [1, 1, 1]);
    assert_eq!(changes(&found, "old", "all"), [0, 0, 0]);
    assert_eq!(
        found["changes"][0]["endpoints"][0],
        json!({ "endpoint": "/z", "newly_failed": 1, "newly_succeeded": 0 })
    );
    sandbox
        .run(&format!("diff l.csv {POLICIES} --require 'newly_failed == 0'"))
        .ends(1)
        .says(&["newly fails 1 request from 1 client", "FAIL new newly_failed"]);
    assert_eq!(
        sandbox.read("outputs/l/diff/changes.csv"),
        "policy,traffic,client,endpoint,newly_failed,newly_succeeded\nnew,log,a,/z,1,0\nnew,log,a,/y,0,1\n"
    );
}

#[test]
fn the_metrics_agree_with_the_events_when_clients_retry() {
    let scenario = "duration = '30s'
        baseline = 'old'
        backend = { service = '80ms', workers = 2, queue = 2 }
        policy.old.limits = [{ algorithm = 'fixed-window', rate = '4/2s' }]
        policy.new.limits = [{ algorithm = 'token-bucket', rate = '2/s', burst = 2 }]
        [traffic.a]
        clients = 40
        arrivals = { kind = 'poisson', rate = '20/min' }
        retry = { attempts = 2 }
        [traffic.b]
        clients = 3
        arrivals = { kind = 'poisson', rate = '3/s' }";
    let sandbox = Sandbox::with("s.toml", scenario);
    let mut succeeded = BTreeMap::<_, [bool; 2]>::new();
    for event in sandbox.events("run s.toml") {
        let request = ["client", "group", "request"].map(|name| event[name].clone());
        succeeded.entry(request).or_default()[usize::from(event["policy"] == "new")] |=
            event["status"] == "200";
    }
    let with = |outcomes| succeeded.iter().filter(move |(_, found)| **found == outcomes);
    let clients: BTreeSet<_> = with([true, false]).map(|([client, ..], _)| client).collect();
    let expected = [with([true, false]).count(), with([false, true]).count(), clients.len()];
    assert!(expected.iter().all(|count| *count > 3));
    assert_eq!(changes(&sandbox.json("run s.toml"), "new", "all"), expected);
}

#[test]
fn a_closed_loop_and_a_log_without_clients_have_null_metrics() {
    let scenario = "duration = '3s'
        traffic.job.arrivals = { kind = 'closed', think = '1s' }
        traffic.app.arrivals = { kind = 'script', at = ['0s'], count = 3 }";
    let policies = "--policy 'old: none' --policy 'new: fixed-window 1/min'";
    let found = Sandbox::with("s.toml", scenario).json(&format!("diff s.toml {policies}"));
    assert_eq!(changes(&found, "new", "job"), [const { Value::Null }; 3]);
    assert_eq!(changes(&found, "new", "all"), [2, 0, 1]);
    let sandbox = Sandbox::with("l.csv", "time,cost\n0.5,1\n1.5,1\n");
    let diff = "diff l.csv --policy none --policy 'new: fixed-window 1/min key=global'";
    assert_eq!(changes(&sandbox.json(diff), "new", "all"), [json!(1), json!(0), Value::Null]);
    sandbox.run(&format!("{diff} --require 'clients_rejected == 0' --no-files")).ends(1);
}

#[test]
fn a_change_may_meet_a_requirement_that_the_baseline_fails() {
    let sandbox = Sandbox::with("l.csv", LOG);
    let diff = "diff l.csv --policy 'old: fixed-window 1/min' --policy none --no-files";
    sandbox
        .run(&format!("{diff} --require 'rejected == 0' --require 'newly_succeeded > 0'"))
        .ends(0);
    sandbox.run(&format!("{diff} --require 'old.rejected == 0'")).ends(1);
}

#[test]
fn a_baseline_works_in_a_sweep_and_in_a_saved_scenario() {
    let sandbox = Sandbox::with("l.csv", LOG);
    let policies = "--policy 'fixed-window 9/min' --policy 'new: fixed-window 1/min'";
    let sweep = format!(
        "sweep l.csv {policies} --baseline 'fixed-window 9/min' --vary policy.new.limits.0.rate=1/min,2/min"
    );
    let rows = records(&sandbox.run(&format!("{sweep} --format csv --no-files")).ends(0).out);
    assert_eq!(column(&rows, "newly_failed"), ["0", "0", "1", "1", "0", "0", "0", "0"]);
    let first =
        sandbox.json(&format!("diff l.csv {policies} --set rate=1/h --save-scenario s.toml"));
    assert_eq!(sandbox.json("diff s.toml"), first);
}

#[test]
fn a_comparison_needs_two_policies_and_a_known_baseline() {
    let sandbox = Sandbox::with("l.csv", LOG);
    sandbox.run("diff l.csv --policy none").ends(2).says(&["two policies", "--nginx old.conf"]);
    sandbox
        .run(&format!("run l.csv {POLICIES} --baseline olde"))
        .ends(2)
        .says(&["did you mean `old`"]);
    sandbox
        .run(&format!("tune l.csv {POLICIES} --vary rate=1/s --require 'newly_failed == 0'"))
        .ends(2)
        .says(&["only with a baseline"]);
}

#[test]
fn markdown_comes_from_every_command_and_keeps_text_as_text() {
    let log = "time,ip,path,decision\n0.5,<b>@all|x,/[a](b),accept\n1.5,<b>@all|x,/[a](b),reject\n";
    let sandbox = Sandbox::with("l.csv", log);
    let policy = "l.csv --policy 'fixed-window 1/min'";
    sandbox
        .run(&format!(
            "run {policy} --set 'expect=[\"rejected == 0\"]' --save-scenario s.toml --no-files"
        ))
        .ends(0);
    for (command, status) in [
        (format!("run {policy}"), 0),
        (format!("diff {policy} --policy none"), 0),
        (format!("sweep {policy} --vary rate=1/min,2/min"), 0),
        (format!("tune {policy} --vary rate=1/min --require 'rejected <= 1'"), 0),
        (format!("verify {policy}"), 0),
        ("check s.toml".to_owned(), 1),
    ] {
        let out = sandbox.run(&format!("{command} --format markdown --no-files")).ends(status).out;
        assert!(command.starts_with("verify") || out.contains("\n| :-- |"), "{out}");
        assert!(
            !out.is_empty() && !["<b>", "@all", "[a]("].iter().any(|markup| out.contains(markup)),
            "{out}"
        );
    }
}

#[test]
fn configurations_of_one_program_are_named_by_their_files() {
    let sandbox = Sandbox::with("l.csv", LOG);
    for name in ["a.conf", "b.conf", "c.conf"] {
        sandbox.write(
            name,
            "limit_req_zone $binary_remote_addr zone=z:1m rate=1r/m; limit_req zone=z;",
        );
    }
    let found = sandbox.json("diff l.csv --nginx a.conf --nginx b.conf --nginx c.conf");
    let compared = found["changes"].as_array().unwrap().iter().map(|changes| &changes["policy"]);
    assert!([&found["baseline"]].into_iter().chain(compared).eq(["a.conf", "b.conf", "c.conf"]));
}
