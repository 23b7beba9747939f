//! `ratesim run`.

use ratesim::{Error, Report};

use super::arguments::{Input, Output};
use super::exit::Exit;
use super::progress;

pub fn run(input: &Input, output: &Output) -> Result<Exit, Error> {
    let draft = input.draft()?;
    let is_profile = !draft.has_policies();
    let mut simulated = draft.clone();
    if is_profile {
        simulated.policy("none")?;
    }
    let scenario = progress::reading(|loader| output.loader(loader).one(&simulated))?;
    let mut files = input.announce(&draft, &scenario, output)?;
    let folder = output.folder(&input.paths[0], "");
    let simulate = || progress::simulating(folder.is_some(), |options| scenario.run_with(options));
    let (results, profile) =
        rayon::join(simulate, || is_profile.then(|| ratesim::traffic_profile(&scenario)));
    let results = results?;
    files.add_events(output.events.as_deref(), &scenario)?;
    let report = match &profile {
        None => Report::run(&draft, &scenario, &results),
        Some(profile) => {
            let (input, policy) = (input.typed_again(), profile.first_policy());
            let next_steps =
                format!("ratesim run {input} --policy '{policy}'\nratesim tune {input}");
            Report::profile(&draft, &scenario, &results, profile, next_steps)
        }
    };
    output.deliver(report, folder.as_deref(), files)?;
    Ok(Exit::Done)
}
