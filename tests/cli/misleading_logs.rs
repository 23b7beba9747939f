//! Logs that invite a misreading.

use crate::logs::{GET, access_log, line};
use crate::sandbox::{Sandbox, column, totals};

fn times(log: &str) -> String {
    column(&Sandbox::with("log", log).events("run log --policy none"), "time").join(" ")
}

fn appended(first: &str, second: &str) -> String {
    line("192.0.2.1", 0, &format!("{GET} {first}"))
        + &line("192.0.2.1", 10, &format!("{GET} {second}"))
}

#[test]
fn timings_are_told_from_times_and_from_each_other() {
    assert_eq!(times(&appended("time=0.003", "time=0.005")), "0 10");
    assert_eq!(times(&appended("90 0.001 [web-80] []", "90 3.001 [web-80] []")), "0 7");
    assert_eq!(times("Report\ntime,ip,\"latency, 95th\"\n0.5,a,3\n1.5,a,4\n"), "0 1");
    assert_eq!(times(&appended("rt=1500", "rt=80000")), "0 10");
    assert_eq!(times(&appended("0.400 0.010 1790000000.500", "0.005 - 1790000010.100")), "0 9.995");
    assert_eq!(
        times("time,ip\n2026-09-21 16:13:20.5 +0200 CEST,a\n2026-09-21 14:13:22 +0000 UTC,a\n"),
        "0 1.5"
    );
}

#[test]
fn zeros_after_every_second_are_not_precision() {
    let log =
        |start: u64| (0..120).map(|row| format!("{}.000,a\n", start + row / 4)).collect::<String>();
    let is_spread = |log: String| {
        Sandbox::with("l.csv", format!("time,ip\n{log}")).json("run l.csv --policy none")["results_spread"].is_array()
    };
    assert!(is_spread(log(1_790_000_000)));
    assert!(!is_spread(log(0)));
    assert!(!is_spread(log(1_790_000_000) + "1790000100.250,a\n"));
}

#[test]
fn the_client_is_the_word_that_is_an_address() {
    for who in [
        "192.0.2.7 example.com",
        "example.com:443 192.0.2.7",
        "192.0.2.7 (10.0.0.1)",
        "192.0.2.7 -",
        "10.0.0.1 - [192.0.2.7]",
        "\"192.0.2.7\"",
        "\0\0\x00192.0.2.7",
    ] {
        assert_eq!(
            Sandbox::with("log", line(who, 0, GET)).events("run log --policy none")[0]["client"],
            "192.0.2.7",
            "{who}"
        );
    }
}

#[test]
fn forwarded_for_is_found_or_missed_aloud() {
    let late = access_log(300) + &line("10.0.0.1", 99, &format!(r#"{GET} "192.0.2.7""#));
    for log in [
        appended(r#""-" "-""#, r#""-" "192.0.2.7""#),
        appended(r#""192.0.2.1:5123""#, r#""unknown, 192.0.2.7:5123""#),
        r#"10.0.0.1:40 [21/Sep/2026:14:13:20.250] web app/one 0/0/1/9/10 200 50 - - ---- 1/1/0/0/0 0/0 {198.51.100.9|192.0.2.7|curl} "GET / HTTP/1.1""#.to_owned(),
        late,
    ] {
        let events = Sandbox::with("log", &log).events("run log --policy none --forwarded-for 1");
        assert_eq!(events.last().unwrap()["client"], "192.0.2.7", "{log}");
    }
    Sandbox::with("log", appended(r#""-""#, r#""-""#))
        .run("run log --forwarded-for 1")
        .ends(2)
        .says(&["no request in this log has it"]);
}

#[test]
fn a_json_member_that_comes_late_is_not_ignored() {
    let record = |row: u32| {
        format!(
            "{{\"time\":{row}.5,\"ip\":\"a\"{}}}\n",
            if row < 20_000 { "" } else { ",\"cost\":5" }
        )
    };
    let sandbox = Sandbox::with("log", (0..21_000).map(record).collect::<String>());

    assert_eq!(totals(&sandbox.json("run log --policy none"), "cost_accepted"), [25_000.0]);
    sandbox
        .run("run log --policy none --field cost=cost+tokens")
        .ends(2)
        .says(&["no request in this log has `tokens`"]);
}

#[test]
fn a_servers_own_json_messages_are_not_requests() {
    let log = r#"{"time":0.1,"msg":"password changed","user":"bob"}
        {"time":0.2,"msg":"req","peer":"a"}
        {"time":0.3,"msg":"req","peer":"a","status":502}
        {"time":0.3,"msg":"dial failed","peer":"a","status":502,"logger":"http.log.error.log0"}"#;
    assert_eq!(
        column(&Sandbox::with("log", log).events("run log --policy none --field ip=peer"), "time"),
        ["0", "0.1"]
    );
}

#[test]
fn the_share_of_unreadable_lines_is_of_all_files_together() {
    let sandbox = Sandbox::with("log.1", access_log(400) + "half a li");
    sandbox.write("log", access_log(5) + "half a li");
    assert_eq!(sandbox.json("run log log.1 --policy none")["log"]["skipped"], 2);
    sandbox.run("run log log.1 --policy none --max-skipped 1").ends(2).says(&["2 of 407"]);
}

#[test]
fn the_suggested_limit_counts_what_the_profile_counted() {
    let sandbox = Sandbox::with("l.csv", "time,cost\n0.5,900\n1.5,900\n");
    sandbox
        .run("run l.csv --no-files")
        .says(&["token-bucket 2/min burst=2 key=global counts=requests"]);
}

#[test]
fn a_request_column_does_not_spoil_a_path_column() {
    let events = Sandbox::with("l.csv", "time,request,path\n0.5,req-1,/a\n")
        .events("run l.csv --policy 'gcra 1/s key=endpoint'");
    assert_eq!(events[0]["key"], "/a");
}

#[test]
fn every_file_needs_the_forwarded_column_and_any_text_will_do_in_it() {
    let sandbox = Sandbox::with("a.csv", "time,ip,x_forwarded_for\n0.5,10.0.0.1,a3f9c1\n");
    sandbox.write("b.csv", "time,ip\n1.5,10.0.0.1\n");
    assert_eq!(sandbox.events("run a.csv --policy none --forwarded-for 1")[0]["client"], "a3f9c1");
    sandbox.run("run a.csv b.csv --forwarded-for 1").ends(2).says(&["b.csv:1"]);
}

#[test]
fn a_json_log_may_open_with_messages_alone() {
    let log = "{\"ts\":0.5,\"msg\":\"starting\"}\n".repeat(12_000)
        + "{\"ts\":1.5,\"msg\":\"handled\",\"client_ip\":\"a\"}\n";
    let sandbox = Sandbox::with("log", log);
    assert_eq!(column(&sandbox.events("run log --policy none"), "client"), ["a"]);
}
