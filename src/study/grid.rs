//! The settings that `--vary` stands for, and a sweep over them.

use std::str::FromStr;

use super::run::run_each;
use super::{Axis, AxisValue, Point, RunOptions, Sweep};
use crate::model::{Error, Rate, Span, thousands};
use crate::scenario::{Draft, Loader, Scenario};

const MAX_POINTS: u128 = 100_000;
/// These keep a grid within 2 GB.
const MAX_ROWS_KEPT: u64 = 150_000;
pub(super) const MAX_ROWS_SEARCHED: u64 = 400_000;

/// A scenario for every combination of values, with the last axis changing fastest.
pub struct Grid {
    /// The settings that vary.
    pub axes: Vec<Axis>,
    /// One for each point.
    pub scenarios: Vec<Scenario>,
}

impl Grid {
    pub(super) fn new(
        draft: &Draft,
        axes: Vec<Axis>,
        loader: Loader,
        max_rows: u64,
    ) -> Result<Self, Error> {
        let size =
            axes.iter().fold(1, |size: u128, axis| size.saturating_mul(axis.values.len() as u128));
        check_points(size)?;
        let rows = size as u64 * draft.rows();
        if rows > max_rows {
            let error = Error::new(format!(
                "this grid has {} rows of results, and the most is {}",
                thousands(rows),
                thousands(max_rows)
            ));
            return Err(error.help("take larger steps, as in lo..hi:step"));
        }
        for (index, axis) in axes.iter().enumerate() {
            if axes[..index].iter().any(|other| draft.overlap(&axis.path, &other.path)) {
                return Err(Error::new(format!("`{}` is varied twice", axis.path))
                    .help("list all its values at once, as in `vary = \"burst=1,5,10\"`"));
            }
        }
        let mut grid = Self { axes, scenarios: Vec::new() };
        let drafts = (0..size as usize).map(|point| {
            draft.varied(
                grid.axes
                    .iter()
                    .map(|axis| axis.path.as_str())
                    .zip(grid.values(point).into_iter().map(|value| value.text)),
            )
        });
        let drafts = drafts.collect::<Result<Vec<_>, _>>()?;
        let mut builder: crate::scenario::ScenarioBuilder = loader.builder(&drafts)?;
        grid.scenarios =
            drafts.iter().map(|draft| builder.build(draft, true)).collect::<Result<_, _>>()?;
        Ok(grid)
    }

    /// Builds the draft at every point, reading each file once.
    pub fn to_sweep(draft: &Draft, axes: Vec<Axis>, loader: Loader) -> Result<Self, Error> {
        Self::new(draft, axes, loader, MAX_ROWS_KEPT)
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

    pub(super) fn run(
        &self,
        points: &[usize],
        run_options: &RunOptions,
    ) -> Result<Vec<Point>, Error> {
        let scenarios: Vec<_> = points.iter().map(|&point| &self.scenarios[point]).collect();
        let results = run_each(&scenarios, run_options)?;
        Ok(points
            .iter()
            .zip(results)
            .map(|(&point, results)| Point { values: self.values(point), results })
            .collect())
    }
}

/// Runs every point of the grid.
pub fn sweep(grid: &Grid, run_options: &RunOptions) -> Result<Sweep, Error> {
    let every: Vec<_> = (0..grid.scenarios.len()).collect();
    Ok(Sweep {
        axes: grid.axes.clone(),
        points: grid.run(&every, &RunOptions { details: false, ..*run_options })?,
    })
}

fn check_points(size: u128) -> Result<(), Error> {
    if size > MAX_POINTS {
        let size = thousands(size.try_into().unwrap_or(u64::MAX));
        return Err(Error::new(format!("this grid has {size} points, and the most is 100,000"))
            .help("take larger steps, as in lo..hi:step"));
    }
    Ok(())
}

/// `PATH=a,b,c`, `PATH=lo..hi` or `PATH=lo..hi:step`.
impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let cure = "write PATH=a,b,c or PATH=lo..hi or PATH=lo..hi:step, as in burst=1..50";
        let (path, values) = text
            .split_once('=')
            .ok_or_else(|| Error::new(format!("`{text}` gives no values")).help(cure))?;
        let mut texts = Vec::new();
        for item in items(values) {
            match item.split_once("..").filter(|_| !item.starts_with(['"', '\'', '{', '['])) {
                Some((low, rest)) => texts.extend(range(low, rest).map_err(|error| error.unwrap_or_else(|| Error::new(format!("`{item}` is not a range of numbers, durations, or rates with one window")).help(cure)))?),
                None if item.is_empty() => return Err(Error::new(format!("`{text}` has an empty value")).help(cure)),
                None => texts.push(item.to_owned()),
            }
            check_points(texts.len() as u128)?;
        }
        let value = |text: String| {
            let of_rate = || text.parse().ok().map(Rate::per_second);
            let size =
                text.parse().ok().or_else(of_rate).or_else(|| text.parse().ok().map(Span::seconds));
            AxisValue { size: size.filter(|size: &f64| size.is_finite()), text }
        };
        Ok(Self { path: path.trim().to_owned(), values: texts.into_iter().map(value).collect() })
    }
}

