//! A log beside its configuration, and lines to paste that are read back.

use crate::sandbox::{Sandbox, column, totals};

const ZONE: &str =
    "limit_req_zone $binary_remote_addr zone=z:1m rate=1r/s; limit_req_status 429;\n";

/// One line each 10 ms in nginx's combined format with times, from `(path, status, seconds)`.
fn log(lines: &[(&str, u16, f64)]) -> String {
    let line = |(index, (path, status, took)): (usize, &(&str, u16, f64))| {
        let end = 1_776_070_800.0 + index as f64 / 100.0 + took;
        format!(
            "192.0.2.1 - - [13/Apr/2026:09:00:00 +0000] \"GET {path} HTTP/1.1\" {status} 169 \"-\" \"-\" \"198.51.100.{index}\" msec={end:.3} request_time={took:.3}\n"
        )
    };
    lines.iter().enumerate().map(line).collect()
}

fn site(config: &str, lines: &[(&str, u16, f64)]) -> Sandbox {
    let sandbox = Sandbox::with("n.conf", format!("{ZONE}{config}"));
    sandbox.write("a.log", log(lines));
    sandbox
}

fn rejected(sandbox: &Sandbox, arguments: &str) -> f64 {
    totals(&sandbox.json(arguments), "rejected")[0]
}

#[test]
fn a_run_says_who_met_each_limit_and_what_the_log_refused() {
    let sandbox = site(
        "limit_req_zone all zone=y:1m rate=1r/s; location /a { limit_req zone=z; } location /b { limit_req zone=y; }",
        &[("/a", 200, 0.0), ("/a", 429, 0.0), ("/a", 200, 0.0), ("/c", 429, 0.0)],
    );
    sandbox.run("run a.log --nginx n.conf --no-files").ends(0).says(&[
        "of 4 requests, 3 met z",
        "no request met `y`",
        "The log has 1 rejection of its own, and `nginx` gives 2.",
    ]);
}

#[test]
fn the_redirects_of_port_80_use_no_burst() {
    let config = "server { return 301 https://x; } server { listen 443 ssl; limit_req zone=z; }";
    let sandbox = site(config, &[("/", 301, 0.0), ("/", 200, 0.0)]);
    assert_eq!(rejected(&sandbox, "run a.log --nginx n.conf"), 0.0);
}

#[test]
fn a_forwarded_address_needs_real_ip() {
    let sandbox = site("server { limit_req zone=z; }", &[("/", 200, 0.0); 3]);
    let run = "run a.log --nginx n.conf --forwarded-for 1";
    sandbox.run(run).ends(2).says(&["no `set_real_ip_from`", "--define set_real_ip_from="]);
    assert_eq!(rejected(&sandbox, &format!("{run} --define set_real_ip_from=")), 0.0);
    assert_eq!(rejected(&sandbox, "run a.log --nginx n.conf"), 2.0);
}

#[test]
fn nothing_vouches_for_a_lower_bound_unless_asked() {
    let sandbox = site(
        "limit_req zone=z burst=1 nodelay; location /s { access_log off; }",
        &[("/", 200, 0.0); 3],
    );
    sandbox.write("s.toml", "expect = ['rejected <= 1']\npolicy.p.nginx = 'n.conf'\ntraffic.a.arrivals = { kind = 'log', files = ['a.log'] }");
    sandbox.run("run s.toml --no-files").ends(0).says(&["a lower bound, because of n.conf:2"]);
    for command in ["check s.toml", "tune s.toml --vary burst=2..9 --no-files"] {
        sandbox.run(command).ends(2).says(&["n.conf:2", "access_log", "--allow-lower-bound"]);
        sandbox.run(&format!("{command} --allow-lower-bound")).ends(0);
    }
}

