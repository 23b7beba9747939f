//! A planner is never shown figures for another setting or table than the one that is named.

use crate::sandbox::Sandbox;

const INGRESS: &str = "apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    nginx.ingress.kubernetes.io/limit-rps: '2'
spec:
  rules:
    - http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: web, port: { number: 80 } } } }
";

#[test]
fn an_ingress_is_recommended_the_burst_that_it_would_have() {
    let sandbox = Sandbox::copy_of("docs/sample");
    sandbox.write("ingress.yaml", INGRESS);
    let ran = sandbox.shell(
        "ratesim tune access.log.gz --ingress ingress.yaml --spread none --vary rate=5/min,15/min \
         --vary burst=1..60 --require 'client_reject_rate <= 1%' --headroom 20% --format json --no-files",
    );
    let found: serde_json::Value = serde_json::from_str(&ran.out).expect(&ran.err);
    let pairs = found["frontier"].as_array().unwrap().iter().chain([&found["recommended"]]);
    for pair in pairs {
        let rate: u64 = pair["rate"].as_str().unwrap().trim_end_matches("/min").parse().unwrap();
        assert_eq!(pair["burst"].as_u64().unwrap() % rate, 0, "{pair}");
    }
}

#[test]
fn a_join_refuses_a_shifted_row_and_a_repeated_column() {
    let sandbox = Sandbox::copy_of("docs/sample");
    sandbox.write("log.csv", "time,account\n1790000000.1,u1\n1790000000.2,u1\n");
    for (table, cause) in [
        ("account,name,tier\nu1,Acme, Inc,free\n", "this row has 4 cells"),
        ("account,tier,tier\nu1,free,paid\n", "two columns called `tier`"),
    ] {
        sandbox.write("plans.csv", table);
        let ran = sandbox
            .shell("ratesim run log.csv --join plans.csv --policy 'token-bucket 1/s key=tier'");
        assert!(ran.status == 2 && ran.err.contains(cause), "{}", ran.err);
    }
}
