//! Logs that are read by their server's own format string.

use crate::sandbox::{Sandbox, column};

/// In each, 192.0.2.7 sent a POST to /a that arrived at 1790000000.25.
pub const FORMAT_STRINGS: [(&str, &str); 8] = [
    (
        "$time_iso8601|$remote_addr|$request_method|$uri$is_args$args|$status|$msec|$request_time",
        "2026-09-21T14:13:21+00:00|192.0.2.7|POST|/a?b=1|200|1790000001.000|0.750",
    ),
    (
        "$time_local $remote_addr $upstream_addr $request $status ${msec}s $http_user_agent",
        "21/Sep/2026:16:13:20 +0200 192.0.2.7 10.0.0.1:80, 10.0.0.2:80 POST /a HTTP/1.1 200 1790000000.250s a bot 1",
    ),
    (
        r#"log_format own '$msec "$http_user_agent" '  '$remote_addr $request_method $scheme://$host$request_uri';"#,
        r#"1790000000.250 "say \"hi\" " 192.0.2.7 POST https://example.com/a?b"#,
    ),
    (
        r#"{"at":"$msec","who":"$remote_addr","what":"$request"}"#,
        r#"{"at":"1790000000.250","who":"192.0.2.7","what":"POST \/a HTTP\/1.1"}"#,
    ),
    (
        r#"LogFormat "%v:%p %h %l %u [%{%d/%b/%Y:%T}t.%{msec_frac}t %{%z}t] \"%r\" %>s %b %D" timed"#,
        r#"example.com:443 192.0.2.7 - - [21/Sep/2026:16:13:20.250 +0200] "POST /a HTTP/1.1" 200 - 9000000"#,
    ),
    ("%a %{end:usec}t %{ms}T %m %U%q", "192.0.2.7 1790000001000000 750 POST /a?b=1"),
    (
        r#"[%START_TIME%] %DOWNSTREAM_REMOTE_ADDRESS% %DURATION% "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH):64%"\n"#,
        r#"[2026-09-21T14:13:20.250Z] 192.0.2.7:4000 9000 "POST /a?b""#,
    ),
    (
        "$msec\\t$remote_addr\\t$request\\t$status",
        "1790000000.250\t192.0.2.7\tPOST /a HTTP/1.1\t200",
    ),
];

pub fn scenario(format: &str) -> String {
    let format = toml::Value::from(format);
    format!("traffic.log.arrivals = {{ kind = 'log', files = ['log'], log_format = {format} }}")
}

#[test]
fn each_servers_notation_gives_the_same_request() {
    for (format, line) in FORMAT_STRINGS {
        let sandbox = Sandbox::with("log", line);
        sandbox.write("s.toml", scenario(format));
        let run = "run s.toml --policy 'gcra 1/s key=ip,method,endpoint'";
        assert_eq!(sandbox.json(run)["log"]["first"], 1_790_000_000.25, "{format}");
        assert_eq!(column(&sandbox.events(run), "key"), ["192.0.2.7 POST /a"], "{format}");
    }
}

#[test]
fn an_unknown_format_shows_how_to_give_one_and_a_wrong_one_is_refused() {
    let sandbox = Sandbox::with("log", FORMAT_STRINGS[0].1);
    sandbox.run("run log").ends(2).says(&["known format", "--log-format '$time_iso8601"]);
    sandbox
        .run("run log --log-format '$remote_addr [$time_local]'")
        .ends(2)
        .says(&["no line", "log:1"]);
}

#[test]
fn a_configurations_own_formats_are_tried_first() {
    let sandbox =
        Sandbox::with("log", "1790000000.250 10.0.0.1 /a one\n1790000000.251 10.0.0.2 /a one\n");
    sandbox.write(
        "nginx.conf",
        "log_format own '$msec $remote_addr $request_uri $http_x_team';
         limit_req_zone $http_x_team zone=z:1m rate=1r/s;
         server { listen 80; location / { limit_req zone=z; } }",
    );
    assert_eq!(
        column(&sandbox.events("run log --nginx nginx.conf"), "decision"),
        ["accept", "reject"]
    );
}
