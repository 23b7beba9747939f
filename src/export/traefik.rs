//! Lines for Traefik's file provider: a `rateLimit` middleware for each limit.

use super::exporter::{Exporter, Lines};
use super::limits::{ExportedPolicy, KeyPart};
use crate::limiter::{Algorithm, Traefik};

pub const EXPORTER: Exporter = Exporter {
    name: "traefik",
    algorithm: "traefik",
    starting_policy: "traefik 1/s burst=1",
    write,
};

/// Traefik has no key for everyone, so the lines give every request the same value of a header.
const SAME_FOR_ALL: &str = "X-Rate-Limit-Key";

fn write(policy: &ExportedPolicy) -> Lines {
    if let Some(status) = policy.status.filter(|&status| status != 429) {
        return Err(format!("it always refuses with 429, and not with {status}"));
    }
    let (mut names, mut lines, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for limit in &policy.limits {
        let Algorithm::Traefik(Traefik { rate, burst }) = limit.algorithm else {
            unreachable!("the algorithm is checked")
        };
        let name = limit.name.replace('_', "-");
        let criterion = match &limit.key[..] {
            [] => {
                names.push(format!("{name}-key"));
                lines.push(format!(
                    "    {name}-key:\n      headers:\n        customRequestHeaders:"
                ));
                lines.push(format!("          {SAME_FOR_ALL}: all"));
                Some(format!("requestHeaderName: {SAME_FOR_ALL}"))
            }
            [KeyPart::Address] => None,
            [KeyPart::ForwardedFor(depth)] => {
                notes.push(
                    "# The entry point must list your proxy under forwardedHeaders.trustedIPs.",
                );
                Some(format!("ipStrategy:\n            depth: {depth}"))
            }
            [KeyPart::Header(name)] if name == "host" => Some("requestHost: true".to_owned()),
            [KeyPart::Header(name)] => Some(format!("requestHeaderName: \"{name}\"")),
            _ => return Err("it counts only by address, by host or by one header".to_owned()),
        };
        lines.push(format!("    {name}:\n      rateLimit:\n        average: {}", rate.count()));
        lines.push(format!("        period: {}", Traefik::period(rate)));
        lines.push(format!("        burst: {}", burst.unwrap_or(1)));
        lines.extend(
            criterion.map(|setting| format!("        sourceCriterion:\n          {setting}")),
        );
        names.push(name);
    }
    if let [_, _, ..] = names[..] {
        lines.push(format!(
            "    limits:\n      chain:\n        middlewares: [{}]",
            names.join(", ")
        ));
        names = vec!["limits".to_owned()];
    }
    notes.dedup();
    let usage = format!(
        "# Add {} to the middlewares of one router. Each router counts on its own.",
        names[0]
    );
    let head = [usage.as_str()].into_iter().chain(notes).chain(["http:\n  middlewares:"]);
    Ok(head.chain(lines.iter().map(String::as_str)).collect::<Vec<_>>().join("\n"))
}
