//! Which of a file's columns has each role.

use super::formats::Syntax;
use super::query::{ADDRESS, Query};
use super::role::{REWRITTEN_PATHS, Role, VAGUE_ADDRESSES, is_among, plain};
use crate::model::Field;

/// The columns that have one role. A record's value is that of the first one that it fills.
pub type ColumnChoice = Vec<usize>;

/// The names of a file's columns.
pub struct ColumnNames<'a> {
    pub written: &'a [String],
    pub plain: Vec<String>,
    /// Columns from this position on came late, and only stand in for earlier ones.
    pub first_late: usize,
    query: &'a Query<'a>,
}

impl<'a> ColumnNames<'a> {
    pub fn new(syntax: &'a dyn Syntax, first_late: usize, query: &'a Query) -> Self {
        let written = syntax.columns();
        Self { plain: written.iter().map(|name| plain(name)).collect(), written, first_late, query }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let name_in_plain = plain(name);
        let is_like = |column: &String| *column == name_in_plain && !column.is_empty();
        (self.written.iter().position(|column| column == name))
            .or_else(|| self.plain.iter().position(is_like))
    }

    /// The position of each name in a list that is split by spaces, if the file has it.
    pub fn positions(&self, list: &str) -> impl Iterator<Item = usize> {
        list.split_whitespace().filter_map(|name| self.position(name))
    }

    /// `None` unless the settings name the role's columns.
    pub fn given(&self, role: &Role) -> Option<ColumnChoice> {
        Some(self.query.given.get(role)?.iter().filter_map(|name| self.position(name)).collect())
    }

    pub fn choice(&self, role: &Role) -> ColumnChoice {
        if let Some(given) = self.given(role) {
            return given;
        }
        match role {
            Role::Field(Field::RemoteUser) => return self.choice(&Role::Field(Field::Account)),
            Role::Field(Field::Header(name)) if name == "x-forwarded-for" => {
                return self.choice(&Role::ForwardedFor);
            }
            _ => {}
        }
        let (mut early, late): (ColumnChoice, ColumnChoice) =
            role.find_all(&self.plain).into_iter().partition(|column| *column < self.first_late);
        // Two names for an identity, such as `user_id` and `client_id`, are rarely the same thing.
        let has_synonyms = matches!(
            role,
            Role::Field(
                Field::Ip | Field::Endpoint | Field::Method | Field::Status | Field::UserAgent
            )
        );
        early.truncate(if has_synonyms { usize::MAX } else { 1 });
        early.extend(late);
        let best = early.first().copied();
        early.retain(|column| {
            Some(*column) == best || !is_among(&self.plain[*column], VAGUE_ADDRESSES)
        });
        early
    }

    pub fn of(&self, choice: &[usize]) -> Vec<String> {
        choice.iter().map(|column| self.written[*column].clone()).collect()
    }
}

/// The columns of every role but the time. Those that nothing asks for are left empty.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub request_line: ColumnChoice,
    pub target: ColumnChoice,
    /// Whether `target` may have been rewritten, so that a request line is better.
    pub prefers_request_line: bool,
    pub query: ColumnChoice,
    pub forwarded_for: ColumnChoice,
    /// These are added up.
    pub costs: Vec<usize>,
    pub decision: ColumnChoice,
    /// Whether `decision` is `$limit_req_status`, in which `-` says that no limit was asked.
    pub decides_as_nginx: bool,
    pub status: ColumnChoice,
    pub delay: ColumnChoice,
    /// For each field that is kept.
    pub fields: Vec<ColumnChoice>,
}

impl Layout {
    pub fn new(names: &ColumnNames, query: &Query) -> Self {
        let when = |is_asked: bool, role| if is_asked { names.choice(&role) } else { Vec::new() };
        let mut fields: Vec<_> =
            query.fields.iter().map(|field| names.choice(&Role::Field(field.clone()))).collect();
        // Envoy's and Heroku's own formats have no other address.
        if fields[ADDRESS].is_empty() && names.given(&Role::Field(Field::Ip)).is_none() {
            fields[ADDRESS] = names.choice(&Role::ForwardedFor);
        }
        let endpoint = Role::Field(Field::Endpoint);
        let target = names.choice(&endpoint);
        let decision = when(query.wanted.decisions, Role::Decision);
        let is_first = |choice: &ColumnChoice, list| {
            choice.first().is_some_and(|column| is_among(&names.plain[*column], list))
        };
        Self {
            request_line: names.choice(&Role::RequestLine),
            prefers_request_line: is_first(&target, REWRITTEN_PATHS)
                && names.given(&endpoint).is_none(),
            target,
            query: when(query.fields.contains(&Field::Target), Role::Query),
            forwarded_for: when(query.settings.forwarded_for.is_some(), Role::ForwardedFor),
            costs: names.choice(&Role::Cost),
            decides_as_nginx: is_first(&decision, "limit_req_status"),
            decision,
            status: names.choice(&Role::Field(Field::Status)),
            delay: when(query.wanted.decisions, Role::Delay),
            fields,
        }
    }

    pub fn address(&self) -> &ColumnChoice {
        &self.fields[ADDRESS]
    }

    /// The columns from which the path is taken, best first.
    pub fn path(&self) -> ColumnChoice {
        match self.prefers_request_line {
            true => [&self.request_line[..], &self.target].concat(),
            false => [&self.target[..], &self.request_line].concat(),
        }
    }

    /// The columns from which the kept field at this position is taken.
    pub fn source_of(&self, position: usize, field: &Field) -> ColumnChoice {
        match field {
            Field::Endpoint | Field::Target => self.path(),
            Field::Method => [&self.fields[position][..], &self.request_line].concat(),
            _ => self.fields[position].clone(),
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let request = [&self.request_line, &self.target, &self.query, &self.forwarded_for];
        let reply = [&self.costs, &self.decision, &self.status, &self.delay];
        request.into_iter().chain(reply).chain(&self.fields).flatten().copied()
    }
}
