use super::*;

#[test]
fn a_request_meets_the_first_limit_that_counts_it() {
    let config = load(CONTENT, None).unwrap();
    for (target, expected) in [
        ("/a.css", None),
        ("/x", Some(460)),
        ("/", Some(460)),
        ("/own/x?k=1", Some(461)),
        ("/own/x", Some(464)),
        ("/own/a.css", None),
        ("/named/a.css", None),
        ("/named/x", Some(464)),
        ("/page/a.css", None),
        ("/page/x", Some(464)),
        ("/spa/x", None),
        ("/test/a.css", None),
        ("/test/x", Some(462)),
        ("/set/a.css", None),
        ("/except/x", None),
    ] {
        assert_eq!(status(&config, &get(target)), expected, "{target}");
    }
    assert_eq!(
        status(&config, &[(Field::Endpoint, "/except/"), (Field::Method, "PUT")]),
        Some(463)
    );
}

#[test]
fn the_user_says_which_paths_are_files() {
    let text = format!(
        "{ZONES} location / {{ try_files $uri @app; }} location @app {{ limit_req zone=a; }}"
    );
    let options =
        ReadOptions { static_files: Some(vec!["/media/*".into()]), ..ReadOptions::default() };
    let config = load_with(text, &options).unwrap();
    assert_eq!(["/media/x", "/a.css"].map(|path| zones(&config, &get(path))), ["", "a"]);
    assert!(
        config.summary.last().unwrap().starts_with("paths like /media/* are taken to be the files")
    );
    let plain =
        with_zones("location /x { limit_req zone=a; } location / { try_files $uri /index.html; }");
    assert!(!plain.summary.concat().contains("files on disk"));
}

#[test]
fn each_limiter_counts_a_request_once() {
    let config = with_zones(
        "limit_conn_zone all zone=c:1m; limit_conn_zone all zone=d:1m;
         location / { limit_conn c 1; try_files $uri /i.php; }
         location ~ php$ { limit_conn d 1; limit_req zone=a; }",
    );
    assert_eq!(
        ["/x", "/i.php", "/a.css"].map(|path| zones(&config, &get(path))),
        ["ca", "ad", "c"]
    );
}

#[test]
fn the_logged_status_shows_an_error_page() {
    let config =
        with_zones("error_page 404 /404.html; location /s/ {} location / { limit_req zone=a; }");
    let met = |status| zones(&config, &[(Field::Endpoint, "/s/a.css"), (Field::Status, status)]);
    assert_eq!([met("200"), met("404")], ["", "a"]);
    assert_eq!(needed(&config), [Field::Ip, Field::Endpoint]);
}
