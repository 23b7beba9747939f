//! Lines to paste, and lines to change, decide as the policy did when they are read back.

use crate::sandbox::{Sandbox, column};

/// The lines that `tune` prints for a policy, which it cannot change since it has one rate to try.
pub fn lines(sandbox: &Sandbox, policy: &str, vary: &str) -> String {
    let command = format!("tune access.log.gz {policy} --vary {vary} --require 'rejected >= 0'");
    let out = sandbox.run(&format!("{command} --format markdown --no-files")).ends(0).out;
    assert!(!out.contains("no lines"), "{out}");
    let code = out.rsplit("```").nth(1).unwrap_or_else(|| panic!("no lines in:\n{out}"));
    code.split_once('\n').unwrap().1.to_owned()
}

/// A whole haproxy.cfg around the lines, with the sections that their comments ask for.
pub fn in_frontend(lines: &str) -> String {
    let (sections, rules): (Vec<_>, Vec<_>) = lines.lines().partition(|line| line.starts_with('#'));
    let sections = sections.iter().filter_map(|line| line.strip_prefix("#  "));
    format!("{}\nfrontend web\n{}\n", sections.collect::<Vec<_>>().join("\n"), rules.join("\n"))
}

fn decisions(sandbox: &Sandbox, policy: &str) -> Vec<String> {
    let events = sandbox.events(&format!("run access.log.gz {policy}"));
    let decisions = ["request", "status", "delay"].map(|name| column(&events, name).join(" "));
    assert!(decisions[1].contains("200") && decisions[1].replace("200", "").contains(['4', '5']));
    decisions.into()
}

#[test]
fn pasted_lines_decide_as_the_one_line_policy() {
    let sandbox = Sandbox::copy_of("tests/data/proxies/traefik");
    for (program, policy, burst) in [
        ("haproxy", "haproxy 9/5s expire=2s status=429", "expire=2s"),
        ("haproxy", "haproxy 9/5s key=api_key + haproxy 12/2s key=global", "rate=9/5s"),
        ("traefik", "traefik 100/min burst=3", "burst=3"),
        ("traefik", "traefik 1/s burst=2 key=api_key + traefik 3/s burst=2 key=global", "burst=2"),
        ("traefik", "traefik 1/d burst=50 key=host", "burst=50"),
        ("envoy", "envoy 3/800ms burst=4 key=global status=503", "burst=4"),
        ("envoy", "envoy 2/s burst=2 key=ip,method + envoy 1/4s key=api_key max_keys=2", "burst=2"),
    ] {
        let flag = format!("--policy 'p: {policy}'");
        let lines = lines(&sandbox, &flag, &format!("policy.p.limits.0.{burst}"));
        let config = match program {
            "haproxy" => in_frontend(&lines),
            "traefik" => {
                let name = lines.split_whitespace().nth(2).unwrap();
                format!(
                    "{lines}  routers:\n    all: {{ rule: 'PathPrefix(`/`)', middlewares: [{name}] }}"
                )
            }
            _ => format!("http_filters:\n{lines}"),
        };
        sandbox.write("pasted", config);
        assert_eq!(
            decisions(&sandbox, &format!("--{program} pasted")),
            decisions(&sandbox, &flag),
            "{policy}"
        );
    }
}

#[test]
fn there_are_no_lines_for_what_a_program_cannot_do() {
    let sandbox = Sandbox::copy_of("tests/data/proxies/traefik");
    for (policy, reason) in [
        ("haproxy 9/s status=418", "does not take 418"),
        ("traefik 9/s status=503", "always refuses with 429"),
        ("traefik 9/s key=endpoint", "only by address"),
        ("envoy 9/s status=418", "no status 418"),
        ("envoy 9/s key=endpoint", "includes the query"),
    ] {
        let flags = "--vary rate=9/s --require 'rejected >= 0' --no-files";
        sandbox
            .run(&format!("tune access.log.gz --policy '{policy}' {flags}"))
            .ends(0)
            .says(&["no lines", reason]);
    }
}

#[test]
fn changed_lines_make_the_change() {
    for (program, file, change) in [
        ("haproxy", "haproxy.cfg", "be_api.rate=10/7s"),
        ("haproxy", "haproxy.cfg", "st_login.rate=2/20s"),
        ("traefik", "traefik.yml", "per-ip.rate=50/min"),
        ("traefik", "traefik.yml", "login-limit.burst=3"),
        ("traefik-toml", "traefik.toml", "by-host.rate=1/3s"),
        ("envoy", "envoy.yaml", "login.rate=3/1500ms"),
        ("envoy", "envoy.yaml", "api.burst=3"),
    ] {
        let sandbox = Sandbox::copy_of(&format!("tests/data/proxies/{program}"));
        let program = program.trim_end_matches("-toml");
        let (flag, change) =
            (format!("--{program} {file}"), format!("policy.{program}.zones.{change}"));
        let expected = decisions(&sandbox, &format!("{flag} --set {change}"));
        assert_ne!(decisions(&sandbox, &flag), expected, "{change}");
        let mut text: Vec<_> = sandbox.read(file).lines().map(str::to_owned).collect();
        for changed in lines(&sandbox, &flag, &change).split(&format!("{file}:")).skip(1) {
            let number: usize = changed.lines().next().unwrap().parse().unwrap();
            let new: Vec<_> = changed.lines().filter_map(|line| line.strip_prefix("+ ")).collect();
            text[number - 1] = new.join("\n");
        }
        sandbox.write(file, text.join("\n"));
        assert_eq!(decisions(&sandbox, &flag), expected, "{change}");
    }
}
