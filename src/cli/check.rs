//! `ratesim check`.

use std::path::{Path, PathBuf};

use ratesim::{CheckedFile, Draft, Error, Loader, Report, Results, RunOptions, Scenario};
use rayon::prelude::*;

use super::arguments::{Changes, Output};
use super::exit::Exit;
use super::files::OutputFiles;
use super::{console, flags, input};

fn scenarios_in(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let entries =
        walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible);
    // What cannot be listed is kept, so that reading it says why.
    let scenarios = entries.filter_map(|entry| match entry {
        Ok(entry) => (input::is_scenario(entry.path()) && entry.file_name() != "Cargo.toml")
            .then(|| entry.into_path()),
        Err(fault) => fault.path().map(Path::to_owned),
    });
    scenarios.collect()
}

/// With no results where there is nothing to check.
fn run_one(
    path: &Path,
    changes: &Changes,
    output: &Output,
) -> Result<(Draft, Scenario, Option<Results>), Error> {
    if !input::is_scenario(path) {
        let problem = if path.exists() { "is not a scenario" } else { "does not exist" };
        return Err(Error::new(format!("`{}` {problem}", path.display()))
            .help("`check` takes .toml files, and folders of them"));
    }
    let draft = changes.draft(&[path.to_owned()])?;
    let scenario = output.loader(Loader::default()).one(&draft)?;
    let details = output.named_folder().is_some();
    if draft.has_expectations() {
        scenario.expect_exact()?;
    }
    let results = draft
        .has_expectations()
        .then(|| scenario.run_with(&RunOptions { details, ..RunOptions::default() }))
        .transpose()?;
    Ok((draft, scenario, results))
}

pub fn check(
    paths: &[PathBuf],
    junit: Option<&Path>,
    changes: &Changes,
    output: &Output,
) -> Result<Exit, Error> {
    let paths: Vec<_> = paths.iter().flat_map(|path| scenarios_in(path)).collect();
    let folder = output.named_folder();
    let runs: Vec<_> =
        paths.par_iter().with_max_len(1).map(|path| run_one(path, changes, output)).collect();
    let mut checked = Vec::new();
    for (path, run) in paths.iter().zip(&runs) {
        let checks = run.as_ref().map(|(.., results)| {
            results.iter().flat_map(|results| results.checks().to_vec()).collect()
        });
        checked.push(CheckedFile {
            file: path.display().to_string(),
            checks: checks
                .map_err(|error| error.clone().respelled(flags::respell, flags::flag_for)),
        });
        match run {
            Ok((_, scenario, _)) => scenario.warnings().iter().for_each(|warning| {
                console::note(&format!("warning: {}: {warning}", path.display()))
            }),
            Err(error) => console::error(error),
        }
    }
    let is_readable = runs.iter().all(Result::is_ok);
    if is_readable && checked.iter().all(|checked| checked.all().is_empty()) {
        return Err(Error::new("there is nothing to check").help(
            "add a line such as expect = [\"fail_rate <= 1%\"] at the top of a .toml scenario",
        ));
    }
    let failed = checked.iter().flat_map(CheckedFile::failures).count();
    output.format.print(&Report::checks(&checked))?;

    let ran = || paths.iter().zip(&runs).filter_map(|(path, run)| Some((path, run.as_ref().ok()?)));
    let inputs: Vec<_> =
        ran().flat_map(|(_, (_, scenario, _))| scenario.inputs()).chain(&paths).cloned().collect();
    let mut files = OutputFiles::new(&inputs, output.force);
    if let Some(path) = junit {
        files.add_junit(path, &ratesim::junit(&checked))?;
    }
    let label =
        |path: &Path| if paths.len() > 1 { format!("[{}]", path.display()) } else { String::new() };
    files.add_labelled_events(
        output.events.as_deref(),
        ran().map(|(path, (_, scenario, _))| Ok((label(path), scenario.clone()))),
    )?;
    for (path, (draft, scenario, results)) in ran() {
        if let Some((folder, results)) = folder.zip(results.as_ref()) {
            files.add_folder(
                &folder.join(input::stem(path)),
                &Report::run(draft, scenario, results).with_spelling(flags::respell).files()?,
            )?;
        }
    }
    files.commit()?;
    Ok(if is_readable { Exit::unless_met(failed == 0) } else { Exit::BadInput })
}
