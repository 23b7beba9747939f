//! Searches one family's settings: a coarse scan, and then finer steps around the best. Each step
//! lands on the roundest value nearby, so that round settings are met exactly.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::load::loads;
use super::round::{self, MILLISECOND, MINUTE, SECOND, count_bits};
use super::series::{Jittered, Nanos};
use super::shape::{Family, Shape};
use super::size::{BestSizes, best_sizes};

/// The setting that a scan varies.
#[derive(Clone, Copy)]
enum Axis {
    Interval,
    Extra,
}

/// The shapes that have been tried on some data, and how each did.
pub struct ShapeSearch<'a> {
    data: &'a Jittered<'a>,
    tried: BTreeMap<Shape, BestSizes>,
    loads: Vec<u32>,
}

/// The ratio between neighbours in a scan.
const COARSE_STEP: f64 = 1.06;
/// Each is the relative width of one step, in a finer and finer search around the best shape.
const FINE_STEPS: [f64; 9] = [3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 2e-6];

/// A client's stamps are off from the server's by its latency, and by its clock's error.
const CLOCK_OFFSETS_MS: [Nanos; 20] =
    [5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 130, 160, 200, 250, 350, 500, 700, 1_000, 2_000];

impl Axis {
    fn value(self, shape: &Shape) -> Option<f64> {
        match self {
            Self::Interval => Some(shape.interval()),
            Self::Extra => shape.extra.map(|extra| extra as f64),
        }
    }

    /// The shape with the roundest value in this range.
    fn roundest(self, shape: &Shape, range: &RangeInclusive<f64>) -> Option<Shape> {
        let (refill, window) = match (self, shape.family) {
            (Self::Extra, _) => {
                return Some(Shape { extra: Some(round::roundest_span(range)?), ..*shape });
            }
            (_, Family::Bucket | Family::TraefikBucket | Family::Queue) => round::roundest_rate(
                range,
                round::usual_windows().chain(round::roundest_span(range)),
            )?,
            (_, Family::NginxBucket) => round::roundest_rate(range, [SECOND, MINUTE].into_iter())?,
            (_, Family::StepBucket) => round::roundest_rate(range, [shape.window].into_iter())?,
            _ => (1, round::roundest_span(range)?),
        };
        Some(Shape { refill, window, ..*shape })
    }
}

fn around(value: f64, width: f64) -> RangeInclusive<f64> {
    value * (1.0 - width / 2.0)..=value * (1.0 + width / 2.0)
}

impl<'a> ShapeSearch<'a> {
    pub fn new(data: &'a Jittered<'a>) -> Self {
        Self { data, tried: BTreeMap::new(), loads: Vec::new() }
    }

    /// The errors of the best size, unless that owes too much to the jitter.
    fn errors(&mut self, shape: Shape) -> usize {
        if !shape.outlasts(u32::MAX, self.data.jitter) {
            return usize::MAX;
        }
        let sizes = self.tried.entry(shape).or_insert_with(|| {
            loads(self.data, &shape, &mut self.loads);
            let best = best_sizes(&self.data.series.rows, &self.loads);
            if shape.outlasts(best.most, self.data.jitter) {
                best
            } else {
                BestSizes { errors: usize::MAX, ..best }
            }
        });
        sizes.errors
    }

    pub fn try_all(&mut self, shapes: impl IntoIterator<Item = Shape>) {
        for shape in shapes {
            self.errors(shape);
        }
    }

    pub fn fewest_errors(&self) -> usize {
        self.tried.values().map(|sizes| sizes.errors).min().unwrap_or(usize::MAX)
    }

    /// The best few, where each error counts against a shape by `weight`, and so does each odd digit.
    pub fn best(&self, most: usize, weight: f64) -> Vec<Shape> {
        let mut all: Vec<_> = self.tried.iter().collect();
        all.sort_by_cached_key(|(shape, sizes)| {
            let size =
                round::roundest_count(&(sizes.least.into()..=sizes.most.into())).unwrap_or(1);
            ordered_float::OrderedFloat(
                shape.bits() + count_bits(size) + weight * (sizes.errors as f64).sqrt(),
            )
        });
        all.into_iter().take(most).map(|(shape, _)| *shape).collect()
    }

    /// Tries the whole range of intervals, and then looks closely at the best.
    pub fn scan_intervals(&mut self, shape: Shape) {
        let span = self.data.series.span();
        if !shape.family.has_window() {
            return self.try_all([shape]);
        } else if shape.family.is_aligned() {
            // Windows far longer than the log all look alike.
            let is_telling =
                |window: &Nanos| *window <= 2 * span || round::span_bits(*window) <= 1.0;
            self.try_all(
                round::aligned_windows().filter(is_telling).map(|window| Shape { window, ..shape }),
            );
        } else if shape.family.is_bucket() {
            let most_cost = self.data.series.rows.iter().map(|row| row.cost).max().unwrap_or(1);
            self.scan(shape, Axis::Interval, 5e4 / f64::from(most_cost.max(1)));
        } else {
            self.scan(shape, Axis::Interval, (10 * MILLISECOND) as f64);
        }
        for interval in self.measured_intervals(shape.family) {
            self.try_all(
                [1e-2, 1e-3, 1e-5]
                    .iter()
                    .filter_map(|width| Axis::Interval.roundest(&shape, &around(interval, *width))),
            );
        }
        // A rate a little too high fits better than one a little too low, so the best of a coarse
        // scan may be some way from the truth.
        for best in self.best(2, 100.0) {
            let intervals =
                (-40..=30).map(|steps| best.interval() * (1.0 - 0.004 * f64::from(steps)));
            self.try_all(
                intervals.filter_map(|interval| {
                    Axis::Interval.roundest(&best, &around(interval, 0.004))
                }),
            );
        }
        self.refine(2);
    }

