//! Whole configurations against the logs that the real programs wrote under them.

use crate::sandbox::{Sandbox, totals};

#[test]
fn every_logged_decision_is_reproduced() {
    for (folder, flag, refused) in [
        ("haproxy", "--haproxy haproxy.cfg", 200..=200),
        // The log cannot tell which of two rules gave 49 of its 403s.
        ("haproxy-conditions", "--haproxy haproxy.cfg", 249..=298),
        ("haproxy-marks", "--haproxy .", 123..=123),
        ("traefik", "--traefik traefik.yml", 166..=166),
        ("traefik-toml", "--traefik .", 176..=176),
        ("envoy", "--envoy envoy.yaml", 283..=283),
    ] {
        let sandbox = Sandbox::copy_of(&format!("tests/data/proxies/{folder}"));
        let verified = sandbox.json(&format!("verify access.log.gz {flag}"));
        assert_eq!(verified["mismatches"], 0, "{folder}");
        let run = sandbox.json(&format!("run access.log.gz {flag}"));
        assert!(refused.contains(&(totals(&run, "rejected")[0] as u32)), "{folder}");
    }
}

#[test]
fn a_changed_limit_no_longer_fits_the_log() {
    for (program, file, change) in [
        ("haproxy", "haproxy.cfg", "be_api.rate=6/3s"),
        ("traefik", "traefik.yml", "per-ip.burst=5"),
        ("envoy", "envoy.yaml", "login.rate=2/2s"),
    ] {
        let command = format!("verify access.log.gz --{program} {file} --no-files");
        Sandbox::copy_of(&format!("tests/data/proxies/{program}"))
            .run(&format!("{command} --set policy.{program}.zones.{change}"))
            .ends(1);
    }
}

#[test]
fn explain_gives_each_route_its_figures_and_finds_the_traps() {
    for (folder, flag, place, at_once, traps) in [
        ("shop", "--nginx nginx.conf", "/login", 3, &[][..]),
        (
            "proxies/haproxy",
            "--haproxy .",
            "fe_web to be_web",
            15,
            &["expire 6s", "IPv6", "took sc1"],
        ),
        ("proxies/traefik", "--traefik .", "router login", 1, &["1 by default", "longer rule"]),
        (
            "proxies/envoy",
            "--envoy .",
            "site path /login",
            3,
            &["`filter_enabled` is 0%", "only 20"],
        ),
    ] {
        let sandbox = Sandbox::copy_of(&format!("tests/data/{folder}"));
        sandbox.run(&format!("explain {flag}")).ends(0).says(traps);
        let review = sandbox.json(&format!("explain {flag}"));
        let has_place =
            |route: &&serde_json::Value| {
                route["places"].as_array().unwrap().iter().any(|own| {
                    own == place || place.contains('/') && own.to_string().contains(place)
                })
            };
        let route = review["routes"].as_array().unwrap().iter().find(has_place).expect(place);
        assert_eq!(route["at_once"], at_once, "{folder}");
    }
}

#[test]
fn explain_counts_the_bursts_that_traefik_gives_back() {
    let explained = Sandbox::new().json("explain 'traefik 1/s burst=100'");
    assert_eq!(explained["per_second"], 50);
    // A wait for the next token is borrowed from the one after it.
    assert_eq!(Sandbox::new().json("explain 'traefik 30/min'")["per_second"], 0.5);
}
