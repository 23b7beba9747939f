//! `ratesim diff`.

use ratesim::{Error, Report};

use super::arguments::{Input, Output};
use super::exit::Exit;
use super::progress;

pub fn diff(input: &Input, require: &[String], output: &Output) -> Result<Exit, Error> {
    let mut draft = input.draft()?;
    draft.default_baseline()?;
    if !require.is_empty() {
        draft.require(require);
    }
    let scenario = progress::reading(|loader| loader.one(&draft))?;
    let mut files = input.announce(&draft, &scenario, output)?;
    let results = progress::simulating(true, |options| scenario.diff(options))?;
    files.add_events(output.events.as_deref(), &scenario)?;
    let folder = output.folder(&input.paths[0], "diff");
    output.deliver(Report::diff(&draft, &scenario, &results), folder.as_deref(), files)?;
    Ok(Exit::unless_met(results.meets_expectations()))
}
