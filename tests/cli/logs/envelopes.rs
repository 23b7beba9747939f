//! A log inside another format gives the same requests as the bare log.

use serde_json::{Value, json};

use super::{GET, access_log, line};
use crate::sandbox::{Sandbox, column, totals};

const RUN: &str = "run log --policy 'fixed-window 3/min key=ip,endpoint'";

/// Each wraps one line that was written in the second of its own timestamp.
pub const WRAPPERS: [fn(&str) -> String; 8] = [
    |line| format!("{}\n", json!({ "log": format!("{line}\n"), "stream": "stdout" })),
    |line| format!("{}\n", json!({ "textPayload": line, "severity": "INFO" })),
    |line| format!("2026-09-21T14:00:00Z stdout F {line}\n"),
    |line| format!("Sep 21 14:00:00 web nginx[7]: {line}\n"),
    |line| format!("<190>1 2026-09-21T14:00:00Z web nginx 7 - [meta a=\"b\"] {line}\n"),
    |line| format!("web-1  | {line}\n"),
    |line| format!("2026-09-21T14:00:00Z web/web/0001 {line}\n"),
    |line| format!("2026-09-21T14:00:00Z stdout F {}\n", json!({ "log": line })),
];

fn results(log: &str) -> (Value, Value) {
    let summary = Sandbox::with("log", log).json(RUN);
    (summary["results"].clone(), summary["log"]["ignored"].clone())
}

#[test]
fn every_envelope_gives_the_bare_log_and_counts_the_rest() {
    let log = access_log(4_000);
    let (bare, _) = results(&log);
    let mixed = format!("Starting up\n{log}2026/09/21 14:00:00 [error] 1#1: \"GET / HTTP/1.1\"\n");
    for wrap in WRAPPERS {
        let wrapped: String = mixed.lines().map(wrap).collect();
        assert_eq!(results(&wrapped), (bare.clone(), json!(2)), "{}", wrap("TEXT"));
    }
    let rows =
        mixed.lines().map(|line| format!("1789999200000,\"{}\",web\n", line.replace('"', "\"\"")));
    let export = format!("timestamp,message,logStreamName\n{}", rows.collect::<String>());
    assert_eq!(results(&export), (bare.clone(), json!(2)));
    let events =
        Vec::from_iter(mixed.lines().map(|line| json!({ "timestamp": 1, "message": line })));
    assert_eq!(results(&format!("{:#}", json!({ "events": events }))), (bare, json!(2)));
}

#[test]
fn an_envelope_of_unknown_lines_is_not_taken_for_requests() {
    let log = r#"{"log":"GET|/a|200\n","stream":"stdout","time":"2026-09-21T14:00:00.5Z"}"#;
    Sandbox::with("log", log).run("run log").ends(2).says(&["GET|/a|200", "--log-format"]);
}

#[test]
fn a_collectors_finer_timestamp_is_used_only_if_it_agrees() {
    let times = |stamps: [&str; 2]| {
        let wrap =
            |(second, time)| format!("2026-09-21T{time}Z stdout F {}", line("a", second, GET));
        let log: String = (0..).zip(stamps).map(wrap).collect();
        column(&Sandbox::with("log", log).events("run log --policy none"), "time").join(" ")
    };
    assert_eq!(times(["14:00:00.25", "14:00:01.75"]), "0 1.5");
    assert_eq!(times(["14:07:30.25", "14:07:30.26"]), "0 1");
}

#[test]
fn syslogs_repeats_and_a_runtimes_split_lines_are_put_back() {
    let request = line("192.0.2.1", 0, GET);
    let (request, prefix) = (request.trim_end(), "Sep 21 14:00:00 web");
    let log = format!(
        "{prefix} nginx: {request}\n{prefix} nginx: message repeated 9 times: [ {request}]\n{prefix} last message repeated 5 times\n"
    );
    assert_eq!(totals(&Sandbox::with("log", log).json(RUN), "requests"), [15.0]);
    let (start, end) = request.split_at(25);
    let log =
        format!("2026-09-21T14:00:00Z stdout P {start}\n2026-09-21T14:00:00Z stdout F {end}\n");
    assert_eq!(column(&Sandbox::with("log", log).events(RUN), "key"), ["192.0.2.1 /"]);
}

#[test]
fn a_local_time_takes_the_zone_of_its_syslog_line() {
    let request = |logged: &str, accepted: &str, took: u32| {
        format!(
            "2026-10-25T{logged} lb haproxy[7]: 192.0.2.1:5000 [25/Oct/2026:{accepted}] web app/s1 0/0/0/1/{took} 200 5 - - ---- 1/1/0/0/0 0/0 \"GET / HTTP/1.1\"\n"
        )
    };
    let log = request("02:59:58.1+02:00", "02:59:58.100", 1)
        + &request("02:00:01.1+01:00", "02:59:59.100", 2_000)
        + &request("02:00:02.1+01:00", "02:00:02.100", 1);
    let sandbox = Sandbox::with("log", log);
    assert_eq!(column(&sandbox.events(RUN), "time"), ["0", "1", "4"]);
    assert_eq!(sandbox.json(RUN)["log"]["first"], 1_792_889_998.1);
}

#[test]
fn a_json_document_is_read_however_it_is_laid_out() {
    let record =
        |n: u32| json!({ "time": 1_790_000_000.5 + f64::from(n), "ip": "a", "path": "/]\"}" });
    let records = Vec::from_iter((0..9).map(record));
    let clean = results(&records.iter().map(|record| format!("{record}\n")).collect::<String>());
    let list = json!(records);
    let pretty: String = records.iter().map(|record| format!("{record:#}\n")).collect();
    for log in
        [format!("{list}"), format!("{list:#}"), format!("{}", json!({ "records": list })), pretty]
    {
        assert_eq!(results(&log), clean, "{log}");
    }
    let whole = format!("{list:#}");
    Sandbox::with("log", &whole[..whole.len() / 2]).run(RUN).ends(2).says(&["cut off"]);
}

#[test]
fn a_har_file_may_hold_large_bodies() {
    let entry = |started: &str| {
        json!({
            "startedDateTime": started,
            "time": 900.5,
            "request": { "url": "https://example.com/a?b", "headers": [{ "name": "x-api-key", "value": "k" }] },
            "response": { "status": 200, "content": { "text": "\\\"".repeat(400_000) } },
        })
    };
    let entries = ["2026-09-21T14:13:20.250Z", "2026-09-21T14:13:21.000Z"].map(entry);
    let pages = [json!({ "startedDateTime": "2026-09-21T14:13:00Z" })];
    let sandbox =
        Sandbox::with("log", json!({ "log": { "pages": pages, "entries": entries } }).to_string());
    let events = sandbox.events("run log --policy 'gcra 1/s key=endpoint only.api_key=k'");
    assert_eq!(column(&events, "time"), ["0", "0.75"]);
    assert_eq!(column(&events, "decision"), ["accept", "reject"]);
}
