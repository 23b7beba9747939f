//! Lines for Envoy's `http_filters`: a `local_ratelimit` filter for each limit.

use super::exporter::{Exporter, Lines};
use super::limits::{ExportedLimit, ExportedPolicy, KeyPart};
use crate::import::envoy_status_name;
use crate::limiter::{Algorithm, Envoy};
use crate::model::Span;

pub const EXPORTER: Exporter =
    Exporter { name: "envoy", algorithm: "envoy", starting_policy: "envoy 1/s burst=1", write };

const TYPE: &str =
    "type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit";

fn write(policy: &ExportedPolicy) -> Lines {
    let status = policy.status.filter(|&status| status != 429);
    let status = status.map(|it| envoy_status_name(it).ok_or(format!("it has no status {it}")));
    let status = status.transpose()?;
    let mut lines = vec!["# Put this in http_filters, before the router.".to_owned()];
    lines.extend(policy.limits.iter().flat_map(|limit| &limit.key).find_map(|part| {
        let hops = match part {
            KeyPart::Address => String::new(),
            KeyPart::ForwardedFor(depth) => format!(" and xff_num_trusted_hops: {depth}"),
            _ => return None,
        };
        Some(format!("# The connection manager needs use_remote_address: true{hops}."))
    }));
    // Within one filter Envoy would reorder the limits, so each has a filter of its own.
    for limit in &policy.limits {
        let suffix =
            if policy.limits.len() > 1 { format!(".{}", limit.name) } else { String::new() };
        lines.push(format!("- name: envoy.filters.http.local_ratelimit{suffix}\n  typed_config:"));
        let mut settings =
            vec![format!("\"@type\": {TYPE}"), format!("stat_prefix: {}", limit.name)];
        for share in ["filter_enabled", "filter_enforced"] {
            settings.push(format!("{share}: {{ default_value: {{ numerator: 100 }} }}"));
        }
        settings.extend(status.map(|name| format!("status: {{ code: {name} }}")));
        settings.extend(buckets(limit)?);
        lines.extend(settings.iter().map(|setting| format!("    {setting}")));
    }
    Ok(lines.join("\n"))
}

fn buckets(limit: &ExportedLimit) -> Result<Vec<String>, String> {
    let Algorithm::Envoy(Envoy { rate, burst, max_keys }) = limit.algorithm else {
        unreachable!("the algorithm is checked")
    };
    let (count, burst) = (rate.count(), burst.unwrap_or(rate.count()));
    let bucket = format!(
        "token_bucket: {{ max_tokens: {burst}, tokens_per_fill: {count}, fill_interval: {}s }}",
        rate.window().decimal_seconds()
    );
    if limit.key.is_empty() {
        return Ok(vec![bucket]);
    }
    let (mut actions, mut entries) = (Vec::new(), Vec::new());
    for part in &limit.key {
        let header = |name: &str| {
            let key = name.trim_start_matches(':').to_owned();
            (
                format!(
                    "request_headers: {{ header_name: \"{name}\", descriptor_key: \"{key}\" }}"
                ),
                key,
            )
        };
        let (action, key) = match part {
            KeyPart::Address | KeyPart::ForwardedFor(_) => {
                ("remote_address: {}".to_owned(), "remote_address".to_owned())
            }
            KeyPart::Method => header(":method"),
            KeyPart::Header(name) if name == "host" => header(":authority"),
            KeyPart::Header(name) => header(name),
            KeyPart::Path => return Err("its `:path` includes the query string".to_owned()),
            KeyPart::BasicUser => return Err("it cannot read a user's name".to_owned()),
        };
        actions.push(format!("  - {action}"));
        entries.push(format!("  - key: \"{key}\""));
    }
    // Dropping a bucket changes nothing once it is full again.
    let refill = Span::from_nanos(rate.window().nanos().saturating_mul(burst.div_ceil(count)));
    let enough = (2 * limit.most_keys_within(refill)).next_multiple_of(10_000).min(u32::MAX.into());
    let kept = format!("max_dynamic_descriptors: {}", max_keys.unwrap_or(enough));
    let start = [kept, "rate_limits:".to_owned(), "- actions:".to_owned()];
    let middle = ["descriptors:".to_owned(), "- entries:".to_owned()];
    Ok([&start[..], &actions, &middle, &entries, &[format!("  {bucket}")]].concat())
}
