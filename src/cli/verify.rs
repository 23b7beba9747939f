//! `ratesim verify`.

use ratesim::{Allowance, Error, Loader, Report};

use super::arguments::{Format, Input, Output};
use super::exit::Exit;
use super::progress;

pub fn verify(
    input: &Input,
    reject_statuses: &[u16],
    allowed: Allowance,
    output: &Output,
) -> Result<Exit, Error> {
    let draft = input.draft()?;
    let scenario = progress::reading(|loader| {
        Loader { decisions: true, ..output.loader(loader) }.one(&draft)
    })?;
    let mut files = input.announce(&draft, &scenario, output)?;
    let found = ratesim::verify(&scenario, reject_statuses)?;
    files.add_events(output.events.as_deref(), &scenario)?;
    output.deliver(Report::verification(&found), output.named_folder(), files)?;
    match found.too_coarse() {
        None => Ok(Exit::unless_met(allowed.permits(found.mismatches, found.requests))),
        // The table has already given the cure.
        Some(error) if matches!(output.format, Format::Table | Format::Markdown) => {
            Err(Error::new(error.message()))
        }
        Some(error) => Err(error),
    }
}
