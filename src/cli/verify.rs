//! `ratesim verify`.

use super::arguments::{Format, Input, Output};
use super::{Exit, console, progress};
use crate::logs::Allowance;
use crate::model::Error;
use crate::report::{csv, json, verify};
use crate::scenario::Loader;
use crate::study;

pub fn verify(
    input: &Input,
    reject_statuses: &[u16],
    allowed: Allowance,
    output: &Output,
) -> Result<Exit, Error> {
    let draft = input.draft()?;
    let mut scenario =
        progress::reading(|loader| Loader { decisions: true, ..loader }.one(&draft))?;
    // They are about what a run can show of the long term, and decisions are exact at any length.
    scenario.warnings.clear();
    let mut files = input.announce(&draft, &scenario)?;
    let found = study::verify(&scenario, reject_statuses)?;
    let object = verify::object(&found);
    console::answer(output.format, &verify::blocks(&found), &object)?;
    files.add_events(output.events.as_deref(), [(String::new(), &scenario)])?;
    if let Some(folder) = output.out.as_ref().filter(|_| !output.no_files) {
        let summaries = [
            ("summary.csv", csv::records(&[csv::flattened(&object)])),
            ("summary.json", json::text(&object)),
        ];
        files.add_folder(
            folder,
            &summaries.map(|(name, text)| (name.to_owned(), text.into_bytes())),
        )?;
    }
    files.commit()?;
    if found.coarse.is_none() {
        return Ok(Exit::unless_met(allowed.permits(found.mismatches, found.requests)));
    }
    let error = Error::new("whole-second stamps cannot settle single decisions");
    let cure = format!(
        "log milliseconds, or say with --spread none that these are exact. For nginx:\n{}",
        verify::TIMED_LOG_FORMAT
    );
    Err(if output.format == Format::Table { error } else { error.help(cure) })
}
