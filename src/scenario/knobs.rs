//! The settings that sliders and menus can change, changed in the text itself so that its comments stay.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item};

use super::decode::keys_for;
use super::document::LimitTable;
use super::tree::{Node, Origin};
use crate::limiter::Algorithm;
use crate::model::{Rate, Span};

const MOST_KNOBS: usize = 80;
const BACKOFFS: [&str; 3] = ["immediate", "constant", "exponential"];
const JITTERS: [&str; 5] = ["none", "full", "equal", "added", "decorrelated"];

#[derive(Serialize)]
pub struct Knob {
    section: String,
    label: String,
    path: Vec<String>,
    value: String,
    options: Vec<String>,
    is_slider: bool,
}

#[derive(Deserialize)]
pub struct KnobTurn {
    path: Vec<String>,
    value: String,
}

/// Every whole number to 12, and then ten steps to each tenfold.
fn ladder(least: u64, most: u64) -> impl Iterator<Item = u64> {
    let steps = (0..9).flat_map(|power| {
        [15, 20, 25, 30, 40, 50, 60, 80, 100, 120].map(|step| step * 10_u64.pow(power))
    });
    (least..=12).chain(steps).take_while(move |step| *step <= most)
}

/// The stops of a slider that is at this value.
fn stops(setting: &str, value: &str) -> Option<Vec<String>> {
    let with = |own: u64, steps: &mut dyn Iterator<Item = u64>| {
        steps.chain([own]).collect::<std::collections::BTreeSet<_>>().into_iter()
    };
    if let Ok(count) = value.parse::<u64>() {
        let most = if setting == "attempts" { 30 } else { count.max(100).saturating_mul(10) };
        return Some(
            with(count, &mut ladder(u64::from(setting != "queue"), most.min(1_000_000).max(count)))
                .map(|step| step.to_string())
                .collect(),
        );
    }
    if let Ok(rate) = value.parse::<Rate>() {
        let (count, unit) =
            (rate.count(), value.trim_start_matches(|digit: char| digit.is_ascii_digit()));
        return Some(
            with(count, &mut ladder(1, count.max(30).saturating_mul(10)))
                .map(|step| format!("{step}{unit}"))
                .collect(),
        );
    }
    let own = value.parse::<Span>().ok()?.nanos();
    let spans =
        with(own, &mut ladder(10, 120_000).map(|millis| millis * Span::MILLISECOND.nanos()));
    Some(
        spans
            .map(
                |nanos| {
                    if nanos == own {
                        value.to_owned()
                    } else {
                        Span::from_nanos(nanos).to_string()
                    }
                },
            )
            .collect(),
    )
}

struct Section<'a> {
    title: String,
    path: Vec<String>,
    node: &'a Node,
}

impl Section<'_> {
    /// With no `choices` it is a slider. A setting that is not written needs a `default`.
    fn knob(&self, setting: &str, default: Option<String>, choices: &[&str]) -> Option<Knob> {
        let keys = || setting.split('.');
        let value =
            keys().try_fold(self.node, |node, key| node.get(key)).map(Node::spelled).or(default)?;
        let own = (!choices.contains(&value.as_str())).then(|| value.clone());
        let options = match choices {
            [] => stops(keys().next_back()?, &value)?,
            _ => own.into_iter().chain(choices.iter().map(|choice| (*choice).to_owned())).collect(),
        };
        let path = self.path.iter().cloned().chain(keys().map(str::to_owned)).collect();
        let label = setting.trim_start_matches("arrivals.").replace(['.', '_'], " ");
        Some(Knob {
            section: self.title.clone(),
            label,
            path,
            value,
            options,
            is_slider: choices.is_empty(),
        })
    }

    fn of_limit(&self) -> Vec<Option<Knob>> {
        let takes = |setting: &str| keys_for::<LimitTable>(self.node).contains(&setting);
        let rate = self.node.get("rate").and_then(|rate| rate.spelled().parse::<Rate>().ok());
        let is_nginx = self.node.get("algorithm").is_some_and(|name| name.spelled() == "nginx");
        let burst = rate
            .filter(|_| takes("burst"))
            .map(|rate| if is_nginx { 0 } else { rate.count() }.to_string());
        let with_rates: Vec<_> = Algorithm::NAMES
            .iter()
            .copied()
            .filter(|name| limit_keys(self.node, name).contains(&"rate"))
            .collect();
        vec![
            rate.and(self.knob("algorithm", None, &with_rates)),
            self.knob("rate", None, &[]),
            self.knob("burst", burst, &[]),
            self.knob("queue", takes("queue").then(|| "0".to_owned()), &[]),
            self.knob("max", None, &[]),
            self.knob("total", None, &[]),
            self.knob(
                "key",
                Some("ip".to_owned()),
                &["ip", "account", "session", "api_key", "client", "global"],
            ),
        ]
    }

    fn of_group(&self) -> Vec<Option<Knob>> {
        let is_log = self.node.or_self("arrivals").get("files").is_some();
        let retry = self.node.get("retry");
        let has_own_backoff = retry.is_some_and(|retry| retry.get("preset").is_none());
        let default = |holds: bool, value: &str| holds.then(|| value.to_owned());
        let written = ["arrivals.rate", "arrivals.count", "arrivals.total", "fan_out", "timeout"]
            .map(|setting| self.knob(setting, None, &[]));
        let retries = [
            self.knob("retry.attempts", default(retry.is_none(), "1"), &[]),
            self.knob("retry.backoff", default(has_own_backoff, "exponential"), &BACKOFFS),
            self.knob("retry.base", default(has_own_backoff, "1s"), &[]),
            self.knob("retry.jitter", default(has_own_backoff, "none"), &JITTERS),
        ];
        [self.knob("clients", default(!is_log, "1"), &[])]
            .into_iter()
            .chain(written)
            .chain(retries)
            .collect()
    }
}

