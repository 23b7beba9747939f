//! Presets and library models, against what the real programs were seen to do.

use crate::sandbox::{Sandbox, column, totals};

const ONE_AFTER_ANOTHER: &str = "
[traffic.first]
ip = 'a'
arrivals = { kind = 'script', at = ['0s'] }
[traffic.app]
ip = 'a'
arrivals = { kind = 'script', at = ['1ms'] }
";

fn total(scenario: &str, policy: &str, metric: &str) -> f64 {
    let summary =
        Sandbox::with("s.toml", scenario).json(&format!("run s.toml --policy '{policy}'"));
    totals(&summary, metric)[0]
}

#[test]
fn presets_retry_only_their_methods_and_statuses() {
    let (told, bare) = ("token-bucket 1/s", "limits-fixed-window 1/s");
    for (retry, method, policy, attempts) in [
        ("preset = 'urllib3'", "PUT", told, 2.0),
        ("preset = 'urllib3'", "POST", told, 1.0),
        ("preset = 'urllib3'", "GET", bare, 1.0),
        ("preset = 'urllib3', base = '1s'", "GET", bare, 1.0),
        ("preset = 'urllib3', base = '1s', statuses = [429]", "GET", bare, 2.0),
        ("preset = 'urllib3', methods = ['post']", "POST", told, 2.0),
        ("preset = 'got'", "PATCH", told, 1.0),
        ("preset = 'got'", "GET", bare, 2.0),
        ("preset = 'got'", "GET", "token-bucket 1/s status=413", 2.0),
        ("preset = 'got'", "GET", "governor 1/s status=413", 1.0),
        ("preset = 'openai'", "POST", told, 2.0),
        ("preset = 'openai'", "GET", "haproxy 1/100ms", 1.0),
        ("preset = 'openai'", "GET", "quota total=1", 3.0),
        ("preset = 'curl', attempts = 3", "POST", "nginx 1r/s", 2.0),
        ("preset = 'curl', attempts = 3", "GET", "nginx 1r/s status=444", 1.0),
        ("attempts = 3", "POST", "haproxy 1/100ms", 2.0),
        ("attempts = 3", "GET", "quota total=1", 1.0),
    ] {
        let scenario = format!("{ONE_AFTER_ANOTHER}method = '{method}'\nretry = {{ {retry} }}");
        let made = total(&scenario, policy, "attempts") - 1.0;
        assert_eq!(made, attempts, "{retry} {method} {policy}");
    }
}

#[test]
fn a_preset_reads_the_method_of_each_record_in_a_log_that_has_one() {
    let scenario =
        "[traffic.a]\narrivals = { kind = 'log', files = 'a.csv' }\nretry = { preset = 'got' }";
    for (log, attempts) in [
        ("time,ip,method\n1.5,a,GET\n1.5,a,POST\n9.5,a,POST\n9.5,a,GET\n", 5.0),
        ("time,ip\n1.5,a\n1.5,a\n9.5,a\n9.5,a\n", 6.0),
    ] {
        let sandbox = Sandbox::with("s.toml", scenario);
        sandbox.write("a.csv", log);
        let summary = sandbox.json("run s.toml --policy 'token-bucket 1/s'");
        assert_eq!(totals(&summary, "attempts"), [attempts]);
    }
}

#[test]
fn a_library_sends_the_headers_that_it_sends_by_default() {
    let express =
        "Retry-After: 1 | X-RateLimit-Limit: 1 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1";
    for (algorithm, sent) in
        [("express-rate-limit", express), ("governor", ""), ("limits-moving-window", "")]
    {
        let events = Sandbox::with("s.toml", ONE_AFTER_ANOTHER)
            .events(&format!("run s.toml --policy '{algorithm} 1/s'"));
        assert_eq!(events[1]["headers"], sent);
    }
}

#[test]
fn a_library_counts_requests_without_the_key_together() {
    let scenario = "[traffic.known]\narrivals = { kind = 'script', at = '0s' }
        [traffic.anonymous]\nclients = 2\napi_key = false\narrivals = { kind = 'script', at = '0s', count = 5 }";
    for (policy, rejected) in [
        ("express-rate-limit 3/min key=api_key", 7.0),
        ("go-x-time-rate 3/min key=[\"ip\",\"api_key\"]", 4.0),
        ("express-rate-limit 3/min key=api_key only.api_key=*", 0.0),
        ("haproxy 3/min key=api_key", 0.0),
        ("fixed-window 3/min key=api_key", 0.0),
    ] {
        assert_eq!(total(scenario, policy, "rejected"), rejected, "{policy}");
    }
}

#[test]
fn a_stack_of_libraries_charges_in_order() {
    let scenario =
        "[traffic.a]\narrivals = { kind = 'script', at = ['0s', '1.1s', '2.2s'], count = 5 }";
    for algorithm in
        ["governor", "rate-limiter-flexible", "limits-fixed-window", "limits-moving-window"]
    {
        let policy = format!("{algorithm} 5/min + {algorithm} 2/s key=global");
        assert_eq!(total(scenario, &policy, "accepted"), 2.0, "{algorithm}");
    }
}

#[test]
fn ietf_t_is_the_time_until_more_remains() {
    let scenario = "[traffic.a]\narrivals = { kind = 'script', at = ['0s', '10s', '20s'] }";
    for (policy, sent) in [
        ("token-bucket 3/3m", ["r=2;t=60", "r=1;t=50", "r=0;t=40"]),
        ("sliding-log 3/min", ["r=2;t=60", "r=1;t=50", "r=0;t=40"]),
        ("nginx 2r/m burst=2 nodelay", ["r=2;t=31", "r=1;t=21", "r=0;t=11"]),
    ] {
        let events = Sandbox::with("s.toml", scenario)
            .events(&format!("run s.toml --policy '{policy} headers=ietf-10'"));
        for (headers, end) in column(&events, "headers").into_iter().zip(sent) {
            assert!(headers.ends_with(end), "{policy}: {headers}");
        }
    }
}

#[test]
fn a_month_is_a_calendar_month() {
    let scenario = "start = '2027-12-30T00:00:00Z'\nduration = '100d'
        [traffic.a]\narrivals = { kind = 'steady', rate = '1/d' }";
    let sandbox = Sandbox::with("s.toml", scenario);
    for (rate, days) in
        [("1/month", &[0, 2, 33, 62, 93][..]), ("1/3months", &[0, 2, 93]), ("1/year", &[0, 2])]
    {
        let events = sandbox.events(&format!("run s.toml --policy 'fixed-window {rate}'"));
        let passed = (0..).zip(&events).filter(|(_, event)| event["status"] == "200");
        assert_eq!(passed.map(|(day, _)| day).collect::<Vec<_>>(), days, "{rate}");
    }
    for policy in ["token-bucket 5/month", "fixed-window 5/month anchor=first-request"] {
        sandbox.run(&format!("run s.toml --policy '{policy}'")).ends(2).says(&["5/30d"]);
    }
}
