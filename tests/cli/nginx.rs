//! `verify` against the log of a real nginx on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::random::Dice;
use crate::sandbox::{Running, Sandbox};

/// A request takes 30 s or more to drain, and the test is over long before, so no decision turns on
/// a millisecond.
const SLOW_ZONES: &str = "
    map $arg_vip $visitor { default $http_x_visitor; yes ''; }
    limit_req_zone $visitor zone=pages:1m rate=1r/m;
    limit_req_zone $server_name zone=site:1m rate=2r/m;";

const LOCATIONS: &str = r"
    limit_req_status 429;
    limit_req zone=pages burst=6 nodelay;
    location / { empty_gif; }
    location /api/ { limit_req zone=pages burst=3 nodelay; limit_req zone=site burst=7 nodelay; empty_gif; }
    location ~ \.css$ { limit_req zone=pages burst=12 nodelay; empty_gif; }
    location = /health { return 200; }";

/// Starts nginx with these lines in `http` and in its server. It logs to timed.jsonl.
fn start(http: &str, server: &str) -> (Sandbox, Running, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path t;"))
        .concat();
    let fields = [
        "msec",
        "request_time",
        "remote_addr",
        "request",
        "status",
        "http_x_visitor",
        "http_x_forwarded_for",
    ];
    let format = fields.map(|name| format!(r#""{name}":"${name}""#)).join(",");
    let sandbox = Sandbox::with("nginx.conf", format!(
        "daemon off; master_process off; pid pid; error_log error.log; events {{}}
        http {{ {temporary} log_format timed escape=json '{{{format}}}'; access_log timed.jsonl timed;
            {http} server {{ listen 127.0.0.1:{port}; server_name shop; {server} }} }}"
    ));
    let nginx = Running(
        Command::new("nginx")
            .args(["-c", "nginx.conf", "-p"])
            .arg(sandbox.path(""))
            .spawn()
            .unwrap(),
    );
    let connect = || TcpStream::connect(("127.0.0.1", port));
    let began = Instant::now();
    while connect().is_err() {
        assert!(began.elapsed() < Duration::from_secs(10), "nginx did not start");
        sleep(Duration::from_millis(20));
    }
    (sandbox, nginx, port)
}

fn send(port: u16, target: &str, headers: &str) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(format!("GET {target} HTTP/1.0\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
    sleep(Duration::from_millis(3));
}

#[test]
#[ignore = "needs nginx"]
fn printed_lines_decide_in_a_live_nginx_as_the_policy_does() {
    let traffic = |port| {
        let mut dice = Dice::new(2);
        for _ in 0..100 {
            let visitor = dice.pick(&["X-Visitor: a", "X-Visitor: b", "X-Other: c"]);
            let headers =
                format!("{visitor}\r\nX-Forwarded-For: 10.0.0.9, 192.0.2.{}", dice.roll(1, 4));
            send(port, dice.pick(&["/a", "//a", "/a?q", "/b"]), &headers);
        }
    };
    let (unlimited, _nginx, port) = start("", "location / { empty_gif; }");
    traffic(port);
    let policy = "--forwarded-for 1 --policy 'p: nginx 1/min burst=3 nodelay key=http_x_visitor,endpoint \
        + nginx 2/min burst=12 nodelay status=429'";
    let goal = "--vary policy.p.limits.0.burst=3,4 --require 'reject_rate < 100%' --no-files";
    let printed = unlimited.run(&format!("tune timed.jsonl {policy} {goal}")).ends(0).out;
    let is_directive = |line: &&str| line.starts_with("limit_req") || line.starts_with("map ");
    let lines: String = printed.lines().map(str::trim).filter(is_directive).collect();

    let (limited, _nginx, port) = start(&lines, "location / { empty_gif; }");
    traffic(port);
    let found = limited.json(&format!("verify timed.jsonl {policy}"));
    assert_eq!([&found["requests"], &found["mismatches"]], [100, 0], "{lines}");
    assert!(limited.read("timed.jsonl").matches(r#""429""#).count() > 20);
}

#[test]
#[ignore = "needs nginx"]
fn verify_agrees_with_a_live_nginx() {
    let (sandbox, _nginx, port) = start(SLOW_ZONES, LOCATIONS);
    let mut dice = Dice::new(1);
    for _ in 0..200 {
        let target = dice.pick(&[
            "/",
            "/api/items",
            "/api/site.css",
            "/health",
            "/api/?vip=yes",
            "//api/../a",
        ]);
        send(port, target, &format!("X-Visitor: v{}", dice.roll(1, 6)));
    }
    let found = sandbox.json("verify timed.jsonl --nginx nginx.conf");
    assert_eq!([&found["requests"], &found["mismatches"]], [200, 0]);
    assert!(sandbox.read("timed.jsonl").matches(r#""429""#).count() > 40);
    sandbox.write("other.conf", sandbox.read("nginx.conf").replace("burst=12", "burst=10"));
    sandbox.run("verify timed.jsonl --nginx other.conf").ends(1);
}
