use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};

use super::Playground;
use crate::limiter::Algorithm;
use crate::scenario::EXAMPLES;

const BURST: &str =
    "traffic.app.arrivals = { kind = 'script', at = ['0s', '100ms'], count = 15 }\n";

fn call(playground: &Playground, call: &Value) -> Value {
    serde_json::from_str(&playground.respond(&call.to_string(), &AtomicBool::new(false))).unwrap()
}

fn run_in(playground: &Playground, text: &str, changes: &[(&str, &str)]) -> Value {
    call(playground, &json!({ "call": "run", "text": text, "changes": changes }))
}

fn run(text: &str, changes: &[(&str, &str)]) -> Value {
    run_in(&Playground::default(), text, changes)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn controls(reply: &Value) -> impl Iterator<Item = &Value> {
    items(&reply["sections"]).iter().flat_map(|section| items(&section["controls"]))
}

fn control<'a>(reply: &'a Value, path: &str) -> &'a Value {
    controls(reply)
        .find(|control| control["path"] == path)
        .unwrap_or_else(|| panic!("no {path} in {reply}"))
}

/// Adds the files, and gives the scenario that the page would then show.
fn drop_files(playground: &mut Playground, current: &str, files: &[(&str, &str)]) -> String {
    for (name, content) in files {
        playground.add_file(name, content.as_bytes().to_vec()).unwrap();
    }
    let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
    text(&call(playground, &json!({ "call": "open", "text": current, "names": names }))["text"])
        .to_owned()
}

#[test]
fn every_lesson_has_an_answer_figures_attempts_and_a_live_mode() {
    for lesson in EXAMPLES {
        let reply = run(lesson.text, &[]);
        assert!(reply["answer"].is_string(), "{}", lesson.name);
        assert!(
            !items(&reply["outcome"]["figures"]).is_empty(),
            "{}: {}",
            lesson.name,
            reply["error"]
        );
        assert!(!items(&reply["outcome"]["attempts"]["marks"]).is_empty(), "{}", lesson.name);

        let live = |clicks: Value| {
            let asked = json!({ "call": "live", "text": lesson.text, "clicks": clicks, "now_ms": 900, "path": "/" });
            call(&Playground::default(), &asked)
        };
        let reply = live(json!([{ "group": live(json!([]))["groups"][0], "at_ms": 250 }]));
        assert!(reply["cards"][0]["last"].is_object(), "{}: {reply}", lesson.name);
        let script = crate::Scenario::from_toml(text(&reply["script"])).unwrap().run().unwrap();
        assert_eq!(script.rows()[0].value(&crate::Metric::Requests), Some(1.0), "{}", lesson.name);
    }
}

/// Writing what the controls show must change nothing, or they show something that is not in use.
#[test]
fn the_controls_show_the_defaults_that_are_used() {
    let limits = Algorithm::NAMES.iter().filter(|name| !["concurrency", "quota"].contains(name));
    let limits = limits
        .map(|name| format!("{BURST}policy.p.limits = [{{ algorithm = '{name}', rate = '7/s' }}]"));
    let retries = format!(
        "{BURST}traffic.app.retry.attempts = 4\npolicy.p.limits = [{{ algorithm = 'gcra', rate = '1/s' }}]"
    );
    for scenario in limits.chain([retries]) {
        let before = run(&scenario, &[]);
        let shown: Vec<_> =
            controls(&before).map(|each| (text(&each["path"]), text(&each["value"]))).collect();
        let after = run(&scenario, &shown);
        assert!(before["outcome"].is_object() && before["text"] != after["text"], "{before}");
        assert!(before["outcome"]["attempts"] == after["outcome"]["attempts"], "{}", after["text"]);
    }
}

#[test]
fn a_setting_with_no_control_is_shown_as_a_note() {
    let reply = run(&format!("{BURST}traffic.app.ip = 'nat'\npolicy.p.limits = []"), &[]);
    let notes: Vec<_> = items(&reply["sections"]).iter().map(|section| &section["notes"]).collect();
    assert_eq!(json!(notes), json!([["limits: none"], ["ip: nat; kind: script; at: 0s, 100ms"]]));
}

#[test]
fn a_change_of_algorithm_loses_nothing() {
    let scenario = format!(
        "{BURST}[policy.'a.b'] # mine\nlimits = [{{ algorithm = \"nginx\", rate = '2/s', burst = 5, nodelay = true }}]\n"
    );
    let with = |name| run(&scenario, &[("policy.\"a.b\".limits.0.algorithm", name)]);
    assert!(
        text(&with("sliding-log")["text"])
            .ends_with("[{ algorithm = \"sliding-log\", rate = '2/s' }]\n")
    );
    assert_eq!(with("nginx")["text"], scenario);
}

