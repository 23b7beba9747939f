//! From paths and flags to a draft, so that there is one way through the program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::arguments::{Changes, Input, Output};
use super::console;
use super::files::OutputFiles;
use ratesim::{Draft, Error, Scenario};

pub fn is_scenario(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn assignment<'a>(flag: &str, text: &'a str, example: &str) -> Result<(&'a str, &'a str), Error> {
    let parts = text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
    parts.ok_or_else(|| {
        Error::new(format!("`{flag} {text}` has no `=`"))
            .help(format!("write it like {flag} {example}"))
    })
}

impl Changes {
    pub fn draft(&self, paths: &[PathBuf]) -> Result<Draft, Error> {
        let mut draft = match (paths, paths.iter().find(|path| is_scenario(path))) {
            ([scenario], Some(_)) => Draft::from_file(scenario)?,
            (_, None) => Draft::from_logs(paths),
            (_, Some(scenario)) => {
                let error = Error::new(format!(
                    "`{}` is a scenario, so it must be the only input",
                    scenario.display()
                ));
                return Err(error.help("`check` takes several scenarios; to add a log to one, give it a group with kind = \"log\""));
            }
        };
        self.policies.apply(&mut draft)?;
        let mut roles = BTreeMap::new();
        for (flag, value) in self.log_flags() {
            match flag {
                "--field" => {
                    let (role, name) = assignment(flag, value, "ip=client_address")?;
                    if let Some(first) = roles.insert(role, name).filter(|first| *first != name) {
                        let error = Error::new(format!("--field gives `{role}` two columns"));
                        return Err(error.help(match role {
                            "cost" => format!("to add them up, write --field cost={first}+{name}"),
                            _ => format!("keep either `{first}` or `{name}`"),
                        }));
                    }
                    draft.set_for_logs(&["field", role], name)?;
                }
                _ => draft.set_for_logs(&[&flag[2..].replace('-', "_")], value)?,
            }
        }
        if let Some(policy) = &self.baseline {
            draft.baseline(policy);
        }
        for text in &self.set {
            let (path, value) = assignment("--set", text, "burst=5")?;
            draft.set(path, value)?;
        }
        for (flag, value) in [("--seed", &self.seed), ("--runs", &self.runs)] {
            value.iter().try_for_each(|value| draft.set_from(&flag[2..], &flag[2..], value))?;
        }
        Ok(draft)
    }

    fn log_flags(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let single = [
            ("--log-format", &self.log_format),
            ("--time-unit", &self.time_unit),
            ("--date-order", &self.date_order),
            ("--spread", &self.spread),
            ("--forwarded-for", &self.forwarded_for),
            ("--max-skipped", &self.max_skipped),
            ("--duration-unit", &self.duration_unit),
            ("--blank-cost", &self.blank_cost),
            ("--join", &self.join),
            ("--scale", &self.scale),
            ("--speed", &self.speed),
        ];
        let single = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_deref()?)));
        single.chain(self.field.iter().map(|field| ("--field", field.as_str())))
    }
}

/// `access` for `access.log.gz`.
pub fn stem(path: &Path) -> String {
    let is_packed = path.extension().is_some_and(|extension| {
        ["gz", "zst", "zstd"].iter().any(|packed| extension.eq_ignore_ascii_case(packed))
    });
    let name =
        Path::new(if is_packed { path.file_stem() } else { path.file_name() }.unwrap_or_default());
    match name.file_stem().map(|stem| stem.to_string_lossy()) {
        Some(stem) if path != "-" && !stem.trim_matches('.').is_empty() => stem.into_owned(),
        _ => "stdin".to_owned(),
    }
}

impl Input {
    pub fn draft(&self) -> Result<Draft, Error> {
        self.changes.draft(&self.paths)
    }

    /// The words that name the same traffic in another command.
    pub fn typed_again(&self) -> String {
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let flags =
            self.changes.log_flags().map(|(flag, value)| format!("{flag} {}", quoted(value)));
        self.paths
            .iter()
            .map(|path| quoted(&path.to_string_lossy()))
            .chain(flags)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Says what was read, and gives the files that go with the run, with the scenario if it is asked for.
    pub fn announce(
        &self,
        draft: &Draft,
        scenario: &Scenario,
        output: &Output,
    ) -> Result<OutputFiles, Error> {
        scenario.notes().iter().for_each(|note| console::note(note));
        console::warn(scenario.typed_warnings());
        let mut files = OutputFiles::new(scenario.inputs(), output.force);
        if let Some(path) = &self.save_scenario {
            files.add_scenario(path, draft)?;
        }
        Ok(files)
    }
}
