//! Annotations for ingress-nginx.

use super::exporter::{Exporter, Lines};
use super::limits::{ExportedPolicy, KeyPart};
use super::nginx::{bytes_needed, settings};
use crate::limiter::NginxUse;
use crate::model::Span;

pub const EXPORTER: Exporter =
    Exporter { name: "ingress", algorithm: "nginx", starting_policy: "nginx 1/s nodelay", write };

const PREFIX: &str = "nginx.ingress.kubernetes.io/";
/// What is left for keys of the controller's zones, which are 5 MB.
const ZONE_BYTES: u64 = 5_190_000;

fn write(policy: &ExportedPolicy) -> Lines {
    let (mut lines, mut windows, mut multipliers) = (Vec::new(), Vec::new(), Vec::new());
    for limit in &policy.limits {
        let nginx = settings(limit);
        let (count, NginxUse { burst, delay }) = (nginx.rate.count(), nginx.uses()[0]);
        if limit.key != [KeyPart::Address] {
            return Err("its annotations count only by the connection's address".to_owned());
        }
        if delay.is_some() {
            return Err("its limits are always `nodelay`".to_owned());
        }
        if burst == 0 || !burst.is_multiple_of(count) {
            let next = burst.max(1).next_multiple_of(count);
            return Err(format!("its burst is a whole multiple of the rate, such as {next}"));
        }
        if bytes_needed(limit) > ZONE_BYTES {
            return Err("its zones of 5 MB cannot hold this many clients".to_owned());
        }
        let window = if nginx.rate.window() == Span::SECOND { "rps" } else { "rpm" };
        lines.push(format!("{PREFIX}limit-{window}: \"{count}\""));
        windows.push(window);
        multipliers.push(burst / count);
    }
    multipliers.dedup();
    let ([multiplier], [_] | ["rps", "rpm"] | ["rpm", "rps"]) = (&multipliers[..], &windows[..])
    else {
        return Err("an Ingress has one rate a second, one a minute, and one multiplier for both"
            .to_owned());
    };
    lines.push(format!("{PREFIX}limit-burst-multiplier: \"{multiplier}\""));
    if let Some(status) = policy.status.filter(|status| *status != 503) {
        lines.push(format!(
            "# In the controller's ConfigMap:\n#   limit-req-status-code: \"{status}\""
        ));
    }
    Ok(lines.join("\n"))
}
