//! A thousand clients at one request a second, with one feature at a time.

const POISSON: &str = "clients = 1000\narrivals = { kind = 'poisson', rate = '1/s' }";
const BUCKET: &str = "algorithm = 'token-bucket', rate = '60/min', burst = 5";
const RETRY: &str = "retry = { attempts = 5, jitter = 'full' }";

pub fn nginx_config() -> String {
    let zones = (0..5)
        .map(|zone| format!("limit_req_zone $binary_remote_addr zone=z{zone}:10m rate=12r/m;\n"));
    let locations = (0..50).map(|path| {
        let modifier = if path % 5 == 0 { "~ ^" } else { "" };
        format!(
            "location {modifier}/p{path}/ {{ limit_req zone=z{} burst=5 nodelay; }}\n",
            path % 5
        )
    });
    zones.chain(locations).collect()
}

/// The first is the plain one that the others are measured against.
pub fn all(requests: u64) -> Vec<(String, String)> {
    let mut all = Vec::new();
    let mut add = |name: &str, traffic: &str, policy: &str| {
        all.push((
            name.to_owned(),
            format!("duration = '{requests}ms'\n[policy.p]\n{policy}\n[traffic.a]\n{traffic}"),
        ));
    };
    let limits = |limits: &[&str]| format!("limits = [{{ {} }}]\n", limits.join(" }, { "));
    let (bucket, with) = (limits(&[BUCKET]), |more: &str| format!("{POISSON}\n{more}"));

    add("token-bucket", POISSON, &bucket);
    for name in [
        "fixed-window",
        "sliding-window",
        "sliding-log",
        "haproxy",
        "express-rate-limit",
        "rate-limiter-flexible",
        "limits-fixed-window",
        "limits-moving-window",
        "limits-sliding-window",
    ] {
        add(name, POISSON, &limits(&[&format!("algorithm = '{name}', rate = '60/min'")]));
    }
    for (name, limit) in [
        ("governor", "algorithm = 'governor', rate = '60/min', burst = 5"),
        ("go-x-time-rate", "algorithm = 'go-x-time-rate', rate = '60/min', burst = 5"),
        ("nginx-nodelay", "algorithm = 'nginx', rate = '60/min', burst = 4, nodelay = true"),
        ("nginx-delaying", "algorithm = 'nginx', rate = '60/min', burst = 4"),
        ("leaky-bucket", "algorithm = 'leaky-bucket', rate = '60/min', queue = 4"),
        ("quota", "algorithm = 'quota', total = 1000"),
        ("long-sliding-log", "algorithm = 'sliding-log', rate = '60000/min', key = 'global'"),
        ("ban", &format!("{BUCKET}, ban = {{ after = 9, within = '1m', for = '10s' }}")),
    ] {
        add(name, POISSON, &limits(&[limit]));
    }
    for (name, clients, arrivals) in [
        ("steady", 1_000, "kind = 'steady', rate = '1/s'"),
        ("skew", 1_000, "kind = 'poisson', rate = '1/s', skew = 1.0"),
        (
            "on-off",
            1_000,
            "kind = 'on-off', rate = '2/s', on = { kind = 'exponential', mean = '9s' }, off = '9s'",
        ),
        ("ramp", 1_000, "kind = 'profile', points = [['0s', '0/s'], ['9s', '2/s']], repeat = true"),
        (
            "script",
            1_000,
            &format!("kind = 'script', at = ['0s', '5s'], count = {}", requests / 2_000),
        ),
        ("closed", 1_000, "kind = 'closed', think = { kind = 'exponential', mean = '1s' }"),
        ("million-clients", 1_000_000, "kind = 'poisson', rate = '1/1000s'"),
    ] {
        add(name, &format!("clients = {clients}\narrivals = {{ {arrivals} }}"), &bucket);
    }
    for groups in [10, 100, 1_000] {
        let group = POISSON.replace("1000", &(1_000 / groups).to_string());
        let others: String =
            (1..groups).map(|name| format!("\n[traffic.g{name}]\n{group}")).collect();
        add(&format!("{groups}-groups"), &(group + &others), &bucket);
    }
    for (name, replicas) in
        [("local", "counters = 'local'"), ("shared", "counters = 'shared', sync = '100ms'")]
    {
        add(
            &format!("{name}-replicas"),
            POISSON,
            &format!("{bucket}replicas = {{ count = 3, {replicas} }}"),
        );
    }
    let paths = (0..50).map(|path| format!("'/p{path}/x' = 1")).collect::<Vec<_>>().join(", ");
    let browsing = with(&format!("endpoint = {{ {paths} }}"));
    let filtered = "algorithm = 'fixed-window', rate = '9/min', key = 'account', only = { endpoint = ['/p1*'] }";
    add("filtered-stack", &browsing, &limits(&[BUCKET, filtered]));
    add("joined-key", &browsing, &limits(&[&format!("{BUCKET}, key = ['ip', 'endpoint']")]));
    add("nginx-50-locations", &browsing, "nginx = 'nginx.conf'");
    add("costs", &with("cost = { kind = 'lognormal', median = 1, p99 = 5 }"), &bucket);

    let backend = "[backend]\nworkers = 60\nservice = { kind = 'exponential', mean = '50ms' }";
    add("retries", &with(RETRY), &bucket);
    add("retry-after", &with(&format!("{RETRY}\nobey = ['retry-after']")), &bucket);
    add(
        "remaining",
        &with(&format!("{RETRY}\nobey = ['reset', 'remaining']")),
        &(bucket.replace("60/", "90/") + "headers = ['ietf-10']"),
    );
    add("pacing", &with("pace = { rate = '80/min' }"), &bucket);
    add("backend", &with(&format!("{RETRY}\ntimeout = '200ms'\n{backend}")), &bucket);
    let served = |clients: &str| with(&format!("{clients}\ntimeout = '200ms'\n{backend}"));
    for (name, clients) in [
        (
            "retry-layers",
            "retry = [{ attempts = 2, jitter = 'full' }, { attempts = 2, jitter = 'full' }]",
        ),
        (
            "retry-budget",
            "retry = { attempts = 5, jitter = 'full', budget = { tokens = 10, per_success = 0.5 } }",
        ),
        ("aws", "retry = { preset = 'aws' }"),
        ("breaker", &format!("{RETRY}\nbreaker = {{ after = 8, of = 10, for = '1s' }}")),
        ("two-pacers", "pace = [{ rate = '80/min' }, { rate = '3/s', burst = 2 }]"),
        ("adaptive-pace", "pace = { rate = '3/s', adapt = { increase = '1/s', min = '70/min' } }"),
        (
            "latency",
            &format!("{RETRY}\nlatency = {{ kind = 'uniform', min = '1ms', max = '9ms' }}"),
        ),
    ] {
        add(name, &served(clients), &bucket);
    }
    for (name, policy) in [
        ("scaling", "replicas = { count = [['0s', 2], ['1m', 5], ['9m', 3]], routing = 'sticky' }"),
        ("store-outage", "store = { outages = [['1m', '2m']], on_failure = 'reject' }"),
    ] {
        add(name, POISSON, &format!("{bucket}{policy}"));
    }
    let retrying = format!("{RETRY}\ntimeout = '200ms'");
    let tokens = "costs = { input = 90, output = { kind = 'lognormal', median = 20, p99 = 200 } }";
    for (name, more) in [
        ("lifo", "order = 'lifo'"),
        ("fair-queue", "order = 'fair'\nqueue = 20"),
        ("error-rate", "error_rate = '10%'"),
        ("per-cost", "per_cost = { output = '100us' }"),
        ("tier", "calls = { to = 'db', retry = { attempts = 2 } }\n[tier.db]\nservice = '5ms'"),
    ] {
        add(name, &with(&format!("{retrying}\n{tokens}\n{backend}\n{more}")), &bucket);
    }
    let counting =
        "algorithm = 'token-bucket', rate = '120/s', burst = 900, counts = 'input+output'";
    add("named-costs", &with(tokens), &limits(&[counting]));
    add(
        "reserve",
        &with(&format!("{retrying}\n{tokens}\n{backend}")),
        &limits(&[&format!("{counting}, reserve = 400")]),
    );
    add(
        "concurrency",
        &with(backend),
        &limits(&["algorithm = 'concurrency', max = 50, key = 'global'"]),
    );
    all
}
