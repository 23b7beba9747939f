use super::*;

#[test]
fn each_refusal_names_its_line() {
    // The line at fault is the last.
    for (text, words) in [
        ("limit_req zone=c;", "declares `c`"),
        ("limit_req zone=a burst=-1;", "whole number"),
        ("limit_req zone=a no_delay;", "write it like"),
        ("limit_req zone=a;\nlimit_req zone=a;", "already uses"),
        ("limit_req zone=a; limit_req_status 200;", "400 to 599"),
        ("limit_req zone=a; limit_req_dry_run yes;", "limit_req_dry_run on;"),
        ("server {} limit_req_zone $uri zone=a:1m rate=1r/s;", "already declared"),
        ("server {} limit_req_zone $uri zone=c:1m rate=0.5r/s;", "30r/m"),
        ("server {} limit_req_zone $uri zone=c:1m rate=1r/h;", "not a rate"),
        ("server {} limit_req_zone $uri zone=c:1k rate=1r/s;", "32k"),
        ("server { limit_req_zone $uri zone=c:1m rate=1r/s; }", "does not allow"),
        ("server { if ($uri) { limit_req zone=a; } }", "does not allow"),
        ("server { locaton / { limit_req zone=a; } }", "did you mean `location`"),
        ("server { \u{a0}limit_req zone=a; }", "retype"),
        ("server { location /a {} location ^~ /a {} }", "already has"),
        ("server { listen 99999; }", "listen 443"),
        ("server {", "never closed"),
        ("}", "closes nothing"),
        ("limit_req zone=a", "never ends"),
        ("limit_req zone=a;;", "no directive"),
        ("root a'b; limit_req zone=a;", "inside a word"),
        ("limit_req zone=a; rewrite_by_lua_block { ngx.exit(403) }", "Lua"),
        ("limit_req zone=a; location ~ ( {}", "regular expression"),
        ("limit_req zone=a; location ~ ^(?!b)(a+)+$ {}", "backtrack"),
    ] {
        assert_refused(load(format!("{ZONES}{text}"), None), Some(1 + text.lines().count()), words);
    }
    assert_refused(
        load(format!("{ZONES}server {{ root /w\nlimit_req zone=a; }}"), None),
        Some(2),
        "end it with `;`",
    );
    assert_refused(load(ZONES, None), None, "no `limit_req`");
}

#[test]
fn keys_that_are_not_modelled_are_refused() {
    for (key, rest, line, words) in [
        ("$geoip_country_code", "", 1, "define.geoip_country_code"),
        ("$k", "set_by_lua_block $k { return 1 }", 2, "define.k"),
        ("$", "", 1, "names no variable"),
        ("$k", "map $k $k {}", 2, "depends on itself"),
        ("$k", "geo $k { proxy 10.0.0.1; }", 2, "define.k"),
        ("$k", "geo $k { 10.0.0/8 1; }", 2, "not an address"),
    ] {
        let text = format!("limit_req_zone {key} zone=z:1m rate=1r/s; limit_req zone=z;\n{rest}");
        assert_refused(load(text, None), Some(line), words);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let maps = |value: fn(usize) -> String| {
        let chain: String =
            (0..40).map(|n| format!("map $uri $m{n} {{ default {}; }}", value(n))).collect();
        format!("{chain} map $uri $m40 {{}} limit_req zone=z; limit_req_zone")
    };
    let zone = "zone=z:1m rate=1r/s;";
    assert_refused(
        load(format!("{} $m0 {zone}", maps(|n| format!("$m{}", n + 1))), None),
        Some(1),
        "chained",
    );
    assert_refused(
        load(format!("{} $m20 {zone}", maps(|n| format!("$m{0}$m{0}", n + 1))), None),
        Some(1),
        "1000 parts",
    );
    assert_refused(load("location / {".repeat(10_000), None), Some(1), "limit of 32");
    let locations: String = (0..5_001).map(|n| format!("location /{n} {{}}")).collect();
    assert_refused(load(format!("server {{ {locations} }}"), None), Some(1), "5000 locations");
    assert_refused(load(vec![b' '; 17 << 20], None), None, "16 MB");
    assert_refused(load(b"s\0e\0", None), None, "not text");
}

#[test]
fn every_blocker_is_listed_in_one_run_and_each_cure_works() {
    let text = "limit_req_zone $tenant$http_x_token zone=a:1m rate=${RATE};
        server { include snippets/ssl.conf; if ($country = xx) { return 403; }
            location /a { limit_req zone=a burst={{ api.burst }}; }
            location /b { limit_req zone=gone; rewrite_by_lua_file x.lua; } }";
    let error = load(text, None).unwrap_err().to_string();
    let values = [
        ("RATE", "5r/s"),
        ("tenant", "$remote_user"),
        ("snippets/ssl.conf", ""),
        ("country", "de"),
        ("api_burst", "7"),
        ("zone_gone", "2r/m"),
        ("rewrite_by_lua", ""),
    ];
    for (name, _) in values {
        assert!(error.contains(&format!("`define.{name} = ")), "{name}: {error}");
    }
    let config = load_with(text, &defining(&values)).unwrap();
    assert_eq!([zones(&config, &get("/a")), zones(&config, &get("/b"))], ["a", "gone"]);
    assert_eq!(config.limits[0].settings.burst(0), Some(7));
}