#[test]
fn connections_are_held_for_the_logged_time() {
    let config = "limit_conn_zone $binary_remote_addr zone=c:1m;
        location / { limit_conn c 2; } location /one { limit_conn c 1; }";
    let lines =
        [("/", 200, 0.035), ("/one", 503, 0.0), ("/", 200, 0.5), ("/", 503, 0.0), ("/", 200, 0.1)];
    let sandbox = site(config, &lines);
    assert_eq!(rejected(&sandbox, "run a.log --nginx n.conf"), 2.0);
    assert_eq!(sandbox.json("verify a.log --nginx n.conf")["mismatches"], 0);
    assert_eq!(column(&sandbox.events("run a.log --nginx n.conf"), "headers"), [""; 5]);
    sandbox.write("b.csv", "time,ip,path\n0.5,192.0.2.1,/one\n0.5,192.0.2.1,/one\n");
    sandbox.run("run b.csv --nginx n.conf --no-files").ends(0).says(&["lower bound", "in flight"]);
    sandbox.write("n.conf", format!("limit_conn_dry_run on; {config}"));
    assert!(
        !sandbox.run("run b.csv --nginx n.conf --no-files").ends(0).err.contains("lower bound")
    );
}

#[test]
fn one_counter_is_shown_as_one_key() {
    let sandbox = Sandbox::with(
        "n.conf",
        "map $remote_addr $k { default everyone; }
        limit_req_zone $k zone=z:1m rate=1r/m; limit_req zone=z;",
    );
    sandbox.write("a.csv", "time,ip\n0.1,192.0.2.1\n0.2,192.0.2.2\n");
    assert_eq!(column(&sandbox.events("run a.csv --nginx n.conf"), "key"), ["everyone"; 2]);
}

#[test]
fn a_dump_is_read_once_from_a_pipe_and_tuned_by_file_and_line() {
    let sandbox = site("", &[("/", 200, 0.0); 4]);
    sandbox.write(
        "dump",
        format!("# configuration file /etc/nginx/nginx.conf:\n{ZONE}limit_req zone=z nodelay;"),
    );
    let tune = "cat dump | ratesim tune a.log --nginx - --vary burst=1..9 --require 'rejected == 0' --no-files";
    sandbox.shell(tune).ends(0).says(&[
        "/etc/nginx/nginx.conf:2 - limit_req zone=z nodelay; + limit_req zone=z nodelay burst=3;",
    ]);
}

#[test]
fn policies_keep_the_order_of_their_flags() {
    let sandbox = site("limit_req zone=z;", &[("/", 200, 0.0); 3]);
    let summary = sandbox.json("run a.log --policy none --nginx n.conf --policy 'gcra 2/s'");
    assert_eq!(totals(&summary, "rejected"), [0.0, 2.0, 1.0]);
}

/// Requests from three clients, some with a user and a key, to paths that nginx would tidy.
fn varied_log() -> String {
    let line = |index: usize| {
        let path = ["/a", "//a", "/%61", "/b?q=1", "/b"][index % 5];
        let (user, key) = (["ann", "", "bob", "ann"][index % 4], ["k1", "k2", ""][index / 2 % 3]);
        format!(
            "{{\"msec\":{}.{:03},\"remote_addr\":\"192.0.2.{}\",\"remote_user\":\"{user}\",\"request_uri\":\"{path}\",\"http_x_api_key\":\"{key}\",\"http_x_forwarded_for\":\"10.0.0.{}, 198.51.100.{}\",\"tenant\":\"t\"}}\n",
            1_790_000_000 + index / 25,
            index % 25 * 40,
            index % 3,
            index % 2,
            index % 7,
        )
    };
    (0..200).map(line).collect()
}

fn tuned(sandbox: &Sandbox, policy: &str, flags: &str) -> String {
    let goal = "--vary policy.p.limits.0.burst=4,5 --require 'reject_rate < 100%' --no-files";
    sandbox.run(&format!("tune a.jsonl --policy 'p: {policy}' {goal} {flags}")).ends(0).out
}

