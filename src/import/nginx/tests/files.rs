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

fn read_in(folder: &TempDir, name: &str) -> Result<NginxConfig, Error> {
    read(&folder.path().join(name), None)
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
    for (include, words) in [
        ("limits.conf", "could hold limits"),
        ("/etc/nginx/sites-enabled/*", "could hold limits"),
        ("*.conf", "includes itself"),
        ("sub", "not a file"),
    ] {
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
    let understood = |bytes: Vec<u8>| load(bytes, None).unwrap().understood;
    let windows = format!("\u{feff}{}", ROUTING.replace('\n', "\r\n"));
    let clean = understood(ROUTING.into());
    assert_eq!(understood(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(understood(windows.into()), clean);
    assert_eq!(understood([b"# caf\xe9\n", ROUTING.as_bytes()].concat()), clean);
}
