//! A log's own columns, joined tables, and more or faster traffic.

use super::access_log;
use crate::sandbox::{Sandbox, column, totals};

const LOG: &str = "time,account,Shop Name\n0.5,a,x\n0.6,a,y\n0.7,b,x\n0.8,b,y\n0.9,c,x\n1.0,c,y\n";

fn decisions(sandbox: &Sandbox, arguments: &str) -> String {
    let events = sandbox.events(&format!("run log {arguments}"));
    column(&events, "decision").iter().map(|decision| &decision[..1]).collect()
}

#[test]
fn any_column_is_a_key_or_a_filter() {
    let sandbox = Sandbox::with("log", LOG);
    assert_eq!(decisions(&sandbox, "--policy 'gcra 1/s key=shop_name'"), "aarrrr");
    assert_eq!(decisions(&sandbox, "--policy 'gcra 1/s key=global only.shop_name=y'"), "aaarar");
    sandbox
        .run("run log --policy 'gcra 1/s key=shop_nam'")
        .ends(2)
        .says(&["`shop_nam`", "Shop Name"]);
    sandbox.write("s.toml", "traffic.a.arrivals = { kind = 'script', at = '0s' }");
    sandbox
        .run("run s.toml --policy 'gcra 1/s key=acount'")
        .ends(2)
        .says(&["did you mean `account`"]);
}

#[test]
fn a_joined_table_adds_fields_to_the_records_that_match() {
    let sandbox = Sandbox::with("log", LOG);
    let policy = "--join plans.csv --policy 'gcra 1/s key=account only.tier=free'";
    for table in [
        "account,tier\na,free\nb,paid\n",
        "\u{feff}Plans\r\n\r\nAccount;Tier\r\na; free\r\n;\r\nb;paid",
    ] {
        sandbox.write("plans.csv", table);
        assert_eq!(decisions(&sandbox, policy), "araaaa", "{table}");
    }
    sandbox.run(&format!("run log {policy} --no-files --save-scenario saved/s.toml")).ends(0);
    assert_eq!(totals(&sandbox.json("run saved/s.toml"), "rejected"), [1.0]);
    for (table, words) in [
        ("account,tier\na,free\nb,paid\na,paid\n", ["plans.csv:4", "line 2"]),
        ("plan_id,tier\na,free\n", ["plans.csv:1", "`plan_id`"]),
        ("account,tier\nz,free\n", ["plans.csv:1", "no `account`"]),
    ] {
        sandbox.write("plans.csv", table);
        sandbox.run(&format!("run log {policy}")).ends(2).says(&words);
    }
}

#[test]
fn scale_copies_each_client_with_its_own_identities() {
    let sandbox = Sandbox::with("log", access_log(3_000));
    let run = |flags: &str| {
        let policy = "--policy 'token-bucket 2/min except.ip=10.0.0.0/24' --spread none";
        let summary = sandbox.json(&format!("run log {policy} {flags}"));
        ["requests", "accepted", "clients"].map(|metric| totals(&summary, metric)[0])
    };
    let once = run("");
    assert!(once[1] < once[0]);
    assert_eq!(run("--scale 1"), once);
    assert_eq!(run("--scale 3"), once.map(|count| count * 3.0));
    assert_eq!(run("--scale 0.5")[2], (once[2] / 2.0).round());
    assert_eq!(run("--scale 2.5")[2], (once[2] * 2.5).round());

    let events = sandbox.events("run log --policy none --scale 2 --spread none");
    let times_of = |name: &str| -> Vec<f64> {
        let own = events.iter().filter(|event| event["client"] == name);
        own.map(|event| event["time"].parse().unwrap()).collect()
    };
    let (original, copy) = (times_of("10.0.0.0"), times_of("10.0.0.0 (copy 2)"));
    let offset = copy[0] - original[0];
    assert!(0.0 < offset && offset <= 300.0);
    assert_eq!(Vec::from_iter(original.iter().map(|time| time + offset)), copy);
    assert!(column(&events, "time").iter().map(|time| time.parse::<f64>().unwrap()).is_sorted());
}

#[test]
fn a_configurations_allow_list_covers_the_copies() {
    let sandbox = Sandbox::with(
        "log",
        "time,ip,path\n0.5,10.0.0.1,/\n0.5,10.0.0.1,/\n0.5,192.0.2.1,/\n0.5,192.0.2.1,/\n",
    );
    sandbox.write(
        "nginx.conf",
        "geo $inside { default 0; 10.0.0.0/8 1; } map $inside $who { 0 $binary_remote_addr; 1 ''; }
         limit_req_zone $who zone=z:1m rate=1r/m; server { listen 80; location / { limit_req zone=z; } }",
    );
    assert_eq!(totals(&sandbox.json("run log --nginx nginx.conf --scale 20"), "rejected"), [20.0]);
}

#[test]
fn speed_divides_times_and_both_can_be_tuned() {
    let sandbox = Sandbox::with("log", "time,ip\n100.5,a\n108.5,a\n");
    assert_eq!(column(&sandbox.events("run log --policy none --speed 2.5"), "time"), ["0", "3.2"]);
    let tune = |arguments: &str| {
        sandbox.json(&format!("tune log {arguments} --maximize --require 'rejected == 0'"))
    };
    assert_eq!(tune("--policy 'gcra 1/s' --vary speed=1..20")["best"]["speed"], 8);
    assert_eq!(tune("--policy 'quota total=11 key=global' --vary scale=1..20")["best"]["scale"], 5);
    for flags in ["--scale 0", "--scale 1e9", "--speed -1", "--speed nan"] {
        sandbox.run(&format!("run log {flags}")).ends(2).says(&[&flags[2..7], "help"]);
    }
    sandbox.write("log", access_log(3_000));
    sandbox.run("run log --scale 10000").ends(2).says(&["20 million", "at most 6666"]);
}

#[test]
fn a_log_with_no_clients_is_scaled_request_by_request() {
    let log: String = (0..1_000).map(|row| format!("{row}.5,900\n")).collect();
    let sandbox = Sandbox::with("log", format!("time,cost\n{log}"));
    let requests = |scale| {
        totals(&sandbox.json(&format!("run log --policy none --scale {scale}")), "requests")[0]
    };
    assert_eq!(requests(4.0), 4_000.0);
    assert!((200.0..300.0).contains(&requests(0.25)));
    assert_eq!(sandbox.json("run log")["profile"]["cost_per_minute"]["max"], 54_000);
}
