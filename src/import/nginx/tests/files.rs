use std::fs;

use tempfile::TempDir;

use super::*;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("[copy]").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn read_in(folder: &TempDir, name: &str) -> Result<ProxyConfig, Error> {
    read(&folder.path().join(name), &ReadOptions::default(), &crate::model::Disk)
}

#[test]
fn a_copy_of_an_installed_folder_is_read_from_the_copy() {
    let main = "include /etc/nginx/modules-enabled/*.conf; events {} stream { include gone; server { limit_conn c 1; } }
        http { include /etc/nginx/mime.types; upstream u { server x; } include /etc/nginx/conf.d/*.conf; include sites-enabled/*; }";
    let copy = folder(&[
        ("nginx.conf", main),
        ("conf.d/zones.conf", ZONES),
        ("conf.d/.hidden.conf", "}"),
        ("sites-enabled/x", "server { include snippets/?.conf; include proxy_params; }"),
        ("snippets/2.conf", "limit_req zone=a;"),
        ("snippets/1.conf", "limit_req zone=b;"),
    ]);
    let config = read_in(&copy, "nginx.conf").unwrap();
    assert_eq!((zones(&config, &[]), config.files.len()), ("ba".to_owned(), 5));
}

#[cfg(unix)]
#[test]
fn a_copied_link_is_followed_within_the_copy() {
    let copy =
        folder(&[("nginx.conf", "include on/*;"), ("on/a", ZONES), ("all/x", "limit_req zone=a;")]);
    std::os::unix::fs::symlink("/etc/nginx/all/x", copy.path().join("on/x")).unwrap();
    assert_eq!(zones(&read_in(&copy, "nginx.conf").unwrap(), &[]), "a");
}

#[test]
fn a_site_file_finds_includes_beside_its_folder() {
    let copy = folder(&[("conf.d/x.conf", "include zones; limit_req zone=a;"), ("zones", ZONES)]);
    assert_eq!(zones(&read_in(&copy, "conf.d/x.conf").unwrap(), &[]), "a");
}

#[test]
fn bad_includes_are_refused() {
    for (include, words) in
        [("limits.conf", "could hold limits"), ("*.conf", "includes itself"), ("sub", "not a file")]
    {
        let copy = folder(&[("nginx.conf", &format!("\ninclude {include};")), ("sub/x", "")]);
        assert_refused(read_in(&copy, "nginx.conf"), Some(2), words);
    }
    let many = |name| format!("include {name};").repeat(200);
    let copy = folder(&[("a", &many("b")), ("b", &many("c")), ("c", "")]);
    assert_refused(read_in(&copy, "a"), Some(1), "20,000 files");
    assert_refused(read_in(&copy, "d"), None, "cannot read");
}

#[test]
fn any_editor_gives_the_same_result() {
    let understood = |bytes: Vec<u8>| load(bytes, None).unwrap().summary;
    let windows = format!("\u{feff}{}", ROUTING.replace('\n', "\r\n"));
    let clean = understood(ROUTING.into());
    assert_eq!(understood(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(understood(windows.into()), clean);
    assert_eq!(understood([b"# caf\xe9\n", ROUTING.as_bytes()].concat()), clean);
}

const SITE: &str = "server { location /x { limit_req zone=a; } }";

#[test]
fn a_site_is_read_with_what_nginx_would_read_beside_it() {
    let shared =
        format!("{ZONES} limit_req_status 429; server {{ limit_req zone=b; include gone; }}");
    let main = format!("events {{}} http {{ {shared} include /etc/nginx/sites-enabled/*; }}");
    for (site, other, text) in [
        ("conf.d/site.conf", "conf.d/zones.conf", &shared),
        ("sites-enabled/site", "conf.d/zones.conf", &shared),
        ("sites-enabled/site", "nginx.conf", &main),
        ("sites-available/site", "nginx.conf", &main),
        ("docker/default.conf", "docker/limits.conf", &shared),
        ("docker/default.conf", "docker/nginx.conf", &main),
    ] {
        let copy = folder(&[(site, SITE), (other, text), ("conf.d/snippet.conf", "location / {}")]);
        let config = read_in(&copy, site).unwrap_or_else(|error| panic!("{site} {other}: {error}"));
        assert_eq!([status(&config, &get("/x")), status(&config, &get("/"))], [Some(429), None]);
        assert!(config.summary[0].ends_with(other), "{:?}", config.summary);
    }
}

#[test]
fn another_version_of_the_same_zones_is_not_read() {
    let other = format!("{ZONES} limit_req_status 429;");
    let copy = folder(&[("conf.d/a.conf", &format!("{ZONES}{SITE}")), ("conf.d/b.conf", &other)]);
    assert_eq!(status(&read_in(&copy, "conf.d/a.conf").unwrap(), &get("/x")), Some(503));
}

#[test]
fn a_folder_is_read_whole() {
    let main = format!("http {{ {ZONES} include /etc/nginx/conf.d/*.conf; }}");
    for (name, files) in [
        ("conf.d", [("conf.d/site.conf", SITE), ("conf.d/zones.conf", ZONES)]),
        ("", [("nginx.conf", &main), ("conf.d/site.conf", SITE)]),
        ("", [("nginx.conf", &main), ("default.conf", SITE)]),
        ("conf.d", [("nginx.conf", &main), ("conf.d/site.conf", SITE)]),
    ] {
        assert_eq!(zones(&read_in(&folder(&files), name).unwrap(), &get("/x")), "a");
    }
    assert_refused(read_in(&folder(&[("notes.txt", "")]), ""), None, "no other .conf file");
}

#[test]
fn the_output_of_nginx_dash_t_keeps_its_files_and_lines() {
    let dump = format!(
        "nginx: configuration file /etc/nginx/nginx.conf test is successful\r
# configuration file /etc/nginx/nginx.conf:\r
http {{ include conf.d/*.conf; include /opt/sites/*; include none/*; }}

# configuration file /etc/nginx/conf.d/zones.conf:
\n{ZONES}
# configuration file /opt/sites/x:
{SITE}"
    );
    let config = load(dump, None).unwrap();
    assert_eq!(zones(&config, &get("/x")), "a");
    assert_eq!(config.limits[0].at.position(), "/etc/nginx/conf.d/zones.conf:2");
    assert_eq!(config.summary[0], "no file matches none/*");
}
