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

#[test]
#[ignore = "needs nginx"]
fn verify_agrees_with_a_live_nginx() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path t;"))
        .concat();
    let fields = ["msec", "request_time", "remote_addr", "request", "status", "http_x_visitor"];
    let format = fields.map(|name| format!(r#""{name}":"${name}""#)).join(",");
    let sandbox = Sandbox::with("nginx.conf", format!(
        "daemon off; master_process off; pid pid; error_log error.log; events {{}}
        http {{ {temporary} log_format timed escape=json '{{{format}}}'; access_log timed.jsonl timed;
            {SLOW_ZONES} server {{ listen 127.0.0.1:{port}; server_name shop; {LOCATIONS} }} }}"
    ));
    let _nginx = Running(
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
        let mut stream = connect().unwrap();
        let request = format!("GET {target} HTTP/1.0\r\nX-Visitor: v{}\r\n\r\n", dice.roll(1, 6));
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
        sleep(Duration::from_millis(3));
    }
    let found = sandbox.json("verify timed.jsonl --nginx nginx.conf");
    assert_eq!([&found["requests"], &found["mismatches"]], [200, 0]);
    assert!(sandbox.read("timed.jsonl").matches(r#""429""#).count() > 40);
    sandbox.write("other.conf", sandbox.read("nginx.conf").replace("burst=12", "burst=10"));
    sandbox.run("verify timed.jsonl --nginx other.conf").ends(1);
}
