//! Each log format, and the ways in which logs come.

pub mod envelopes;
pub mod format_strings;
mod planning;
mod records;

use std::io::Write;

use serde_json::json;

use crate::random::Dice;
use crate::sandbox::{Sandbox, column, totals};

const BY_PATH: &str =
    "--policy 'gcra 1/s key=ip,endpoint only.method=POST only.status=429 only.user_agent=*bot*1'";

/// Each is a POST to /a from 192.0.2.7 by "a bot 1", which arrived at 1790000000.25 and got a 429.
pub const FORMATS: [&str; 19] = [
    r#"192.0.2.7 - - [21/Sep/2026:16:13:21 +0200] "POST /a?b=1 HTTP/1.1" 429 5 "-" "a bot 1" 1790000001.000 0.750"#,
    r#"{"msec":"1790000001.000","request_time":"0.750","remote_addr":"192.0.2.7","request":"POST /a?b HTTP/2.0","status":"429","http_user_agent":"a bot 1"}"#,
    r#"{"level":"info","ts":1790000000.5,"msg":"handled request","request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.7","method":"POST","uri":"/a?b","headers":{"User-Agent":["a bot 1"]}},"duration":0.25,"status":429}"#,
    r#"{"ClientHost":"192.0.2.7","DownstreamStatus":429,"Duration":9000000,"RequestMethod":"POST","RequestPath":"/a","StartUTC":"2026-09-21T14:13:20.25Z","request_User-Agent":"a bot 1","time":"2026-09-21T14:13:29Z"}"#,
    r#"{"ClientIP":"192.0.2.7","ClientRequestMethod":"POST","ClientRequestURI":"/a?b","ClientRequestUserAgent":"a bot 1","EdgeResponseStatus":429,"EdgeStartTimestamp":1790000000250000000}"#,
    r#"{"start_time":"2026-09-21T14:13:20.250Z","method":"POST","path":"/a","response_code":429,"duration":40,"user_agent":"a bot 1","downstream_remote_address":"192.0.2.7:5123"}"#,
    r#"{"httpRequest":{"requestMethod":"POST","requestUrl":"https://example.com/a?b","status":429,"userAgent":"a bot 1","remoteIp":"192.0.2.7"},"timestamp":"2026-09-21T14:13:20.250000Z"}"#,
    r#"https 2026-09-21T14:13:21.000000Z app/lb/1 192.0.2.7:4000 - -1 -1 -1 429 - 20 30 "POST https://example.com:443/a?b HTTP/1.1" "a bot 1" - - - "Root=1" "-" "-" 0 2026-09-21T14:13:20.250000Z "forward" "-" "-""#,
    "#Version: 1.0\n#Fields: date time cs-method cs-uri-stem c-ip cs(User-Agent) sc-status\n2026-09-21 14:13:20.25 POST /a 192.0.2.7 a+bot+1 429",
    r#"[2026-09-21T14:13:20.250Z] "POST /a?b HTTP/1.1" 429 RL 0 18 9 - "203.0.113.1,192.0.2.7" "a bot 1" "id" "example.com" "-""#,
    r#"[2026-09-21T14:13:20.250Z] "POST /a HTTP/2" 429 - via_upstream - "-" 0 5 9 8 "-" "a bot 1" "id" "example.com" "10.0.0.2:80" inbound|80|| 127.0.0.6:1 10.0.0.2:80 192.0.2.7:0 - default"#,
    r#"2026-09-21T14:13:20.250000Z lb 192.0.2.7:4000 10.0.0.1:80 0.00004 9.0 0.00002 429 429 0 5 "POST http://example.com:80/a HTTP/1.1" "a bot 1" - -"#,
    r#"2026-09-21T14:13:21.000000+00:00 heroku[router]: at=info method=POST path="/a?b=1" fwd="203.0.113.1, 192.0.2.7" dyno=web.1 service=750ms status=429 ua="a bot 1""#,
    r#"{"timestamp":1790000000250,"responseCodeSent":429,"httpRequest":{"clientIp":"192.0.2.7","headers":[{"name":"user-agent","value":"a bot 1"}],"uri":"/a","args":"b","httpMethod":"POST"}}"#,
    r#"{"timeStamp":"2026-09-21T14:13:21.00+00:00","operationName":"ApplicationGatewayAccess","properties":{"clientIP":"192.0.2.7","httpMethod":"POST","originalRequestUriWithArgs":"\/a?b","requestUri":"\/c","userAgent":"a bot 1","httpStatus":429,"timeTaken":0.75}}"#,
    r#"{"latencies":{"request":9000},"service":{"created_at":1775984400},"request":{"uri":"/a","method":"POST","headers":{"user-agent":"a bot 1"}},"client_ip":"192.0.2.7","tries":[{"ip":"10.0.0.1"}],"response":{"status":429},"started_at":1790000000250}"#,
    r#"[{"time":1790000000.25,"ip":"192.0.2.7","method":"POST","path":"/a","status":429,"ua":"a bot 1"}]"#,
    "timestamp,client_ip,method,path,status,user_agent\n1790000000250,192.0.2.7,POST,/a,429,a bot 1",
    ",time,ip,method,endpoint,status,user_agent\n7,2026-09-21 14:13:20.250,192.0.2.7,POST,/a,429,a bot 1",
];

