//! How the headers of a reply look on the wire.

use jiff::fmt::rfc2822::DateTimePrinter;

use super::{HeaderStyle, Limit, Reply, Rules};
use crate::limiter::Level;
use crate::model::{HeaderTime, Instant, Obey, Span};

impl HeaderStyle {
    fn spell(self, exact: Instant, now: Instant) -> String {
        match (self, self.moment(exact, now)) {
            (Self::RetryAfterDate, HeaderTime::At(at)) => DateTimePrinter::new()
                .timestamp_to_rfc9110_string(&at.timestamp())
                .expect("the year is positive"),
            (Self::XRatelimitIso, HeaderTime::At(at)) => format!("{:.3}", at.timestamp()),
            (_, HeaderTime::At(at)) => whole_seconds(at - Instant::EPOCH),
            (_, HeaderTime::After(span)) => whole_seconds(span),
        }
    }

    fn describe(
        self,
        rules: &Rules,
        limit: &Limit,
        level: Level,
        reply: &Reply,
        now: Instant,
    ) -> Vec<(&'static str, String)> {
        let rate =
            rules.enforced_among(limit, reply.replicas).and_then(|algorithm| algorithm.rate());
        let reset_at = if self == Self::Ietf10 { reply.more_quota_at } else { level.full_at };
        let reset = reset_at.filter(|at| *at <= Instant::HORIZON).map(|at| self.spell(at, now));
        if self == Self::Ietf10 {
            let name = structured_string(&limit.name);
            let quota = match rate {
                // The draft's window is whole seconds, so any other is left out.
                Some(rate)
                    if rate.months().is_none()
                        && rate.window().ceil(Span::SECOND) == rate.window() =>
                {
                    format!("q={};w={}", rate.count(), whole_seconds(rate.window()))
                }
                Some(rate) => format!("q={}", rate.count()),
                None if limit.algorithm.defaults().holds_slots => {
                    format!("q={};qu=\"concurrent-requests\"", level.capacity)
                }
                None => format!("q={}", level.capacity),
            };
            let reset = reset.map(|seconds| format!(";t={seconds}")).unwrap_or_default();
            return vec![
                ("RateLimit-Policy", format!("{name};{quota}")),
                (self.time_header(), format!("{name};r={}{reset}", level.remaining)),
            ];
        }
        let used =
            (self == Self::XRatelimitEpoch).then(|| level.capacity.saturating_sub(level.remaining));
        let window = rate
            .filter(|rate| self == Self::XRatelimitIso && rate.months().is_none())
            .map(|rate| rate.window().nanos().div_ceil(Span::MILLISECOND.nanos()));
        let headers = [
            ("X-RateLimit-Limit", Some(level.capacity.to_string())),
            ("X-RateLimit-Remaining", Some(level.remaining.to_string())),
            ("X-RateLimit-Used", used.map(|used| used.to_string())),
            (self.time_header(), reset),
            ("X-RateLimit-Window", window.map(|millis| millis.to_string())),
        ];
        headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

fn whole_seconds(span: Span) -> String {
    (span.nanos() / Span::SECOND.nanos()).to_string()
}

/// An RFC 9651 string, which holds only printable ASCII.
fn structured_string(text: &str) -> String {
    let ascii = text.replace(|c: char| !(' '..='~').contains(&c), "?");
    format!("\"{}\"", ascii.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The names and values of the headers sent with a reply that was made at `now`.
pub fn wire_headers(rules: &Rules, reply: &Reply, now: Instant) -> Vec<(&'static str, String)> {
    let mut headers = Vec::new();
    for &style in &rules.headers {
        if style.carries(Obey::RetryAfter) {
            headers
                .extend(reply.retry_at.map(|ready| (style.time_header(), style.spell(ready, now))));
        } else if let Some((limit, level)) = reply.described {
            headers.extend(style.describe(rules, &rules.limits[limit], level, reply, now));
        }
    }
    headers
}
