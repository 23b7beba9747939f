//! `ratesim sweep` and `ratesim tune`.

use ratesim::{Axis, Error, Grid, Report};

use super::arguments::{Goal, Input, Output};
use super::{Exit, progress};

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
    let mut files = input.announce(&draft, scenario, output)?;
    let sweep = progress::simulating(false, |run_options| ratesim::sweep(&grid, run_options))?;
    let labels = sweep.points.iter().map(|point| format!("[{}]", sweep.setting(point)));
    files.add_labelled_events(
        output.events.as_deref(),
        labels.zip(grid.scenarios.iter().cloned()).map(Ok),
    )?;
    let command = format!("sweep scenario.toml{}", typed("--vary", vary));
    let report = Report::sweep(&draft, scenario, &sweep).with_command(command);
    output.deliver(report, output.folder(&input.paths[0], "sweep").as_deref(), files)?;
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
    let wanted = ratesim::Goal { maximize: goal.maximize, holdout: goal.holdout };
    let (tuning, scenario) = progress::simulating(folder.is_some(), |run_options| {
        ratesim::tune(grid, wanted, run_options)
    })?;
    let setting = tuning
        .axes
        .iter()
        .zip(&tuning.lead().values)
        .map(|(axis, value)| (axis.path.as_str(), value.text.clone()));
    let tuned = draft.varied(setting)?;
    let mut files = input.announce(&tuned, &scenario, output)?;
    files.add_events(output.events.as_deref(), &scenario)?;
    let holdout = goal.holdout.map(|share| format!(" --holdout {share}")).unwrap_or_default();
    let maximize = if goal.maximize { " --maximize" } else { "" };
    let command = format!("tune scenario.toml{}{maximize}{holdout}", typed("--vary", &goal.vary));
    let report = Report::tuning(&tuned, &scenario, &tuning).with_command(command);
    output.deliver(report, folder.as_deref(), files)?;
    Ok(Exit::unless_met(!tuning.answers.is_empty()))
}
