use std::sync::Arc;

use super::read;
use crate::export::changed_lines;
use crate::import::{ConfiguredPolicy, LimitChange, ProxyConfig, ReadOptions};
use crate::model::{Error, Field, Formula, MemoryFiles};

/// `paths` are `HOST PATH TYPE`, and `annotations` are `NAME=VALUE`.
fn ingress(name: &str, annotations: &[&str], paths: &[&str]) -> String {
    let mut text = format!("---\nkind: Ingress\nmetadata:\n  name: {name}\n  annotations:\n");
    for (name, value) in annotations.iter().filter_map(|annotation| annotation.split_once('=')) {
        text += &format!("    nginx.ingress.kubernetes.io/{name}: \"{value}\"\n");
    }
    text += "spec:\n  rules:\n";
    for path in paths {
        let [host, path, kind] = path.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let backend = format!("{{ service: {{ name: {name}, port: {{ number: 80 }} }} }}");
        let path = format!("{{ path: '{path}', pathType: {kind}, backend: {backend} }}");
        text += &format!("  - {{ host: '{host}', http: {{ paths: [{path}] }} }}\n");
    }
    text
}

fn load(text: &str) -> Result<ProxyConfig, Error> {
    let mut files = MemoryFiles::default();
    files.insert("i.yaml", text);
    read("i.yaml".as_ref(), &ReadOptions::default(), &files)
}

fn evaluate<T>(formula: &dyn Formula<T>, request: &[(Field, &str)]) -> T {
    let value = |field| request.iter().find(|(own, _)| own == field).map(|(_, value)| *value);
    formula.evaluate(&formula.fields().iter().map(value).collect::<Vec<_>>())
}

fn zones(config: &ProxyConfig, request: &[(Field, &str)]) -> String {
    let steps = &config.routes[evaluate(&*config.router, request)].steps;
    steps.iter().map(|step| &*config.limits[step.limit].name).collect::<Vec<_>>().join(" ")
}

#[test]
fn hosts_and_paths_choose_the_ingress() {
    let text = ingress(
        "api",
        &["limit-rps=10", "limit-connections=2"],
        &["a /api Prefix", "*.b / Prefix"],
    ) + &ingress(
        "login",
        &["limit-rpm=60"],
        &["a /api/login Exact", "a /old ImplementationSpecific"],
    ) + &ingress("re", &["limit-rps=1", "use-regex=true"], &["c /v[0-9]+/x Prefix"])
        + &ingress("cors", &["limit-rps=1", "enable-cors=true"], &["d / Prefix"]);
    let config = load(&text).unwrap();
    for (host, path, method, expected) in [
        ("a", "/api", "GET", "api_rps api_conn"),
        ("a", "/api/login/x", "GET", "api_rps api_conn"),
        ("a", "/apix", "GET", ""),
        ("a", "/api/login", "GET", "login_rpm"),
        ("a", "/older", "GET", "login_rpm"),
        ("x.b", "/", "GET", "api_rps api_conn"),
        ("x.y.b", "/", "GET", ""),
        ("c", "/V2/xy", "GET", "re_rps"),
        ("d", "/", "GET", "cors_rps"),
        ("d", "/", "OPTIONS", ""),
    ] {
        let request = [(Field::Host, host), (Field::Endpoint, path), (Field::Method, method)];
        assert_eq!(zones(&config, &request), expected, "{method} {host}{path}");
    }
    let by_upstream = |name| {
        zones(&config, &[(Field::Endpoint, "/api"), (Field::named("proxy_upstream_name"), name)])
    };
    assert_eq!(["shop-cors-80", "shop-other-80"].map(by_upstream), ["cors_rps", ""]);
}

#[test]
fn the_config_map_and_the_allowlist_shape_the_limit() {
    let config_map = "---\nkind: ConfigMap\ndata: { limit-req-status-code: '429' }\n";
    let annotations = ["limit-rpm=60", "limit-whitelist=10.0.0.0/8, 192.0.2.1"];
    let config = load(&(ingress("a", &annotations, &["a / Prefix"]) + config_map)).unwrap();
    let (limit, steps) = (
        &config.limits[0],
        &config.routes[evaluate(&*config.router, &[(Field::Endpoint, "/")])].steps,
    );
    assert_eq!((steps[0].status, limit.settings.burst(0)), (Some(429), Some(300)));
    let is_limited = |ip| evaluate(&*limit.key, &[(Field::Ip, ip)]).is_some();
    assert_eq!(["10.1.1.1", "192.0.2.1", "192.0.2.2"].map(is_limited), [false, false, true]);
    assert!(config.ignores_forwarded_for.is_some());
}

#[test]
fn annotations_that_mislead_are_pointed_out() {
    for (annotation, words) in [
        ("rate-limit=100", "`rate-limit` is no annotation"),
        ("limit-rps=10r/s", "not a whole number"),
        ("limit-rps=10", "lets 51 requests through at once"),
        ("limit-rate=100", "refuses no request"),
    ] {
        let traps = load(&ingress("a", &[annotation], &["a / Prefix"])).unwrap().traps;
        let first = traps[0].to_string();
        assert!(first.starts_with("i.yaml:6: ") && first.contains(words), "{first}");
    }
    let error = load(&ingress("a", &["limit-rps=${RPS}"], &["a / Prefix"])).unwrap_err();
    assert!(error.to_string().contains("define.RPS"), "{error}");
}

#[test]
fn a_change_is_written_as_annotations() {
    let config = Arc::new(load(&ingress("a", &["limit-rps=10"], &["a / Prefix"])).unwrap());
    let change = LimitChange { rate: "30/min".parse().ok(), burst: Some(50), max: None };
    let policy = ConfiguredPolicy::new(config, [("a_rps".to_owned(), change)].into());
    assert_eq!(
        changed_lines(&policy).unwrap().replace("nginx.ingress.kubernetes.io/", ""),
        "i.yaml:6\n-     limit-rps: \"10\"\n+     limit-burst-multiplier: \"2\"\n+     limit-rpm: \"30\""
    );
}
