use super::*;

#[test]
fn paths_find_the_location_that_nginx_finds() {
    let config = load(ROUTING, None).unwrap();
    for (target, expected) in [
        ("/", Some(460)),
        ("/ab", Some(461)),
        ("/a?x.php", Some(462)),
        ("/a/b/", Some(463)),
        ("/a/b/c", Some(464)),
        ("/a/b/s.png", Some(472)),
        ("/a/b/x.php", Some(466)),
        ("/a/b/c.png", Some(467)),
        ("/a/b/y.php", Some(470)),
        ("/s/x.php", Some(468)),
        ("/s/x.png", Some(469)),
        ("/c.php", Some(471)),
        ("/x.php%0a", Some(470)),
        ("/c/bb", Some(473)),
        ("/c/ab", Some(460)),
        ("/p/", Some(474)),
        ("/p", None),
        ("/a/p", None),
        ("/r", None),
        ("/i", None),
        ("/%C3%A9", Some(478)),
        ("//x/.././%61", Some(462)),
        ("http://example.com/a", Some(462)),
        ("/..", None),
        ("/%zz", None),
        ("/%00", None),
        ("/s/s", Some(476)),
        ("/b/i/", Some(480)),
        ("/v1/a", Some(462)),
        ("/w/a", Some(476)),
        ("/w/b", Some(477)),
        ("/w/c", None),
        ("/w/s", Some(469)),
        ("/w/php", Some(479)),
        ("/w/?q=1", None),
        ("/w/w", None),
    ] {
        assert_eq!(status(&config, &get(target)), expected, "{target}");
    }
    assert_eq!(status(&config, &[(Field::Endpoint, "/w/"), (Field::Method, "PUT")]), Some(461));
    assert_eq!(status(&config, &[(Field::Endpoint, "/"), (Field::UserAgent, "A-Bot")]), None);
    assert_eq!(status(&config, &[]), None);
}

#[test]
fn each_setting_is_inherited_on_its_own() {
    let config = with_zones(
        "limit_req zone=a; limit_req_status 429;
         server { limit_req_dry_run on;
             location /x { limit_req zone=b burst=5 delay=2; limit_req zone=a burst=9 nodelay;
                 location /x/y { limit_req_dry_run off; limit_req_status 444; } } }",
    );
    let steps = |path| -> Vec<_> {
        let steps = route(&config, &get(path)).steps.iter().map(|step| {
            let limit = &config.limits[step.limit];
            (&*limit.name, limit.settings.burst(step.usage), step.status, step.dry_run)
        });
        steps.collect()
    };
    assert_eq!(steps("/"), [("a", Some(0), Some(429), true)]);
    assert_eq!(steps("/x/y"), [("b", Some(5), Some(444), false), ("a", Some(9), Some(444), false)]);
    assert_eq!(
        config.summary,
        [
            "zone b: 2/min by $binary_remote_addr, with room for 8,095 keys",
            "zone a: 1/s by $binary_remote_addr, with room for 8,095 keys",
            "/x: b burst=5 delay=2, then a burst=9 nodelay (dry run)",
            "/x/y: b burst=5 delay=2, then a burst=9 nodelay (status 444)",
            "other paths: a (dry run)",
        ]
    );
}

#[test]
fn fragments_are_read_and_unused_zones_left_out() {
    for fragment in
        ["limit_req zone=b;", "location / { limit_req zone=b; }", "server { limit_req zone=b; }"]
    {
        let config = with_zones(fragment);
        assert_eq!((zones(&config, &[]), config.limits.len()), ("b".to_owned(), 1));
        assert_eq!(needed(&config), [Field::Ip]);
    }
}

#[test]
fn slashes_can_be_kept() {
    let config = with_zones("merge_slashes off; location /x/y { limit_req zone=a; }");
    assert_eq!([zones(&config, &get("/x/y")), zones(&config, &get("/x//y"))], ["a", ""]);
}

#[test]
fn what_cannot_change_a_decision_is_passed_over() {
    for harmless in [
        "limit_req zone=a; location / { if (!-e $request_filename) { rewrite ^ /i.php last; } } location ~ php {}",
        "location /x { limit_req zone=a; try_files $uri /i.php?$args; } location ~ php { limit_req zone=b; }",
        "location /x { limit_req zone=a; set $up b; if ($up) { add_header A b; } rewrite ^/x(.*) $1 break; }",
        "location /x { limit_req zone=a; } location / { if ($ssl_cipher) { return 403; } try_files $uri $uri/ =404; }",
        "error_page 500 /50x.html; index index.php; location /x { limit_req zone=a; } location ~ \\.php$ {}",
        "location /x { limit_req zone=a; } location ~ ^/(login|xmlrpc)\\.php$ { limit_req zone=b; } index index.php;",
        "limit_req zone=a; limit_conn c 1; limit_conn_dry_run on; real_ip_header X-Forwarded-For;",
        "limit_req zone=a; map $ssl_cipher $unused { default $nothing; } log_by_lua_block { t = { 1 } }",
    ] {
        assert_eq!(zones(&with_zones(harmless), &get("/x")), "a", "{harmless}");
    }
}

#[test]
fn a_long_summary_is_cut_short() {
    let locations = (1..=40).map(|n| format!("location /{n} {{ limit_req zone=a burst={n}; }}"));
    let config = with_zones(&locations.collect::<String>());
    assert_eq!(config.summary[9..], ["and 33 more sets of limits"]);
}

#[test]
fn connections_are_limited_after_requests_and_inherited_on_their_own() {
    let config = with_zones(
        "limit_conn_zone $binary_remote_addr zone=c:1m; limit_conn_zone $server_name zone=d:1m;
         limit_conn c 3; limit_req zone=a; limit_conn_status 429;
         location /x { limit_conn d 1; }",
    );
    assert_eq!([zones(&config, &get("/")), zones(&config, &get("/x"))], ["ac", "ad"]);
    let steps = route(&config, &get("/x")).steps.iter().map(|step| (step.stage, step.status));
    assert_eq!(steps.collect::<Vec<_>>(), [(0, Some(503)), (1, Some(429))]);
}

#[test]
fn many_patterns_keep_their_order() {
    let location = |n| {
        format!(
            "location ~ ^/v{n}(?:/|$) {{ limit_req zone=a; limit_req_status {}; }}",
            400 + n % 99
        )
    };
    let first = "location ~* ^/V299(?!/b) { limit_req zone=b; }";
    let config = with_zones(&format!("{first} {}", (0..300).map(location).collect::<String>()));
    let statuses =
        ["/v7", "/v260/", "/v299/a", "/v299/b", "/v300"].map(|path| status(&config, &get(path)));
    assert_eq!(statuses, [Some(407), Some(462), Some(503), Some(402), None]);
}
