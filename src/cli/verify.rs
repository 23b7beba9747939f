//! `ratesim verify`.

use ratesim::{Allowance, Error, Loader, Report};

use super::arguments::{Format, Input, Output};
use super::{Exit, progress};

pub fn verify(
    input: &Input,
    reject_statuses: &[u16],
    allowed: Allowance,
    output: &Output,
) -> Result<Exit, Error> {
    let draft = input.draft()?;
    let scenario = progress::reading(|loader| Loader { decisions: true, ..loader }.one(&draft))?;
    let mut files = input.announce(&draft, &scenario)?;
    let found = ratesim::verify(&scenario, reject_statuses)?;
    files.add_events(output.events.as_deref(), [(String::new(), &scenario)])?;
    output.deliver(Report::verification(&found), output.named_folder(), files)?;
    match found.too_coarse() {
        None => Ok(Exit::unless_met(allowed.permits(found.mismatches, found.requests))),
        // The table has already given the cure.
        Some(error) if output.format == Format::Table => Err(Error::new(error.message())),
        Some(error) => Err(error),
    }
}
