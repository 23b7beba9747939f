//! Runs the real HAProxy on loopback with the lines that ratesim prints.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use super::paste::{in_frontend, lines};
use super::script::Proxy;
use crate::sandbox::{Running, Sandbox};

/// The periods are a day, so that how fast the requests go decides nothing.
#[test]
#[ignore = "needs haproxy"]
fn haproxy_decides_as_the_policy_whose_lines_it_runs() {
    let keys = ["a", "a", "b", "a, b", "a", "b", "b", "a", "c", "c", "c", "a"];
    for policy in [
        "haproxy 5/1d",
        "haproxy 2/1d key=api_key status=429",
        "haproxy 2/1d key=api_key + haproxy 7/1d key=global status=503",
        "haproxy 4/1d key=endpoint",
    ] {
        let sandbox = Sandbox::copy_of("tests/data/proxies/traefik");
        let rate = policy.split(' ').nth(1).unwrap();
        let lines = lines(
            &sandbox,
            &format!("--policy 'p: {policy}'"),
            &format!("policy.p.limits.0.rate={rate}"),
        );
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let timeouts = "timeout client 9s\ntimeout connect 9s\ntimeout server 9s";
        let config = format!(
            "global\nmaxconn 20\ndefaults\nmode http\n{timeouts}\n{}bind {address}\nhttp-request return status 200\n",
            in_frontend(&lines)
        );
        sandbox.write("haproxy.cfg", &config);
        let mut command = Command::new("haproxy");
        let _running = Running(command.arg("-f").arg(sandbox.path("haproxy.cfg")).spawn().unwrap());
        let real = keys.iter().enumerate().map(|(number, key)| {
            let mut tries = (0..500).map(|_| {
                TcpStream::connect(address)
                    .inspect_err(|_| std::thread::sleep(Duration::from_millis(20)))
            });
            let mut stream = tries.find_map(Result::ok).expect("HAProxy starts");
            write!(stream, "GET /{}?{number} HTTP/1.0\r\nX-API-Key: {key}\r\n\r\n", number % 2)
                .unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).unwrap();
            reply[9..12].replace("200", "+")
        });
        let real = real.collect::<Vec<_>>().join(" ");

        let request = |(number, key): (usize, &&str)| {
            format!("{number} endpoint=/{} api_key={}", number % 2, key.replace(' ', ""))
        };
        let requests = keys.iter().enumerate().map(request).collect::<Vec<_>>().join(";");
        assert!(real.contains('+') && real.contains('3') | real.contains('4'));
        assert_eq!(
            Proxy::new("haproxy", "haproxy.cfg", &config).answers("", &requests),
            real,
            "{policy}"
        );
        assert_eq!(Proxy::of_policy(policy).answers("", &requests), real, "{policy}");
    }
}