    /// Tries the whole range of a block's or an expiry's length.
    pub fn scan_extra(&mut self, shape: Shape) {
        self.scan(shape, Axis::Extra, (100 * MILLISECOND) as f64);
    }

    fn scan(&mut self, shape: Shape, axis: Axis, from: f64) {
        let end = (4 * self.data.series.span()).max(MINUTE) as f64;
        let starts = std::iter::successors(Some(from), |start| Some(start * COARSE_STEP));
        let ranges =
            starts.take_while(|start| *start < end).map(|start| start..=start * COARSE_STEP);
        self.try_all(ranges.filter_map(|range| axis.roundest(&shape, &range)));
    }

    /// Intervals read off the times at which keys were let back in. A key that stays at its limit
    /// for long fits only a narrow range of settings, which a scan would step over.
    fn measured_intervals(&self, family: Family) -> Vec<f64> {
        let series = self.data.series;
        let accepted = series.totals(false);
        let reopenings: Vec<Vec<usize>> =
            series.keys.iter().map(|key| series.reopenings(key).collect()).collect();
        let strides: &[usize] = if family.is_bucket() { &[1, 4, 16, 64, 256] } else { &[1] };
        let mut intervals = Vec::new();
        for &stride in strides {
            let pairs =
                reopenings.iter().flat_map(|rows| rows.iter().zip(rows.iter().skip(stride)));
            let interval = |(&from, &to): (&usize, &usize)| {
                let tokens =
                    if family.is_bucket() { (accepted[to] - accepted[from]).max(1) } else { 1 };
                (series.rows[to].time - series.rows[from].time) as f64 / tokens as f64
            };
            let mut measured: Vec<_> =
                pairs.map(interval).filter(|interval| *interval > 0.0).collect();
            measured.sort_by(f64::total_cmp);
            intervals.extend(
                [0, 1, 3, 5, 8]
                    .iter()
                    .filter_map(|tenths| measured.get(measured.len() * tenths / 10)),
            );
        }
        intervals
    }

    /// Takes finer and finer steps from each of the best few shapes.
    pub fn refine(&mut self, starts: usize) {
        for best in
            self.best(starts + 1, 2.0).into_iter().filter(|best| best.family.follows_the_clock())
        {
            if self.errors(best) > 0 {
                let offsets = CLOCK_OFFSETS_MS
                    .iter()
                    .map(|ms| ms * MILLISECOND)
                    .filter(|offset| *offset <= best.window / 4);
                self.try_all(
                    offsets
                        .flat_map(|offset| [offset, -offset])
                        .map(|clock_offset| Shape { clock_offset, ..best }),
                );
            }
        }
        for mut best in self.best(starts, 100.0) {
            for (step, axis) in FINE_STEPS
                .into_iter()
                .flat_map(|step| [(step, Axis::Interval), (step, Axis::Extra)])
            {
                let Some(value) = axis.value(&best).filter(|_| best.family.has_window()) else {
                    continue;
                };
                for steps in [0.0, -1.0, 1.0, -2.0, 2.0] {
                    let near = axis.roundest(&best, &around(value * (1.0 + steps * step), step));
                    if let Some(near) = near
                        && self.errors(near) < self.errors(best)
                    {
                        best = near;
                    }
                }
            }
        }
    }

    /// The shapes worth a closer look: the best, the roundest near the best, and the furthest
    /// apart of those that tie with it.
    pub fn shortlist(&self) -> Vec<Shape> {
        let mut shapes = [self.best(3, 100.0), self.best(4, 2.0)].concat();
        let Some(&best) = shapes.first() else { return shapes };
        let near = |width: &f64| Axis::Interval.roundest(&best, &around(best.interval(), *width));
        shapes.extend(
            [1e-1, 2e-2, 4e-3, 1e-3].iter().filter_map(near).filter(|_| best.family.has_window()),
        );
        let fewest = self.fewest_errors();
        let ties = || self.tried.iter().filter(|(_, sizes)| sizes.errors == fewest);
        for sign in [1.0, -1.0] {
            let by_rate =
                round::least(ties(), |(shape, sizes)| sign * shape.per_second(sizes.least.into()));
            let by_size = round::least(ties(), |(shape, sizes)| {
                sign * 100.0 * f64::from(sizes.least) + shape.bits()
            });
            shapes.extend(by_rate.into_iter().chain(by_size).map(|(shape, _)| *shape));
        }
        shapes.sort();
        shapes.dedup();
        shapes
    }
}