/// The keys that a limit with this algorithm may have.
fn limit_keys(near: &Node, algorithm: &str) -> Vec<&'static str> {
    keys_for::<LimitTable>(&near.origin.table([("algorithm", near.origin.text(algorithm))]))
}

fn parsed(text: &str) -> Option<Node> {
    Origin::file(Path::new(""), text).parse_toml().ok()
}

/// `None` while the text is not TOML.
pub fn knobs(text: &str) -> Option<Vec<Knob>> {
    let root = parsed(text)?;
    let section = |title: String, path: &[&str], node| Section {
        title,
        path: path.iter().map(|key| (*key).to_owned()).collect(),
        node,
    };
    let each = |name: &str| root.get(name).into_iter().flat_map(Node::entries);
    let mut knobs = Vec::new();
    for (name, group) in each("traffic") {
        knobs.extend(section(format!("Traffic: {name}"), &["traffic", name], group).of_group());
    }
    if let Some(backend) = root.get("backend") {
        knobs.extend(["workers", "queue", "service"].map(|setting| {
            section("Backend".to_owned(), &["backend"], backend).knob(setting, None, &[])
        }));
    }
    for (name, policy) in each("policy") {
        let limits = policy.get("limits").map_or(&[][..], Node::items);
        for (position, limit) in limits.iter().enumerate() {
            let which = if limits.len() > 1 {
                format!(
                    ", {}",
                    limit.get("name").map_or(format!("limit {position}"), Node::spelled)
                )
            } else {
                String::new()
            };
            knobs.extend(
                section(
                    format!("Policy: {name}{which}"),
                    &["policy", name, "limits", &position.to_string()],
                    limit,
                )
                .of_limit(),
            );
        }
        knobs.push(section(format!("Policy: {name}"), &["policy", name], policy).knob(
            "replicas.count",
            None,
            &[],
        ));
    }
    Some(knobs.into_iter().flatten().take(MOST_KNOBS).collect())
}

fn turn(
    document: &mut DocumentMut,
    root: &Node,
    KnobTurn { path, value }: &KnobTurn,
) -> Option<()> {
    let (setting, above) = path.split_last().filter(|_| path.len() <= 8)?;
    let mut item = document.as_item_mut();
    for key in above {
        let is_list = item.is_array() || item.is_array_of_tables();
        item = if is_list {
            item.get_mut(key.parse::<usize>().ok()?)?
        } else {
            item.as_table_like_mut()?
                .entry(key)
                .or_insert(toml_edit::value(toml_edit::InlineTable::new()))
        };
    }
    let table = item.as_table_like_mut()?;
    let mut new = value.parse::<i64>().map_or_else(|_| value.into(), toml_edit::Value::from);
    match table.get_mut(setting).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(setting, Item::Value(new))),
    }
    if setting == "algorithm" {
        let known = limit_keys(root, value);
        let foreign: Vec<_> = table
            .iter()
            .map(|(key, _)| key.to_owned())
            .filter(|key| !known.contains(&key.as_str()))
            .collect();
        foreign.iter().for_each(|key| drop(table.remove(key)));
    }
    item.as_inline_table_mut().map(toml_edit::InlineTable::fmt)
}

/// A turn of a knob that the text does not have does nothing.
pub fn turned(text: &str, turns: &[KnobTurn]) -> String {
    let Some((mut document, root)) =
        text.parse().ok().filter(|_| !turns.is_empty()).zip(parsed(text))
    else {
        return text.to_owned();
    };
    for each in turns {
        turn(&mut document, &root, each);
    }
    document.to_string()
}
