//! What is asked of a log, worked out once for all of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::role::{Role, plain};
use super::{LogSettings, durations, screen};
use crate::model::{Error, Field};

/// What to keep of each record, beside its time, client and cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub fields: BTreeSet<Field>,
    /// Those of `fields` that the log may lack.
    pub optional: BTreeSet<Field>,
    pub decisions: bool,
    /// Whether to keep how long each request took.
    pub durations: bool,
    /// Whether to keep each record's file and line.
    pub lines: bool,
    pub hints: FormatHints,
}

/// What a server's configuration says about how it writes its log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormatHints {
    /// Format strings of nginx, Apache or Envoy, which are tried before the known formats.
    pub formats: Vec<String>,
    /// The request headers that each HAProxy frontend captures, in order.
    pub captured_headers: BTreeMap<String, Vec<String>>,
}

/// Positions in [`Query::fields`].
pub const ADDRESS: usize = 0;
pub const ACCOUNT: usize = 1;

/// The settings of a log, with the fields to keep and the names of the columns that could matter.
pub struct Query<'a> {
    pub settings: &'a LogSettings,
    pub wanted: &'a Wanted,
    /// The fields that are kept. The address and the account come first.
    pub fields: Vec<Field>,
    /// The columns that the `field` setting names for each role. Only a cost has several.
    pub given: BTreeMap<Role, Vec<&'a str>>,
    /// The plain name of every column that would be used if the log had it.
    pub useful_names: Arc<BTreeSet<String>>,
}

impl<'a> Query<'a> {
    pub fn new(
        settings: &'a LogSettings,
        wanted: &'a Wanted,
        join_key: Option<&Field>,
    ) -> Result<Self, Error> {
        let mut fields = vec![Field::Ip, Field::Account];
        for field in wanted.fields.iter().chain(join_key) {
            if *field != Field::Client && !fields.contains(field) {
                fields.push(field.clone());
            }
        }
        let mut given = BTreeMap::new();
        for (name, columns) in &settings.field {
            let role = Role::named(name, &fields)?;
            let columns = match role {
                Role::Cost => columns.split('+').map(str::trim).collect(),
                _ => vec![columns.trim()],
            };
            if given.insert(role, columns).is_some() {
                let error = Error::new(format!("the role `{name}` is given two columns"));
                return Err(error.help("keep one of them"));
            }
        }
        let is_read = |role: &Role| match role {
            Role::Field(field) => matches!(field, Field::Endpoint | Field::Status),
            Role::ForwardedFor => settings.forwarded_for.is_some(),
            Role::Decision | Role::Delay => wanted.decisions,
            _ => true,
        };
        let roles = Role::all().filter(is_read).chain(fields.iter().cloned().map(Role::Field));
        let others = given.values().flatten().copied().map(plain).chain(screen::names().map(plain));
        let useful = roles.flat_map(|role| role.names()).chain(others).chain(durations::names());
        Ok(Self { useful_names: Arc::new(useful.collect()), settings, wanted, fields, given })
    }

    /// The names of all the columns that the `field` setting names.
    pub fn given_names(&self) -> impl Iterator<Item = &'a str> {
        self.given.values().flatten().copied()
    }
}
