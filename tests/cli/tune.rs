//! What `tune` recommends: pairs, headroom, the holdout, its defaults, configurations and paces.

use serde_json::json;

use crate::sandbox::{Sandbox, totals};

/// Four requests at once, every 20 seconds for 10 minutes.
fn pages() -> Sandbox {
    let at: Vec<_> = (0..30).map(|page| format!("'{}s'", page * 20)).collect();
    Sandbox::with(
        "s.toml",
        format!("traffic.a.arrivals = {{ kind = 'script', at = [{}], count = 4 }}", at.join(",")),
    )
}

const PAGES: &str = "tune s.toml --policy 'token-bucket 1/s' --require 'rejected == 0'";

#[test]
fn the_recommended_pair_lets_least_through_whatever_the_order_of_the_flags() {
    let (rate, burst) = ("--vary rate=6/min,12/min,30/min", "--vary burst=1..100");
    let found = pages().json(&format!("{PAGES} {rate} {burst}"));
    // At 6/min the bucket must hold all but the 58 tokens that come back.
    assert_eq!(
        found["frontier"],
        json!([{ "rate": "6/min", "burst": 62 }, { "rate": "12/min", "burst": 4 }])
    );
    assert_eq!(found["recommended"], found["frontier"][1]);
    assert_eq!(found["policy"], "token-bucket 12/min burst=4");
    assert_eq!(pages().json(&format!("{PAGES} {burst} {rate}")), found);
}

#[test]
fn of_two_pairs_that_let_as_much_through_the_lower_burst_is_recommended() {
    let sandbox = Sandbox::with(
        "s.toml",
        "traffic.a.arrivals = { kind = 'script', at = ['0s', '60s'], count = 7 }",
    );
    let found = sandbox.json(&format!("{PAGES} --vary rate=1/min..9/min --vary burst=1..20"));
    assert_eq!(found["frontier"].as_array().unwrap().len(), 7);
    assert_eq!(found["recommended"], json!({ "rate": "7/min", "burst": 7 }));
}

#[test]
fn other_pairs_get_a_trade_off_and_nothing_to_paste() {
    let tune = "tune s.toml --policy 'nginx 1/s' --vary burst=1..9 --vary delay=1..9 --require 'rejected == 0'";
    let found = pages().json(tune);
    assert!(found["recommended"].is_null() && found["policy"].is_null());
    assert!(!pages().run(&format!("{tune} --no-files")).ends(0).out.contains("limit_req"));
    pages().run(&format!("{tune} --headroom 10%")).ends(2).says(&["a rate with its burst"]);
}

#[test]
fn headroom_is_rounded_outwards_and_run() {
    let found =
        pages().json(&format!("{PAGES} --vary rate=12/min --vary burst=1..9 --headroom 30%"));
    assert_eq!(found["without_headroom"], json!({ "rate": "12/min", "burst": 4 }));
    assert_eq!(found["policy"], "token-bucket 16/min burst=6");
    assert_eq!(found["results"].as_array().unwrap().last().unwrap()["set"], found["recommended"]);
    let fit =
        "tune s.toml --policy 'fixed-window 40/s key=global' --require 'rejected == 0' --maximize";
    let found = pages().json(&format!("{fit} --vary traffic.a.clients=1..20 --headroom 25%"));
    assert_eq!(
        [&found["best"], &found["recommended"]].map(|set| &set["traffic.a.clients"]),
        [10, 7]
    );
}

#[test]
fn an_answer_that_fails_with_its_headroom_is_not_offered() {
    let tune = "tune s.toml --policy 'nginx 1/s nodelay' --vary burst=1..9 --require 'rejected == 30' --headroom 50%";
    let ran = pages().run(&format!("{tune} --no-files")).ends(1).says(&["does not qualify"]);
    assert!(!ran.out.contains("limit_req"));
}

#[test]
fn the_holdout_is_reported_for_the_recommendation_and_does_not_choose_it() {
    let calm: String = (0..75).map(|second| format!("{second}.5,a\n")).collect();
    let sandbox = Sandbox::with("l.csv", format!("time,ip\n{calm}{}", "80.5,a\n".repeat(25)));
    let tune = "tune l.csv --policy 'gcra 1/s' --vary rate=1/s,9/s --vary burst=1..30 --require 'rejected == 0' --holdout 25% --headroom 100%";
    let found = sandbox.json(tune);
    assert_eq!(found["recommended"], json!({ "rate": "2/s", "burst": 2 }));
    assert_eq!(
        [totals(&found["holdout"], "rejected"), totals(&found["whole_log"], "requests")],
        [[23.0], [100.0]]
    );
    assert!(
        found["warnings"].as_array().unwrap().iter().any(|warning| warning["kind"] == "holdout")
    );
}

