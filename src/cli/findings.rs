//! What a run, sweep or search found, and its way to the terminal and the output folder.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::arguments::{Format, Output};
use super::files::Files;
use super::{console, input};
use crate::model::Error;
use crate::report::html::{Body, Page, Part};
use crate::report::plot::{self, Plot};
use crate::report::{self, Block, json, terminal};
use crate::scenario::{Draft, Scenario};
use crate::study::{self, Results};

/// Each part is made only if it is wanted.
pub struct Findings<'a> {
    pub draft: &'a Draft,
    pub scenario: &'a Scenario,
    /// What to type after `ratesim` to get the same from the scenario's text.
    pub command: String,
    /// The result in a sentence or two, and whether the terminal shows it too.
    pub finding: (String, bool),
    pub warnings: &'a [String],
    pub blocks: &'a dyn Fn() -> Vec<Block>,
    pub json: &'a dyn Fn() -> Value,
    pub csv: &'a dyn Fn() -> String,
    pub plots: &'a dyn Fn() -> Vec<Plot>,
    /// Of the one run that is looked at closely.
    pub details: Option<&'a Results>,
}

impl Output {
    pub fn folder(&self, input: &Path, subfolder: &str) -> Option<PathBuf> {
        let usual = || {
            ["outputs", &input::stem(input), subfolder]
                .iter()
                .filter(|part| !part.is_empty())
                .collect()
        };
        (!self.no_files).then(|| self.out.clone().unwrap_or_else(usual))
    }
}

impl Findings<'_> {
    pub fn deliver(
        &self,
        output: &Output,
        folder: Option<&Path>,
        mut files: Files,
    ) -> Result<(), Error> {
        console::warn(self.warnings);
        // Events on standard output are the data, and nothing may be mixed into them.
        if output.events.as_deref().is_none_or(|events| events != "-") {
            console::print(&self.printed(output.format))?;
        }
        if let Some(folder) = folder {
            files.add_folder(folder, &self.files()?)?;
        }
        files.commit()?;
        folder.inspect(|folder| {
            console::note(&format!(
                "wrote {} and the files beside it",
                folder.join("report.html").display()
            ))
        });
        Ok(())
    }

    fn printed(&self, format: Format) -> String {
        match format {
            Format::Json => json::text(&(self.json)()),
            Format::Csv => (self.csv)(),
            Format::Table => {
                let opening = self
                    .scenario
                    .description
                    .iter()
                    .chain(self.finding.1.then_some(&self.finding.0));
                let closing =
                    self.details.filter(|_| !self.finding.1).and_then(report::run::expectations);
                terminal::render(
                    &opening
                        .cloned()
                        .map(Block::Text)
                        .chain((self.blocks)())
                        .chain(closing)
                        .collect::<Vec<_>>(),
                )
            }
        }
    }

    /// The summary comes last, so that a new one is never beside older files.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut plots = (self.plots)();
        let mut texts = Vec::new();
        if let Some(results) = self.details {
            plots.extend(plot::of_run(
                self.scenario,
                results,
                study::trace(self.scenario, results)?.as_ref(),
            ));
            texts.push(("timeline.csv".to_owned(), report::csv::timeline(self.scenario, results)));
            texts.push(("clients.csv".to_owned(), report::csv::clients(self.scenario, results)));
        }
        texts.extend(plots.iter().map(|plot| (format!("{}.svg", plot.name), plot.svg.clone())));
        texts.extend(
            [
                ("report.html", self.page(&plots)),
                ("summary.csv", (self.csv)()),
                ("summary.json", json::text(&(self.json)())),
            ]
            .map(|(name, text)| (name.to_owned(), text)),
        );
        let pictures: Vec<_> = plots
            .par_iter()
            .with_max_len(1)
            .map(|plot| (format!("{}.png", plot.name), plot::png(plot)))
            .collect();
        Ok(pictures
            .into_iter()
            .chain(texts.into_iter().map(|(name, text)| (name, text.into_bytes())))
            .collect())
    }

    fn page(&self, plots: &[Plot]) -> String {
        let scenario = self.scenario;
        let warnings = scenario
            .warnings
            .iter()
            .chain(self.warnings)
            .map(|warning| Block::Text(format!("Warning: {warning}.")));
        let blocks: Vec<_> = (self.blocks)().into_iter().chain(warnings).collect();
        let clients = self.details.and_then(|results| {
            report::run::clients(scenario, results, "Up to ten for each policy", 10)
        });
        let checks = self
            .details
            .filter(|results| !results.checks.is_empty())
            .map(|results| Block::Table(report::run::checks(&results.checks)));
        let version = env!("CARGO_PKG_VERSION");
        let recipe = [
            Block::Text(format!(
                "With ratesim {version} and seed {}, save this as scenario.toml in the folder that the command was run from:",
                scenario.seed
            )),
            Block::Code(self.draft.to_shareable_toml()),
            Block::Code(format!("ratesim {}", self.command)),
        ];
        let mut parts: Vec<_> =
            blocks.iter().map(Part::Block).chain(plots.iter().map(Part::Plot)).collect();
        for (heading, blocks) in [
            ("The most rejected clients", clients.as_slice()),
            ("Expectations", checks.as_slice()),
            ("To reproduce this", &recipe[..]),
        ] {
            parts.extend(
                (!blocks.is_empty())
                    .then_some(Part::Heading(heading))
                    .into_iter()
                    .chain(blocks.iter().map(Part::Block)),
            );
        }
        Page {
            title: scenario.description.as_deref().unwrap_or("Rate limit simulation"),
            body: Body { finding: &self.finding.0, parts },
        }
        .to_string()
    }
}