#[test]
fn lines_for_nginx_decide_as_the_policy_did() {
    let sandbox = Sandbox::with("a.jsonl", varied_log());
    for (policy, flags) in [
        ("nginx 2/s burst=4 nodelay status=429", ""),
        ("nginx 30/min burst=4 delay=2 key=global", ""),
        ("nginx 1/s burst=4 key=account", ""),
        ("nginx 1/s burst=4 key=endpoint", ""),
        ("nginx 1/s burst=4 nodelay key=ip,api_key,account", ""),
        ("nginx 1/s burst=4 key=api_key + nginx 3/s burst=1 nodelay", ""),
        ("nginx 1/s burst=4 nodelay", "--forwarded-for 1"),
        ("nginx 1/s burst=4 nodelay", "--forwarded-for 2"),
    ] {
        let out = tuned(&sandbox, policy, flags);
        let lines = out
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("limit_req") || line.starts_with("map "));
        sandbox.write("n.conf", lines.collect::<Vec<_>>().join("\n"));
        let [pasted, simulated] =
            ["--nginx n.conf".to_owned(), format!("--policy '{policy}' {flags}")]
                .map(|source| sandbox.events(&format!("run a.jsonl {source}")));
        for name in ["decision", "delay", "status"] {
            assert_eq!(column(&pasted, name), column(&simulated, name), "{policy}: {name}\n{out}");
        }
        assert!(column(&pasted, "decision").contains(&"reject"), "{policy}");
    }
}

#[test]
fn annotations_decide_as_the_policy_did() {
    let sandbox = Sandbox::with("a.jsonl", varied_log());
    let policy = "nginx 2/s burst=4 nodelay";
    let out = tuned(&sandbox, policy, "--for ingress");
    let lines: Vec<_> =
        out.lines().map(str::trim).filter(|line| line.starts_with("nginx.ingress")).collect();
    let spec = "spec: { rules: [{ http: { paths: [{ path: / }] } }] }";
    sandbox.write(
        "i.yaml",
        format!("kind: Ingress\nmetadata: {{ annotations: {{ {} }} }}\n{spec}", lines.join(", ")),
    );
    let [pasted, simulated] = ["--ingress i.yaml".to_owned(), format!("--policy '{policy}'")]
        .map(|source| sandbox.events(&format!("run a.jsonl {source}")));
    assert_eq!(column(&pasted, "decision"), column(&simulated, "decision"));
    sandbox.run("tune a.jsonl --for ingress --no-files").ends(0).says(&["limit-burst-multiplier"]);
}

#[test]
fn what_a_program_cannot_do_gets_a_reason_and_no_lines() {
    let sandbox = Sandbox::with("a.jsonl", varied_log());
    for (policy, flags, reason) in [
        ("nginx 1/s key=tenant", "", "where a proxy would find `tenant`"),
        ("nginx 1/s key=account", "--field account=tenant", "would find `account`"),
        ("nginx 1/s replicas.count=2 replicas.counters=shared", "", "counts alone"),
        ("nginx 1/s headers=retry-after", "", "`headers`"),
        ("nginx 1/s except.endpoint=/a", "", "`except`"),
        ("token-bucket 1/s", "--for nginx", "not as `token-bucket`"),
        ("nginx 1/s", "--for ingress", "always `nodelay`"),
    ] {
        let out = tuned(&sandbox, policy, flags).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(out.contains(reason) && !out.contains("limit_req_zone"), "{policy}: {out}");
    }
}

#[test]
fn a_zone_is_sized_for_its_keys() {
    let scenario = "traffic.a = { clients = 100000, arrivals = { kind = 'script', at = ['0s'] } }";
    let goal = "--vary burst=1,2 --require 'rejected == 0' --no-files";
    let sandbox = Sandbox::with("s.toml", scenario);
    sandbox
        .run(&format!("tune s.toml --policy 'nginx 1r/m' {goal}"))
        .ends(0)
        .says(&["zone=per_ip:25m"]);
}

#[test]
fn a_zone_that_fills_up_forgets_its_clients() {
    let line =
        |n: usize| format!("{:.4},10.0.{}.{}\n", 1.0 + n as f64 / 5e3, n % 500 / 250, n % 250);
    let sandbox =
        Sandbox::with("a.csv", format!("time,ip\n{}", (0..1_000).map(line).collect::<String>()));
    for (size, expected) in [("32k", 0.0), ("1m", 500.0)] {
        sandbox.write("n.conf", format!("{}limit_req zone=z;", ZONE.replace("1m", size)));
        assert_eq!(rejected(&sandbox, "run a.csv --nginx n.conf"), expected);
    }
}
