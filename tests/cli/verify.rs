//! The models against what real limiters decided.

use crate::logs::line;
use crate::sandbox::{Ran, Sandbox, contents, repository};

#[test]
fn every_recording_is_matched() {
    let recordings = Sandbox::copy_of("tests/data/recordings");
    let files = contents(&repository("tests/data/recordings"));
    let folders: Vec<_> = files.keys().filter_map(|file| file.strip_suffix("policy.txt")).collect();
    assert_eq!(folders.len(), 21);
    for folder in folders {
        let policy = recordings.read(&format!("{folder}policy.txt"));
        let found =
            recordings.json(&format!("verify '{folder}trace.csv.gz' --policy '{}'", policy.trim()));
        assert_eq!([&found["requests"], &found["mismatches"]], [1_500, 0], "{folder}");
    }
}

#[test]
fn a_whole_config_is_matched_until_a_burst_changes() {
    let shop = Sandbox::copy_of("tests/data/shop");
    assert_eq!(shop.json("verify timed.jsonl --nginx nginx.conf")["mismatches"], 0);
    shop.write("nginx.conf", shop.read("nginx.conf").replace("burst=5", "burst=6"));
    shop.run("verify timed.jsonl --nginx nginx.conf").ends(1);
    shop.run("verify timed.jsonl --nginx nginx.conf --max-mismatches 50%").ends(0);
}

#[test]
fn whole_second_stamps_blame_nobody() {
    let shop = Sandbox::copy_of("tests/data/shop");
    shop.run("verify access.log --nginx nginx.conf").ends(2).says(&["236", "log_format", "$msec"]);
}

#[test]
fn one_slip_is_one_mismatch() {
    let log = "time,ip,decision\n0.1,a,accept\n0.2,a,reject\n0.3,a,accept\n0.4,a,reject\n";
    let found = Sandbox::with("l.csv", log)
        .run("verify l.csv --policy 'fixed-window 2/min' --format json")
        .ends(1)
        .json();
    assert_eq!(found["mismatches"], 1);
    let first = &found["first_mismatch"];
    assert_eq!(
        (&first["line"], &first["logged"], &first["simulated"]),
        (&3.into(), &"reject".into(), &"accept".into())
    );
}

/// Each request is a tenth of a second after the last, and gets a status and a `$limit_req_status`.
fn verify_nginx(rules: &str, requests: &[(&str, u16, &str)]) -> Ran {
    let lines = requests.iter().enumerate().map(|(tenth, (request, status, said))| {
        let said = if said.is_empty() { String::new() } else { format!("limit_req_status={said}") };
        line("192.0.2.7", 0, &format!(r#""{request}" {status} 5 "-" "-" msec=1790000000.{tenth}00 request_time=0.000 {said}"#))
    });
    let sandbox = Sandbox::with("log", lines.collect::<String>());
    sandbox.write(
        "nginx.conf",
        format!("limit_req_zone $binary_remote_addr zone=z:1m rate=1r/s; {rules}"),
    );
    sandbox.run("verify log --nginx nginx.conf")
}

const GET: &str = "GET /a HTTP/1.1";

#[test]
fn what_no_limit_saw_is_neither_charged_nor_blamed() {
    let limit = "limit_req zone=z;";
    verify_nginx(
        limit,
        &[(r"\x16\x03\x01", 400, ""), ("", 400, ""), (GET, 200, ""), (GET, 503, "")],
    )
    .ends(0);
    verify_nginx(limit, &[(GET, 400, "-"), (GET, 200, "PASSED")]).ends(0);
    verify_nginx("location / { limit_req zone=z; } location /a { return 503; }", &[(GET, 503, "")])
        .ends(0);
    verify_nginx("location /b { limit_req zone=z; } location /a { }", &[(GET, 503, "")]).ends(1);
    verify_nginx(
        "limit_req zone=z; error_page 503 =429 /slow.html;",
        &[(GET, 200, ""), (GET, 429, "")],
    )
    .ends(0);
}

#[test]
fn dry_runs_and_delays_are_compared_where_the_log_tells_of_them() {
    let dry = [(GET, 200, "PASSED"), (GET, 200, "REJECTED_DRY_RUN")];
    verify_nginx("limit_req zone=z; limit_req_dry_run on;", &dry).ends(0);
    verify_nginx("limit_req zone=z burst=5 nodelay; limit_req_dry_run on;", &dry).ends(1);
    let delayed = [(GET, 200, "PASSED"), (GET, 200, "DELAYED")];
    verify_nginx("limit_req zone=z burst=5;", &delayed).ends(0);
    verify_nginx("limit_req zone=z burst=5 nodelay;", &delayed)
        .ends(1)
        .says(&["accept after a delay"]);
}

#[test]
fn the_ends_of_delayed_replies_blame_nobody() {
    let log = "msec,ip,status\n1790000000.000,a,200\n1790000000.200,a,503\n1790000001.000,a,200\n";
    Sandbox::with("l.csv", log)
        .run("verify l.csv --policy 'nginx 1/s burst=1'")
        .ends(2)
        .says(&["$request_time"]);
}
