//! `ratesim identify`, on logs whose limiter is known.

use std::fmt::Write;

use serde_json::Value;

use crate::sandbox::{Sandbox, records, repository};

/// A small generator of uniform numbers, so that each log is the same on every run.
struct Uniform(u64);

impl Uniform {
    fn next(&mut self) -> f64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// Two accounts behind three addresses, now over `per_second` each and now resting.
fn arrivals(per_second: f64, count: usize) -> Vec<(f64, String)> {
    let (mut random, mut time) = (Uniform(7), 1_790_000_000.0);
    let arrival = |number: usize| {
        let pace = [5.0, 1.5, 9.0, 3.0][number / 100 % 4] * per_second;
        time += -random.next().ln() / pace
            + if number.is_multiple_of(250) { 40.0 / per_second } else { 0.0 };
        (
            time,
            format!("192.0.2.{},user{}", (random.next() * 3.0) as u8, (random.next() * 2.0) as u8),
        )
    };
    (0..count).map(arrival).collect()
}

fn csv(rows: impl Iterator<Item = (f64, String)>, columns: &str) -> String {
    rows.fold(format!("time,{columns}\n"), |mut text, (time, rest)| {
        writeln!(text, "{time:.3},{rest}").unwrap();
        text
    })
}

/// `log.csv` has what the policy decided, with stamps that are up to `jitter` seconds early.
fn logged(policy: &str, per_second: f64, count: usize, jitter: f64) -> Sandbox {
    let arrivals = arrivals(per_second, count);
    let sandbox = Sandbox::with("in.csv", csv(arrivals.iter().cloned(), "ip,account"));
    let (events, mut random) =
        (sandbox.events(&format!("run in.csv --policy '{policy}'")), Uniform(11));
    let rows = arrivals.into_iter().zip(events).map(|((time, who), event)| {
        (
            time - jitter * random.next(),
            format!("{who},{}", if event["decision"] == "reject" { 429 } else { 200 }),
        )
    });
    sandbox.write("log.csv", csv(rows, "ip,account,status"));
    sandbox
}

fn best(found: &Value) -> (&str, u64) {
    let best = &found["candidates"][0];
    (best["policy"].as_str().unwrap(), best["mismatches"].as_u64().unwrap())
}

#[test]
fn odd_settings_and_their_keys_are_worked_out() {
    for (policy, per_second) in [
        ("token-bucket 137/min burst=23", 2.3),
        ("sliding-log 17/7s key=account", 2.4),
        ("fixed-window 29/13s key=global", 1.0),
    ] {
        let found = logged(policy, per_second, 700, 0.0).json("identify log.csv");
        assert_eq!((best(&found), &found["conclusive"]), ((policy, 0), &Value::Bool(true)));
    }
}

#[test]
fn the_true_policy_comes_first_in_a_jittered_log_and_verify_counts_the_same() {
    let policy = "token-bucket 137/min burst=23 key=account";
    let sandbox = logged(policy, 2.3, 700, 0.05);
    let found = sandbox.json("identify log.csv");
    assert_eq!((best(&found).0, &found["conclusive"]), (policy, &Value::Bool(true)));
    let verified =
        sandbox.run(&format!("verify log.csv --policy '{policy}' --format json")).ends(1).json();
    assert_eq!(verified["mismatches"], best(&found).1);
}

#[test]
fn real_limiters_are_named_with_no_mismatch() {
    for (folder, named) in [("nginx", "nginx "), ("haproxy", "haproxy ")] {
        let mut cases: Vec<_> = std::fs::read_dir(repository("tests/data/recordings").join(folder))
            .unwrap()
            .map(|case| case.unwrap().path())
            .collect();
        cases.sort();
        let found =
            Sandbox::new().json(&format!("identify {}", cases[0].join("trace.csv.gz").display()));
        assert!(best(&found).0.starts_with(named) && best(&found).1 == 0, "{found}");
    }
}

#[test]
fn a_client_at_the_safe_pace_is_never_rejected() {
    let policy = "sliding-window 20/10s";
    let sandbox = logged(policy, 2.0, 600, 0.0);
    let interval = sandbox.json("identify log.csv")["safe_interval"].as_f64().unwrap();
    assert!((0.5..0.55).contains(&interval), "{interval}");
    let paced = (0..500)
        .map(|number| (1_790_000_000.123 + f64::from(number) * interval, "192.0.2.1".to_owned()));
    sandbox.write("paced.csv", csv(paced, "ip"));
    let events = sandbox.events(&format!("run paced.csv --policy '{policy}'"));
    assert!(events.len() == 500 && events.iter().all(|event| event["decision"] == "accept"));
}

#[test]
fn random_refusals_are_not_a_rate_limit() {
    let mut random = Uniform(3);
    let rows = arrivals(2.0, 300)
        .into_iter()
        .map(|(time, _)| (time, if random.next() < 0.2 { "429" } else { "200" }.to_owned()));
    let found = Sandbox::with("log.csv", csv(rows, "status"))
        .run("identify log.csv --format json")
        .ends(1)
        .json();
    assert_eq!(
        (&found["conclusion"], &found["conclusive"]),
        (&"random-refusals".into(), &false.into())
    );
}

#[test]
fn a_log_that_settles_little_says_what_traffic_would_settle_more() {
    let burst = |count: u32| {
        (0..count).map(|number| {
            (
                1_790_000_000.0 + f64::from(number) / 100.0,
                if number < 30 { "200" } else { "429" }.to_owned(),
            )
        })
    };
    let run = |count| {
        Sandbox::with("log.csv", csv(burst(count), "status")).run("identify log.csv").ends(0)
    };
    run(30).says(&["too few rejections", "--reject-status"]);
    run(31).says(&["too few rejections", "send a burst"]);
    run(80).says(&[
        "Several different policies",
        "long-run rates are from 0 to",
        "To tell them apart",
    ]);
}

#[test]
fn two_limits_at_once_are_not_passed_off_as_one() {
    let sandbox =
        logged("fixed-window 4/s key=global + sliding-log 40/20s key=global", 1.0, 300, 0.0);
    sandbox
        .run("identify log.csv --key global")
        .ends(1)
        .says(&["No single limit explains the log"]);
}

#[test]
fn a_column_of_the_logs_own_can_be_the_key() {
    let sandbox = logged("fixed-window 9/5s key=account", 1.8, 400, 0.0);
    sandbox.write("own.csv", sandbox.read("log.csv").replacen("account", "shop", 1));
    let candidates = records(&sandbox.run("identify own.csv --key shop --format csv").ends(0).out);
    assert_eq!(candidates[0]["policy"], "fixed-window 9/5s key=shop");
    sandbox.run("identify own.csv --key shops").ends(2).says(&["no field called `shops`"]);
}

#[test]
fn verify_points_here_and_shows_the_requests_that_fill_the_limit() {
    let sandbox = logged("fixed-window 9/5s", 1.8, 400, 0.0);
    sandbox.run("verify log.csv --policy 'token-bucket 1/s'").ends(1).says(&["ratesim identify"]);
    let rejections: String = (10..30).map(|time| format!("{time}.5,a,reject\n")).collect();
    sandbox.write(
        "trace.csv",
        format!("time,ip,decision\n1.5,a,accept\n2.5,a,accept\n{rejections}40.5,a,accept\n"),
    );
    let ran = sandbox
        .run("verify trace.csv --policy 'sliding-log 2/min'")
        .ends(1)
        .says(&["2 accept 1 39s 3 accept 1 38s"]);
    assert!(!ran.out.contains("identify"), "{}", ran.out);
}

#[test]
fn a_concurrency_limit_is_found_from_durations() {
    let (mut random, mut ends) = (Uniform(5), Vec::new());
    let rows = arrivals(2.0, 300).into_iter().map(|(time, _)| {
        let (start, duration) = ((time * 1e3) as u64, (random.next() * 900.0) as u64 + 1);
        ends.retain(|end| *end > start);
        let accepted = ends.len() < 4;
        ends.extend(accepted.then_some(start + duration));
        (start as f64 / 1e3, if accepted { format!("200,{duration}") } else { "429,0".to_owned() })
    });
    let log = csv(rows, "status,duration").replacen("time", "start_time", 1);
    let found = Sandbox::with("log.csv", log).json("identify log.csv --duration-unit ms");
    assert_eq!(best(&found), ("concurrency max=4 key=global", 0));
}
