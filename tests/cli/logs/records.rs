//! Which records count, when they arrived, and whose they are.

use serde_json::json;

use super::{GET, access_log, line};
use crate::sandbox::{Sandbox, column, totals};

const RUN: &str = "run log --policy none";

fn times(log: &str, flags: &str) -> String {
    column(&Sandbox::with("log", log).events(&format!("{RUN} {flags}")), "time").join(" ")
}

#[test]
fn records_that_are_no_request_are_counted_and_left_out() {
    let haproxy = r#"192.0.2.7:40 [21/Sep/2026:14:13:20.250] web web/<NOSRV> -1/-1/-1/-1/9 408 0 - - cR-- 1/1/0/0/0 0/0"#;
    let text = [
        line("a", 0, r#""-" 408 0 "-" "-""#),
        line("::1", 0, r#""OPTIONS * HTTP/1.0" 200 126 "-" "Apache (internal dummy connection)""#),
        "[Mon Sep 21 14:00:00.1 2026] [mpm_event:notice] [pid 1] AH00489: resuming\n".to_owned(),
        "/docker-entrypoint.sh: Configuration complete\n".to_owned(),
        line("a", 1, r#""\x16\x03\x01" 400 150 "-" "-""#),
    ];
    for (log, ignored) in [
        (text.concat(), 4),
        (format!("{haproxy} \"<BADREQ>\"\n{haproxy} \"GET / HTTP/1.1\"\n"), 1),
        (
            "metric_name,timestamp,metric_value\nhttp_reqs,1790000000,1\nvus,1790000000,1\n"
                .to_owned(),
            1,
        ),
        (
            r#"{"type":"Metric","metric":"http_reqs","data":{"name":"http_reqs"}}
            {"type":"Point","metric":"http_reqs","data":{"time":"2026-09-21T14:13:20Z","value":1}}
            {"type":"Point","metric":"vus","data":{"time":"2026-09-21T14:13:20Z","value":1}}"#
                .to_owned(),
            2,
        ),
        (
            r#"{"ClientIP":"a","EdgeStartTimestamp":1790000000,"ParentRayID":"00"}
            {"ClientIP":"a","EdgeStartTimestamp":1790000000,"ParentRayID":"8a1f"}"#
                .to_owned(),
            1,
        ),
        ("ts=1790000000 ip=a path=/\nts=1790000000 ip=a msg=\"cache miss\"\n".to_owned(), 1),
    ] {
        let summary = Sandbox::with("log", &log).json(&format!("{RUN} --max-skipped 0"));
        assert_eq!([&summary["log"]["records"], &summary["log"]["ignored"]], [1, ignored], "{log}");
    }
}

#[test]
fn a_duration_comes_off_only_in_a_unit_that_is_known() {
    let iis = "#Fields: date time c-ip time-taken\n2026-09-21 10:00:00 a 0\n2026-09-21 10:00:40 a 38000\n";
    assert_eq!(times(iis, ""), "0 2");
    let table = "time,ip,latency\n1790000000.5,a,0\n1790000009.5,a,1500\n";
    assert_eq!(times(table, ""), "0 9");
    Sandbox::with("log", table)
        .run(RUN)
        .says(&["`latency` may be a duration", "--field duration=latency"]);
    assert_eq!(times(table, "--duration-unit ms"), "0 7.5");
    assert_eq!(times(table, "--field duration=latency --duration-unit us"), "0 8.9985");
    assert_eq!(times(table, "--field arrival=time --duration-unit ms"), "0 9");
    assert_eq!(
        times(&table.replace("latency", "latency_ms"), "--field duration=latency_ms"),
        "0 7.5"
    );
}

#[test]
fn the_finest_timestamp_of_the_request_is_used() {
    let log = |name: &str, second: u64| {
        format!("time,{name},ip\n1790000000,{second}.25,a\n1790000001,{}.75,a\n", second + 1)
    };
    assert_eq!(times(&log("epoch", 1_790_000_000), ""), "0 1.5");
    assert_eq!(times(&log("created_at", 1_700_000_000), ""), "0 1");
}

#[test]
fn columns_that_come_late_are_read_by_any_number_of_threads() {
    let timed = line("192.0.2.1", 900, &format!("{GET} msec=1790000100.500 request_time=40.000"));
    let json = |row: u32| match row {
        12_345 => format!("{{\"time\":{row}.5,\"ip\":\"a\",\"user_id\":\"late\"}}\n"),
        _ => format!("{{\"time\":{row}.5,\"ip\":\"a\"}}\n"),
    };
    for jobs in [1, 3] {
        let run = format!("{RUN} --jobs {jobs}");
        let summary = Sandbox::with("log", access_log(5_000) + &timed).json(&run);
        assert_eq!(summary["log"]["last"], 1_790_000_060.5);
        let summary = Sandbox::with("log", (0..30_000).map(json).collect::<String>()).json(&run);
        assert_eq!(totals(&summary, "clients"), [2.0]);
    }
}

#[test]
fn only_whole_second_timestamps_are_spread() {
    let timed = |msec: &str| line("b", 0, &format!("{GET} msec=1789999200.{msec}"));
    let log = line("a", 0, GET).repeat(20) + &timed("000") + &timed("500");
    let events = Sandbox::with("log", log).events(&format!("{RUN} --spread random"));
    let of_b =
        events.iter().filter(|event| event["client"] == "b").map(|event| event["time"].clone());
    assert_eq!(Vec::from_iter(of_b), ["0", "0.5"]);
    let all =
        Vec::from_iter(column(&events, "time").iter().map(|time| time.parse::<f64>().unwrap()));
    assert!(all.is_sorted() && all[1] > 0.0, "{all:?}");
}

#[test]
fn a_stray_date_does_not_move_time_zero() {
    for year in ["1970", "2000", "2038"] {
        let stray = line("stray", 0, GET).replace("2026", year);
        let sandbox = Sandbox::with("log", access_log(50) + &stray);
        assert_eq!(
            sandbox.json(RUN)["results"],
            Sandbox::with("log", access_log(50)).json(RUN)["results"]
        );
        sandbox.run(RUN).says(&["left out 1 record", year]);
    }
    let many = line("a", 0, GET).replace("2026", "1970").repeat(5);
    Sandbox::with("log", access_log(50) + &many).run(RUN).ends(2).says(&["5 of 55", "1970"]);
}

#[test]
fn the_order_of_files_changes_no_result() {
    let sandbox = Sandbox::with("a", line("a", 0, GET) + &line("a", 5, GET));
    sandbox.write("b", line("b", 0, GET) + &line("b", 5, GET));
    let events = |files| sandbox.events(&format!("run {files} --policy 'gcra 1/s key=global'"));
    assert_eq!(events("a b"), events("b a"));
}

#[test]
fn a_name_that_failed_to_log_in_is_not_an_account() {
    let attempt = |name: &str, status: &str| {
        line("192.0.2.1", 0, GET).replace("- - ", &format!("- {name} ")).replace("200", status)
    };
    let sandbox = Sandbox::with("log", attempt("guess", "401") + &attempt("alice", "200"));
    assert_eq!(column(&sandbox.events(RUN), "client"), ["192.0.2.1", "alice"]);
    let events = sandbox.events("run log --policy 'gcra 1/s key=remote_user'");
    assert_eq!(column(&events, "key"), ["guess", "alice"]);
}

#[test]
fn the_request_line_beats_a_rewritten_path() {
    let log = json!({ "time": 0.5, "request": "GET /login HTTP/1.1", "uri": "/index.php" });
    let events =
        Sandbox::with("log", log.to_string()).events("run log --policy 'gcra 1/s key=endpoint'");
    assert_eq!(events[0]["key"], "/login");
}

#[test]
fn nothing_about_costs_or_cuts_is_silent() {
    let sandbox = Sandbox::with("log", "time,cost,more\n0.5,900,1\n1.5,,1\n9.5,900,1\n");
    let limited = "run log --policy 'fixed-window 9000/min key=global'";
    sandbox.run(limited).ends(2).says(&["blank in 1 of 3", "--blank-cost"]);
    assert_eq!(
        totals(&sandbox.json(&format!("{limited} --blank-cost 0")), "cost_accepted"),
        [1_800.0]
    );
    sandbox
        .run(&format!("{RUN} --field cost=cost --field cost=more"))
        .ends(2)
        .says(&["cost=cost+more"]);
    sandbox.run(&format!("{RUN} --set duration=5s")).says(&["`duration` leaves out 1 of the 3"]);
}

#[test]
fn it_says_what_it_took_and_what_stood_in_front() {
    let request = |n: u64| line("198.51.100.1", n, &format!("{GET} \"192.0.2.{n}\""));
    let log = (0..8).map(request).collect::<String>().replacen("200", "429", 2);
    let sandbox = Sandbox::with("log", log);
    let reading = "time: `time_local`; client: `remote_addr`; path: `request`";
    sandbox.run("run log --out out").says(&[
        reading,
        "25.0% of the log",
        "--forwarded-for 1",
        "429 to 2 of",
    ]);
    assert!(sandbox.read("out/report.html").contains("remote_addr"));
}

#[test]
fn a_key_sent_as_the_user_name_is_masked_but_still_matches() {
    let key = "madeup_key_Qw7Zr2Lm9Xk4Tb8Vn3Hs6Pd1";
    let sandbox =
        Sandbox::with("log", line("a", 0, GET).replace("- - ", &format!("- {key} ")).repeat(2));
    let events =
        sandbox.events(&format!("run log --policy 'gcra 1/s key=account only.account={key}'"));
    assert_eq!(
        [&events[1]["client"], &events[1]["key"], &events[1]["decision"]],
        ["***6Pd1#1", "***6Pd1#1", "reject"]
    );
}
