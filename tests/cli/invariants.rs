//! What must add up in any scenario.

use crate::random::Dice;
use crate::sandbox::{Record, Sandbox, records};

type Test = fn(&Record) -> bool;

#[test]
fn the_counts_add_up_and_the_events_agree_with_them() {
    for seed in 0..120 {
        let scenario = Dice::new(seed).scenario();
        let sandbox = Sandbox::with("s.toml", &scenario);
        let summary = sandbox.json("run s.toml --events events.csv");
        let events = records(&sandbox.read("events.csv"));
        let rows = summary["results"].as_array().unwrap();
        for row in rows {
            let count = |metric: &str| row[metric].as_u64().unwrap_or(0);
            assert_eq!(count("requests"), count("succeeded") + count("failed"), "{scenario}");
            assert_eq!(count("attempts"), count("accepted") + count("rejected"), "{scenario}");
            let own = events
                .iter()
                .filter(|event| row["traffic"] == "all" || row["traffic"] == event["group"]);
            let tests: [(&str, Test); 6] = [
                ("attempts", |_| true),
                ("accepted", |event| event["decision"] == "accept"),
                ("succeeded", |event| event["status"] == "200"),
                ("banned", |event| event["reason"] == "banned"),
                ("timed_out", |event| event["reason"] == "client timed out"),
                ("delayed", |event| !["", "0"].contains(&event["delay"].as_str())),
            ];
            for (metric, test) in tests {
                assert_eq!(
                    own.clone().filter(|event| test(event)).count() as u64,
                    count(metric),
                    "{metric}\n{scenario}"
                );
            }
        }
        for metric in [
            "requests",
            "attempts",
            "failed",
            "rejected",
            "clients",
            "clients_rejected",
            "cost_accepted",
        ] {
            let sum: u64 = rows[1..].iter().map(|row| row[metric].as_u64().unwrap()).sum();
            assert_eq!(rows[0][metric], sum, "{metric}\n{scenario}");
        }
    }
}

#[test]
fn a_lone_client_that_waits_as_told_is_accepted() {
    let limits = [
        "fixed-window 3/7s",
        "fixed-window 4/5s anchor=first-request",
        "sliding-window 3/4500ms",
        "sliding-log 5/9s",
        "token-bucket 2/7s burst=4",
        "gcra 3/10s refill=step",
        "leaky-bucket 1/3s queue=2",
        "nginx 20r/m burst=2 nodelay",
        "haproxy 4/10s",
        "governor 3/7s",
        "go-x-time-rate 1/3s burst=2",
        "express-rate-limit 3/6s",
        "rate-limiter-flexible 3/5s block=8s",
        "limits-fixed-window 4/6s",
        "limits-moving-window 3/5s",
        "limits-sliding-window 4/7s",
        "sliding-log 4/6s count_rejected",
        "token-bucket 1/2s burst=3 count_rejected",
    ];
    let mut dice = Dice::new(1);
    let mut policies = limits.map(str::to_owned).to_vec();
    for _ in 0..40 {
        let charge = dice.pick(&["all-or-nothing", "in-order"]);
        policies.push(format!(
            "{} + {} + {} charge={charge}",
            dice.pick(&limits),
            dice.pick(&limits),
            dice.pick(&limits)
        ));
    }
    let sandbox = Sandbox::with(
        "s.toml",
        "
        [traffic.lone]
        arrivals = { kind = 'closed', total = 60, think = { kind = 'exponential', mean = '300ms' } }
        retry = { attempts = 2 }
        obey = ['retry-after']",
    );
    for policy in policies {
        let summary = sandbox.json(&format!("run s.toml --policy '{policy} headers=retry-after'"));
        assert_eq!(summary["results"][0]["failed"], 0, "{policy}");
        assert!(summary["results"][0]["rejected"] != 0 || policy.contains("leaky"), "{policy}");
    }
}
