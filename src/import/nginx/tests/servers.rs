use super::*;

const SEVERAL: &str = r"server { server_name a.test *.a.test ~^n\d; limit_req zone=a; }
    server { listen 80 default_server; server_name b.test x.a.*; limit_req zone=b; }";

fn picked(text: &str, server: &str) -> Result<ProxyConfig, Error> {
    load(format!("{ZONES}{text}"), Some(server))
}

#[test]
fn the_host_chooses_among_servers_that_differ() {
    let config = with_zones(SEVERAL);
    for (host, zone) in
        [("A.test:80", "a"), ("x.a.test", "a"), ("x.a.org", "b"), ("n1", "a"), ("other", "b")]
    {
        assert_eq!(zones(&config, &[(Field::Host, host)]), zone, "{host}");
    }
    assert_eq!(needed(&config), [Field::Ip, Field::Host]);
    assert_refused(Err(config.needs[1].1.clone()), Some(2), ": a.test:80, b.test:80");
}

#[test]
fn a_pick_takes_all_the_traffic() {
    for pick in ["a.test", "a.test:80", "*.a.test", "www.a.test"] {
        let config = picked(SEVERAL, pick).unwrap();
        assert_eq!(zones(&config, &[(Field::Host, "b.test")]), "a");
        assert_eq!(needed(&config), [Field::Ip]);
    }
    assert_refused(picked(SEVERAL, "b.tset"), None, "did you mean `b.test:80`?");
}

#[test]
fn servers_that_decide_alike_need_no_host_unless_the_key_names_them() {
    let servers =
        "limit_req zone=a; server { server_name x; } server { server_name y; location / {} }";
    assert_eq!(needed(&with_zones(servers)), [Field::Ip]);
    let config =
        load(format!("limit_req_zone $server_name zone=a:1m rate=1r/s; {servers}"), None).unwrap();
    assert_eq!(needed(&config), [Field::Host]);
    assert_eq!(evaluate(&*config.limits[0].key, &[(Field::Host, "y")]).as_deref(), Some("y"));
}

#[test]
fn ports_that_differ_need_a_pick() {
    let ports =
        "server { listen 80; limit_req zone=a; }\nserver { listen [::]:81; limit_req zone=b; }";
    assert_refused(load(format!("{ZONES}{ports}"), None), Some(3), ": :80, :81");
    assert_eq!(zones(&picked(ports, ":81").unwrap(), &[]), "b");
}

#[test]
fn a_port_that_serves_nothing_is_set_aside() {
    let main = "server { listen 443 ssl; server_name x; limit_req zone=a; if ($scheme != \"https\") { return 301 https://x; }";
    for rest in [
        "listen 80; }",
        "} server { if ($host = x) { return 301 https://$host$request_uri; } listen 80; server_name x; return 404; }",
        "} server { rewrite ^(.*)$ https://x$1 permanent; }",
        "} server { location /.well-known/acme-challenge/ { root /w; } location / { return 301 https://x; } }",
        "} server { listen 127.0.0.1:8080; location = /status { stub_status; } }",
    ] {
        for config in [
            with_zones(&format!("{main} {rest}")),
            picked(&format!("{main} {rest}"), ":443").unwrap(),
        ] {
            assert_eq!(
                (zones(&config, &get("/")), needed(&config)),
                ("a".to_owned(), vec![Field::Ip])
            );
        }
        assert!(
            with_zones(&format!("{main} {rest}")).summary.last().unwrap().starts_with("set aside")
        );
    }
}

#[test]
fn the_picked_name_stands_in_for_a_missing_host() {
    let server = "server { server_name x www.x; limit_req zone=a; if ($host = www.x) { return 301 https://x; } }";
    for config in [picked(server, "x").unwrap(), with_zones(&server.replace("x www.x", "www.x x"))]
    {
        assert_eq!(needed(&config), [Field::Ip]);
        assert_eq!([zones(&config, &[]), zones(&config, &[(Field::Host, "www.x")])], ["a", ""]);
    }
    let by_host =
        "limit_req_zone $host zone=h:1m rate=1r/s; server { server_name x y; limit_req zone=h; }";
    assert_eq!(needed(&with_zones(by_host)), [Field::Host]);
}

#[test]
fn the_only_server_with_limits_is_taken() {
    let main = "server { server_name shop; limit_req zone=a; }";
    for other in [
        "server { server_name other; return 301 http://shop; }",
        "server { server_name other; listen 80 default_server; root /w; }",
    ] {
        let config = with_zones(&format!("{other} {main}"));
        assert_eq!(needed(&config), [Field::Ip]);
        assert_eq!([zones(&config, &[]), zones(&config, &[(Field::Host, "other")])], ["a", ""]);
    }
    assert_eq!(zones(&with_zones(&format!("server {{ listen 81; root /w; }} {main}")), &[]), "a");
}

#[test]
fn hosts_choose_among_ports_that_agree_on_each_host() {
    let config = with_zones(
        "server { listen 80; server_name x; return 301 https://x; }
         server { listen 80; server_name y; limit_req zone=b; }
         server { listen 443 ssl; server_name x; limit_req zone=a; }",
    );
    assert_eq!(["x", "y"].map(|host| zones(&config, &[(Field::Host, host)])), ["a", "b"]);
}

#[test]
fn the_redirects_of_another_port_meet_no_limit() {
    let config =
        with_zones("server { return 301 https://x; } server { listen 443 ssl; limit_req zone=a; }");
    let (size, port) = (Field::named("body_bytes_sent"), Field::named("server_port"));
    for (request, expected) in [
        (vec![(Field::Status, "200")], "a"),
        (vec![(Field::Status, "302"), (size.clone(), "145")], "a"),
        (vec![(Field::Status, "301")], ""),
        (vec![(Field::Status, "301"), (size.clone(), "169")], ""),
        (vec![(Field::Status, "301"), (size.clone(), "0")], "a"),
        (vec![(Field::Status, "301"), (port.clone(), "443")], "a"),
        (vec![(Field::Status, "404"), (port.clone(), "80")], ""),
        (vec![(Field::named("scheme"), "http")], ""),
    ] {
        assert_eq!(zones(&config, &request), expected, "{request:?}");
    }
    assert_eq!(needed(&config), [Field::Ip]);
}
