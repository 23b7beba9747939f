//! `ratesim run`.

use super::arguments::{Input, Output};
use super::findings::Findings;
use super::{Exit, progress};
use crate::model::Error;
use crate::report::{self, csv, json, profile};
use crate::scenario::{Draft, Scenario};
use crate::study::{self, Results};

pub fn run(input: &Input, output: &Output) -> Result<Exit, Error> {
    let draft = input.draft()?;
    let is_profile = !draft.has_policies();
    let mut simulated = draft.clone();
    if is_profile {
        simulated.policy("none")?;
    }
    let scenario = progress::reading(|loader| loader.one(&simulated))?;
    let mut files = input.announce(&draft, &scenario)?;
    let folder = output.folder(&input.paths[0], "");
    let simulate =
        || progress::simulating(folder.is_some(), |run_options| study::run(&scenario, run_options));
    let (results, traffic_profile) =
        rayon::join(simulate, || is_profile.then(|| study::traffic_profile(&scenario)));
    let results = results?;
    files.add_events(output.events.as_deref(), [(String::new(), &scenario)])?;
    with_findings(&draft, &scenario, &results, |usual| match &traffic_profile {
        None => usual.deliver(output, folder.as_deref(), files),
        Some(traffic_profile) => {
            let json = || {
                let mut object = json::run(&results);
                object["profile"] = profile::object(traffic_profile);
                object
            };
            let blocks = || profile::blocks(traffic_profile, &input.typed_again());
            let finding = (profile::finding(traffic_profile, &results), true);
            Findings { finding, blocks: &blocks, json: &json, ..usual }.deliver(
                output,
                folder.as_deref(),
                files,
            )
        }
    })?;
    Ok(Exit::Done)
}

pub fn with_findings<T>(
    draft: &Draft,
    scenario: &Scenario,
    results: &Results,
    take: impl FnOnce(Findings) -> T,
) -> T {
    take(Findings {
        draft,
        scenario,
        command: "run scenario.toml".to_owned(),
        finding: (report::run::finding(results), false),
        warnings: &[],
        blocks: &|| report::run::table(results),
        json: &|| json::run(results),
        csv: &|| csv::summary(&[], &[(&[], results)]),
        plots: &Vec::new,
        details: Some(results),
    })
}
