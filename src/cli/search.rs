//! `ratesim sweep` and `ratesim tune`.

use ratesim::{Axis, Error, Exporter, Goal, Grid, Report, Tuner};

use super::arguments::{Input, Output, TuneFlags};
use super::exit::Exit;
use super::progress;

fn axes(vary: &[String]) -> Result<Vec<Axis>, Error> {
    vary.iter().map(|text| text.parse()).collect()
}

/// The flag with each of its values, as a shell would take them.
fn typed(flag: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    let with_value =
        |value: String| format!(" {flag} {}", shlex::try_quote(&value).unwrap_or_default());
    values.into_iter().map(|value| with_value(value.to_string())).collect()
}

/// The `--vary` flags for a report, which must not repeat a secret.
fn typed_axes(vary: &[String]) -> String {
    let shown = |text: &String| {
        text.parse().ok().and_then(|axis: Axis| axis.masked()).unwrap_or_else(|| text.clone())
    };
    typed("--vary", vary.iter().map(shown))
}

pub fn sweep(input: &Input, vary: &[String], output: &Output) -> Result<Exit, Error> {
    let (axes, draft) = (axes(vary)?, input.draft()?);
    let grid = progress::reading(|loader| Grid::new(&draft, axes, output.loader(loader)))?;
    let scenario = grid.scenario(0)?;
    let mut files = input.announce(&draft, &scenario, output)?;
    let sweep = progress::simulating(false, |options| grid.sweep(options))?;
    let labelled =
        sweep.points.iter().enumerate().map(|(number, point)| {
            Ok((format!("[{}]", sweep.setting(point)), grid.scenario(number)?))
        });
    files.add_labelled_events(output.events.as_deref(), labelled)?;
    let command = format!("sweep scenario.toml{}", typed_axes(vary));
    let report = Report::sweep(&draft, &scenario, &sweep).with_command(command);
    output.deliver(report, output.folder(&input.paths[0], "sweep").as_deref(), files)?;
    Ok(Exit::Done)
}

pub fn tune(input: &Input, flags: &TuneFlags, output: &Output) -> Result<Exit, Error> {
    let goal = Goal {
        vary: axes(&flags.vary)?,
        maximize: flags.maximize,
        holdout: flags.holdout,
        headroom: flags.headroom,
        program: flags.program.as_deref().map(Exporter::named).transpose()?,
    };
    let mut draft = input.draft()?;
    if !flags.require.is_empty() {
        draft.require(&flags.require);
    }
    let tuner = progress::reading(|loader| Tuner::new(&draft, goal, output.loader(loader)))?;
    let folder = output.folder(&input.paths[0], "tune");
    let tuning = progress::simulating(folder.is_some(), |options| tuner.run(options))?;
    let mut files = input.announce(&tuning.draft, &tuning.scenario, output)?;
    files.add_events(output.events.as_deref(), &tuning.scenario)?;
    let command = [
        "tune scenario.toml".to_owned(),
        typed_axes(&flags.vary),
        if flags.maximize { " --maximize" } else { "" }.to_owned(),
        typed("--holdout", flags.holdout),
        typed("--headroom", flags.headroom),
        typed("--for", &flags.program),
    ];
    output.deliver(
        Report::tuning(&tuning).with_command(command.concat()),
        folder.as_deref(),
        files,
    )?;
    Ok(Exit::unless_met(tuning.is_met()))
}
