//! Shares the requirements out when several limits are tuned one after another.
//!
//! A limit on a login page may be reached by 2% of all clients. If it were held only to sparing
//! 99% of all clients, it could reject half of its own.

use rustc_hash::FxHashSet;

use super::defaults::{self, LimitSearch};
use super::runner::{PointRunner, as_requirements};
use crate::model::{Error, Metric};
use crate::study::run::observe;

/// With fewer clients than this, 1% of them is nobody.
const FEWEST_CLIENTS: usize = 100;

/// How one of several limits is treated.
pub(super) enum Treatment {
    /// Too few clients reach it to show what it should be, and the requirements hold as it is.
    Leave,
    /// It is tuned, and may be held to this requirement beside the others.
    Tune(Option<String>),
}

/// The runner's grid varies this limit, and has the limits that are still to be tuned wide open.
pub(super) fn treatment(runner: &PointRunner, search: &LimitSearch) -> Result<Treatment, Error> {
    let grid = runner.grid;
    let clients = clients_that_reach(runner, search)?;
    if clients < FEWEST_CLIENTS {
        let as_it_is = as_requirements(runner.scenario(&[])?.run_with(&runner.options)?);
        return Ok(if as_it_is.meets_expectations() {
            Treatment::Leave
        } else {
            Treatment::Tune(None)
        });
    }
    let wide_open = runner.run_one(grid.values(grid.size() - 1))?.results;
    let readings = [&wide_open.rows].into_iter().chain(&wide_open.spread_rows);
    let by_others =
        readings.filter_map(|rows| rows[0].value(&Metric::ClientsRejected)).fold(0.0, f64::max);
    let allowed = (by_others + clients as f64 * defaults::SHARE_REJECTED).floor();
    Ok(Treatment::Tune(Some(format!("clients_rejected <= {allowed}"))))
}

/// A reply describes the limit with the least room. At its tightest, that is this one.
fn clients_that_reach(runner: &PointRunner, search: &LimitSearch) -> Result<usize, Error> {
    let mut clients = FxHashSet::default();
    observe(&runner.scenario(&runner.grid.values(0))?, 0, &mut |record| {
        if record.reply.described.is_some_and(|(limit, _)| search.positions.contains(&limit)) {
            clients.insert((record.attempt.request.group, record.attempt.request.client));
        }
    })?;
    Ok(clients.len())
}
