//! Controls for the limits of a proxy's configuration, with the places where each applies.

use indexmap::IndexMap;

use super::controls::{control, dotted};
use super::protocol::{Control, ControlSection};
use super::schema::SettingSchema;
use crate::import::{ConfigLimit, ConfiguredPolicy, LimitChange, ProxyConfig};
use crate::limiter::{Hit, KeyedLimiter};
use crate::model::Instant;

const MOST_PLACES_NAMED: usize = 6;

/// The burst, or a concurrency limit's maximum, as the configuration has it for one use.
fn written_size(limit: &ConfigLimit, usage: usize) -> Option<u64> {
    if !limit.settings.adjustable().contains(&"max") {
        return limit.settings.burst(usage);
    }
    let idle = limit.settings.algorithm(&LimitChange::default()).ok()?.boxed();
    Some(idle.inspect(Hit { key: 0, now: Instant::EPOCH, cost: 1, usage }).capacity)
}

/// The places that use a zone, by the burst or maximum that the configuration gives them.
fn places<'a>(config: &'a ProxyConfig, zone: &str) -> IndexMap<Option<u64>, Vec<&'a str>> {
    let mut by_size: IndexMap<_, Vec<_>> = IndexMap::new();
    for (place, route) in &config.places {
        for step in &config.routes[*route].steps {
            let limit = &config.limits[step.limit];
            if limit.zone == zone {
                by_size.entry(written_size(limit, step.usage)).or_default().push(place.as_str());
            }
        }
    }
    by_size.values_mut().for_each(Vec::dedup);
    by_size
}

fn some_of(places: &[&str]) -> String {
    match places.split_at_checked(MOST_PLACES_NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => places.join(", "),
    }
}

fn section(policy_name: &str, policy: &ConfiguredPolicy, limit: &ConfigLimit) -> ControlSection {
    let (change, adjustable) = (policy.change(limit), limit.settings.adjustable());
    let size_name = if adjustable.contains(&"max") { "max" } else { "burst" };
    let new_size = change.burst.or(change.max);
    let places = places(&policy.config, &limit.zone);

    let mut notes = vec![match limit.written_key.as_str() {
        "" => "It counts all its requests together.".to_owned(),
        key => format!("It counts by {key}."),
    }];
    notes.extend(places.iter().map(|(written, places)| {
        let size = match (*written, new_size) {
            (Some(written), Some(new)) if new != written => {
                format!(", with {size_name} {new} in place of {written}")
            }
            (Some(written), _) => format!(", with {size_name} {written}"),
            (None, _) => String::new(),
        };
        format!("It applies to {}{size}.", some_of(places))
    }));

    let control_of = |setting: &str, label: String, value: String| {
        let keys = ["policy", policy_name, "zones", &limit.zone, setting];
        let schema = keys.iter().fold(SettingSchema::root(), |schema, key| schema.member(key));
        control(dotted(keys), label, &schema, value)
    };
    let of_setting = |&setting: &&str| -> Option<Control> {
        if setting == "rate" {
            let rate = change.rate.or_else(|| limit.settings.algorithm(&change).ok()?.rate())?;
            return control_of(setting, setting.to_owned(), rate.to_string());
        }
        let size = new_size.or(*places.keys().max()?)?.to_string();
        if places.len() == 1 {
            return control_of(setting, setting.to_owned(), size);
        }
        // The first stop is no value at all, which leaves each place with its own.
        let mut shared = control_of(setting, format!("{setting} in every place"), size)?;
        shared.options.insert(0, String::new());
        if new_size.is_none() {
            shared.value.clear();
        }
        Some(shared)
    };
    let controls = adjustable.iter().filter_map(of_setting).collect();
    ControlSection { title: format!("Policy: {policy_name}, {}", limit.zone), notes, controls }
}

/// One section for each zone.
pub fn sections(policy_name: &str, policy: &ConfiguredPolicy) -> Vec<ControlSection> {
    let zones: IndexMap<_, _> =
        policy.config.limits.iter().map(|limit| (&limit.zone, limit)).collect();
    zones.values().map(|limit| section(policy_name, policy, limit)).collect()
}
