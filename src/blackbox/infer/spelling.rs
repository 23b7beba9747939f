//! Writes a guess as one-line policies: the textbook algorithm, and the real limiters that count
//! the same way and differ only in their rounding.

use super::guess::Guess;
use super::round::SECOND;
use super::series::Nanos;
use super::shape::{Family, Shape};
use crate::model::Span;

/// A one-line policy with no key.
pub struct Spelling {
    pub line: String,
    /// The status with which it rejects unless it is told another.
    pub status: u16,
    /// How much less likely it is than the plainest spelling of the same guess.
    pub bits: f64,
}

fn span(nanos: Nanos) -> Span {
    Span::from_nanos(nanos as u64)
}

/// `ignores_costs` says that the requests have costs, and that the guess counts each as 1.
pub fn spellings(guess: &Guess, ignores_costs: bool) -> Vec<Spelling> {
    let Shape { family, counts_rejected, refill, window, extra, .. } = guess.shape;
    let size = u64::from(guess.size);
    let rate = guess.shape.rate(if family.is_bucket() { refill } else { size });
    let counts = if ignores_costs { " counts=requests" } else { "" };
    let counted = if counts_rejected { " count_rejected" } else { "" };
    let textbook = |line: String| Spelling {
        line: format!("{line}{counted}{counts}"),
        status: 429,
        bits: 0.0,
    };
    let library =
        |line: String| Spelling { line: format!("{line}{counts}"), status: 429, bits: 2.0 };
    let proxy = |line: String, status| Spelling { line, status, bits: 0.0 };
    let queue = || textbook(format!("leaky-bucket {rate} queue={}", size - 1));
    match (family, extra) {
        (Family::Quota, _) => vec![textbook(format!("quota total={size}"))],
        (Family::Concurrency, _) => vec![proxy(format!("concurrency max={size}"), 429)],
        (Family::Queue, _) => vec![queue()],
        (Family::Bucket, _) if guess.undelayed.is_some() => vec![queue()],
        (Family::Bucket, _) if counts_rejected => {
            vec![textbook(format!("token-bucket {rate} burst={size}"))]
        }
        (Family::Bucket, _) => {
            let settings = format!("{rate} burst={size}");
            vec![
                textbook(format!("token-bucket {settings}")),
                library(format!("governor {settings}")),
            ]
        }
        // With no more room than one refill, it is a fixed window.
        (Family::StepBucket, _) if size <= refill => Vec::new(),
        (Family::StepBucket, _) => {
            vec![textbook(format!("token-bucket {rate} burst={size} refill=step"))]
        }
        (Family::NginxBucket, _) => {
            let burst = match guess.undelayed {
                _ if size == 1 => String::new(),
                None => format!(" burst={} nodelay", size - 1),
                Some(..=1) => format!(" burst={}", size - 1),
                Some(undelayed) => format!(" burst={} delay={}", size - 1, undelayed - 1),
            };
            vec![proxy(format!("nginx {rate}{burst}"), 503)]
        }
        (Family::TraefikBucket, _) => vec![proxy(format!("traefik {rate} burst={size}"), 429)],
        (Family::ClockWindow, _) => vec![textbook(format!("fixed-window {rate}"))],
        (Family::FirstRequestWindow, Some(block)) => {
            vec![library(format!("rate-limiter-flexible {rate} block={}", span(block)))]
        }
        (Family::FirstRequestWindow, None) => {
            vec![textbook(format!("fixed-window {rate} anchor=first-request"))]
        }
        (Family::SlidingLog, _) => {
            vec![
                textbook(format!("sliding-log {rate}")),
                library(format!("limits-moving-window {rate}{counted}")),
            ]
        }
        (Family::SlidingWindow, _) => {
            let limits = (window % SECOND == 0)
                .then(|| library(format!("limits-sliding-window {rate}{counted}")));
            [textbook(format!("sliding-window {rate}"))].into_iter().chain(limits).collect()
        }
        (Family::HaproxyWindow, expire) => {
            let expire =
                expire.map(|expire| format!(" expire={}", span(expire))).unwrap_or_default();
            vec![proxy(format!("haproxy {rate}{expire}"), 403)]
        }
    }
}
