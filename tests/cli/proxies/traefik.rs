//! Traefik's configuration as Compose labels and Kubernetes resources, and in parts.

use super::script::Proxy;

pub const COMPOSE: &str = "
services:
  proxy:
    command: [--entrypoints.web.http.redirections.entrypoint.to=secure, --entrypoints.secure.address=:443]
  app:
    labels:
      - traefik.http.routers.app.rule=Host(`app.${DOMAIN}`)
      - traefik.http.routers.app.middlewares=headers@file, slow
      - traefik.http.middlewares.slow.RateLimit.Average=${AVERAGE:-1}
      - traefik.http.middlewares.slow.ratelimit.period=1m
  blog:
    deploy:
      labels:
        traefik.http.routers.blog.rule: HostRegexp(`{name:[a-z]{1,9}}.blog.test`) && Path(`/a`, `/{id:[0-9]+}`)
        traefik.http.routers.blog.middlewares: slow@docker
";

#[test]
fn compose_labels_give_each_router_its_buckets() {
    let proxy = Proxy::new("traefik", "compose.yml", COMPOSE);
    let requests = "0 host=app.test; 1 host=x.blog.test endpoint=/a; 2 host=APP.test:443; \
        3 host=x.blog.test endpoint=/12; 4 host=x.blog.test endpoint=/b; 5 host=app.test entryPointName=web";
    assert_eq!(proxy.answers("", requests), "+ + 429 429 + +");
    assert_eq!(proxy.answers("--define DOMAIN=other", requests), "+ + + 429 + +");
    assert_eq!(proxy.answers("--define AVERAGE=60", requests), "+ + + + + +");
}

pub const RESOURCES: &str = "
kind: Middleware
metadata: { name: slow, namespace: shop }
spec: { rateLimit: { average: 1, period: 1m, sourceCriterion: { ipStrategy: { excludedIPs: [10.0.0.0/8] } } } }
---
kind: Middleware
metadata: { name: all, namespace: edge }
spec: { chain: { middlewares: [{ name: slow, namespace: shop }] } }
---
kind: IngressRoute
metadata: { name: shop, namespace: shop }
spec:
  routes:
  - { match: 'PathPrefix(`/cart`)', middlewares: [{ name: slow }] }
---
kind: Ingress
metadata:
  name: api
  annotations: { traefik.ingress.kubernetes.io/router.middlewares: edge-all@kubernetescrd }
spec:
  rules:
  - http: { paths: [{ path: /v1, pathType: Prefix }, { path: /v2, pathType: Exact }] }
";

#[test]
fn kubernetes_resources_name_middlewares_by_namespace() {
    let proxy = Proxy::new("traefik", "all.yaml", RESOURCES);
    let paths = ["/cart", "/v1/a", "/v2", "/v2/a", "/cart/1", "/v1", "/v2"];
    let requests = paths.iter().enumerate().map(|(time, path)| format!("{time} endpoint={path}"));
    assert_eq!(proxy.answers("", &requests.collect::<Vec<_>>().join(";")), "+ + + + 429 429 429");
    let forwarded = "0 endpoint=/v1 x_forwarded_for=192.0.2.8,10.0.0.1; \
        1 endpoint=/v1 x_forwarded_for=192.0.2.9,10.0.0.1; 2 endpoint=/v1 x_forwarded_for=192.0.2.8";
    assert_eq!(proxy.answers("", forwarded), "+ + 429");
}

#[test]
fn a_lone_middleware_takes_all_traffic_and_one_of_several_is_picked() {
    let one = "http:\n  middlewares:\n    a: { rateLimit: { average: 1, period: 1m } }\n";
    let proxy = Proxy::new("traefik", "a.yml", one);
    assert_eq!(proxy.answers("", "0; 1"), "+ 429");
    assert_eq!(proxy.answers("", "0 RouterName=x@docker; 1 RouterName=y@docker"), "+ +");
    let two = format!("{one}    b: {{ rateLimit: {{ average: 1, period: 1m, burst: 2 }} }}\n");
    let proxy = Proxy::new("traefik", "a.yml", &two);
    proxy.run("run", "0").ends(2).says(&["--server NAME", "a, b"]);
    assert_eq!(proxy.answers("--server b", "0; 1; 2"), "+ + 429");
}

#[test]
fn a_misspelt_setting_is_not_taken_for_a_missing_one() {
    let proxy = Proxy::new(
        "traefik",
        "a.yml",
        "middlewares: { a: { rateLimit: { average: 5, brust: 9 } } }",
    );
    proxy.run("run", "0").ends(2).says(&["`brust`", "did you mean `burst`"]);
}

#[test]
fn every_fault_is_listed_with_its_line() {
    let text = "http:
  routers:
    a: { rule: 'Host(`a`', middlewares: [one] }
    b: { rule: 'Path(`/b`)', middlewares: [two] }
    c: { rule: 'Path(`/c`)', middlewares: [loop] }
  middlewares:
    one: { rateLimit: { average: 1 } }
    two: { rateLimit: { average: 1, period: 1d } }
    loop: { chain: { middlewares: [loop] } }
";
    let said = ["a.yml:3", "not a rule", "a.yml:8", "`1d`", "names itself"];
    Proxy::new("traefik", "a.yml", text).run("run", "0").ends(2).says(&said);
}

#[test]
fn retry_after_is_the_wait_for_a_whole_token() {
    let script = "traffic.a.arrivals = { kind = 'script', at = ['0s', '800ms'] }";
    let sandbox = crate::sandbox::Sandbox::with("s.toml", script);
    let events = sandbox.events("run s.toml --policy 'traefik 30/min'");
    assert_eq!(events[1]["headers"], "Retry-After: 2");
}
