//! A damaged configuration gives an error or a result, never a panic.

use std::sync::Arc;

use ratesim::{Draft, MemoryFiles};

use super::traefik::{COMPOSE, RESOURCES};
use crate::mutation::survives;

const LOG: &str = "time,ip,method,host,endpoint,api_key,x-token,x-forwarded-for,status\n\
    1790000000.1,192.0.2.1,POST,api.example.com,/v1/search?q=a,k,t,\"192.0.2.9, 10.0.0.1\",200\n\
    1790000000.2,::1,GET,www.example.com,/login,k,t,x,404\n";

fn survive(program: &str, samples: &[&str]) {
    survives(samples, |config| {
        let mut files = MemoryFiles::default();
        files.insert("log.csv", LOG);
        files.insert("config", config);
        let mut draft = Draft::from_logs(["log.csv"]).with_files(Arc::new(files));
        draft.config_policy(program, "config")?.build()?.run().map(drop)
    });
}

#[test]
fn haproxy() {
    let samples = [
        include_str!("../../data/proxies/haproxy/haproxy.cfg"),
        include_str!("../../data/proxies/haproxy-conditions/haproxy.cfg"),
        include_str!("../../data/proxies/haproxy-marks/haproxy.cfg"),
    ];
    survive("haproxy", &samples);
}

#[test]
fn traefik() {
    let yaml = include_str!("../../data/proxies/traefik/traefik.yml");
    let toml = include_str!("../../data/proxies/traefik-toml/traefik.toml");
    survive("traefik", &[yaml, toml, COMPOSE, RESOURCES]);
}

#[test]
fn envoy() {
    survive("envoy", &[include_str!("../../data/proxies/envoy/envoy.yaml")]);
}
