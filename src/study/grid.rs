//! Every combination of the varied settings, and a sweep over them.
//!
//! A point's scenario is built only when it is run, so a large search needs little memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::axis::{Axis, AxisValue, check_points};
use super::batch::{KeyCache, RunOptions};
use super::results::Results;
use super::run::{check_size, run_each};
use crate::model::{Error, ErrorKind, thousands};
use crate::scenario::{Draft, Loader, Scenario, ScenarioBuilder};

/// Keeps the results of a sweep within 2 GB.
const MAX_ROWS: u64 = 150_000;
/// How many scenarios are in memory at once.
pub(super) const POINTS_AT_ONCE: usize = 256;

/// A scenario with some settings varied. Its points are numbered with the last axis changing fastest.
#[derive(Clone)]
pub struct Grid {
    pub(super) axes: Vec<Axis>,
    pub(super) draft: Draft,
    builder: Arc<Mutex<ScenarioBuilder>>,
}

/// The results at one combination of the varied settings.
#[derive(Clone, Debug)]
pub struct Point {
    /// One for each axis.
    pub values: Vec<AxisValue>,
    /// Policies keep their order from point to point, though a default name follows the setting.
    pub results: Results,
}

/// The results at every combination of the varied settings.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The settings that vary.
    pub axes: Vec<Axis>,
    /// The whole grid, with the last axis changing fastest.
    pub points: Vec<Point>,
}

/// The draft with each axis set to its value.
pub(super) fn with_values(
    draft: &Draft,
    axes: &[Axis],
    values: &[AxisValue],
) -> Result<Draft, Error> {
    draft
        .varied(axes.iter().zip(values).map(|(axis, value)| (axis.path.as_str(), value.unmasked())))
}

impl Grid {
    /// Checks the axes against the draft, and reads its logs and configurations, once for all points.
    pub fn new(draft: &Draft, axes: Vec<Axis>, loader: Loader) -> Result<Self, Error> {
        check_points(
            axes.iter().fold(1, |size, axis| size.saturating_mul(axis.values.len() as u128)),
        )?;
        for (index, axis) in axes.iter().enumerate() {
            if axis.values.is_empty() {
                return Err(Error::new(format!("`{}` is given no values", axis.path)));
            }
            if axes[..index].iter().any(|other| draft.overlap(&axis.path, &other.path)) {
                return Err(Error::new(format!("`{}` is varied twice", axis.path))
                    .help("list all its values at once, as in `vary = \"burst=1,5,10\"`"));
            }
        }
        // A word may name a column that the log must then keep. A number cannot, so only the ends
        // of a range are tried here, which finds most values that are out of bounds.
        let first: Vec<_> = axes.iter().map(|axis| axis.values[0].clone()).collect();
        let mut samples = vec![with_values(draft, &axes, &first)?];
        for (index, axis) in axes.iter().enumerate() {
            let skipped = if axis.is_numeric() { axis.values.len() - 1 } else { 1 };
            for value in axis.values.iter().skip(skipped) {
                let mut values = first.clone();
                values[index] = value.clone();
                samples.push(with_values(draft, &axes, &values)?);
            }
        }
        let builder = Arc::new(Mutex::new(loader.builder(&samples)?));
        Ok(Self { axes, draft: draft.clone(), builder })
    }

    /// Another grid on the same files, for a draft that differs only in its numbers.
    pub(super) fn sibling(&self, draft: Draft, axes: Vec<Axis>) -> Self {
        Self { axes, draft, builder: self.builder.clone() }
    }

    /// How many points there are.
    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// The value of each axis at a point.
    pub fn values(&self, mut point: usize) -> Vec<AxisValue> {
        let mut values = Vec::new();
        for axis in self.axes.iter().rev() {
            values.insert(0, axis.values[point % axis.values.len()].clone());
            point /= axis.values.len();
        }
        values
    }

    /// Builds the scenario at a point.
    pub fn scenario(&self, point: usize) -> Result<Scenario, Error> {
        self.builder().build(&with_values(&self.draft, &self.axes, &self.values(point))?, true)
    }

    /// Runs every point.
    pub fn sweep(&self, options: &RunOptions) -> Result<Sweep, Error> {
        let rows = self.size() as u64 * self.draft.rows();
        if rows > MAX_ROWS {
            let (rows, most) = (thousands(rows), thousands(MAX_ROWS));
            let problem = format!("this grid has {rows} rows of results, and the most is {most}");
            return Err(Error::of(ErrorKind::TooLarge, problem)
                .help("take larger steps, as in lo..hi:step"));
        }
        self.check_size(options)?;
        let (options, keys) = (RunOptions { details: false, ..*options }, KeyCache::default());
        let mut points = Vec::new();
        for chunk in Vec::from_iter(0..self.size()).chunks(POINTS_AT_ONCE) {
            let scenarios = chunk.iter().map(|&point| self.scenario(point));
            let results = run_each(&scenarios.collect::<Result<Vec<_>, _>>()?, &options, &keys)?;
            let found = chunk.iter().zip(results);
            points.extend(
                found.map(|(&point, results)| Point { values: self.values(point), results }),
            );
        }
        Ok(Sweep { axes: self.axes.clone(), points })
    }

    /// Refuses a grid that is too much work, which it judges from its first and last points.
    pub(super) fn check_size(&self, options: &RunOptions) -> Result<(), Error> {
        let corner = |point| {
            self.builder().build(&with_values(&self.draft, &self.axes, &self.values(point))?, false)
        };
        check_size(&[corner(0)?, corner(self.size() - 1)?], self.size(), options)
    }

    pub(super) fn builder(&self) -> MutexGuard<'_, ScenarioBuilder> {
        self.builder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Metric;

    fn grid(axes: &[&str]) -> Result<Grid, Error> {
        let mut draft =
            Draft::from_toml("traffic.a.arrivals = { kind = 'script', at = ['0s'], count = 9 }")?;
        draft.policy("p: token-bucket 1/s")?;
        Grid::new(
            &draft,
            axes.iter().map(|axis| axis.parse().unwrap()).collect(),
            Loader::default(),
        )
    }

    #[test]
    fn a_sweep_runs_every_point_in_order_across_chunks() {
        let sweep = grid(&["traffic.a.clients=1..70", "burst=1..4"])
            .unwrap()
            .sweep(&RunOptions::default())
            .unwrap();
        let accepted =
            sweep.points.iter().map(|point| point.results.rows()[0].value(&Metric::Accepted));
        assert!(accepted.eq(
            (1..=70).flat_map(|clients| (1..=4).map(move |burst| Some(f64::from(clients * burst))))
        ));
    }

    #[test]
    fn points_with_equal_traffic_share_it() {
        let grid = grid(&["burst=1..2", "traffic.a.clients=1..2"]).unwrap();
        let traffic = [0, 1, 2].map(|point| grid.scenario(point).unwrap().traffic);
        assert!(Arc::ptr_eq(&traffic[0], &traffic[2]) && !Arc::ptr_eq(&traffic[0], &traffic[1]));
    }

    #[test]
    fn a_bad_end_of_a_range_is_refused_before_anything_runs() {
        assert!(grid(&["burst=0..5"]).is_err());
        assert!(grid(&["status=590..600"]).is_err());
        assert!(grid(&["burst=1,2", "policy.p.limits.0.burst=3"]).is_err());
    }
}
