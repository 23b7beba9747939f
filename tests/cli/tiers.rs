//! Backends and tiers: queue orders, errors, calls, and their bad input.

use serde_json::Value;

use crate::sandbox::{Sandbox, column};

const CHAIN: &str = "
[traffic.app]
arrivals = { kind = 'script', at = ['0s'], count = 2 }
[backend]
service = '10ms'
workers = 1
calls = { to = 'db' }
[tier.db]
service = '1s'
[policy.p]
limits = []
";

fn metric(summary: &Value, row: &str, name: &str) -> f64 {
    let mut rows = summary["results"].as_array().unwrap().iter();
    rows.find(|each| each["traffic"] == row).unwrap()[name].as_f64().unwrap()
}

#[test]
fn a_worker_is_held_until_its_call_ends_and_a_timeout_cancels_nothing_below() {
    let sandbox = Sandbox::with("s.toml", CHAIN);
    assert_eq!(metric(&sandbox.json("run s.toml"), "all", "finished_at"), 2.02);
    let timed = sandbox.json("run s.toml --set backend.calls.timeout=500ms --set tier.db.workers=1 --set tier.db.queue=0");
    let of_db = ["requests", "timed_out", "unavailable"].map(|name| metric(&timed, "db", name));
    assert_eq!((of_db, metric(&timed, "all", "unavailable")), ([2.0, 1.0, 1.0], 2.0));
}

#[test]
fn a_call_carries_the_first_requests_fields_to_the_tiers_limits() {
    let events = Sandbox::with("s.toml", CHAIN).events(
        "run s.toml --set traffic.app.account=acme \
         --set \"tier.db.limits=[{ algorithm = 'fixed-window', rate = '1/min', key = 'account' }]\"",
    );
    assert_eq!(column(&events, "tier"), ["", "", "db", "db"]);
    assert_eq!(column(&events, "key"), ["", "", "acme", "acme"]);
    assert_eq!(column(&events, "status"), ["200", "503", "200", "429"]);
}

#[test]
fn each_attempt_at_each_tier_draws_its_own_error() {
    let summary = Sandbox::with("s.toml", CHAIN).json(
        "run s.toml --set traffic.app.arrivals.count=8000 --set traffic.app.retry.attempts=2 \
         --set backend.calls.retry.attempts=2 --set tier.db.error_rate=50%",
    );
    // All four attempts fail one time in 16; the standard deviation of 500 is 22.
    let failed = metric(&summary, "all", "failed");
    assert!((430.0..570.0).contains(&failed), "{failed}");
}

#[test]
fn a_tier_is_swept_and_tuned_like_any_setting() {
    let sandbox = Sandbox::with("s.toml", CHAIN);
    let swept = sandbox.json("sweep s.toml --vary tier.db.error_rate=0%..100%:100%");
    let rows = swept["results"].as_array().unwrap().iter().filter(|row| row["traffic"] == "db");
    assert_eq!(rows.map(|row| row["failed"].as_f64().unwrap()).collect::<Vec<_>>(), [0.0, 2.0]);
    let tuned = sandbox.json(
        "tune s.toml --set backend.workers=2 --set tier.db.queue=0 --set tier.db.workers=1 \
         --vary tier.db.workers=1..4 --require '*.db.failed == 0'",
    );
    assert_eq!(tuned["best"]["tier.db.workers"], 2, "{tuned}");
}

#[test]
fn bad_services_are_refused_with_a_cure() {
    let sandbox = Sandbox::with("s.toml", CHAIN);
    for (setting, says) in [
        ("backend.calls.to=dbs", ["no tier `dbs`", "did you mean `db`"]),
        ("tier.db.calls.to=db", ["in a loop: db -> db", "remove one"]),
        ("tier.cache.service=1ms", ["`tier` has no `cache`", "db"]),
        ("tier.db.error_rate=20", ["not a share", "20%"]),
        ("tier.db.order=lifo", ["nothing waits", "set `workers`"]),
    ] {
        sandbox.run(&format!("run s.toml --no-files --set {setting}")).ends(2).says(&says);
    }
    sandbox.write("same.toml", CHAIN.replace("db", "app"));
    sandbox.run("run same.toml --no-files").ends(2).says(&["both a tier and a traffic group"]);
    sandbox.write("idle.toml", CHAIN.replace("calls = { to = 'db' }", ""));
    sandbox.run("run idle.toml --no-files").ends(0).says(&["nothing calls `tier.db`"]);
}

#[test]
fn runs_that_would_never_finish_are_refused() {
    let endless = |traffic: &str, rest: &str| {
        let text = format!("duration = '1000d'\n[traffic.a]\n{traffic}\n[policy.p]\n{rest}");
        Sandbox::with("s.toml", text).run("run s.toml --no-files").ends(2)
    };
    endless(
        "arrivals = { kind = 'steady', rate = '1/s' }\nretry = { attempts = 1000000, backoff = 'immediate' }",
        "limits = [{ algorithm = 'fixed-window', rate = '1/d' }]",
    )
    .says(&["on course for more than 20 billion", "retry.attempts"]);
    endless("arrivals = { kind = 'on-off', rate = '1/h', on = '1ms', off = '1ms' }", "limits = []")
        .says(&["switch between `on` and `off`"]);
    endless("arrivals = { kind = 'closed' }", "limits = []\n[backend]\nservice = '1ms'")
        .says(&["`traffic.a` sends 1,000 requests a second", "think"]);
}
