//! What report.html shows, and in which order.

use std::borrow::Cow;

use super::html::{Body, Page, Part};
use super::plot::Plot;
use super::prose::listed;
use super::{Block, run};
use crate::model::{Warning, counted};
use crate::scenario::{Draft, Scenario};
use crate::study::Results;

/// More failed expectations than this are left to the table of them all.
const MAX_FAILURES_SHOWN: usize = 5;
/// A table with more rows than this would push the picture of a sweep out of sight.
const LONG_TABLE: usize = 12;

/// What report.html and the files beside it show, beyond the report's blocks.
pub(crate) struct PageContents<'a> {
    pub draft: &'a Draft,
    pub scenario: &'a Scenario,
    /// The result in a sentence or two.
    pub headline: String,
    /// Whether the terminal opens with the headline, in place of closing with the expectations.
    pub headline_is_the_answer: bool,
    /// Draws the plots that come before those of `details`, at a width.
    pub plots: Box<dyn Fn(f64) -> Vec<Plot> + 'a>,
    /// The one run that is looked at closely.
    pub details: Option<&'a Results>,
}

impl PageContents<'_> {
    /// Everything that should make a reader doubt the headline.
    fn alerts(&self, warnings: &[Warning]) -> Vec<String> {
        let checks = self.details.iter().flat_map(|results| &results.checks);
        let failed: Vec<_> = checks.filter(|check| !check.holds()).collect();
        let mut alerts = Vec::new();
        for check in failed.iter().take(MAX_FAILURES_SHOWN) {
            let (expected, policy, actual) =
                (&check.expectation, &check.policy, run::actual(check));
            alerts.push(format!("Failed: {expected}. Under “{policy}” it is {actual}."));
        }
        if failed.len() > MAX_FAILURES_SHOWN {
            let more = counted((failed.len() - MAX_FAILURES_SHOWN) as u64, "more expectation");
            alerts.push(format!("Failed: {more}, listed under “Expectations”."));
        }
        let warnings = self.scenario.warnings.iter().chain(warnings);
        alerts.extend(warnings.map(|warning| format!("Warning: {warning}.")));
        let logs = self.scenario.traffic.groups.iter().filter_map(|group| group.log.as_deref());
        if let Some(skipped @ 1..) = logs.map(|log| log.summary.skipped).max() {
            let lines = counted(skipped, "line");
            alerts.push(format!("Warning: the results leave out {lines} that could not be read."));
        }
        alerts
    }

    /// The files, and what was understood from them.
    fn sources(&self) -> Vec<String> {
        let Scenario { inputs, notes, .. } = self.scenario;
        if notes.is_empty() {
            return Vec::new();
        }
        let mut names: Vec<_> =
            inputs.iter().take(6).map(|path| path.display().to_string()).collect();
        if inputs.len() > names.len() {
            names.push(counted((inputs.len() - names.len()) as u64, "more file"));
        }
        [format!("From {}:", listed(names))].into_iter().chain(notes.iter().cloned()).collect()
    }

    /// `plots` has each plot at a desktop's width and at a phone's.
    pub fn html(
        &self,
        blocks: &[Block],
        plots: &[(&Plot, &Plot)],
        warnings: &[Warning],
        command: &str,
        respell: fn(&str) -> Cow<'_, str>,
    ) -> String {
        let scenario = self.scenario;
        let [alerts, sources] = [self.alerts(warnings), self.sources()]
            .map(|lines| lines.iter().map(|line| respell(line).into_owned()).collect::<Vec<_>>());
        let clients = self
            .details
            .and_then(|results| run::clients(scenario, results, "Up to ten for each policy", 10));
        let checks = self
            .details
            .filter(|results| !results.checks.is_empty())
            .map(|results| Block::Table(run::checks(&results.checks)));
        let version = env!("CARGO_PKG_VERSION");
        let recipe = [
            Block::Text(format!(
                "With ratesim {version} and seed {}, save this as scenario.toml in the folder that the command was run from:",
                scenario.seed
            )),
            Block::Code(self.draft.to_shareable_toml()),
            Block::Code(format!("ratesim {command}")),
        ];
        let lists = [("alerts", &alerts), ("sources", &sources)].into_iter();
        let mut parts: Vec<_> = (lists.filter(|(_, lines)| !lines.is_empty()))
            .map(|(class, lines)| Part::List(class, lines))
            .collect();
        let is_long =
            |block: &Block| matches!(block, Block::Table(table) if table.rows.len() > LONG_TABLE);
        let before_plots = match self.details {
            None => blocks.iter().position(is_long).unwrap_or(blocks.len()),
            Some(_) => blocks.len(),
        };
        parts.extend(blocks[..before_plots].iter().map(Part::Block));
        parts.extend(plots.iter().map(|(wide, narrow)| Part::WideAndNarrow(wide, narrow)));
        parts.extend(blocks[before_plots..].iter().map(Part::Block));
        for (heading, blocks) in [
            ("The most rejected clients", clients.as_slice()),
            ("Expectations", checks.as_slice()),
            ("To reproduce this", &recipe[..]),
        ] {
            if !blocks.is_empty() {
                parts.push(Part::Heading(heading));
                parts.extend(blocks.iter().map(Part::Block));
            }
        }
        let title = scenario.description.as_deref().unwrap_or("Rate limit simulation");
        Page { title, body: Body { finding: &self.headline, parts } }.to_string()
    }
}
