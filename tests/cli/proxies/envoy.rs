//! The parts of Envoy's configuration that the recorded one does not have, and Istio's patches.

use super::script::Proxy;

const ON: &str = "filter_enabled: { default_value: { numerator: 10000, denominator: TEN_THOUSAND } }, \
    filter_enforced: { default_value: { numerator: 100 } }";

fn limit(tokens: u32, more: &str) -> String {
    format!(
        "{{ '@type': type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit, \
         stat_prefix: s, {ON}, token_bucket: {{ max_tokens: {tokens}, fill_interval: 600s }}, {more} }}"
    )
}

fn listener(filter: &str, hosts: &str) -> Proxy {
    let text = format!(
        "http_filters: [{{ name: limit, typed_config: {filter} }}]\nroute_config: {{ virtual_hosts: [{hosts}] }}"
    );
    Proxy::new("envoy", "envoy.yaml", &text)
}

const ROUTES: &str = "routes: [{ match: { prefix: / }, route: { cluster: app } }]";

fn any_host(more: &str) -> String {
    format!("{{ name: any, domains: ['*'], {ROUTES}, {more} }}")
}

#[test]
fn a_domain_is_exact_then_a_suffix_and_keeps_its_port() {
    let host = |domain: &str, status: &str| {
        let own = limit(0, &format!("status: {{ code: {status} }}"));
        format!(
            "{{ name: '{domain}', domains: ['{domain}'], {ROUTES}, typed_per_filter_config: {{ limit: {own} }} }}"
        )
    };
    let hosts =
        [host("*", "OK"), host("*.a.test", "Forbidden"), host("www.a.test", "ServiceUnavailable")];
    let requests = "0 host=WWW.a.test; 1 host=b.a.test; 2 host=a.test; 3 host=www.a.test:80";
    assert_eq!(listener(&limit(9, ""), &hosts.join(",")).answers("", requests), "503 403 429 429");
}

#[test]
fn an_override_can_turn_the_limit_off() {
    let off = "{ '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }";
    let host = any_host(&format!("typed_per_filter_config: {{ limit: {off} }}"));
    assert_eq!(listener(&limit(0, ""), &host).answers("", "0"), "+");
}

#[test]
fn descriptors_need_rate_limits_and_take_the_virtual_hosts() {
    let descriptors = "descriptors: [{ entries: [{ key: remote_address }], \
        token_bucket: { max_tokens: 1, fill_interval: 60s } }]";
    let actions = "rate_limits: [{ actions: [{ remote_address: {} }] }]";
    let requests = "0; 1 ip=192.0.2.2; 2";
    for (more, expected) in [("", "+ + +"), (actions, "+ + 429")] {
        let proxy = listener(&limit(9, descriptors), &any_host(more));
        assert_eq!(proxy.answers("", requests), expected);
    }
    let ignoring = limit(9, &format!("vh_rate_limits: IGNORE, {descriptors}"));
    assert_eq!(listener(&ignoring, &any_host(actions)).answers("", requests), "+ + +");
}

#[test]
fn a_new_rate_changes_which_descriptor_is_drawn_on_first() {
    let descriptors = "descriptors: [\
        { entries: [{ key: generic_key, value: all }], token_bucket: { max_tokens: 2, fill_interval: 900s } }, \
        { entries: [{ key: remote_address }], token_bucket: { max_tokens: 1, fill_interval: 800s } }], \
        rate_limits: [{ actions: [{ remote_address: {} }] }, { actions: [{ generic_key: { descriptor_value: all } }] }]";
    let (proxy, requests) =
        (listener(&limit(9, descriptors), &any_host("")), "0; 1; 2 ip=192.0.2.2");
    assert_eq!(proxy.answers("", requests), "+ 429 429");
    assert_eq!(proxy.answers("--set policy.envoy.zones.s-all.rate=1/700s", requests), "+ 429 +");
}

#[test]
fn each_connection_may_have_its_own_buckets() {
    let proxy =
        listener(&limit(1, "local_rate_limit_per_downstream_connection: true"), &any_host(""));
    assert_eq!(
        proxy.answers("", "0 connection_id=1; 1 connection_id=2; 2 connection_id=1"),
        "+ + 429"
    );
    proxy.run("run", "0; 1").ends(0).says(&["lower bound", "%CONNECTION_ID%"]);
}

#[test]
fn a_random_share_is_refused_until_it_is_made_whole() {
    let proxy = listener(&limit(0, "").replace("10000", "5000"), &any_host(""));
    proxy.run("run", "0").ends(2).says(&["5000 in 10000", "--define filter_enabled=100"]);
    assert_eq!(proxy.answers("--define filter_enabled=100", "0"), "429");
}

#[test]
fn istio_patches_find_their_routes_in_a_virtual_service() {
    let wrapped = |value: &str| {
        format!(
            "{{ '@type': type.googleapis.com/udpa.type.v1.TypedStruct, value: {value}, \
             type_url: type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit }}"
        )
    };
    let patches = format!(
        "kind: EnvoyFilter
metadata: {{ name: limits }}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    patch: {{ value: {{ name: limit, typed_config: {} }} }}
  - applyTo: HTTP_ROUTE
    match: {{ routeConfiguration: {{ vhost: {{ route: {{ name: login }} }} }} }}
    patch: {{ value: {{ typed_per_filter_config: {{ limit: {} }} }} }}
",
        wrapped("{ stat_prefix: none }"),
        wrapped(&limit(1, ""))
    );
    let requests = "0 endpoint=/login; 1; 2 endpoint=/login/a";
    let alone = Proxy::new("envoy", "a.yaml", &patches);
    alone.run("run", requests).ends(2).says(&["VirtualService", "--define route_name=NAME"]);
    assert_eq!(alone.answers("--define route_name=login", requests), "+ 429 429");
    let service = "kind: VirtualService\nspec: { http: [{ name: login, match: [{ uri: { prefix: /login } }] }, {}] }";
    let both = Proxy::new("envoy", "a.yaml", &format!("{patches}---\n{service}"));
    assert_eq!(both.answers("", requests), "+ + 429");
}

#[test]
fn a_misspelt_setting_is_not_taken_for_a_missing_one() {
    let proxy = listener(&limit(5, "").replace("max_tokens", "max_token"), &any_host(""));
    proxy.run("run", "0").ends(2).says(&["did you mean `max_tokens`"]);
}
