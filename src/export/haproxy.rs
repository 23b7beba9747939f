//! Lines for HAProxy: a stick table, `track-sc` and `deny`.

use super::exporter::{Exporter, Lines};
use super::limits::{ExportedLimit, ExportedPolicy, KeyPart};
use crate::limiter::{Algorithm, Haproxy};

pub const EXPORTER: Exporter =
    Exporter { name: "haproxy", algorithm: "haproxy", starting_policy: "haproxy 10/10s", write };

/// The statuses that `deny_status` takes.
const STATUSES: [u16; 17] =
    [400, 401, 403, 404, 405, 407, 408, 410, 413, 422, 425, 429, 500, 501, 502, 503, 504];
const COUNTERS: usize = 3;

fn write(policy: &ExportedPolicy) -> Lines {
    let status = match policy.status {
        None => String::new(),
        Some(status) if STATUSES.contains(&status) => format!(" deny_status {status}"),
        Some(status) => return Err(format!("`deny_status` does not take {status}")),
    };
    if policy.limits.len() > COUNTERS {
        return Err(format!("a request has only {COUNTERS} counters"));
    }
    let mut lines = Vec::new();
    for (counter, limit) in policy.limits.iter().enumerate() {
        let Algorithm::Haproxy(haproxy) = &limit.algorithm else {
            unreachable!("the algorithm is checked")
        };
        let (kind, sample) = key(limit)?;
        let period = haproxy.rate.window();
        let millions = (2 * limit.most_keys_within(period + period)).div_ceil(1 << 20);
        let expire = haproxy.expire.map(|span| format!(" expire {}", Haproxy::timer(span)));
        let table = format!(
            "stick-table type {kind} size {millions}m{} store http_req_rate({})",
            expire.unwrap_or_default(),
            Haproxy::timer(period)
        );
        // A section has only one table.
        lines.push(if policy.limits.len() == 1 {
            format!("{table}\nhttp-request track-sc0 {sample}")
        } else {
            format!(
                "# Add a section of its own:\n#   backend limit_{counter}\n#     {table}\n\
                 http-request track-sc{counter} {sample} table limit_{counter}"
            )
        });
        let count = haproxy.rate.count();
        lines.push(format!(
            "http-request deny{status} if {{ sc_http_req_rate({counter}) gt {count} }}"
        ));
    }
    Ok(lines.join("\n"))
}

/// The table's type, and the sample that is tracked.
fn key(limit: &ExportedLimit) -> Result<(String, String), String> {
    let text = format!("string len {}", limit.longest_key().max(128));
    Ok(match &limit.key[..] {
        [] => ("integer".to_owned(), "int(1)".to_owned()),
        [KeyPart::Address] => ("ipv6".to_owned(), "src".to_owned()),
        [KeyPart::ForwardedFor(depth)] => {
            ("ipv6".to_owned(), format!("req.hdr_ip(x-forwarded-for,-{depth})"))
        }
        [KeyPart::BasicUser] => (text, "http_auth_user".to_owned()),
        [KeyPart::Path] => (text, "path".to_owned()),
        [KeyPart::Method] => (text, "method".to_owned()),
        [KeyPart::Header(name)] => (text, format!("req.fhdr({name})")),
        _ => return Err("a stick table's key has one part".to_owned()),
    })
}
