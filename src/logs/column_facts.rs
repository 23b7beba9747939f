//! What was taken from which column, for checks and for telling the user.

use indexmap::IndexSet;

use super::layout::{ColumnNames, Layout};
use super::query::{ACCOUNT, Query};
use super::role::{Role, is_among};
use super::timing::Timing;
use crate::model::Field;

/// The columns that hold the user name of Basic authentication, which some APIs use for a key.
const USER_NAMES: &str = "remote_user cs-username ClientUsername user username";
const MAX_LISTED: usize = 60;

pub fn listed(columns: &[String]) -> String {
    let names = columns.iter().filter(|name| !name.is_empty()).take(MAX_LISTED);
    names.cloned().collect::<Vec<_>>().join(", ")
}

/// The columns of one or more files, by name, and the use that is made of them.
#[derive(Clone, Debug, Default)]
pub struct ColumnFacts {
    pub columns: IndexSet<String>,
    /// For each kept field, the columns that it comes from.
    pub fields: Vec<IndexSet<String>>,
    /// The built-in fields that could be kept.
    pub available: IndexSet<Field>,
    /// Each way in which the arrival is worked out, in words.
    pub time: IndexSet<String>,
    pub path: IndexSet<String>,
    pub costs: IndexSet<String>,
    pub forwarded_for: IndexSet<String>,
    /// Columns that may be durations, with whether their unit is known, and that were not taken off.
    pub unused_durations: IndexSet<(String, bool)>,
    /// Columns of whole numbers that were taken off as seconds.
    pub doubtful_durations: IndexSet<String>,
    pub has_durations: bool,
    pub has_decisions: bool,
    /// False only for a limiter's own trace, which is in the order of its decisions.
    pub is_servers_log: bool,
    pub is_stamped_at_the_end: bool,
    pub accounts_may_be_keys: bool,
}

impl ColumnFacts {
    pub fn new(names: &ColumnNames, layout: &Layout, timing: &Timing, query: &Query) -> Self {
        let set = |choice: &[usize]| IndexSet::from_iter(names.of(choice));
        let less = |is_arrival| match timing.taken_off(is_arrival) {
            Some(duration) => {
                let unit = duration.unit.map_or("", |unit| unit.name());
                format!(" less `{}` in {unit}", names.written[duration.column])
            }
            None => String::new(),
        };
        let best = timing.columns.first();
        let time = match best {
            Some(time) => {
                let fraction = if time.takes_envelope_fraction {
                    " with the collector's fraction"
                } else {
                    ""
                };
                format!("`{}`{fraction}{}", names.written[time.column], less(time.is_arrival))
            }
            None => format!("the collector's timestamp{}", less(false)),
        };
        let is_arrival = best.is_some_and(|time| time.is_arrival);
        let is_taken_off = timing.taken_off(is_arrival).is_some();
        let duration = timing.duration.iter().map(|it| (names.written[it.column].clone(), it));
        let unused = duration.clone().filter(|_| !is_arrival && !is_taken_off);
        let doubtful = duration.filter(|(_, duration)| duration.has_doubtful_unit);
        let fields = query.fields.iter().enumerate();
        let is_available = |field: &Field| match field {
            Field::Endpoint | Field::Method if !layout.request_line.is_empty() => true,
            _ => !names.choice(&Role::Field(field.clone())).is_empty(),
        };
        let built_in = Role::all().filter_map(|role| match role {
            Role::Field(field) => Some(field),
            _ => None,
        });
        let is_caddy = names.position("request.remote_ip").is_some();
        Self {
            columns: names.written.iter().cloned().collect(),
            fields: fields
                .map(|(position, field)| set(&layout.source_of(position, field)))
                .collect(),
            available: built_in.filter(is_available).collect(),
            time: [time].into(),
            path: set(layout.path().get(..1).unwrap_or_default()),
            costs: set(&layout.costs),
            forwarded_for: set(&layout.forwarded_for),
            unused_durations: unused
                .map(|(name, duration)| (name, duration.unit.is_some()))
                .collect(),
            doubtful_durations: doubtful.map(|(name, _)| name).collect(),
            has_durations: timing.duration.as_ref().is_some_and(|it| it.unit.is_some()),
            has_decisions: !layout.decision.is_empty() || !layout.status.is_empty(),
            is_servers_log: layout.decision.is_empty() || layout.decides_as_nginx || is_taken_off,
            is_stamped_at_the_end: !is_taken_off
                && best.is_some_and(|time| names.plain[time.column] == "msec"),
            accounts_may_be_keys: (layout.fields[ACCOUNT].iter())
                .any(|column| is_caddy || is_among(&names.plain[*column], USER_NAMES)),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.fields.resize_with(other.fields.len(), IndexSet::new);
        self.fields.iter_mut().zip(other.fields).for_each(|(ours, theirs)| ours.extend(theirs));
        self.columns.extend(other.columns);
        self.available.extend(other.available);
        self.time.extend(other.time);
        self.path.extend(other.path);
        self.costs.extend(other.costs);
        self.forwarded_for.extend(other.forwarded_for);
        self.unused_durations.extend(other.unused_durations);
        self.doubtful_durations.extend(other.doubtful_durations);
        self.has_durations |= other.has_durations;
        self.has_decisions |= other.has_decisions;
        self.is_servers_log |= other.is_servers_log;
        self.is_stamped_at_the_end |= other.is_stamped_at_the_end;
        self.accounts_may_be_keys |= other.accounts_may_be_keys;
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().filter(|name| !name.is_empty()).cloned().collect()
    }
}
