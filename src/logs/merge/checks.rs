//! Refuses a log that was read to its end, but lacks too much.

use super::{File, Merged};
use crate::logs::Allowance;
use crate::logs::chunk::{ACCOUNT, ADDRESS};
use crate::logs::role::Role;
use crate::model::{Error, Field, Place, did_you_mean, thousands};

impl Merged<'_> {
    pub(super) fn check_skips(&self) -> Result<(), Error> {
        let allowed = self.settings.max_skipped.unwrap_or(Allowance::Share(0.01));
        let unreadable = self.files.iter().find(|file| file.rows.is_empty() && file.skipped > 1);
        let files = unreadable.map_or(&self.files[..], std::slice::from_ref);
        let skipped = files.iter().map(|file| file.skipped).sum();
        let records = files.iter().map(|file| file.rows.len() as u64).sum::<u64>();
        let first = files.iter().find_map(|file| Some((file, file.first_skips.first()?)));
        let Some((file, skip)) =
            first.filter(|_| records == 0 || !allowed.permits(skipped, skipped + records))
        else {
            return Ok(());
        };
        let error = Error::new(format!(
            "{} of {} lines are unreadable; in the first, {}",
            thousands(skipped),
            thousands(skipped + records),
            skip.why
        ));
        let cure = "check --log-format and --field, or allow more with --max-skipped";
        Err(error.at(Place::line(&file.name, skip.line as usize, &skip.text)).help(cure))
    }

    pub(super) fn check_fields(&self) -> Result<(), Error> {
        let files = || self.files.iter().filter(|file| !file.rows.is_empty());
        let Some(first) = files().next() else { return Ok(()) };
        let unforwarded = files().find(|file| !file.can_forward || !self.has_forwarded_for);
        if let Some(file) = unforwarded.filter(|_| self.settings.forwarded_for.is_some()) {
            let error = Error::new(
                "--forwarded-for needs the X-Forwarded-For header, and no request in this log has it",
            );
            return Err(error
                .at(file.first_line.clone())
                .help("name its column with --field forwarded_for=NAME, or add it to the log"));
        }
        if let Some(file) =
            files().find(|file| self.costs_seen != 0 && file.cost_columns.is_empty())
        {
            let error = Error::new("the other files have costs, and this one has none");
            return Err(error
                .at(file.first_line.clone())
                .help("give it a traffic group of its own"));
        }
        let unseen = first.cost_columns.get(self.costs_seen.trailing_ones() as usize);
        if let Some(name) = unseen.filter(|_| self.settings.column_for(&Role::Cost).is_some()) {
            let others = first.columns.split(", ").filter(|column| column != name);
            return Err(Error::new(format!("no request in this log has `{name}`"))
                .at(first.first_line.clone())
                .help(did_you_mean(name, others)));
        }
        let is_empty = |position: usize| self.dictionaries[position].len() == 0;
        let given_address = self.settings.column_for(&Role::Field(Field::Ip)).map(|_| &Field::Ip);
        for field in self.wanted.fields.difference(&self.wanted.optional).chain(given_address) {
            let positions = self
                .fields
                .iter()
                .position(|kept| kept == field)
                .map_or(ADDRESS..ACCOUNT + 1, |position| position..position + 1);
            let lacks_it = |file: &&File| {
                positions.clone().all(|position| is_empty(position) || !file.has_field[position])
            };
            if let Some(file) = files().find(lacks_it) {
                let role = if *field == Field::Client { &Field::Ip } else { field };
                let cure = format!(
                    "name its column with --field {role}=NAME, or use another key, such as key=global; the log has {}",
                    file.columns
                );
                return Err(Error::new(format!("no request in this log has `{field}`"))
                    .at(file.first_line.clone())
                    .help(cure));
            }
        }
        Ok(())
    }
}
