//! The parts of haproxy.cfg that the recorded configurations do not have.

use super::script::Proxy;

const TABLE: &str = "stick-table type ipv6 size 1k store http_req_rate(10s)";
const DENY: &str = "http-request deny deny_status 429 if { sc0_http_req_rate gt 1 }";

fn frontend(lines: &[&str]) -> Proxy {
    Proxy::new(
        "haproxy",
        "haproxy.cfg",
        &format!("frontend web\n  bind :80\n{}\n", lines.join("\n")),
    )
}

#[test]
fn a_table_of_type_ip_never_limits_an_ipv6_client() {
    let proxy = frontend(&[&TABLE.replace("ipv6", "ip"), "http-request track-sc0 src", DENY]);
    assert_eq!(proxy.answers("", "0; 1; 2 ip=2001:db8::1; 3 ip=2001:db8::1"), "+ 429 + +");
}

#[test]
fn a_full_table_drops_its_oldest_key_or_tracks_no_new_one() {
    let requests = "0; 1 ip=192.0.2.2; 2 ip=192.0.2.2; 3";
    for (size, expected) in [("2", "+ + 429 429"), ("1", "+ + 429 +"), ("1 nopurge", "+ + + 429")] {
        let proxy = frontend(&[&TABLE.replace("1k", size), "http-request track-sc0 src", DENY]);
        assert_eq!(proxy.answers("", requests), expected, "size {size}");
    }
}

#[test]
fn rules_on_content_run_before_the_request_is_counted() {
    let reject = "tcp-request content reject if { sc0_http_req_rate gt 1 }";
    let proxy = frontend(&[TABLE, "tcp-request connection track-sc0 src", reject]);
    assert_eq!(proxy.answers("", "0; 1; 2"), "+ + 444");
}

#[test]
fn what_cannot_be_judged_is_left_out_and_said() {
    let table = "stick-table type ip size 1k store conn_cur,conn_rate(10s),http_req_rate(10s)";
    let proxy = frontend(&[
        table,
        "tcp-request connection reject if { src_conn_cur ge 1 } || { src_conn_rate ge 1 }",
        "tcp-request connection track-sc0 src",
        &DENY.replace("gt 1", "gt 2"),
    ]);
    assert_eq!(proxy.answers("", "0; 1; 2"), "+ + 429");
    proxy.run("run", "0; 1").ends(0).says(&["lower bound", "when a connection opens"]);
    let by_port = "0 client_port=1; 1 client_port=1; 2 client_port=2";
    assert_eq!(proxy.answers("", by_port), "+ + 444");
    assert_eq!(proxy.answers("--define new_connection=true", "0; 1"), "+ 444");
}

#[test]
fn only_what_a_decision_depends_on_blocks_and_all_of_that_is_listed() {
    let track = "http-request track-sc0 src";
    let unknown = [
        "http-request deny if { ssl_c_used }",
        "acl office src -f /etc/haproxy/office.lst",
        "http-request allow if office",
    ];
    let after = frontend(&[&[TABLE, track, DENY][..], &unknown].concat());
    assert_eq!(after.answers("", "0; 1"), "+ 429");
    let before = frontend(&[&unknown[..], &[TABLE, track, DENY]].concat());
    let said = ["`ssl_c_used`", "haproxy.cfg:3", "office.lst", "--define office=false"];
    before.run("run", "0").ends(2).says(&said);
    before.sandbox.write("office.lst", "# Ours\n192.0.2.0/31\n");
    let requests = "0; 1; 2 ip=192.0.2.2; 3 ip=192.0.2.2";
    assert_eq!(before.answers("--define ssl_c_used=0", requests), "+ + + 429");
}

#[test]
fn placeholders_and_conditional_blocks_come_from_define() {
    let deny = DENY.replace("gt 1", "gt \"${MOST}\"");
    let proxy =
        frontend(&[TABLE, ".if defined(LIMIT)", "http-request track-sc0 src", ".endif", &deny]);
    proxy.run("run", "0").ends(2).says(&["--define MOST=VALUE"]);
    proxy.run("run --define MOST=2", "0").ends(2).says(&["defined(LIMIT)"]);
    for (is_on, expected) in [("true", "+ + 429"), ("false", "+ + +")] {
        let flags = format!("--define MOST=2 --define 'defined(LIMIT)={is_on}'");
        assert_eq!(proxy.answers(&flags, "0; 1; 2"), expected);
    }
}

#[test]
fn the_log_or_the_user_says_which_frontend_took_a_request() {
    let rules = [TABLE, "http-request track-sc0 src", DENY].join("\n");
    let proxy = frontend(&[&rules, "frontend other", &rules.replace("gt 1", "gt 2")]);
    let logged = "0 frontend=web; 1 frontend=other; 2 frontend=other; 3 frontend=web";
    assert_eq!(proxy.answers("", logged), "+ + + 429");
    proxy.run("run", "0").ends(2).says(&["--server NAME"]);
    assert_eq!(proxy.answers("--server other", "0; 1; 2"), "+ + 429");
}

#[test]
fn a_backend_that_serves_nothing_is_a_refusal() {
    let switch = "use_backend slow if { sc0_http_req_rate gt 1 }";
    let proxy = frontend(&[
        TABLE,
        "http-request track-sc0 src",
        switch,
        "backend slow",
        "http-request tarpit",
    ]);
    assert_eq!(proxy.answers("", "0; 1"), "+ 500");
}

#[test]
fn many_paths_each_with_a_threshold_stay_few_routes() {
    let rule =
        |n| format!("http-request deny if {{ path_beg /{n}/ }} {{ sc0_http_req_rate gt {n} }}");
    let rules = (1..=60).map(rule).collect::<Vec<_>>().join("\n");
    let proxy = frontend(&[TABLE, "http-request track-sc0 src", &rules]);
    assert_eq!(
        proxy.answers("", "0; 1 endpoint=/2/; 2 endpoint=/2/; 3 endpoint=/60/"),
        "+ + 403 +"
    );
}

#[test]
fn a_limit_that_cannot_be_read_is_never_taken_for_a_plain_rule() {
    for lines in [
        "http-request deny if { sc0_http_req_rate,sub(5) gt 0 }",
        "http-request deny if too_fast",
        "http-request set-var(txn.over) int(1) if { sc0_http_req_rate gt 1 }\n\
         http-request deny if { var(txn.over) -m found }",
    ] {
        frontend(&[TABLE, "http-request track-sc0 src", lines]).run("run", "0").ends(2);
    }
}

#[test]
fn a_servers_own_refusal_is_not_taken_for_the_limits() {
    let proxy = frontend(&[TABLE, "http-request track-sc0 src", DENY]);
    proxy.run("verify", "0 status=429 termination_state=----").ends(0);
    proxy.run("verify", "0 status=429 termination_state=PR--").ends(1);
}
