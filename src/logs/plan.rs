//! Everything that turns one file's cells into requests.

use super::column_facts::ColumnFacts;
use super::formats::Syntax;
use super::layout::{ColumnNames, Layout};
use super::query::Query;
use super::screen::Screen;
use super::survey::{Sample, Survey};
use super::timing::Timing;
use crate::model::Error;

/// The meaning of a file's columns.
#[derive(Clone)]
pub struct ColumnPlan {
    pub layout: Layout,
    pub screen: Screen,
    pub timing: Timing,
    /// For each column, whether it is read at all.
    pub used: Vec<bool>,
    pub facts: ColumnFacts,
    first_late: usize,
}

impl ColumnPlan {
    /// `earlier` is the plan of the file before it gained some of the syntax's columns.
    pub fn new(
        syntax: &dyn Syntax,
        sample: &Sample,
        query: &Query,
        earlier: Option<&Self>,
    ) -> Result<Self, Error> {
        let first_late = earlier.map_or(syntax.own_columns(), |plan| plan.first_late);
        let names = ColumnNames::new(syntax, first_late, query);
        let layout = Layout::new(&names, query);
        let screen = Screen::new(&names, &layout, syntax.mixes_in_messages());
        let mut read: Vec<_> = layout.columns().chain(screen.columns()).collect();
        let survey = Survey::new(syntax, sample, (&names, &screen, &read), query);
        let timing = survey.timing(earlier.map(|plan| &plan.timing))?;
        read.extend(timing.columns_read());
        Ok(Self {
            used: (0..names.plain.len()).map(|column| read.contains(&column)).collect(),
            facts: ColumnFacts::new(&names, &layout, &timing, query),
            layout,
            screen,
            timing,
            first_late,
        })
    }

    /// Whether the records say more about a request than its time and its status.
    pub fn describes_requests(&self) -> bool {
        self.layout.columns().any(|column| !self.layout.status.contains(&column))
    }
}
