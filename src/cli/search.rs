//! `ratesim sweep` and `ratesim tune`.

use super::arguments::{Goal, Input, Output};
use super::findings::Findings;
use super::{Exit, progress};
use crate::model::Error;
use crate::report::{csv, json, plot, search};
use crate::study::{self, Axis, Grid};

fn axes(vary: &[String]) -> Result<Vec<Axis>, Error> {
    vary.iter().map(|text| text.parse()).collect()
}

fn typed(flag: &str, values: &[String]) -> String {
    values
        .iter()
        .map(|value| format!(" {flag} {}", shlex::try_quote(value).unwrap_or_default()))
        .collect()
}

pub fn sweep(input: &Input, vary: &[String], output: &Output) -> Result<Exit, Error> {
    let (axes, draft) = (axes(vary)?, input.draft()?);
    let grid = progress::reading(|loader| Grid::to_sweep(&draft, axes, loader))?;
    let scenario = &grid.scenarios[0];
    let mut files = input.announce(&draft, scenario)?;
    let sweep = progress::simulating(false, |run_options| study::sweep(&grid, run_options))?;
    let labels =
        sweep.points.iter().map(|point| format!("[{}]", search::setting(&sweep.axes, point)));
    files.add_events(output.events.as_deref(), labels.zip(&grid.scenarios))?;
    let findings = Findings {
        draft: &draft,
        scenario,
        command: format!("sweep scenario.toml{}", typed("--vary", vary)),
        finding: (search::sweep_finding(&sweep), false),
        warnings: &[],
        blocks: &|| search::sweep(&sweep),
        json: &|| json::sweep(&sweep),
        csv: &|| csv::summary(&sweep.axes, &json::found(&sweep.points)),
        plots: &|| plot::of_sweep(&sweep, &[]),
        details: None,
    };
    findings.deliver(output, output.folder(&input.paths[0], "sweep").as_deref(), files)?;
    Ok(Exit::Done)
}

pub fn tune(input: &Input, goal: &Goal, output: &Output) -> Result<Exit, Error> {
    let (axes, mut draft) = (axes(&goal.vary)?, input.draft()?);
    if !goal.require.is_empty() {
        draft.require(&goal.require);
    } else if !draft.has_expectations() {
        return Err(Error::new("`tune` needs a requirement")
            .help("add one, such as --require 'client_reject_rate <= 1%'"));
    }
    let grid = progress::reading(|loader| Grid::to_tune(&draft, axes, loader))?;
    let folder = output.folder(&input.paths[0], "tune");
    let wanted = study::Goal { maximize: goal.maximize, holdout: goal.holdout };
    let (tuning, scenario) = progress::simulating(folder.is_some(), |run_options| {
        study::tune(grid, wanted, run_options)
    })?;
    let setting = tuning
        .axes
        .iter()
        .zip(&tuning.lead().values)
        .map(|(axis, value)| (axis.path.as_str(), value.text.clone()));
    let tuned = draft.varied(setting)?;
    let mut files = input.announce(&tuned, &scenario)?;
    files.add_events(output.events.as_deref(), [(String::new(), &scenario)])?;
    let holdout = goal.holdout.map(|share| format!(" --holdout {share}")).unwrap_or_default();
    let findings = Findings {
        draft: &tuned,
        scenario: &scenario,
        command: format!(
            "tune scenario.toml{}{}{holdout}",
            typed("--vary", &goal.vary),
            if goal.maximize { " --maximize" } else { "" }
        ),
        finding: (search::tuning_finding(&tuning), true),
        warnings: &tuning.warnings,
        blocks: &|| search::tuning(&tuning, &tuned, &scenario),
        json: &|| json::tuning(&tuning),
        csv: &|| csv::summary(&tuning.axes, &json::found(tuning.points())),
        plots: &|| {
            tuning
                .landscape
                .iter()
                .flat_map(|sweep| plot::of_sweep(sweep, &tuning.answers))
                .collect()
        },
        details: Some(&tuning.lead().results),
    };
    findings.deliver(output, folder.as_deref(), files)?;
    Ok(Exit::unless_met(!tuning.answers.is_empty()))
}