#[test]
fn every_format_is_recognised_and_gives_the_same_request() {
    for log in FORMATS {
        let sandbox = Sandbox::with("log", log);
        let run = format!("run log {BY_PATH}");
        sandbox.write("saved", format!("\u{feff}\n{log}\n\n").replace('\n', "\r\n"));
        assert_eq!(sandbox.json(&run), sandbox.json(&format!("run saved {BY_PATH}")), "{log}");
        assert_eq!(sandbox.json(&run)["log"]["first"], 1_790_000_000.25, "{log}");
        assert_eq!(column(&sandbox.events(&run), "key"), ["192.0.2.7 /a"], "{log}");
    }
}

#[test]
fn haproxys_own_messages_are_not_unreadable() {
    let log = "Sep 21 14:13:00 lb haproxy[1]: Proxy web started.\n\
        Sep 21 14:13:21 lb haproxy[1]: 192.0.2.7:4000 [21/Sep/2026:14:13:20.250] web app/one 0/0/1/9/10 200 50 - - ---- 1/1/0/0/0 0/0 \"GET /a HTTP/1.1\"\n";
    let sandbox = Sandbox::with("log", log);
    let run = "run log --policy 'gcra 1/s key=ip,endpoint'";
    assert_eq!(
        sandbox.json(run)["log"],
        json!({ "records": 1, "skipped": 0, "ignored": 1, "first": 1_790_000_000.25, "last": 1_790_000_000.25 })
    );
    assert_eq!(column(&sandbox.events(run), "key"), ["192.0.2.7 /a"]);
}

pub fn line(client: &str, second: u64, rest: &str) -> String {
    format!("{client} - - [21/Sep/2026:14:{:02}:{:02} +0000] {rest}\n", second / 60, second % 60)
}

pub const GET: &str = r#""GET / HTTP/1.1" 200 5 "-" "a browser""#;

