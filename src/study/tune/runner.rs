//! Runs settings for a search, on one part of the log, and judges them as requirements.

use std::cell::RefCell;
use std::sync::Arc;

use super::holdout::LogPart;
use crate::model::Error;
use crate::scenario::Scenario;
use crate::study::axis::AxisValue;
use crate::study::batch::{KeyCache, RunOptions};
use crate::study::grid::{Grid, POINTS_AT_ONCE, Point, with_values};
use crate::study::results::Results;
use crate::study::run::run_each;
use crate::traffic::Traffic;

/// Runs the points of a grid on one part of its log.
pub(super) struct PointRunner<'a> {
    pub grid: &'a Grid,
    pub options: RunOptions<'a>,
    pub keys: KeyCache,
    part: LogPart,
    /// The latest traffic with its part, so that points with equal traffic still share it.
    latest: RefCell<Option<[Arc<Traffic>; 2]>>,
}

/// A requirement must hold over the whole interval of several runs.
pub(super) fn as_requirements(mut results: Results) -> Results {
    results.checks.iter_mut().for_each(|check| check.needs_whole_interval = true);
    results
}

impl<'a> PointRunner<'a> {
    pub fn new(grid: &'a Grid, part: LogPart, options: &RunOptions<'a>) -> Self {
        let options = RunOptions { details: false, ..*options };
        Self { grid, options, keys: KeyCache::default(), part, latest: RefCell::default() }
    }

    pub fn scenario(&self, values: &[AxisValue]) -> Result<Scenario, Error> {
        let draft = with_values(&self.grid.draft, &self.grid.axes, values)?;
        let mut scenario = self.grid.builder().build(&draft, false)?;
        let mut latest = self.latest.borrow_mut();
        if latest.as_ref().is_none_or(|[whole, _]| !Arc::ptr_eq(whole, &scenario.traffic)) {
            let part = self.part.of(&scenario.traffic)?;
            *latest = part.map(|part| [scenario.traffic.clone(), Arc::new(part)]);
        }
        if let Some([_, part]) = &*latest {
            scenario.traffic = part.clone();
        }
        Ok(scenario)
    }

    /// Runs each setting to its end. The values need not be on the grid.
    pub fn run(
        &self,
        settings: impl IntoIterator<Item = Vec<AxisValue>>,
    ) -> Result<Vec<Point>, Error> {
        let mut points = Vec::new();
        for chunk in Vec::from_iter(settings).chunks(POINTS_AT_ONCE) {
            let scenarios = chunk.iter().map(|values| self.scenario(values));
            let results =
                run_each(&scenarios.collect::<Result<Vec<_>, _>>()?, &self.options, &self.keys)?;
            points.extend(chunk.iter().zip(results).map(|(values, results)| Point {
                values: values.clone(),
                results: as_requirements(results),
            }));
        }
        Ok(points)
    }

    /// A rate and a burst as they are simulated, where a configuration has to round the burst.
    pub fn in_effect(&self, mut pair: Vec<AxisValue>) -> Result<Vec<AxisValue>, Error> {
        if let (Ok(rate), Ok(burst)) = (pair[0].text.parse(), pair[1].text.parse())
            && let [Some(config)] = &self.scenario(&pair)?.configs[..]
            && let Some(burst) = config.burst_in_effect(rate, burst)
        {
            pair[1] = AxisValue::new(burst.to_string());
        }
        Ok(pair)
    }

    pub fn run_one(&self, values: Vec<AxisValue>) -> Result<Point, Error> {
        Ok(self.run([values])?.remove(0))
    }
}
