use super::*;

fn keyed(key: &str, rest: &str) -> NginxConfig {
    load(format!("limit_req_zone {key} zone=z:1m rate=1r/s; limit_req zone=z; {rest}"), None)
        .unwrap()
}

fn key(config: &NginxConfig, request: &Fields) -> Option<String> {
    evaluate(&*config.zones[0].key, request)
}

#[test]
fn each_variable_reads_and_needs_one_field() {
    for (variable, field, value, expected) in [
        ("$binary_remote_addr", Field::Ip, "office-3", "office-3"),
        ("x$binary_remote_addr", Field::Ip, "10.0.0.1", "x[10.0.0.1]"),
        ("$remote_user", Field::Account, "ann", "ann"),
        ("${Request_Method}s", Field::Method, "GET", "GETs"),
        ("$uri", Field::Endpoint, "/a//%62/./%ff", r"/a/b/\xff"),
        ("$request_uri", Field::Target, "/a//%62?c", "/a//%62?c"),
        ("$arg_id", Field::Target, "/?xid=1&ID=%32&id=3", "%32"),
        ("$host", Field::Host, "Example.COM.:8080", "example.com"),
        ("$http_host", Field::Host, "Example.COM:8080", "Example.COM:8080"),
        ("$http_user_agent", Field::UserAgent, "curl", "curl"),
        ("$http_x_api_key", Field::Header("x-api-key".into()), "k", "k"),
        ("$cookie_id", Field::Header("cookie".into()), "a=1; id=2", "2"),
    ] {
        let config = keyed(variable, "");
        assert_eq!(config.zones[0].key.fields(), needed(&config));
        assert_eq!(needed(&config), std::slice::from_ref(&field));
        assert_eq!(key(&config, &[(field, value)]).as_deref(), Some(expected));
    }
}

#[test]
fn an_empty_key_skips_the_zone() {
    assert_eq!(key(&keyed("$remote_user", ""), &[]), None);
    assert_eq!(key(&keyed("$server_name", "server {}"), &[]), None);
    assert_eq!(key(&keyed("$server_name", ""), &[]).as_deref(), Some("server"));
}

#[test]
fn geo_and_map_pick_the_closest_entry() {
    let config = load(KEYS, None).unwrap();
    for (target, host, start) in [
        ("/a?ip=10.1.2.3", "example.com", "narrow,inner,domain,exact,"),
        ("/a/b?ip=10.1.2.10", "x.api.example.com", "narrow,outer,api,under-b,"),
        ("/b.png?ip=10.2.0.1", "www.example.com", "wide,,domain,,"),
        ("/b?ip=::ffff:10.0.0.1", "www.shop.de", "wide,outer,shop,GET,"),
        ("/b?ip=2001:db8::1", "my.test", "six,,test-my,GET,"),
        ("/b?ip=office-3", "elsewhere", "none,,,GET,"),
    ] {
        let key = key(&config, &[get(target), vec![(Field::Host, host)]].concat()).unwrap();
        assert!(key.starts_with(start), "{key}");
    }
}

#[test]
fn patterns_are_read_as_pcre_reads_them() {
    for (pattern, text) in [
        (r"^\<a\>\_$", "<a>_"),
        ("^[[a&&b]+$", "[&"),
        ("^[][:digit:]]+$", "]1"),
        (r"^(a)\1$", "aa"),
        ("^..$", "é"),
    ] {
        let config = keyed("$m", &format!("map $remote_user $m {{ '~{pattern}' yes; }}"));
        assert_eq!(key(&config, &[(Field::Account, text)]).as_deref(), Some("yes"), "{pattern}");
    }
}

#[test]
fn an_error_page_is_counted_under_its_own_path() {
    let config = keyed("$request_method$uri", "error_page 404 /e; location /i { internal; }");
    let post = |path| key(&config, &[(Field::Method, "POST"), (Field::Endpoint, path)]).unwrap();
    assert_eq!([post("/x"), post("/i")], ["POST/x", "GET/e"]);
}
