//! One `token_bucket`: its numbers, and how they are changed.

use super::typed::{filled, number};
use crate::import::setting_edits::set;
use crate::import::yaml::{YamlNode, is_same_name};
use crate::import::{Edit, Excerpt, LimitChange, LimitSettings, ReadOptions, Remark};
use crate::limiter::{Algorithm, Envoy};
use crate::model::{Error, Rate, Span, did_you_mean};

/// The numbers of a `token_bucket`, and where each is written.
#[derive(Debug)]
pub struct TokenBucketSettings {
    pub limiter: Envoy,
    max_tokens: Option<Excerpt>,
    tokens_per_fill: Option<Excerpt>,
    fill_interval: Excerpt,
}

impl TokenBucketSettings {
    pub fn read(
        bucket: &YamlNode,
        max_keys: Option<u64>,
        options: &ReadOptions,
    ) -> Result<Self, Remark> {
        // Envoy refuses a setting that it does not know, so a slip must not pass for a default.
        let known = ["max_tokens", "tokens_per_fill", "fill_interval"];
        for (name, _) in bucket.entries() {
            if !known.iter().any(|own| is_same_name(own, name.name())) {
                let problem = format!("`token_bucket` has no setting `{}`", name.name());
                return Err(name.at.remark(problem, did_you_mean(name.name(), known)));
            }
        }
        let missing = || bucket.at.remark("this bucket has no `fill_interval`", "add one, like 1s");
        let written = bucket.field("fill_interval").ok_or_else(missing)?;
        let interval = filled(written.get("seconds").unwrap_or(written), options);
        let window = interval.parsed("seconds, from 0.05s up", |text| {
            let seconds = text.strip_suffix('s').or(written.get("seconds").map(|_| text))?;
            let span: Span =
                format!("{}s", seconds.parse::<f64>().ok().map(|_| seconds)?).parse().ok()?;
            let span = Span::from_nanos(span.nanos() - span.nanos() % Span::MILLISECOND.nanos());
            (span >= Envoy::SHORTEST_INTERVAL).then_some(span)
        })?;
        let count = number(bucket, "tokens_per_fill", options)?.unwrap_or(1);
        if count == 0 {
            return Err(bucket
                .at
                .remark("Envoy refuses a `tokens_per_fill` of 0", "use 1 or more"));
        }
        let rate = Rate::new(count, window);
        let burst = number(bucket, "max_tokens", options)?.or(Some(0));
        let at = |name| {
            bucket.field(name).map(|value| filled(value.get("value").unwrap_or(value), options).at)
        };
        Ok(Self {
            limiter: Envoy { rate, burst, max_keys },
            max_tokens: at("max_tokens"),
            tokens_per_fill: at("tokens_per_fill"),
            fill_interval: if written.text().is_some() { interval.at } else { written.at.clone() },
        })
    }

    pub fn description(&self) -> String {
        let Envoy { rate, burst, max_keys } = self.limiter;
        let kept = max_keys.map(|keys| format!(", keeping {keys} buckets")).unwrap_or_default();
        format!("{rate} with a burst of {}{kept}", burst.unwrap_or(0))
    }

    pub fn traps(&self) -> Option<Remark> {
        let (at, most) = (self.max_tokens.as_ref()?, self.limiter.burst?);
        if most == 0 {
            return Some(
                at.remark("a bucket of no tokens refuses every request", "give it `max_tokens`"),
            );
        }
        (self.tokens_per_fill.is_none() && most > 1).then(|| {
            let problem = format!(
                "`tokens_per_fill` is 1 by default, so after the first {most} requests the rate is {}",
                self.limiter.rate
            );
            at.remark(problem, "add `tokens_per_fill`")
        })
    }
}

impl LimitSettings for TokenBucketSettings {
    fn adjustable(&self) -> &'static [&'static str] {
        &["rate", "burst"]
    }

    fn burst(&self, _: usize) -> Option<u64> {
        self.limiter.burst
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        let Envoy { rate, burst, max_keys } = self.limiter;
        let (rate, burst) = (change.rate.unwrap_or(rate), change.burst.or(burst));
        Ok(Algorithm::Envoy(Envoy { rate, burst, max_keys }))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let (written, sibling) =
            (self.limiter.rate, self.max_tokens.as_ref().unwrap_or(&self.fill_interval));
        let rate = change.rate.unwrap_or(written);
        let mut edits = Vec::new();
        if let Some(burst) = change.burst.filter(|&burst| Some(burst) != self.limiter.burst) {
            edits.push(set(self.max_tokens.as_ref(), "max_tokens", burst, sibling));
        }
        if rate.count() != written.count() {
            edits.push(set(
                self.tokens_per_fill.as_ref(),
                "tokens_per_fill",
                rate.count(),
                sibling,
            ));
        }
        if rate.window() != written.window() {
            edits.push(
                self.fill_interval.replaced_by(format!("{}s", rate.window().decimal_seconds())),
            );
        }
        edits
    }
}
