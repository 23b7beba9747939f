//! What is said about the findings of `tune`.

mod headline;
mod object;
mod tables;
mod to_deploy;

use super::page::PageContents;
use super::{Block, Report, csv, json, plot, run};
use crate::study::Tuning;

impl<'a> Report<'a> {
    /// The report of a search.
    pub fn tuning(tuning: &'a Tuning) -> Self {
        let plots = move |width| match (&tuning.landscape, &tuning.frontiers[..]) {
            (Some(landscape), [frontier]) => plot::of_sweep(landscape, &frontier.answers, width),
            _ => Vec::new(),
        };
        let mut report = Self::new(move || blocks(tuning), move || object::object(tuning));
        report.csv = Some(Box::new(move || {
            csv::summary(tuning.lead().0, &json::found(object::points(tuning)))
        }));
        report.warnings = &tuning.warnings;
        report.page = Some(PageContents {
            draft: &tuning.draft,
            scenario: &tuning.scenario,
            headline: headline::headline(tuning),
            headline_is_the_answer: true,
            plots: Box::new(plots),
            details: Some(&tuning.results),
        });
        report
    }
}

fn blocks(tuning: &Tuning) -> Vec<Block> {
    let mut blocks = Vec::from_iter(tables::recommended_settings(tuning));
    blocks.extend(headline::method(tuning).map(Block::Text));
    blocks
        .extend(tuning.frontiers.iter().filter_map(|frontier| tables::trade_off(frontier, tuning)));
    blocks.extend(tables::neighbours(tuning));
    blocks.extend(tables::parts_of_the_log(tuning));
    blocks.extend(run::how_to_read(&tuning.results).into_iter().map(Block::Text));
    blocks.extend(tables::still_rejected(tuning));
    if !tuning.is_met() {
        blocks.push(Block::Table(run::checks(&tuning.lead().1.results.checks)));
    } else if tuning.recommendation.is_some() {
        blocks.extend(to_deploy::blocks(tuning));
    }
    blocks
}