/// Splits at commas outside brackets.
fn items(values: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let splits = move |character| {
        depth += i32::from("{[".contains(character)) - i32::from("}]".contains(character));
        character == ',' && depth == 0
    };
    values.split(splits).map(str::trim)
}

/// Steps in whole billionths, so that 0.1..0.3:0.1 ends on 0.3. The error is `None` for bad syntax.
fn range(low: &str, rest: &str) -> Result<Vec<String>, Option<Error>> {
    let (high, step) = rest.split_once(':').map_or((rest, None), |(high, step)| (high, Some(step)));
    let number = |text: &str| {
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        format!("{whole}{fraction:0<9}")
            .parse::<u128>()
            .ok()
            .filter(|_| fraction.len() <= 9 && !whole.is_empty())
    };
    let decimal = |units: u128| {
        format!("{}.{:09}", units / 1_000_000_000, units % 1_000_000_000)
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned()
    };
    let steps = |from: u128, to: u128, step: u128| {
        if to < from || step == 0 {
            return Err(Some(
                Error::new(format!("the range {low}..{rest} is empty: it has 0 points"))
                    .help("put the lower end first, and make the step above zero"),
            ));
        }
        check_points((to - from) / step + 1)?;
        Ok((0..=(to - from) / step).map(move |index| from + index * step))
    };
    if let (Some(from), Some(to)) = (number(low), number(high)) {
        return Ok(steps(from, to, number(step.unwrap_or("1")).ok_or(None)?)?
            .map(decimal)
            .collect());
    }
    if let (Ok(from), Ok(to)) = (low.parse::<Rate>(), high.parse::<Rate>()) {
        let count_of =
            |rate: Rate| Some(u128::from(rate.count())).filter(|_| rate.window() == from.window());
        let step =
            step.map_or(Some(1), |step| step.parse().ok().or_else(|| count_of(step.parse().ok()?)));
        let unit = low.trim().trim_start_matches(|digit: char| digit.is_ascii_digit());
        return Ok(steps(from.count().into(), count_of(to).ok_or(None)?, step.ok_or(None)?)?
            .map(|count| format!("{count}{unit}"))
            .collect());
    }
    // A duration steps by one of the unit in which its lower end is written.
    let nanos =
        |text: &str| text.parse().ok().map(|span: Span| u128::from(span.nanos())).ok_or(None);
    let unit = low.rsplit(|digit: char| digit.is_ascii_digit()).next().unwrap_or_default();
    let step =
        nanos(step.unwrap_or("1")).or_else(|_| nanos(&format!("{}{unit}", step.unwrap_or("1"))))?;
    Ok(steps(nanos(low)?, nanos(high)?, step)?
        .map(|nanos| Span::from_nanos(nanos as u64).to_string())
        .collect())
}
