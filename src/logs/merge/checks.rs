//! Refuses a log that was read to its end, but lacks too much.

use super::summary::quoted;
use super::{File, Merged};
use crate::logs::Allowance;
use crate::logs::column_facts::{ColumnFacts, listed};
use crate::logs::join::JoinTable;
use crate::logs::query::{ACCOUNT, ADDRESS};
use crate::logs::role::{Role, plain};
use crate::model::{Column, Error, Field, Instant, Place, counted, did_you_mean, thousands};

impl Merged<'_> {
    fn allowance(&self) -> Allowance {
        self.query.settings.max_skipped.unwrap_or(Allowance::Share(0.01))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let has_lines = |file: &&File| !file.rows.is_empty() || file.skips.unreadable > 0;
        if let Some(file) =
            self.files.iter().filter(has_lines).find(|file| !file.facts.has_decisions)
            && self.query.wanted.decisions
        {
            return Err(Error::new("this log has no decisions or statuses")
                .at(file.first_line.clone())
                .help("name their column with `field.decision = \"NAME\"` or `field.status = \"NAME\"`"));
        }
        self.check_skips()?;
        if self.records.times.is_empty() {
            let names = self.query.settings.files.iter().map(|file| file.display().to_string());
            let problem =
                format!("there are no requests in {}", quoted(&Vec::from_iter(names), ", "));
            return Err(Error::new(problem).help(match self.files.iter().map(|file| file.skips.ignored).sum() {
                0 => "check that it is an access log, and not empty".to_owned(),
                ignored => format!(
                    "it has only {} of another kind; if those are requests, name a column with `field.ip = \"NAME\"` or give `log_format = \"FORMAT\"`",
                    counted(ignored, "line")
                ),
            }));
        }
        for file in self.files.iter().filter(|file| !file.rows.is_empty()) {
            self.check_columns(file).map_err(|error| error.at(file.first_line.clone()))?;
        }
        Ok(())
    }

    fn check_skips(&self) -> Result<(), Error> {
        let unreadable =
            self.files.iter().find(|file| file.rows.is_empty() && file.skips.unreadable > 1);
        let files = unreadable.map_or(&self.files[..], std::slice::from_ref);
        let skipped = files.iter().map(|file| file.skips.unreadable).sum();
        let records = files.iter().map(|file| file.rows.len() as u64).sum::<u64>();
        let first = files.iter().find_map(|file| Some((file, file.skips.first.first()?)));
        let Some((file, skip)) = first else { return Ok(()) };
        if records > 0 && self.allowance().permits(skipped, skipped + records) {
            return Ok(());
        }
        let error = Error::new(format!(
            "{} of {} lines are unreadable; in the first, {}",
            thousands(skipped),
            thousands(skipped + records),
            skip.why
        ));
        let cure = "check the format and the columns, or allow more with `max_skipped = \"5%\"`";
        Err(error.at(Place::line(&file.name, skip.line as usize, &skip.text)).help(cure))
    }

    fn check_columns(&self, file: &File) -> Result<(), Error> {
        let (query, columns) = (self.query, file.facts.column_names());
        let has_column = |name: &&str| columns.iter().any(|column| plain(column) == plain(name));
        if let Some(name) = query.given_names().find(|name| !has_column(name)) {
            let error = Error::new(format!("no request in this log has `{name}`"));
            return Err(error.help(did_you_mean(name, &columns)));
        }
        let can_forward = file.has_address_lists || !file.facts.forwarded_for.is_empty();
        let is_forwarded = self.tally.has_address_lists || self.tally.has_forwarded_for;
        if query.settings.forwarded_for.is_some() && !(can_forward && is_forwarded) {
            return Err(Error::new(
                "the client is to come from X-Forwarded-For, and no request in this log has it",
            )
            .help("name its column with `field.forwarded_for = \"NAME\"`, or add it to the log"));
        }
        if !self.records.costs.is_empty() && file.facts.costs.is_empty() {
            let error = Error::new("the other files have costs, and this one has none");
            return Err(error.help("give it a traffic group of its own"));
        }
        if self.records.costs.is_empty() && query.given.contains_key(&Role::Cost) {
            let error = Error::new(format!(
                "no request in this log has {}",
                quoted(&file.facts.costs, " or ")
            ));
            return Err(error.help("name a column that has the costs"));
        }
        let given_address = query.given.get(&Role::Field(Field::Ip)).map(|_| &Field::Ip);
        let required = query.wanted.fields.difference(&query.wanted.optional).chain(given_address);
        let is_joined = |field: &Field| {
            let field = if *field == Field::Client { &Field::Account } else { field };
            self.join.is_some_and(|join| join.gives(field))
        };
        match required.into_iter().find(|field| self.lacks(file, field) && !is_joined(field)) {
            Some(field) => Err(self.missing(field, columns)),
            None => Ok(()),
        }
    }

    fn lacks(&self, file: &File, field: &Field) -> bool {
        let position = self.query.fields.iter().position(|kept| kept == field);
        let mut positions = position.map_or(ADDRESS..=ACCOUNT, |position| position..=position);
        positions.all(|at| self.dictionaries[at].len() == 0 || file.facts.fields[at].is_empty())
    }

    fn missing(&self, field: &Field, mut columns: Vec<String>) -> Error {
        columns.extend(self.join.iter().flat_map(|join| join.columns[1..].to_vec()));
        let role = if *field == Field::Client { &Field::Ip } else { field };
        let cure = match field {
            Field::Column(name) if columns.iter().any(|column| plain(column) == plain(name)) => {
                "the column is empty in every record; use another".to_owned()
            }
            Field::Column(name) => Field::suggest_instead_of(name, &columns),
            _ => format!(
                "name its column with `field.{role} = \"NAME\"`, or use another key, such as key=global; the log has {}",
                listed(&columns)
            ),
        };
        Error::new(format!("no request in this log has `{field}`")).help(cure)
    }

    pub(super) fn check_strays(&self, strays: &[Instant]) -> Result<(), Error> {
        let (count, all) = (strays.len() as u64, self.records.times.len() as u64);
        if count <= 1 || self.allowance().permits(count, all) {
            return Ok(());
        }
        let problem = format!(
            "{} of {} are dated more than a year away from the rest, such as {:.0}",
            thousands(count),
            counted(all, "record"),
            strays[0].timestamp()
        );
        Err(Error::new(problem)
            .help("a clock was wrong; allow them to be left out with `max_skipped = \"50%\"`"))
    }

    pub(super) fn check_join(
        &self,
        join: &JoinTable,
        keys: &Column,
        matched: u64,
        facts: &ColumnFacts,
    ) -> Result<(), Error> {
        let (key, name) = (&join.key, &join.name);
        let error = if keys.dictionary.len() == 0 {
            Error::new(format!(
                "the first column of `{name}` is `{key}`, and no request in the log has that"
            ))
            .help(format!(
                "name it after the field to match, such as account or ip; the log has {}",
                listed(&facts.column_names())
            ))
        } else if matched == 0 {
            Error::new(format!("no `{key}` in `{name}` is in the log"))
                .help("write the values exactly as the log does, or match another field")
        } else {
            return Ok(());
        };
        Err(error.at(join.header.clone()))
    }

    /// The error for a policy that counts costs, if too many of them are blank.
    pub(super) fn blank_costs_error(&self, blanks: u64, facts: &ColumnFacts) -> Option<Error> {
        let all = self.records.times.len() as u64;
        if self.query.settings.blank_cost.is_some() || Allowance::Share(0.01).permits(blanks, all) {
            return None;
        }
        let columns = quoted(&facts.costs, " + ");
        let problem = format!(
            "the cost, {columns}, is blank in {} of {}",
            thousands(blanks),
            counted(all, "record")
        );
        Some(
            Error::new(problem)
                .help("fill the blanks, or say what they cost, as in `blank_cost = 0`"),
        )
    }
}