/// Several blocks long, with lines out of order and clients of every kind.
pub fn access_log(lines: u64) -> String {
    let mut dice = Dice::new(1);
    let lines = (0..lines).map(|number| {
        let n = dice.roll(0, 40) * dice.roll(0, 40);
        let clients = [
            format!("10.0.{}.{}", n / 256, n % 256),
            format!("host{n}.example"),
            format!("2001:db8::{n}"),
        ];
        line(&clients[n as usize % 3], number / 40 + dice.roll(0, 2), GET)
    });
    lines.collect()
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn packing_rotation_line_ends_and_threads_change_nothing() {
    let log = access_log(12_000);
    let (older, newer) = log.split_at(log[..500_000].rfind('\n').unwrap() + 1);
    let sandbox = Sandbox::with("log", &log);
    sandbox.write("crlf", log.replace('\n', "\r\n"));
    sandbox.write("log.gz", [gzip(older), gzip(newer)].concat());
    sandbox.write("log.zst", zstd::encode_all(log.as_bytes(), 1).unwrap());
    sandbox.write("log.0", newer);
    sandbox.write("log.1.gz", gzip(older));
    sandbox.write("empty", "");
    let policy =
        "--policy 'gcra 5/min replicas.count=2 replicas.routing=sticky + gcra 9/s key=global'";
    let clean = sandbox.json(&format!("run log --jobs 1 {policy}"));
    let distinct: std::collections::BTreeSet<_> =
        log.lines().map(|line| line.split(' ').next()).collect();
    assert_eq!(
        (totals(&clean, "requests"), totals(&clean, "clients")),
        (vec![12_000.0], vec![distinct.len() as f64])
    );
    for input in ["log", "crlf", "log.gz", "log.zst", "empty log.0 log.1.gz"] {
        assert_eq!(sandbox.json(&format!("run {input} --jobs 4 {policy}")), clean, "{input}");
    }
    assert_eq!(
        sandbox
            .shell(&format!("cat log.gz | ratesim run - --format json --no-files {policy}"))
            .json(),
        clean
    );
}

#[test]
fn a_truncated_archive_is_an_error() {
    let log = access_log(6_000);
    for packed in [gzip(&log), zstd::encode_all(log.as_bytes(), 1).unwrap()] {
        for cut in [4, packed.len() / 2] {
            Sandbox::with("log", &packed[..packed.len() - cut])
                .run("run log --policy none")
                .ends(2)
                .says(&["cut off"]);
        }
    }
}

#[test]
fn odd_lines_are_still_requests() {
    let lines = [
        line("192.0.2.1", 0, r#""GET /no-protocol" 200 -"#),
        line(
            "[fe80::1]:443",
            1,
            r#""GET http://example.com/absolute HTTP/1.1" 200 5 "-" "say \"hi\"""#,
        ),
        line("unix:", 2, r#""GET /caf\xC3\xA9 HTTP/1.1" 200 5 "-" "cut off"#),
        line("192.0.2.2, 10.0.0.1", 3, GET),
        line("192.0.2.3", 4, r#""GET /bytes HTTP/1.1" 200 5 "-" "~~""#),
    ];
    let bytes: Vec<u8> =
        lines.concat().bytes().map(|byte| if byte == b'~' { 0xff } else { byte }).collect();
    let events = Sandbox::with("log", bytes)
        .events("run log --policy 'gcra 1/s key=ip,endpoint except.user_agent=x'");
    assert_eq!(
        column(&events, "key"),
        [
            "192.0.2.1 /no-protocol",
            "fe80::1 /absolute",
            "unix: /café",
            "10.0.0.1 /",
            "192.0.2.3 /bytes"
        ]
    );
}

#[test]
fn forwarded_for_counts_from_the_right() {
    let sandbox = Sandbox::with(
        "log",
        line("10.0.0.1", 0, &format!(r#"{GET} "203.0.113.9, 192.0.2.7, 10.0.0.2""#)),
    );
    for (flag, client) in
        [("", "10.0.0.1"), ("--forwarded-for 1", "10.0.0.2"), ("--forwarded-for 2", "192.0.2.7")]
    {
        assert_eq!(sandbox.events(&format!("run log --policy none {flag}"))[0]["client"], client);
    }
}

#[test]
fn unreadable_lines_are_counted_up_to_a_limit() {
    let sandbox = Sandbox::with("log", access_log(200) + "rubbish\n");
    assert_eq!(sandbox.json("run log --policy none")["log"]["skipped"], 1);
    sandbox.run("run log --policy none --max-skipped 0").ends(2).says(&[
        "log:201",
        "rubbish",
        "--max-skipped",
    ]);
}

#[test]
fn whole_second_stamps_are_run_both_ways_and_both_must_hold() {
    let sandbox = Sandbox::with(
        "log",
        (0..400).map(|number| line("192.0.2.7", number / 4, GET)).collect::<String>(),
    );
    let summary = sandbox.json("run log --policy 'gcra 20/s burst=2'");
    assert_eq!(summary["results"][0]["rejected"], 200);
    assert!(summary["results_spread"][0]["rejected"].as_u64().unwrap() < 20);
    let tune = "tune log --policy 'gcra 20/s' --vary burst=1..9 --require 'reject_rate <= 5%'";
    assert_eq!(sandbox.json(tune)["best"]["burst"], 4);
    assert_eq!(sandbox.json(&format!("{tune} --spread random"))["best"]["burst"], 2);
}

#[test]
fn a_log_splits_into_groups_and_mixes_with_made_up_traffic() {
    let sandbox = Sandbox::with(
        "l.csv",
        "time,ip,user_agent,in,out\n0.5,a,a bot,1,2\n1.5,b,human,3,4\n2.5,a,a bot,5,6\n",
    );
    sandbox.write("s.toml", "
        traffic.bots.arrivals = { kind = 'log', files = ['l.csv'], only = { user_agent = ['*bot*'] } }
        traffic.people.arrivals = { kind = 'log', files = ['l.csv'], except = { user_agent = ['*bot*'] } }
        traffic.extra = { ip = 'b', arrivals = { kind = 'script', at = ['1500ms'] } }");
    let events = sandbox
        .events("run s.toml --policy 'fixed-window 1/min counts=requests' --field cost=in+out");
    assert_eq!(column(&events, "group"), ["bots", "people", "extra", "bots"]);
    assert_eq!(column(&events, "cost"), ["3", "7", "1", "11"]);
    assert_eq!(column(&events, "decision"), ["accept", "accept", "reject", "reject"]);
}

#[test]
fn with_no_policy_it_shows_how_hard_clients_push() {
    let sandbox = Sandbox::with(
        "log",
        (0..300).map(|number| line("10.1.2.3", number / 3, GET)).collect::<String>(),
    );
    sandbox.run("run log --no-files").ends(0).says(&[
        "10.1.2.3",
        "3 30 180",
        "ratesim tune log",
        "--forwarded-for",
    ]);
}