#[test]
fn a_name_that_spells_the_settings_follows_them() {
    let scenario = format!(
        "expect = ['nginx 2/s burst=5.accepted > 0']\n{BURST}[policy.'nginx 2/s burst=5']\n\
         limits = [{{ algorithm = 'nginx', rate = '2/s', burst = 5 }}]\n[policy.'nginx today']\nlimits = []\n"
    );
    let path = "policy.\"nginx 2/s burst=5\".limits.0.burst";
    let reply = run(&scenario, &[(path, "9")]);
    assert_eq!(control(&reply, path)["value"], "9");
    assert_eq!(
        reply["outcome"]["rejected"]["policies"],
        json!(["nginx 2/s burst=9", "nginx today"])
    );
    assert_eq!(
        reply["outcome"]["figures"][0],
        json!({ "who": "nginx 2/s burst=9", "metric": "accepted", "value": "10" })
    );
    assert!(!text(&reply["text"]).contains("burst=5"));
}

#[test]
fn a_rejection_gives_its_cost_its_reason_and_one_wait() {
    let why = |limit: &str| {
        let reply = run(&format!("{BURST}policy.p.limits = [{{ {limit} }}]"), &[]);
        text(&reply["outcome"]["attempts"]["marks"][29]["story"]["why"]).to_owned()
    };
    assert_eq!(
        why("algorithm = 'token-bucket', rate = '3/2s'"),
        "The limit token-bucket 3/2s rejects it for app-1. The attempt costs 1, and the bucket holds only 0.15. \
         The client is told to wait 1 s."
    );
    assert!(why("algorithm = 'nginx', rate = '2/s'").ends_with(
        "would take the backlog to 1.8, above the 1 allowed. It would pass 400ms later."
    ));
}

#[test]
fn an_error_has_a_line_only_in_the_scenario_and_keeps_its_control() {
    let reply = run(EXAMPLES[0].text, &[("policy.fixed.limits.0.rate", "fast")]);
    assert!(reply["error"]["line"].is_number());
    assert_eq!(control(&reply, "policy.fixed.limits.0.rate")["value"], "fast");

    let mut playground = Playground::default();
    let scenario =
        drop_files(&mut playground, EXAMPLES[0].text, &[("a.conf", "limit_req zone=none;")]);
    let error = &run_in(&playground, &scenario, &[])["error"];
    assert!(text(&error["message"]).contains("a.conf:1") && error["line"].is_null(), "{error}");
}

#[test]
fn a_log_gives_its_own_keys_every_rejected_client_and_the_attempts_of_any() {
    let rows = (0..70_000)
        .map(|row| format!("{}.5,10.0.{}.{}\n", 1_790_000_000 + row / 700, row % 2, row % 250));
    let mut playground = Playground::default();
    let log = format!("time,ip\n{}", rows.collect::<String>());
    let scenario = drop_files(&mut playground, EXAMPLES[0].text, &[("a.csv", &log)]);
    let changes =
        [("policy.policy-1.limits.0.rate", "1/min"), ("policy.policy-1.limits.0.burst", "1")];
    let reply = call(
        &playground,
        &json!({ "call": "run", "text": scenario, "changes": changes, "client": "10.0.1.7" }),
    );
    assert_eq!(
        control(&reply, "policy.policy-1.limits.0.key")["options"],
        json!(["ip", "client", "global"])
    );
    let rows = items(&reply["outcome"]["rejected"]["rows"]);
    assert_eq!((rows.len(), &rows[249][1]), (250, &json!([[278, 280]])));
    assert!(text(&reply["outcome"]["attempts"]["marks"][0]["story"]["what"]).contains("10.0.1.7"));
}

#[test]
fn files_that_are_in_use_keep_the_scenario_and_new_ones_join_it() {
    let log = ("a.csv", "time,ip\n0.5,10.0.0.1\n");
    let config = "limit_conn_zone $binary_remote_addr zone=open:1m;\nserver { limit_conn open 3; }";
    let mut playground = Playground::default();
    let scenario = format!("# mine\n{}", drop_files(&mut playground, "", &[log]));
    assert_eq!(drop_files(&mut playground, &scenario, &[log]), scenario);
    let both = drop_files(&mut playground, &scenario, &[log, ("site", config)]);
    assert_eq!(
        control(&run_in(&playground, &both, &[]), "policy.site.zones.open.max")["value"],
        "3"
    );
}

#[test]
fn a_zone_says_where_it_applies_and_what_a_new_burst_replaces() {
    let config = "limit_req_zone $binary_remote_addr zone=api:1m rate=2r/s;\nserver {\n\
        location /a { limit_req zone=api burst=5; }\nlocation /b { limit_req zone=api burst=20; }\n}";
    let mut playground = Playground::default();
    let scenario = drop_files(
        &mut playground,
        &format!("{BURST}traffic.app.endpoint = '/a'"),
        &[("site", config)],
    );
    let (rate, burst) = ("policy.site.zones.api.rate", "policy.site.zones.api.burst");
    let reply = run_in(&playground, &scenario, &[(burst, "")]);
    assert_eq!(reply["text"], scenario);
    assert_eq!([rate, burst].map(|path| text(&control(&reply, path)["value"])), ["2/s", ""]);
    assert_eq!(
        run_in(&playground, &scenario, &[(burst, "20")])["sections"][0]["notes"],
        json!([
            "It counts by $binary_remote_addr.",
            "It applies to /a, with burst 20 in place of 5.",
            "It applies to /b, with burst 20."
        ])
    );
}