#[test]
fn a_bare_tune_spares_the_visitors_and_stops_the_scraper() {
    let sandbox = Sandbox::copy_of("docs/sample");
    let policy = sandbox.json("tune access.log.gz")["policy"].as_str().unwrap().to_owned();
    sandbox.write(
        "s.toml",
        "expect = ['*.people.client_reject_rate <= 1%', '*.scraper.reject_rate >= 75%']
        traffic.people.arrivals = { kind = 'log', files = ['access.log.gz'], except.ip = ['203.0.113.66'] }
        traffic.scraper.arrivals = { kind = 'log', files = ['access.log.gz'], only.ip = ['203.0.113.66'] }",
    );
    sandbox.run(&format!("check s.toml --policy '{policy}'")).ends(0);
    sandbox.run("tune access.log.gz --for haproxy --no-files").ends(0).says(&[
        "stick-table",
        "203.0.113.66",
        "median",
    ]);
}

#[test]
fn a_bare_tune_changes_each_limit_of_a_configuration_that_the_log_reaches() {
    let sandbox = Sandbox::copy_of("docs/sample");
    sandbox.write(
        "n.conf",
        "limit_req_zone $binary_remote_addr zone=all:1m rate=1r/s;
        limit_req_zone $binary_remote_addr zone=unused:1m rate=7r/m;
        server { listen 80;
            location / { limit_req zone=all burst=2 nodelay; }
            location /nowhere { limit_req zone=unused nodelay; } }",
    );
    let tune = "tune access.log.gz --nginx n.conf --spread none";
    let (configured, bare) = (sandbox.json(tune), sandbox.json("tune access.log.gz --spread none"));
    let [rate, burst] = ["rate", "burst"].map(|setting| &bare["recommended"][setting]);
    assert_eq!(
        configured["recommended"],
        json!({ "zones.all.rate": rate, "zones.all.burst": burst })
    );
    sandbox.run(&format!("{tune} --no-files")).says(&[
        "left `zones.unused` as it is",
        "n.conf:4",
        &format!("burst={burst} nodelay"),
    ]);
}

#[test]
fn a_limit_that_few_clients_reach_spares_99_percent_of_its_own() {
    // Of 2,000 clients 100 log in, and 15 of those try five times. That is under 1% of them all.
    let request = |client: u32, path: &str| {
        format!("{client}.5,11.0.{}.{},{path}\n", client / 256, client % 256)
    };
    let logins = |client: u32| {
        request(client, "/login").repeat(if client < 15 { 5 } else { usize::from(client < 100) })
    };
    let log: String = (0..2_000).map(|client| request(client, "/") + &logins(client)).collect();
    let sandbox = Sandbox::with("l.csv", format!("time,ip,path\n{log}"));
    let policy = "gcra 1/s except.endpoint=/login + gcra 1/s only.endpoint=/login";
    let found = sandbox.json(&format!("tune l.csv --policy '{policy}' --holdout 0 --headroom 0"));
    assert_eq!(
        ["limits.0.burst", "limits.1.burst"].map(|path| &found["recommended"][path]),
        [1, 5]
    );
}

#[test]
fn a_bare_tune_of_a_limit_that_delays_also_bounds_the_wait() {
    let found = Sandbox::copy_of("docs/sample")
        .json("tune access.log.gz --policy 'nginx 1/s' --spread none");
    assert!(totals(&found["whole_log"], "wait_max")[0] < 2.1);
}

#[test]
fn tuning_a_pace_ends_with_that_pace() {
    let scenario = "traffic.job = { arrivals = { kind = 'script', at = ['0s'], count = 50 }, pace = { rate = '1/s' } }
        policy.api.limits = [{ algorithm = 'nginx', rate = '10/s' }]";
    let tune = "tune s.toml --vary traffic.job.pace.rate=1/s..30/s --maximize --require 'rejected == 0' --no-files";
    let out = Sandbox::with("s.toml", scenario).run(tune).ends(0).out;
    assert!(
        out.ends_with("The pace to use:\n\n  [traffic.job]\n  pace = { rate = \"10/s\" }\n"),
        "{out}"
    );
    assert!(!out.contains("limit_req"));
}

#[test]
fn a_sweep_marks_the_settings_that_meet_its_expectations() {
    let sweep = "sweep s.toml --policy 'gcra 1/s' --vary burst=3,4 --set \"expect=['rejected == 0']\" --no-files";
    let out = pages().run(sweep).ends(0).out;
    let marks: Vec<_> =
        out.lines().skip(2).take(2).map(|line| line.split(' ').next_back().unwrap()).collect();
    assert_eq!(marks, ["fails", "meets"]);
}

#[test]
fn a_goal_that_cannot_be_searched_is_refused_with_its_cure() {
    let sandbox = pages();
    sandbox.write("tokens.csv", "time,cost\n0.5,1\n0.6,1\n");
    for (arguments, cure) in [
        (
            "tokens.csv --policy 'gcra 1/s key=global' --vary burst=1..5 --require 'clients_rejected == 0'",
            "names no client",
        ),
        ("s.toml --policy 'gcra 1/s' --policy 'gcra 2/s'", "keep one policy"),
        ("s.toml --policy none", "--vary burst=1..100"),
        ("s.toml --maximize", "--vary scale=1..20"),
        ("s.toml --holdout 25%", "--runs 10"),
        ("s.toml --for apache", "nginx"),
        (
            "s.toml --policy 'gcra 1/s' --vary key=ip,global --require 'rejected == 0' --headroom 5%",
            "vary a number",
        ),
    ] {
        sandbox.run(&format!("tune {arguments}")).ends(2).says(&[cure]);
    }
}
