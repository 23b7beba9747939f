//! Which of a file's columns has each role.

use std::collections::BTreeMap;

use super::LogSettings;
use super::role::{ARRIVALS, Role, plain};
use crate::model::{Error, Field, did_you_mean};

/// Positions among the format's columns.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub time: usize,
    pub date: Option<usize>,
    pub duration: Option<usize>,
    pub request_line: Option<usize>,
    pub target: Option<usize>,
    pub query: Option<usize>,
    pub forwarded_for: Option<usize>,
    pub costs: Vec<usize>,
    pub decision: Option<usize>,
    /// Whether `decision` is `$limit_req_status`, in which `-` says that no limit was asked.
    pub decides_as_nginx: bool,
    pub status: Option<usize>,
    pub delay: Option<usize>,
    /// For each field that is kept.
    pub fields: Vec<Option<usize>>,
}

impl Layout {
    pub fn new(
        columns: &[String],
        settings: &LogSettings,
        fields: &[Field],
        decisions: bool,
    ) -> Result<Self, Error> {
        let names: Vec<_> = columns.iter().map(|name| plain(name)).collect();
        let headers = fields
            .iter()
            .filter(|field| {
                matches!(field, Field::Header(_) | Field::Column(_) | Field::RemoteUser)
            })
            .cloned()
            .map(Role::Field);
        let mut roles: BTreeMap<_, _> = Role::fixed()
            .chain(headers)
            .filter_map(|role| Some((role.clone(), vec![role.find(&names)?])))
            .collect();
        let position = |name: &str| {
            let exact = columns.iter().position(|column| column == name.trim());
            exact
                .or_else(|| {
                    names.iter().position(|column| *column == plain(name) && !column.is_empty())
                })
                .ok_or_else(|| {
                    Error::new(format!("this log has no column `{name}`"))
                        .help(did_you_mean(name, columns))
                })
        };
        for (role, name) in &settings.field {
            let role = Role::named(role, fields)?;
            let parts =
                if role == Role::Cost { name.split('+').collect() } else { vec![name.as_str()] };
            roles.insert(role, parts.into_iter().map(position).collect::<Result<_, _>>()?);
        }
        let of = |role: Role| roles.get(&role).map(|columns| columns[0]);
        let time = of(Role::Time).ok_or_else(|| {
            Error::new("this log has no time column")
                .help(format!("name it with --field time=NAME; it has {}", listed(columns)))
        })?;
        let wants = |any: &[Field]| any.iter().any(|field| fields.contains(field));
        let wants_request = wants(&[Field::Endpoint, Field::Target, Field::Method, Field::Host]);
        Ok(Self {
            time,
            date: of(Role::Date),
            duration: of(Role::Duration).or_else(|| duration(&names, time)),
            request_line: of(Role::RequestLine).filter(|_| wants_request),
            target: of(Role::Field(Field::Endpoint)).filter(|_| wants_request),
            query: of(Role::Query).filter(|_| wants(&[Field::Target])),
            forwarded_for: of(Role::ForwardedFor).filter(|_| settings.forwarded_for.is_some()),
            costs: roles.get(&Role::Cost).cloned().unwrap_or_default(),
            decision: of(Role::Decision).filter(|_| decisions),
            decides_as_nginx: of(Role::Decision)
                .is_some_and(|column| names[column] == "limitreqstatus"),
            status: of(Role::Field(Field::Status)).filter(|_| decisions),
            delay: of(Role::Delay).filter(|_| decisions),
            fields: fields.iter().map(|field| of(Role::Field(field.clone()))).collect(),
        })
    }

    /// Whether the file has a place for the kept field at this position, filled or not.
    pub fn has(&self, position: usize, field: &Field) -> bool {
        self.fields[position].is_some()
            || match field {
                Field::Endpoint | Field::Target => self.target.or(self.request_line).is_some(),
                Field::Method => self.request_line.is_some(),
                _ => false,
            }
    }

    /// For each column, whether it is read at all.
    pub fn used(&self, columns: usize) -> Vec<bool> {
        let single =
            [Some(self.time), self.date, self.duration, self.request_line, self.target, self.query];
        let rare = [self.forwarded_for, self.decision, self.status, self.delay];
        let used: Vec<_> =
            single.iter().chain(&rare).chain(&self.fields).flatten().chain(&self.costs).collect();
        (0..columns).map(|column| used.contains(&&column)).collect()
    }
}

pub fn listed(columns: &[String]) -> String {
    columns.iter().filter(|name| !name.is_empty()).cloned().collect::<Vec<_>>().join(", ")
}

/// Only for servers that are known to stamp a line when its reply ends, and to time it in seconds.
fn duration(names: &[String], time: usize) -> Option<usize> {
    let find = |any: &str| {
        any.split(' ').map(plain).find_map(|name| names.iter().position(|column| *column == name))
    };
    let servers = [
        ("remote_addr remote_ip msec time_local time_iso8601", "request_time rt"),
        ("request.remote_ip request.remote_addr", "duration"),
        ("x-edge-location", "time-taken"),
    ];
    let duration =
        servers.into_iter().find_map(|(marks, duration)| find(marks).and(find(duration)))?;
    (duration != time && !ARRIVALS.split(' ').any(|name| plain(name) == names[time]))
        .then_some(duration)
}
