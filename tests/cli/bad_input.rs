//! Bad input ends with status 2, its place and its cure, and writes nothing.

use crate::logs::{access_log, gzip};
use crate::sandbox::Sandbox;

const GOOD: &str = r#"duration = "1m"
[traffic.app]
clients = 2
arrivals = { kind = "poisson", rate = "2/s" }
[policy.api]
limits = [{ algorithm = "token-bucket", rate = "3/s", burst = 5 }]
"#;

#[track_caller]
fn refuses(sandbox: &Sandbox, command: &str, said: &[&str]) {
    assert_eq!(sandbox.run(command).ends(2).says(said).out, "");
    assert!(!sandbox.path("outputs").exists());
}

#[test]
fn faults_in_a_scenario() {
    let arrivals = r#""poisson", rate = "2/s""#;
    let limit = r#""token-bucket", rate = "3/s", burst = 5"#;
    for (good, bad, said) in [
        ("burst", "brust", &["s.toml:6", "brust", "did you mean `burst`"][..]),
        ("token-bucket", "token_bucket", &["s.toml:6", "did you mean `token-bucket`"]),
        ("3/s", "3 per s", &["s.toml:6", "3 per s"]),
        ("\"1m\"", "\"1M\"", &["s.toml:1", "minutes or months"]),
        ("\"1m\"", "\"900y\"", &["s.toml:1", "too long"]),
        ("duration = \"1m\"", "", &["never ends", "duration"]),
        ("clients = 2", "clients = 4000000000", &["s.toml:3", "20,000,000"]),
        ("clients = 2", "clients = 2\nretry = { base = \"1s\" }", &["s.toml:4", "attempts"]),
        ("[policy.api]", "[policy.api", &["s.toml:5"]),
        ("\"1m\"", "\"1m\"\nexpect = [\"rejected <= 1%\"]", &["s.toml:2", "rejected"]),
        ("\"1m\"", "\"1m\"\nexpect = [\"apo.rejected == 0\"]", &["did you mean `api`"]),
        (arrivals, r#""closed""#, &["think"]),
        (arrivals, r#""log", files = ["gone.log"]"#, &["clients"]),
        (limit, r#""concurrency", max = 5"#, &["concurrency", "backend"]),
        ("5 }]", "5 }]\nreplicas = { count = 4, counters = \"divided\" }", &["divided"]),
        ("burst = 5", r#"only = { endpoint = ["/none"] }"#, &["only", "matches no"]),
    ] {
        refuses(&Sandbox::with("s.toml", GOOD.replace(good, bad)), "run s.toml", said);
    }
}

#[test]
fn faults_in_flags() {
    let sandbox = Sandbox::with("s.toml", GOOD);
    for (command, said) in [
        ("run gone.toml", &["gone.toml"][..]),
        ("run gone.log --policy none", &["gone.log"]),
        ("run s.toml --policy 'nginz 1/s'", &["did you mean `nginx`"]),
        ("run s.toml --set traffic.app.clinets=3", &["clients"]),
        ("check s.toml", &["nothing to check"]),
        ("sweep s.toml --vary burts=1..3", &["burst"]),
        ("sweep s.toml --vary burst=9..1", &["9..1"]),
        (
            "sweep s.toml --vary burst=1..10000 --vary traffic.app.clients=1..10000",
            &["100,000,000"],
        ),
        (
            "tune s.toml --vary burst=1..3 --require 'reject_rat < 1%'",
            &["did you mean `reject_rate`"],
        ),
        ("sweep s.toml --vary burst=1,2 --vary policy.api.limits.0.burst=3,4", &["varied twice"]),
        ("sweep s.toml --vary burst=1..99000", &["198,000 rows"]),
        (
            "run s.toml --set traffic.app.clients=1000000 --set replicas.count=500",
            &["replicas.count"],
        ),
        ("example edge-bust", &["did you mean `edge-burst`"]),
    ] {
        refuses(&sandbox, command, said);
    }
}

#[test]
fn faults_in_logs_and_configs() {
    let sandbox = Sandbox::with("words.log", "0 once upon a time\n");
    sandbox.write("l.csv", "time,who\n0.5,a\n");
    sandbox.write("endless.gz", gzip(&"x".repeat(3 << 20)));
    sandbox.write("cr.log", access_log(3).replace('\n', "\r"));
    sandbox.write("blank.log", "\n".repeat(300_000) + &access_log(3));
    sandbox.write("loop.conf", "include loop.conf;");
    for (command, said) in [
        ("run words.log", &["words.log:1", "once upon a time", "--field"][..]),
        ("run l.csv --policy 'gcra 1/s'", &["l.csv:1", "time,who", "--field ip="]),
        ("run l.csv --field ip=whom", &["did you mean `who`"]),
        ("run cr.log", &["CR alone"]),
        ("run l.csv blank.log", &["blank lines"]),
        ("run endless.gz", &["1 MB"]),
        ("run l.csv --nginx loop.conf", &["loop.conf:1", "include"]),
    ] {
        refuses(&sandbox, command, said);
    }
}

#[test]
fn runs_that_outgrow_time_or_memory() {
    let sandbox = Sandbox::with("s.toml", GOOD);
    let late = "--policy 'gcra 1/36500d' --set traffic.app.retry.attempts=3 --set traffic.app.retry.base=36500d";
    refuses(&sandbox, &format!("run s.toml {late}"), &["2262", "retry.cap"]);
    let flood = "--policy none --set traffic.app.clients=50000 --set backend.workers=1 --set backend.service=1s";
    refuses(&sandbox, &format!("run s.toml {flood}"), &["waiting at once", "backend.queue"]);
}
