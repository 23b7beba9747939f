//! `ratesim identify`.

use ratesim::{Error, IdentifyOptions, Report};

use super::arguments::Identify;
use super::exit::Exit;
use super::progress;

impl Identify {
    pub fn run(&self) -> Result<Exit, Error> {
        if self.output.events.is_some() {
            return Err(Error::new("`identify` has no events to write")
                .help("give one of its policies to `ratesim run` or `ratesim verify`"));
        }
        let options =
            IdentifyOptions { reject_statuses: self.reject_status.clone(), keys: self.key.clone() };
        let draft = self.input.draft()?;
        let found = progress::reading(|loader| ratesim::identify(&draft, loader, &options))?;
        let files = self.input.announce(&draft, &found.scenario, &self.output)?;
        self.output.deliver(Report::identification(&found), self.output.named_folder(), files)?;
        Ok(Exit::unless_met(found.conclusion.is_explained()))
    }
}
