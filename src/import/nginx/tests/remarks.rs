use super::*;

#[test]
fn each_trap_is_pointed_out_on_its_line() {
    let sound = "limit_req_zone $binary_remote_addr zone=a:1m rate=10r/s; limit_req_status 429;
        limit_req zone=a burst=5 nodelay;\n";
    assert_eq!(load(sound, None).unwrap().traps, []);
    let keyed = |key| {
        format!("limit_req_zone {key} zone=k:1m rate=1r/s; limit_req zone=k burst=1; server {{}}")
    };
    for (text, words) in [
        ("location / { limit_req zone=a; }".to_owned(), "within 100ms of the last"),
        ("location / { limit_req zone=a burst=50; }".to_owned(), "for up to 5s"),
        (
            "location / { limit_req zone=a burst=1; return 200; }".to_owned(),
            "`return` answers before",
        ),
        ("limit_req_dry_run on;".to_owned(), "dry run"),
        ("limit_conn_zone all zone=c:1m;".to_owned(), "`c` limits nothing"),
        ("limit_conn_zone all zone=c:1m; limit_conn c 9;".to_owned(), "limit_conn_status 429"),
        (
            keyed("all").replace(
                "limit_req zone=k burst=1; server {",
                "server { limit_req zone=k burst=1;",
            ),
            "`a` does not apply",
        ),
        (keyed("$server_name"), "its key is empty"),
        (keyed("$http_x_forwarded_for"), "of its own"),
        (keyed("$http_x_api_key"), "skips zone `k`"),
        (keyed("$m") + " map $binary_remote_addr $m { default x; 10.0.0.1 ''; }", "raw bytes"),
    ] {
        let traps = load(format!("{sound}{text}"), None).unwrap().traps;
        let shown: Vec<_> = traps.iter().map(ToString::to_string).collect();
        assert!(
            matches!(&shown[..], [only] if only.contains(words) && only.starts_with("n.conf:3:")),
            "{text}: {shown:?}"
        );
    }
}

#[test]
fn what_may_hide_rejections_makes_a_lower_bound() {
    for (text, expected) in [
        ("limit_req zone=a; location /s { access_log off; }", 1),
        ("limit_req zone=a; access_log a.log combined if=$loggable;", 1),
        ("location /x { limit_req zone=a; } location /s { access_log off; }", 0),
        ("limit_req zone=a; location /s { access_log off; return 204; }", 0),
        ("limit_req zone=a; access_log off; location /s {}", 0),
        ("limit_req zone=a; limit_conn undeclared 1;", 1),
        ("location /auth { limit_req zone=a; } location / { auth_request /auth; }", 1),
    ] {
        assert_eq!(with_zones(text).lower_bounds.len(), expected, "{text}");
    }
}

#[test]
fn the_log_format_in_use_comes_first() {
    let config = with_zones(
        "log_format a '$a'; log_format b escape=json '$b ' '$c'; access_log x b; limit_req zone=a;",
    );
    assert_eq!(config.log_formats, ["$b $c", "$a"]);
}

#[test]
fn a_change_edits_each_line_that_sets_it() {
    let config = with_zones(
        "location /a { limit_req zone=a; } location /b { limit_req zone=a burst=2 nodelay; }",
    );
    let change = LimitChange { rate: "30/min".parse().ok(), burst: Some(9), max: None };
    let edits = config.limits[0].settings.edits(&change);
    let edits: Vec<_> = edits.iter().map(|edit| (edit.at.text(), edit.text.as_str())).collect();
    assert_eq!(
        edits,
        [
            ("rate=1r/s", "rate=30r/m"),
            ("limit_req zone=a", "limit_req zone=a burst=9"),
            ("burst=2", "burst=9")
        ]
    );
}
