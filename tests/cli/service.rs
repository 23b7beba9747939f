//! Policies and clients on scripted traffic, with results worked out from the manual.

use crate::sandbox::{Record, Sandbox, column};

fn events(group: &str, policy: &str) -> Vec<Record> {
    let scenario = format!("start = '2026-09-19T00:00:00Z'\n[traffic.a]\n{group}");
    Sandbox::with("s.toml", scenario).events(&format!("run s.toml --policy '{policy}'"))
}

fn at(times: &str) -> String {
    format!("arrivals = {{ kind = 'script', at = {:?} }}\n", times.split(' ').collect::<Vec<_>>())
}

#[test]
fn each_header_style_is_as_on_the_wire() {
    for (style, sent) in [
        ("retry-after", "Retry-After: 48"),
        ("retry-after-date", "Retry-After: Sat, 19 Sep 2026 00:01:00 GMT"),
        (
            "x-ratelimit-epoch",
            "X-RateLimit-Limit: 1 | X-RateLimit-Remaining: 0 | X-RateLimit-Used: 1 | X-RateLimit-Reset: 1789776060",
        ),
        (
            "x-ratelimit-iso",
            "X-RateLimit-Limit: 1 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 2026-09-19T00:01:00.000Z | X-RateLimit-Window: 60000",
        ),
        (
            "x-ratelimit-delta",
            "X-RateLimit-Limit: 1 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 48",
        ),
        ("ietf-10", r#"RateLimit-Policy: "api";q=1;w=60 | RateLimit: "api";r=0;t=48"#),
    ] {
        assert_eq!(
            events(&at("0s 12500ms"), &format!("fixed-window 1/min name=api headers={style}"))[1]["headers"],
            sent
        );
    }
}

#[test]
fn only_charging_in_order_keeps_the_charge_of_a_refused_request() {
    let refusers = |charge| {
        let policy = format!(
            "fixed-window 2/min name=minute + fixed-window 1/s name=second charge={charge}"
        );
        column(&events(&at("0s 0s 1s"), &policy), "limit").join(",")
    };
    assert_eq!(refusers("all-or-nothing"), ",second,");
    assert_eq!(refusers("in-order"), ",second,minute");
}

#[test]
fn a_ban_is_not_extended_by_trying_and_doubles_the_next_time() {
    let policy = "fixed-window 1/s ban.after=2 ban.within=1m ban.for=10s ban.factor=2";
    let events = events(&at("0s 0s 0s 9s 10s 10s 10s 29s 30s"), policy);
    assert_eq!(column(&events, "status").join(" "), "200 429 403 403 200 429 403 403 200");
}

#[test]
fn backoff_doubles_up_to_its_cap_and_stops_at_the_deadline() {
    let events = events(
        &(at("0s 0s") + "retry = { attempts = 9, cap = '5s', deadline = '17s' }"),
        "fixed-window 1/h",
    );
    assert_eq!(column(&events[1..], "time"), ["0", "1", "3", "7", "12", "17"]);
}

#[test]
fn a_request_that_a_later_limit_can_never_fit_is_not_retried() {
    let group = at("0s 0s") + "retry = { attempts = 3 }";
    let summary = Sandbox::with("s.toml", format!("[traffic.a]\n{group}"))
        .json("run s.toml --policy 'gcra 1/h + quota total=1'");
    assert_eq!(summary["results"][0]["attempts"], 2);
}

#[test]
fn a_client_that_reads_remaining_holds_its_requests_until_the_reset() {
    let events = events(
        &(at("1s 2s 3s") + "obey = ['remaining']"),
        "fixed-window 2/min headers=x-ratelimit-epoch",
    );
    assert_eq!(column(&events, "time"), ["1", "2", "60"]);
}

#[test]
fn a_pacer_is_each_clients_own_unless_it_has_a_key() {
    let times = |key| {
        let group = format!(
            "{}clients = 2\napi_key = 'k'\npace = {{ rate = '2/s', key = '{key}' }}",
            at("0s 0s")
        );
        column(&events(&group, "none"), "time").join(" ")
    };
    assert_eq!(times("client"), "0 0 0.5 0.5");
    assert_eq!(times("api_key"), "0 0.5 1 1.5");
}

#[test]
fn work_goes_on_after_the_client_gave_up() {
    let group = at("0s 2s 3s") + "timeout = '1s'\n[backend]\nservice = '3s'";
    assert_eq!(
        column(&events(&group, "concurrency max=1"), "reason"),
        ["client timed out", "no free slot", "client timed out"]
    );
}

#[test]
fn replicas_see_a_shared_charge_after_the_sync() {
    let policy = "fixed-window 1/min replicas.count=3 replicas.routing=round-robin replicas.counters=shared replicas.sync=2s";
    assert_eq!(
        column(&events(&at("0s 1s 2s"), policy), "decision"),
        ["accept", "accept", "reject"]
    );
}

#[test]
fn a_prefix_groups_ipv6_addresses() {
    let sandbox = Sandbox::with(
        "l.csv",
        "time,ip\n0.1,2001:db8::1\n0.2,2001:DB8:0:0::2\n0.3,2001:db8:0:1::1\n",
    );
    let events = sandbox.events("run l.csv --policy 'fixed-window 1/min ipv6_prefix=64'");
    assert_eq!(column(&events, "decision"), ["accept", "reject", "accept"]);
    let events = sandbox.events("run l.csv --policy 'express-rate-limit 1/min'");
    assert_eq!(column(&events, "decision"), ["accept", "reject", "reject"]);
}

#[test]
fn one_busy_group_among_quiet_ones_stays_in_order() {
    let quiet = (0..40)
        .map(|name| format!("traffic.q{name}.arrivals = {{ kind = 'poisson', rate = '1/s' }}\n"));
    let scenario = format!(
        "duration = '5s'\ntraffic.busy.arrivals = {{ kind = 'steady', rate = '1000/s' }}\n{}",
        quiet.collect::<String>()
    );
    let events = Sandbox::with("s.toml", scenario).events("run s.toml --policy none");
    assert!(events.iter().map(|event| event["time"].parse::<f64>().unwrap()).is_sorted());
    assert_eq!(events.iter().filter(|event| event["group"] == "busy").count(), 5_000);
}

#[test]
fn a_pause_wastes_none_of_the_pacers_tokens() {
    let group = at("0s 0s 0s")
        + "pace = { rate = '1/10s' }\nretry = { attempts = 2, backoff = 'constant', base = '15s', pause = true }";
    let events = events(&group, "fixed-window 1/25s");
    assert_eq!(column(&events[..4], "time"), ["0", "10", "25", "35"]);
    assert_eq!(column(&events[..4], "request"), ["1", "2", "2", "3"]);
}

#[test]
fn workers_that_never_think_take_turns() {
    let events = events("clients = 3\narrivals = { kind = 'closed', total = 5 }", "none");
    assert_eq!(column(&events, "client"), ["a-1", "a-2", "a-3", "a-1", "a-2"]);
}

#[test]
fn a_drawn_cost_may_be_zero() {
    let events =
        events(&(at("0s") + "clients = 50\ncost = { kind = 'uniform', min = 0, max = 1 }"), "none");
    assert!(column(&events, "cost").contains(&"0"));
}

#[test]
fn urllib3_retries_a_timeout_and_not_a_bare_rejection() {
    let group =
        at("0s 9s") + "retry = { preset = 'urllib3' }\ntimeout = '1s'\n[backend]\nservice = '2s'";
    assert_eq!(
        column(&events(&group, "fixed-window 4/min headers=ietf-10"), "time"),
        ["0", "1", "2", "3", "9"]
    );
}

#[test]
fn a_paced_closed_loop_is_not_taken_for_a_huge_one() {
    let group =
        "until = '1d'\narrivals = { kind = 'closed', think = '1us' }\npace = { rate = '1/h' }";
    assert_eq!(events(group, "none").len(), 25);
}
