//! What a command found, in each of the forms in which it can be written out.

use std::borrow::Cow;

use rayon::prelude::*;
use serde_json::Value;

use super::headline::headline;
use super::page::PageContents;
use super::plot;
use super::{Block, csv, json, markdown, run, search, terminal};
use crate::model::{Error, Warning};
use crate::scenario::{Draft, Scenario};
use crate::study::{self, Results, Sweep};

/// A part of a report that is made only if it is asked for.
pub(crate) type Lazy<'a, T> = Box<dyn Fn() -> T + 'a>;

/// The findings of a run, sweep, search or check, as text, JSON, CSV or a folder of files.
pub struct Report<'a> {
    pub(crate) blocks: Lazy<'a, Vec<Block>>,
    pub(crate) json: Lazy<'a, Value>,
    /// Without it, the CSV is the JSON as one record.
    pub(crate) csv: Option<Lazy<'a, String>>,
    pub(crate) warnings: &'a [Warning],
    pub(crate) page: Option<PageContents<'a>>,
    /// What to type after `ratesim` to get the same from the scenario's text.
    command: String,
    respell: fn(&str) -> Cow<'_, str>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(blocks: impl Fn() -> Vec<Block> + 'a, json: impl Fn() -> Value + 'a) -> Self {
        Self {
            blocks: Box::new(blocks),
            json: Box::new(json),
            csv: None,
            warnings: &[],
            page: None,
            command: "run scenario.toml".to_owned(),
            respell: |text| text.into(),
        }
    }

    /// The report of one run. Its plots need results that were run with `details`.
    pub fn run(draft: &'a Draft, scenario: &'a Scenario, results: &'a Results) -> Self {
        Self {
            csv: Some(Box::new(move || csv::summary(&[], &[(&[], results)]))),
            page: Some(PageContents {
                draft,
                scenario,
                headline: headline(results),
                headline_is_the_answer: false,
                plots: Box::new(|_| Vec::new()),
                details: Some(results),
            }),
            ..Self::new(
                move || {
                    run::table(results)
                        .into_iter()
                        .chain(super::configs::beside_the_log(scenario, results))
                        .collect()
                },
                move || json::run(results),
            )
        }
    }

    /// The report of a sweep, with the scenario at its first point.
    pub fn sweep(draft: &'a Draft, scenario: &'a Scenario, sweep: &'a Sweep) -> Self {
        Self {
            csv: Some(Box::new(move || csv::summary(&sweep.axes, &json::found(&sweep.points)))),
            page: Some(PageContents {
                draft,
                scenario,
                headline: search::sweep_finding(sweep),
                headline_is_the_answer: false,
                plots: Box::new(move |width| plot::of_sweep(sweep, &[], width)),
                details: None,
            }),
            ..Self::new(move || search::sweep(sweep), move || json::sweep(sweep))
        }
    }

    /// Sets the words after `ratesim` that the page gives for reproducing it from scenario.toml.
    pub fn with_command(self, command: String) -> Self {
        Self { command, ..self }
    }

    /// Passes each sentence through `respell`, so that a front end can name settings its own way.
    pub fn with_spelling(self, respell: fn(&str) -> Cow<'_, str>) -> Self {
        Self { respell, ..self }
    }

    /// The warnings about these findings, apart from the scenario's own.
    pub fn warnings(&self) -> &[Warning] {
        self.warnings
    }

    /// Whether [`files`](Self::files) includes report.html.
    pub fn has_page(&self) -> bool {
        self.page.is_some()
    }

    fn respelled(&self, blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
        let respell = |block| match block {
            Block::Text(text) => Block::Text((self.respell)(&text).into_owned()),
            other => other,
        };
        blocks.into_iter().map(respell).collect()
    }

    /// What a terminal or a pull request shows.
    pub(crate) fn summary(&self) -> Vec<Block> {
        let mut blocks = (self.blocks)();
        if let Some(page) = &self.page {
            if page.headline_is_the_answer {
                blocks.insert(0, Block::Text(page.headline.clone()));
            } else {
                blocks.extend(page.details.and_then(run::expectations));
            }
            blocks.splice(..0, page.scenario.description.clone().map(Block::Text));
        }
        self.respelled(blocks)
    }

    /// Sentences and tables for a terminal of 80 columns.
    pub fn to_text(&self) -> String {
        terminal::render(&self.summary())
    }

    /// The same for a pull request, with the warnings first.
    pub fn to_markdown(&self) -> String {
        let of_scenario = self.page.iter().flat_map(|page| &page.scenario.warnings);
        let warnings = of_scenario.chain(self.warnings);
        let warnings = warnings.map(|warning| Block::Text(format!("Warning: {warning}.")));
        markdown::render(&[self.respelled(warnings), self.summary()].concat())
    }

    /// The text of summary.json.
    pub fn to_json(&self) -> String {
        json::text(&(self.json)())
    }

    /// The text of summary.csv.
    pub fn to_csv(&self) -> String {
        match &self.csv {
            Some(csv) => csv(),
            None => csv::records(&[csv::flattened(&(self.json)())]),
        }
    }

    /// The name and bytes of each file of an output folder. The summary comes last.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut files = Vec::new();
        let mut add = |name: &str, text: String| files.push((name.to_owned(), text.into_bytes()));
        let mut plots = Vec::new();
        if let Some(page @ PageContents { scenario, .. }) = &self.page {
            let [mut wide, mut narrow] = [plot::WIDE, plot::NARROW].map(&page.plots);
            if let Some(results) = page.details.filter(|results| !results.details.is_empty()) {
                let trace = study::trace(scenario, results)?;
                let draw = |width| plot::of_run(scenario, results, trace.as_ref(), width);
                let (for_desktops, for_phones) =
                    rayon::join(|| draw(plot::WIDE), || draw(plot::NARROW));
                wide.extend(for_desktops);
                narrow.extend(for_phones);
                add("timeline.csv", csv::timeline(scenario, results));
                add("clients.csv", csv::clients(scenario, results));
                if scenario.baseline().is_some() {
                    add("changes.csv", csv::changes(scenario, results));
                }
            }
            wide.iter().for_each(|plot| add(&format!("{}.svg", plot.name), plot.svg.clone()));
            let (blocks, pairs) =
                (self.respelled((self.blocks)()), wide.iter().zip(&narrow).collect::<Vec<_>>());
            add(
                "report.html",
                page.html(&blocks, &pairs, self.warnings, &self.command, self.respell),
            );
            plots = wide;
        }
        add("summary.csv", self.to_csv());
        add("summary.json", self.to_json());
        let pictures = plots
            .par_iter()
            .with_max_len(1)
            .filter_map(|plot| Some((format!("{}.png", plot.name), plot::png(plot)?)));
        Ok(pictures.collect::<Vec<_>>().into_iter().chain(files).collect())
    }
}

impl Sweep {
    /// A point's settings as text, such as `burst=5`.
    pub fn setting(&self, point: &study::Point) -> String {
        search::setting(&self.axes, &point.values)
    }
}
