//! `[POLICY.[TRAFFIC.]]METRIC OP VALUE`: what `expect` asks of the results.

use std::fmt;

use crate::engine::{BaselineRole, Policy};
use crate::model::{Error, Metric, Span, Unit, did_you_mean, share};

/// The name of the row that covers every group.
pub const ALL_TRAFFIC: &str = "all";

/// How a metric must stand to its bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    AtMost,
    AtLeast,
    Below,
    Above,
}

const SIGNS: [(&str, Comparison); 5] = [
    ("==", Comparison::Equal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

/// A bound on one metric, under one policy or under all of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// As typed.
    pub text: String,
    /// A position among the policies; `None` for every one that has the metric.
    pub policy: Option<usize>,
    /// A group's or a tier's name, or `all`.
    pub traffic: String,
    pub metric: Metric,
    pub comparison: Comparison,
    /// In the metric's unit.
    pub bound: f64,
    /// The sign and the value, as typed.
    pub condition: String,
}

impl fmt::Display for Expectation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// Splits off the longest of the names, which may themselves hold dots.
pub fn split_name<'a, 'b>(
    text: &'a str,
    names: impl IntoIterator<Item = &'b str>,
) -> Option<(usize, &'a str)> {
    let splits = names
        .into_iter()
        .enumerate()
        .filter_map(|(index, name)| Some((index, text.strip_prefix(name)?.strip_prefix('.')?)));
    splits.min_by_key(|(_, rest)| rest.len())
}

impl Expectation {
    /// `policy_names` are those that expectations use, which no varied setting changes.
    pub fn parse(
        text: &str,
        policies: &[Policy],
        policy_names: &[&str],
        groups: &[&str],
    ) -> Result<Self, Error> {
        let sign = SIGNS
            .iter()
            .filter_map(|&(sign, comparison)| Some((text.rfind(sign)?, sign, comparison)));
        let (at, sign, comparison) =
            sign.min_by_key(|(at, ..)| std::cmp::Reverse(*at)).ok_or_else(|| {
                Error::new(format!("`{text}` has no comparison"))
                    .help("write METRIC OP VALUE, where OP is one of == <= >= < >")
            })?;
        let (subject, value) = (text[..at].trim(), text[at + sign.len()..].trim());
        let unknown = |kind: &str, rest: &str, known: &[&str]| {
            let name = rest.split('.').next().unwrap_or(rest);
            Error::new(format!("there is no {kind} `{name}`")).help(did_you_mean(name, known))
        };
        let is_metric = |rest: &str| !rest.contains('.') || rest.starts_with("rejected_by_");
        let (policy, rest) = match split_name(subject, policy_names.iter().copied().chain(["*"])) {
            Some((index, rest)) => (Some(index).filter(|index| *index < policies.len()), rest),
            None if is_metric(subject) => (None, subject),
            None if split_name(subject, groups.iter().copied()).is_some() => {
                return Err(unknown("policy", subject, policy_names)
                    .help(format!("for a group under every policy, write `*.{subject}`")));
            }
            None => return Err(unknown("policy", subject, policy_names)),
        };
        let scopes: Vec<&str> = groups.iter().copied().chain([ALL_TRAFFIC]).collect();
        let (traffic, name) = match split_name(rest, scopes.iter().copied()) {
            Some((index, name)) => (scopes[index], name),
            None if is_metric(rest) => (ALL_TRAFFIC, rest),
            None => return Err(unknown("traffic group", rest, &scopes)),
        };
        let metric = find_metric(
            name,
            traffic,
            policy.map_or(policies, |policy| &policies[policy..=policy]),
        )?;
        let bound = parse_bound(value, &metric)?;
        let condition = format!("{sign} {value}");
        Ok(Self {
            text: text.to_owned(),
            policy,
            traffic: traffic.to_owned(),
            metric,
            comparison,
            bound,
            condition,
        })
    }

    /// Every policy is held to a metric with a fixed name, so that one without it fails.
    pub fn is_about(&self, position: usize, policy: &Policy) -> bool {
        match self.policy {
            Some(named) => named == position,
            None if self.metric.needs_baseline() => {
                policy.baseline_role != Some(BaselineRole::Baseline)
            }
            None => {
                !matches!(self.metric, Metric::RejectedBy(_))
                    || policy.metrics_of(&self.traffic).contains(&self.metric)
            }
        }
    }

    pub fn admits(&self, value: f64) -> bool {
        match self.comparison {
            Comparison::Equal => value == self.bound,
            Comparison::AtMost => value <= self.bound,
            Comparison::AtLeast => value >= self.bound,
            Comparison::Below => value < self.bound,
            Comparison::Above => value > self.bound,
        }
    }
}

fn find_metric(name: &str, row: &str, policies: &[Policy]) -> Result<Metric, Error> {
    let known: indexmap::IndexSet<Metric> =
        policies.iter().flat_map(|policy| policy.metrics_of(row)).collect();
    let is_named = |metric: &&Metric| metric.to_string() == name;
    known.iter().find(is_named).cloned().ok_or_else(|| match Metric::FIXED.iter().find(is_named) {
        Some(metric) if metric.needs_baseline() => {
            Error::new(format!("`{name}` is measured only with a baseline, and not for a tier"))
                .help("name the policy to compare with, as in `baseline = \"old\"`")
        }
        Some(_) => Error::new(format!("`{name}` is measured only with a backend"))
            .help("add a `[backend]`"),
        None => Error::new(format!("there is no metric `{name}`"))
            .help(did_you_mean(name, known.iter().map(Metric::to_string))),
    })
}

fn parse_bound(value: &str, metric: &Metric) -> Result<f64, Error> {
    let number =
        |text: &str| text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
    let (bound, example) = match metric.unit() {
        Unit::Count | Unit::Ratio => (number(value), "a plain number"),
        Unit::Share => (share(value), "a percentage such as 1%, or a number from 0 to 1"),
        Unit::Seconds => {
            (number(value).or(value.parse().ok().map(Span::seconds)), "a duration such as 2s")
        }
    };
    bound.ok_or_else(|| {
        Error::new(format!("`{metric}` cannot be compared with `{value}`"))
            .help(format!("it takes {example}"))
    })
}
