use super::*;

const SEVERAL: &str = r"server { server_name a.test *.a.test ~^n\d; limit_req zone=a; }
    server { listen 80 default_server; server_name b.test x.a.*; limit_req zone=b; }";

fn picked(text: &str, server: &str) -> Result<NginxConfig, Error> {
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
    assert_refused(Err(config.needs[1].1.clone()), Some(3), "`--server`: a.test:80, b.test:80");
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
    assert_eq!(evaluate(&*config.zones[0].key, &[(Field::Host, "y")]).as_deref(), Some("y"));
}

#[test]
fn ports_that_differ_need_a_pick() {
    let ports =
        "server { listen 80; limit_req zone=a; }\nserver { listen [::]:81; limit_req zone=b; }";
    assert_refused(load(format!("{ZONES}{ports}"), None), Some(3), "`--server`: :80, :81");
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
            with_zones(&format!("{main} {rest}"))
                .understood
                .last()
                .unwrap()
                .starts_with("set aside")
        );
    }
}

#[test]
fn the_picked_name_stands_in_for_a_missing_host() {
    let server = "server { server_name x www.x; limit_req zone=a; if ($host = www.x) { return 301 https://x; } }";
    assert_eq!(needed(&with_zones(server)), [Field::Ip, Field::Host]);
    let config = picked(server, "x").unwrap();
    assert_eq!(needed(&config), [Field::Ip]);
    assert_eq!([zones(&config, &[]), zones(&config, &[(Field::Host, "www.x")])], ["a", ""]);
}
