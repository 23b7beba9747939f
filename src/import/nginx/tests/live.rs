//! Compares the reader with a real nginx on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

use super::*;

struct Nginx {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Nginx {
    fn start(http: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::tempdir().unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path t;"));
        let text = format!(
            "daemon off; master_process off; pid pid; error_log log; events {{}} http {{ access_log off; {} {} }}",
            temporary.concat(),
            http.replace("18080", &port.to_string())
        );
        std::fs::write(folder.path().join("nginx.conf"), text).unwrap();
        let process = Command::new("nginx")
            .args(["-c", "nginx.conf", "-p"])
            .arg(folder.path())
            .spawn()
            .unwrap();
        let nginx = Self { process, port, _folder: folder };
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(20));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        };
        assert!((0..500).any(is_up));
        nginx
    }

    fn ask(&self, method: &str, target: &str, host: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let request =
            format!("{method} {target} HTTP/1.0\r\nHost: {host}\r\nCookie: a=1; ID=2\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let reply = String::from_utf8_lossy(&reply);
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs nginx"]
fn nginx_takes_the_same_routes() {
    const PARTS: [&str; 19] = [
        "", "/", "/a", "/b", "/c", "/s", "/p", "/r", "/i", "/w", "/v1", "/x.php", ".png", "/..",
        "/.", "%2f%2E", "%0a", "/%C3%A9", "?q=1",
    ];
    let (nginx, config) = (Nginx::start(ROUTING), load(ROUTING, None).unwrap());
    let targets = PARTS
        .iter()
        .flat_map(|a| PARTS.iter().flat_map(move |b| PARTS.map(|c| format!("{a}{b}{c}"))));
    for target in targets.filter(|target| target.starts_with('/')) {
        for method in ["GET", "POST"] {
            // The zone lets one request through each minute.
            let mut tries = (0..2).map(|_| nginx.ask(method, &target, "x").0);
            let seen = tries.find(|status| (460..490).contains(status));
            let request = [vec![(Field::Method, method)], get(&target)].concat();
            assert_eq!(status(&config, &request), seen, "{method} {target}");
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn nginx_follows_the_same_internal_redirects() {
    const PLACES: [&str; 9] =
        ["", "/own", "/named", "/page", "/spa", "/test", "/set", "/except", "/query"];
    const ENDINGS: [&str; 6] = ["/x", "/x?k=1", "/x?a=1", "/a.css", "/a.css?k=1", "/a.php"];
    let root = tempfile::tempdir().unwrap();
    for place in PLACES {
        let folder = root.path().join(place.trim_start_matches('/'));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("a.css"), "").unwrap();
    }
    for name in ["index.php", "index.html"] {
        std::fs::write(root.path().join(name), "").unwrap();
    }
    let text = CONTENT.replace("/srv/www", root.path().to_str().unwrap());
    let (nginx, config) = (Nginx::start(&text), load(&text, None).unwrap());
    let targets = PLACES.iter().flat_map(|place| ENDINGS.map(|ending| format!("{place}{ending}")));
    for target in targets.chain(["/".to_owned()]) {
        for method in ["GET", "POST"] {
            let mut tries = (0..2).map(|_| nginx.ask(method, &target, "x").0);
            let seen = tries.find(|status| (460..490).contains(status));
            let request = [vec![(Field::Method, method)], get(&target)].concat();
            let counts = |step: &&crate::policy::Step| {
                evaluate(&*config.limits[step.limit].key, &request).is_some()
            };
            let simulated = route(&config, &request).steps.iter().find(counts);
            assert_eq!(simulated.and_then(|step| step.status), seen, "{method} {target}");
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn nginx_builds_the_same_keys() {
    let key = KEYS.split_once("limit_req_zone ").unwrap().1.split(' ').next().unwrap();
    let nginx = Nginx::start(&KEYS.replace("limit_req zone=z;", &format!("return 200 {key};")));
    let config = load(KEYS, None).unwrap();
    for host in [
        "Example.com.:80",
        "x.api.example.com",
        "api.example.com",
        "www.shop.de",
        "www.x",
        "my.test",
        "[::1]:80",
    ] {
        for path in ["/a", "/a/%62//c/..", "/x.png", "/A/b"] {
            for ip in [
                "10.1.2.3",
                "10.1.2.10",
                "10.2.0.1",
                "::ffff:10.0.0.1",
                "2001:db8::1",
                "x&q&Q=%31&q=2",
            ] {
                let target = format!("{path}?ip={ip}");
                let cookie = (Field::Header("cookie".into()), "a=1; ID=2");
                let request =
                    [get(&target), vec![(Field::Host, host), (Field::Ip, "127.0.0.1"), cookie]]
                        .concat();
                assert_eq!(
                    evaluate(&*config.limits[0].key, &request),
                    Some(nginx.ask("GET", &target, host).1)
                );
            }
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_zone_holds_as_many_keys_as_in_nginx() {
    for size in ["32k", "100k", "1m"] {
        let text = format!(
            "limit_req_zone $uri zone=z:{size} rate=1r/m; server {{ listen 127.0.0.1:18080; limit_req zone=z; }}"
        );
        let summary = load(&text, None).unwrap().summary.remove(0).replace(',', "");
        let room: usize = summary.rsplit(' ').nth(1).unwrap().parse().unwrap();
        for (keys, is_first_kept) in [(room, true), (room + 1, false)] {
            let nginx = Nginx::start(&text);
            let is_refused = |key: usize| nginx.ask("GET", &format!("/{key}"), "x").0 == 503;
            assert!(!(0..keys).any(is_refused));
            assert_eq!(is_refused(0), is_first_kept, "{keys} keys in {size}");
        }
    }
}
