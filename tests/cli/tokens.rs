//! Named costs, reservations, and slots that are held for a log's own durations.

use crate::sandbox::{Sandbox, column, totals};

const CALLS: &str = "
duration = '60s'
[traffic.app]
arrivals = { kind = 'steady', rate = '1/s' }
costs = { input = 200, output = 100, max_tokens = 1000 }
[backend]
service = '8s'
per_cost = { output = '20ms' }
";

fn accepted(sandbox: &Sandbox, arguments: &str) -> f64 {
    totals(&sandbox.json(&format!("run {arguments}")), "accepted")[0]
}

#[test]
fn a_limit_charges_a_sum_or_reserves_until_the_answer() {
    let sandbox = Sandbox::with("s.toml", CALLS);
    for (settings, more, expected) in [
        ("counts=input+output", "", 10.0),
        // Three pass at once, and then two in every ten seconds until 1,000 no longer fit.
        ("counts=output reserve=max_tokens", "", 12.0),
        // A 503 at once gives the whole reservation back.
        ("counts=output reserve=max_tokens", "--set 'backend.outages=[[\"0s\", \"1m\"]]'", 60.0),
        // The 31st answer, at 40 s, is the first to take the count over the limit.
        ("counts=output reserve=0", "", 40.0),
    ] {
        let arguments = format!("s.toml --policy 'fixed-window 3000/min {settings}' {more}");
        assert_eq!(accepted(&sandbox, &arguments), expected, "{settings} {more}");
    }
}

#[test]
fn a_drawn_cost_is_the_same_for_every_retry_tier_and_policy() {
    let events = Sandbox::with("s.toml", format!("{CALLS}calls = {{ to = 'db' }}\n[tier.db]\nerror_rate = 1")).events(
        "run s.toml --policy none --policy 'gcra 1/s counts=output' --set traffic.app.retry.attempts=2 \
         --set \"traffic.app.costs.output={ kind = 'uniform', min = 1, max = 999 }\"",
    );
    let mut costs: Vec<_> =
        events.iter().map(|event| (&event["request"], &event["costs"])).collect();
    costs.sort_unstable();
    costs.dedup();
    assert_eq!(costs.len(), 60);
    assert!(costs.iter().any(|(_, other)| *other != costs[0].1), "{costs:?}");
}

#[test]
fn a_pacer_counts_a_named_cost() {
    let pace = "--set \"traffic.app.pace={ rate = '100/s', burst = 200, counts = 'input' }\"";
    let events = Sandbox::with("s.toml", CALLS).events(&format!("run s.toml --policy none {pace}"));
    assert_eq!(column(&events, "time")[..3], ["0", "2", "4"]);
}

#[test]
fn a_logs_columns_are_costs_and_with_no_backend_are_settled_at_once() {
    let sandbox = Sandbox::with("l.csv", "time,Tokens\n0.5,60\n1.5,\n2.5,20\n3.5,5\n");
    let policy = "--policy 'fixed-window 100/min key=global counts=Tokens reserve=30'";
    let events = sandbox.events(&format!("run l.csv {policy}"));
    assert_eq!(column(&events, "decision"), ["accept", "accept", "accept", "reject"]);
}

#[test]
fn bad_costs_are_refused_with_a_cure() {
    let sandbox = Sandbox::with("s.toml", CALLS);
    for (arguments, says) in [
        ("--policy 'gcra 9/s counts=outptu'", "did you mean `output`"),
        ("--policy 'gcra 9/s counts=output reserve=most'", "no request has a cost called `most`"),
        (
            "--policy none --set backend.per_cost.tokens=1ms",
            "no request has a cost called `tokens`",
        ),
        ("--policy 'gcra 9/s reserve=-1'", "cannot be reserved"),
        ("--policy 'governor 9/s reserve=5'", "cannot give back"),
        ("--policy 'gcra 9/s reserve=5 count_rejected'", "count_rejected"),
        (
            "--policy 'gcra 9/s reserve=5 replicas={count=2,counters=\"shared\",sync=\"1s\"}'",
            "sync",
        ),
        ("--policy 'concurrency max=1 counts=output'", "knows no costs"),
        ("--policy none --set traffic.app.costs.requests=1", "cannot be the name of a cost"),
    ] {
        sandbox.run(&format!("run s.toml --no-files {arguments}")).ends(2).says(&[says]);
    }
}

/// Each stamp is the end of its reply.
const TIMED: &str = "time,ip,path,status,duration
1.100,192.0.2.1,/fast,503,0.000
2.100,192.0.2.1,/slow,200,2.000
3.150,192.0.2.1,/slow,503,0.000
3.200,192.0.2.1,/fast,200,0.100
4.200,192.0.2.1,/fast,200,0.100
";

#[test]
fn with_no_backend_a_slot_is_held_for_the_logged_duration() {
    let sandbox = Sandbox::with("l.csv", TIMED);
    let arguments =
        |max| format!("l.csv --duration-unit s --policy 'concurrency max={max} status=503'");
    let events = sandbox.events(&format!("run {}", arguments(1)));
    assert_eq!(column(&events, "status"), ["200", "503", "200", "503", "200"]);
    assert_eq!((events[3]["path"].as_str(), events[3]["line"].as_str()), ("/slow", "4"));
    assert_eq!(sandbox.json(&format!("verify {}", arguments(1)))["mismatches"], 0);
    // A refused request borrows 2 s: the first from any path, and the second from its own.
    let events = sandbox.events(&format!("run {}", arguments(2)));
    assert_eq!(column(&events, "state")[4], "in flight 2 of 2");
}

#[test]
fn verify_frees_slots_when_the_backend_answers() {
    let trace = "time,ip,decision\n0,a,accept\n0,a,accept\n3,a,accept\n3,a,reject\n9,a,accept\n";
    let verify = "verify l.csv --time-unit s --policy 'concurrency max=2' --set backend.service=2s";
    let sandbox = Sandbox::with("l.csv", trace);
    assert_eq!(sandbox.json(&format!("{verify} --set backend.workers=1"))["mismatches"], 0);
    sandbox.run(verify).ends(1);
    sandbox
        .run("run l.csv --time-unit s --policy 'concurrency max=2' --no-files")
        .ends(2)
        .says(&["[backend]"]);
}
