//! Lines for nginx: `limit_req_zone` and `limit_req`.

use super::exporter::{Exporter, Lines};
use super::limits::{ExportedLimit, ExportedPolicy, KeyPart};
use crate::limiter::{Algorithm, Nginx, NginxUse};
use crate::model::Span;

pub const EXPORTER: Exporter =
    Exporter { name: "nginx", algorithm: "nginx", starting_policy: "nginx 1/s nodelay", write };

const SMALLEST_MEGABYTES: u64 = 10;

fn write(policy: &ExportedPolicy) -> Lines {
    let mut lines = Vec::new();
    for limit in &policy.limits {
        let (nginx, name) = (settings(limit), &limit.name);
        let key = key(limit, &mut lines);
        // Twice the room that this traffic needs, since a full zone forgets clients.
        let megabytes = (2 * bytes_needed(limit)).div_ceil(1 << 20).max(SMALLEST_MEGABYTES);
        let rate = Nginx::spell_rate(nginx.rate);
        lines.push(format!("limit_req_zone {key} zone={name}:{megabytes}m rate={rate};"));
        lines.push(format!("limit_req zone={name}{};", nginx.uses()[0]));
    }
    lines.extend(policy.status.map(|status| format!("limit_req_status {status};")));
    Ok(lines.join("\n"))
}

pub fn settings<'a>(limit: &'a ExportedLimit) -> &'a Nginx {
    let Algorithm::Nginx(nginx) = &limit.algorithm else {
        unreachable!("the algorithm is checked")
    };
    nginx
}

/// The memory for every key that has not drained yet, as 64-bit nginx lays keys out.
pub fn bytes_needed(limit: &ExportedLimit) -> u64 {
    const NODE_BYTES: u64 = 80;
    let nginx = settings(limit);
    let NginxUse { burst, .. } = nginx.uses()[0];
    // nginx rounds its rate down to a thousandth of a request a second, which is up to 4% slower.
    let seconds = 1.05 * (burst + 1) as f64 / nginx.rate.per_second() + 2.0;
    let keys = limit.most_keys_within(Span::from_nanos((seconds * 1e9) as u64));
    keys.saturating_mul((NODE_BYTES + limit.longest_key() as u64).next_power_of_two()).min(1 << 50)
}

/// The zone's key. Any `map` that it needs is added to `lines`.
fn key(limit: &ExportedLimit, lines: &mut Vec<String>) -> String {
    let name = &limit.name;
    let mut variable = |(position, part): (usize, &KeyPart)| match part {
        KeyPart::Address => "$binary_remote_addr".to_owned(),
        KeyPart::ForwardedFor(depth) => {
            let nearer = "\\s*,[^,]*".repeat(depth - 1);
            lines.push(format!(
                "map $http_x_forwarded_for ${name}_client {{ default $remote_addr; \"~([^,\\s]+){nearer}\\s*$\" $1; }}"
            ));
            format!("${name}_client")
        }
        KeyPart::BasicUser => "$remote_user".to_owned(),
        KeyPart::Path if limit.any_value(position, changes_in_uri) => {
            lines.push(format!("map $request_uri ${name}_path {{ \"~^([^?]*)\" $1; }}"));
            format!("${name}_path")
        }
        KeyPart::Path => "$uri".to_owned(),
        KeyPart::Method => "$request_method".to_owned(),
        KeyPart::Header(header) => format!("$http_{}", header.replace('-', "_")),
    };
    let variables: Vec<_> = limit.key.iter().enumerate().map(&mut variable).collect();
    let mut key = match &variables[..] {
        // Not `$server_name`, which is empty by default. An empty key is never limited.
        [] => return "all".to_owned(),
        [only] => return only.clone(),
        several => format!("\"{}\"", several.join(" ")),
    };
    // A request that lacks any part of the key skips the limit.
    for (position, (part, variable)) in limit.key.iter().zip(&variables).enumerate() {
        if matches!(part, KeyPart::BasicUser | KeyPart::Header(_)) {
            let result = format!("${name}_key{position}");
            lines.push(format!("map {variable} {result} {{ \"\" \"\"; default {key}; }}"));
            key = result;
        }
    }
    key
}

/// Whether `$uri`, which is decoded and tidied, may differ from the path as sent.
fn changes_in_uri(path: &str) -> bool {
    ["%", "//", "/."].iter().any(|mark| path.contains(mark))
}
