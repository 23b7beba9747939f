//! The zone behind one annotation, and the edits that change it.

use super::annotations::{CountAnnotation, Ingress, MULTIPLIER, PREFIX};
use crate::import::nginx::keys_held;
use crate::import::{Edit, Excerpt, LimitChange, LimitSettings};
use crate::limiter::{Algorithm, Nginx, NginxUse};
use crate::model::{Error, Rate, Span};

const ZONE_BYTES: u64 = 5 << 20;

/// The zone of a `limit-rps`, `limit-rpm` or `limit-connections` annotation.
#[derive(Debug)]
pub struct AnnotationZone {
    pub name: String,
    pub annotation: CountAnnotation,
    /// `None` for connections.
    rate: Option<Rate>,
    multiplier: u64,
    multiplier_at: Option<Excerpt>,
    /// Whether the Ingress has both rates, which then share one multiplier.
    has_twin: bool,
}

/// The zones of an Ingress, in the order in which the controller writes their lines.
pub fn all<'r>(ingress: &'r Ingress) -> impl Iterator<Item = AnnotationZone> + 'r {
    let kinds = [
        ("conn", &ingress.connections, None),
        ("rps", &ingress.per_second, Some("s")),
        ("rpm", &ingress.per_minute, Some("min")),
    ];
    kinds.into_iter().filter_map(|(suffix, annotation, window)| {
        let annotation = annotation.clone()?;
        Some(AnnotationZone {
            name: format!("{}_{suffix}", ingress.name),
            rate: window.and_then(|window| format!("{}/{window}", annotation.count).parse().ok()),
            annotation,
            multiplier: ingress.multiplier(),
            multiplier_at: ingress.multiplier.as_ref().map(|own| own.value_at.clone()),
            has_twin: ingress.per_second.is_some() && ingress.per_minute.is_some(),
        })
    })
}

pub fn named(ingress: &Ingress, name: &str) -> Option<AnnotationZone> {
    all(ingress).find(|zone| zone.name == name)
}

impl AnnotationZone {
    pub fn directive(&self) -> &'static str {
        if self.rate.is_some() { "limit_req" } else { "limit_conn" }
    }

    pub fn written_rate(&self) -> Option<String> {
        Some(format!("rate={}", Nginx::spell_rate(self.rate?)))
    }

    /// The line that uses the zone in each location.
    pub fn use_words(&self) -> Vec<String> {
        let (directive, name) = (self.directive().to_owned(), &self.name);
        match self.burst(0) {
            Some(burst) => {
                vec![directive, format!("zone={name}"), format!("burst={burst}"), "nodelay".into()]
            }
            None => vec![directive, name.clone(), self.annotation.count.to_string()],
        }
    }

    /// A burst can only be a multiple of the rate, so it is rounded up to one.
    fn multiplier_for(&self, rate: Rate, change: &LimitChange) -> u64 {
        change.burst.map_or(self.multiplier, |burst| burst.div_ceil(rate.count().max(1)).max(1))
    }

    /// A new annotation in front of this one, in YAML or in JSON.
    fn inserted(&self, name: &str, value: u64) -> Edit {
        let at = &self.annotation.name_at;
        let before = at.file.text[..at.bytes.start].rsplit('\n').next().unwrap_or_default();
        let text = match (before.trim().is_empty(), at.text().starts_with('"')) {
            (true, false) => format!("{PREFIX}{name}: \"{value}\"\n{before}"),
            (true, true) if !at.file.text.trim_start().starts_with('{') => {
                format!("\"{PREFIX}{name}\": \"{value}\"\n{before}")
            }
            _ => format!("\"{PREFIX}{name}\": \"{value}\", "),
        };
        Excerpt { file: at.file.clone(), bytes: at.bytes.start..at.bytes.start }.replaced_by(text)
    }
}

impl LimitSettings for AnnotationZone {
    fn adjustable(&self) -> &'static [&'static str] {
        match self.rate {
            None => &["max"],
            Some(_) if self.has_twin => &["rate"],
            Some(_) => &["rate", "burst"],
        }
    }

    fn burst(&self, _: usize) -> Option<u64> {
        Some(self.rate?.count() * self.multiplier)
    }

    fn burst_in_effect(&self, change: &LimitChange) -> Option<u64> {
        let rate = change.rate.or(self.rate)?;
        Some(rate.count().saturating_mul(self.multiplier_for(rate, change)))
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        let Some(written) = self.rate else {
            return Ok(Algorithm::concurrency_zone(vec![
                change.max.unwrap_or(self.annotation.count),
            ]));
        };
        let rate = change.rate.unwrap_or(written);
        if self.has_twin && rate.window() != written.window() {
            let problem = format!(
                "`{}` cannot be {rate}, since the Ingress has both kinds of rate",
                self.name
            );
            return Err(Error::new(problem).help(format!("write it like {written}")));
        }
        let burst = self.burst_in_effect(change).unwrap_or_default();
        Ok(Algorithm::nginx_zone(
            rate,
            vec![NginxUse { burst, delay: None }],
            keys_held(ZONE_BYTES),
        ))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let CountAnnotation { count, name_at, value_at } = &self.annotation;
        let new_count = change.rate.map(Rate::count).or(change.max).filter(|new| new != count);
        let mut edits = Vec::new();
        if let Some(written) = self.rate {
            let rate = change.rate.unwrap_or(written);
            match (self.multiplier_for(rate, change), &self.multiplier_at) {
                (same, _) if same == self.multiplier => {}
                (multiplier, Some(at)) => edits.push(at.replaced_by(format!("\"{multiplier}\""))),
                (multiplier, None) => edits.push(self.inserted(MULTIPLIER, multiplier)),
            }
            let [old, new] = [written, rate]
                .map(|rate| if rate.window() == Span::SECOND { "-rps" } else { "-rpm" });
            edits.push(name_at.replaced_by(name_at.text().replace(old, new)));
        }
        edits.extend(new_count.map(|count| value_at.replaced_by(format!("\"{count}\""))));
        edits
    }
}
