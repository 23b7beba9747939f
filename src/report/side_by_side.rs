//! The table of results: a column for each alternative, and only the metrics that matter.

use std::cmp::Reverse;

use indexmap::IndexSet;
use ordered_float::OrderedFloat;

use super::{Table, number};
use crate::model::Metric;
use crate::scenario::ALL_TRAFFIC;
use crate::study::{Estimate, Results};

const GROUPS_SHOWN: usize = 12;

/// One policy's part of some results.
#[derive(Clone, Copy)]
pub struct Alternative<'a> {
    pub results: &'a Results,
    pub policy: usize,
}

impl<'a> Alternative<'a> {
    pub fn each(results: &'a Results) -> impl Iterator<Item = Self> + Clone {
        (0..results.totals().count()).map(move |policy| Self { results, policy })
    }

    pub fn name(self) -> &'a str {
        &self.results.rows[self.policy * self.results.scopes.len()].policy
    }

    pub fn groups(self) -> impl Iterator<Item = &'a str> {
        self.row_names(false)
    }

    pub fn tiers(self) -> impl Iterator<Item = &'a str> {
        self.row_names(true)
    }

    fn row_names(self, of_tiers: bool) -> impl Iterator<Item = &'a str> {
        let rows = self.results.rows[1..self.results.scopes.len()].iter();
        rows.filter(move |row| row.is_tier == of_tiers).map(|row| row.traffic.as_str())
    }

    /// As logged, and then spread.
    pub fn estimates(self, traffic: &str, metric: &Metric) -> Vec<Option<Estimate>> {
        let Results { rows, spread_rows, scopes, .. } = self.results;
        let scope = scopes.get_index_of(traffic);
        let readings = [rows].into_iter().chain(spread_rows);
        readings.map(|rows| rows[self.policy * scopes.len() + scope?].estimate(metric)).collect()
    }

    /// The higher of the readings; zero for none.
    pub fn most(self, traffic: &str, metric: &Metric) -> f64 {
        self.estimates(traffic, metric)
            .iter()
            .flatten()
            .fold(0.0, |most, estimate| estimate.value.max(most))
    }

    pub fn shown(self, traffic: &str, metric: &Metric) -> String {
        number::estimates(&self.estimates(traffic, metric), metric.unit())
    }
}

/// Whether a request can fail or succeed otherwise than by its one attempt's verdict.
pub fn has_feedback(alternatives: &[Alternative], traffic: &str) -> bool {
    let differ = |a: Metric, b: Metric| {
        alternatives.iter().any(|each| each.most(traffic, &a) != each.most(traffic, &b))
    };
    differ(Metric::Attempts, Metric::Requests) || differ(Metric::Failed, Metric::Rejected)
}

fn telling(alternatives: &[Alternative], traffic: &str, always: &[Metric]) -> Vec<Metric> {
    let most = |metric: &Metric| {
        alternatives.iter().map(|each| each.most(traffic, metric)).fold(0.0, f64::max)
    };
    let varies = |metric: &Metric| {
        alternatives.iter().any(|each| each.most(traffic, metric) != most(metric))
    };
    let (is_all, has_feedback) = (traffic == ALL_TRAFFIC, has_feedback(alternatives, traffic));
    let is_expected = |metric: &Metric| {
        let mut checks = alternatives.iter().flat_map(|each| &each.results.checks);
        checks.any(|check| {
            check.expectation.metric == *metric && check.expectation.traffic == traffic
        })
    };
    let is_tier = alternatives[0].tiers().any(|tier| tier == traffic);
    let tells = |metric: &Metric| match metric {
        Metric::Attempts if is_tier => most(&Metric::Amplification) > 1.0,
        Metric::Rejected
        | Metric::RejectedBy(_)
        | Metric::Unavailable
        | Metric::TimedOut
        | Metric::LatencyP99
            if is_tier =>
        {
            most(metric) > 0.0
        }
        Metric::FailRate if is_tier => true,
        Metric::Accepted | Metric::RejectRate | Metric::Succeeded if is_tier => false,
        Metric::Requests => true,
        Metric::Accepted => !has_feedback,
        Metric::RejectRate => !has_feedback && !is_expected(&Metric::FailRate),
        Metric::Rejected => is_all,
        Metric::Succeeded | Metric::FailRate => has_feedback,
        Metric::Failed => has_feedback && is_all,
        Metric::Attempts | Metric::Amplification => is_all && most(&Metric::Amplification) > 1.0,
        Metric::Clients | Metric::ClientsRejected => is_all && most(&Metric::Clients) > 1.0,
        Metric::ClientRejectRate => most(&Metric::Clients) > 1.0 && (is_all || most(metric) > 0.0),
        Metric::CostAccepted => is_all && most(metric) != most(&Metric::Accepted),
        Metric::PeakRps => is_all && (varies(metric) || most(&Metric::Requests) > 100.0),
        Metric::FinishedAt => {
            is_all
                && (alternatives[0].results.has_closed_loop
                    || most(&Metric::WaitMax) * 4.0 > most(metric))
        }
        Metric::LastFailureAt => false,
        Metric::WaitMax | Metric::Banned | Metric::Shed => most(metric) > 0.0,
        _ => is_all && most(metric) > 0.0,
    };
    let known = alternatives.iter().flat_map(|each| {
        let Results { rows, scopes, .. } = each.results;
        rows[each.policy * scopes.len() + scopes.get_index_of(traffic).unwrap_or(0)].metrics.keys()
    });
    let known: IndexSet<_> = Metric::FIXED.iter().chain(known).collect();
    known
        .into_iter()
        .filter(|metric| {
            tells(metric)
                || is_expected(metric)
                || is_all && always.contains(metric) && most(metric) > 0.0
        })
        .cloned()
        .collect()
}

pub fn table(columns: &[(String, Alternative)], always: &[Metric]) -> Table {
    let alternatives: Vec<_> = columns.iter().map(|(_, alternative)| *alternative).collect();
    let rows_for = |traffic: &str, indent: &str| -> Vec<Vec<String>> {
        let row = |metric: Metric| {
            let cells = alternatives.iter().map(|each| each.shown(traffic, &metric));
            [format!("{indent}{metric}")].into_iter().chain(cells).collect()
        };
        telling(&alternatives, traffic, always).into_iter().map(row).collect()
    };
    let mut rows = rows_for(ALL_TRAFFIC, "");
    let mut groups: Vec<_> = alternatives[0].groups().collect();
    let hidden = groups.len().saturating_sub(GROUPS_SHOWN);
    if hidden > 0 {
        groups.sort_by_cached_key(|group| {
            Reverse(
                alternatives
                    .iter()
                    .map(|each| OrderedFloat(each.most(group, &Metric::Failed)))
                    .max(),
            )
        });
    }
    let shown = if groups.len() > 1 { GROUPS_SHOWN } else { 0 };
    for group in groups.iter().take(shown) {
        rows.push(vec![format!("{group}:")]);
        rows.extend(rows_for(group, "  "));
    }
    rows.extend((hidden > 0).then(|| {
        vec![format!("{hidden} more groups, with fewer failures, are in the JSON and CSV.")]
    }));
    for tier in alternatives[0].tiers() {
        rows.push(vec![format!("tier {tier}:")]);
        rows.extend(rows_for(tier, "  "));
    }
    Table::new(1, [""].into_iter().chain(columns.iter().map(|(name, _)| name.as_str())), rows)
}
