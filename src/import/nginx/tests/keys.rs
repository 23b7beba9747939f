use super::*;

fn keyed(key: &str, rest: &str) -> ProxyConfig {
    load(format!("limit_req_zone {key} zone=z:1m rate=1r/s; limit_req zone=z; {rest}"), None)
        .unwrap()
}

fn key(config: &ProxyConfig, request: &Fields) -> Option<String> {
    evaluate(&*config.limits[0].key, request)
}

#[test]
fn each_variable_reads_and_needs_one_field() {
    for (variable, field, value, expected) in [
        ("$binary_remote_addr", Field::Ip, "office-3", "office-3"),
        ("x$binary_remote_addr", Field::Ip, "10.0.0.1", "x[10.0.0.1]"),
        ("$remote_user", Field::RemoteUser, "ann", "ann"),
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
        assert_eq!(config.limits[0].key.fields(), needed(&config));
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
        assert_eq!(key(&config, &[(Field::RemoteUser, text)]).as_deref(), Some("yes"), "{pattern}");
    }
}

#[test]
fn an_error_page_is_counted_under_its_own_path() {
    let config = keyed("$request_method$uri", "error_page 404 /e; location /i { internal; }");
    let post = |path| key(&config, &[(Field::Method, "POST"), (Field::Endpoint, path)]).unwrap();
    assert_eq!([post("/x"), post("/i")], ["POST/x", "GET/e"]);
}

#[test]
fn a_key_is_read_where_the_request_is_counted() {
    for (variable, rest, target, expected) in [
        ("$uri", "location / { rewrite ^/a /b break; }", "/a", "/b"),
        ("$arg_k", "rewrite ^/u/(.*) /u?k=$1;", "/u/7?k=1", "7"),
        ("$args", "rewrite ^ /u?k=1?;", "/?old", "k=1"),
        (
            "$k",
            "set $k all; location /a { if ($arg_id ~ ^(..)) { set $k id-$1; } }",
            "/a?id=123",
            "id-12",
        ),
        ("$k", "set $k all; location /a { set $k a; }", "/b", "all"),
        ("$k", "set $j $arg_j; location ~ ^/t/(\\w+) { set $k $1$j; }", "/t/acme/x?j=2", "acme2"),
        ("$k", "map $uri $k { default $uri; } if ($k) { rewrite ^ /b; }", "/a", "/a"),
        ("$server_addr", "listen 192.0.2.1:80;", "/", "192.0.2.1"),
    ] {
        assert_eq!(key(&keyed(variable, rest), &get(target)).as_deref(), Some(expected), "{rest}");
    }
}

#[test]
fn a_trusted_proxy_names_the_client() {
    let rule = "set_real_ip_from 10.0.0.0/8; real_ip_header X-Forwarded-For;";
    for (recursive, peer, listed, expected) in [
        ("off", "10.0.0.1", "192.0.2.1, 10.0.0.2", "10.0.0.2"),
        ("on", "10.0.0.1", "192.0.2.9, 192.0.2.1:80, 10.0.0.2", "192.0.2.1"),
        ("on", "192.0.2.7", "192.0.2.1", "192.0.2.7"),
        ("on", "10.0.0.1", "unknown", "10.0.0.1"),
    ] {
        let config =
            keyed("$binary_remote_addr", &format!("{rule} real_ip_recursive {recursive};"));
        let request = [(Field::Ip, peer), (Field::Header("x-forwarded-for".into()), listed)];
        assert_eq!(key(&config, &request).as_deref(), Some(expected));
        assert_eq!(needed(&config), [Field::Ip]);
    }
}

#[test]
fn a_variable_that_is_logged_is_read_from_the_log() {
    let config = keyed("$ssl_client_s_dn", "log_format main '$remote_addr \"$ssl_client_s_dn\"';");
    assert_eq!(needed(&config), [Field::named("ssl_client_s_dn")]);
}

#[test]
fn values_that_a_map_cannot_tell_apart_share_a_digest() {
    let config = keyed(
        "$k",
        "map $http_user_agent $k { default $binary_remote_addr; ~bot ''; ~^app/(\\d) $1; }",
    );
    let key = &config.limits[0].key;
    assert_eq!(key.fields(), [Field::Ip, Field::UserAgent]);
    let [curl, wget, bot, one, two] =
        ["curl", "wget", "a bot", "app/1", "app/2"].map(|agent| key.digest(1, agent).unwrap());
    assert!(curl == wget && curl != bot && one != two);
    assert_eq!(key.digest(0, "192.0.2.1"), None);
}
