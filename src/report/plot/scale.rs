//! Axes: their extent, and round values to label.

use jiff::Timestamp;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use crate::model::Unit;
use crate::report::number;

/// An axis: its ends, and the values that are labelled.
#[derive(Clone)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

/// In seconds.
const ROUND_TIMES: [f64; 21] = [
    0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0,
    120.0, 300.0, 600.0, 900.0, 1_800.0,
];
const ROUND_HOURS: [f64; 14] = [
    1.0, 2.0, 3.0, 6.0, 12.0, 24.0, 48.0, 120.0, 240.0, 720.0, 2_400.0, 8_760.0, 87_600.0,
    876_000.0,
];

impl Scale {
    pub fn linear(low: f64, high: f64, ticks: Vec<(f64, String)>) -> Self {
        Self { low, high: if high > low { high } else { low + 1.0 }, is_logarithmic: false, ticks }
    }

    /// From zero to a round value that is at least `most`.
    pub fn up_to(most: f64, unit: Unit, ticks: usize) -> Self {
        let most = if most > 0.0 && most.is_finite() { most } else { 1.0 };
        let round = RangedCoordf64::from(0.0..most).key_points(ticks);
        let step = match unit {
            Unit::Seconds => time_step(most, ticks as f64),
            _ => round.get(1).copied().unwrap_or(most),
        };
        let steps = (most / step - 1e-9).ceil();
        Self::linear(
            0.0,
            steps * step,
            (0..=steps as u32)
                .map(|index| f64::from(index) * step)
                .map(|tick| (tick, number::show(tick, unit)))
                .collect(),
        )
    }

    /// Seconds since time 0, labelled in one unit.
    pub fn time(low: f64, high: f64, ticks: f64) -> Self {
        let step = time_step(high - low, ticks);
        let (unit, name) = [(86_400.0, "d"), (3_600.0, "h"), (60.0, "min")]
            .into_iter()
            .find(|(unit, _)| step >= *unit)
            .unwrap_or((1.0, "s"));
        let ticks = ((low / step - 1e-9).ceil() as u64..=(high / step + 1e-9) as u64)
            .map(|index| index as f64 * step);
        Self::linear(
            low,
            high,
            ticks
                .map(|tick| (tick, format!("{} {name}", number::rounded(tick / unit, 9))))
                .collect(),
        )
    }

    /// The same axis labelled by a clock that reads `origin` at time 0, in Unix seconds.
    pub fn clock(origin: f64, low: f64, high: f64, ticks: f64) -> Self {
        let step = time_step(high - low, ticks).max(1.0);
        let pattern = match step {
            86_400.0.. => "%b %-d",
            _ if high - low > 86_400.0 => "%b %-d %H:%M",
            60.0.. => "%H:%M",
            _ => "%H:%M:%S",
        };
        let steps = ((origin + low) / step).ceil() as i64..=((origin + high) / step) as i64;
        let ticks = steps.filter_map(|index| {
            let time = Timestamp::from_second((index as f64 * step) as i64).ok()?;
            Some((index as f64 * step - origin, time.strftime(pattern).to_string()))
        });
        Self::linear(low, high, ticks.collect())
    }

    pub fn logarithmic_time(low: f64, high: f64) -> Self {
        let round = [
            1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3_600.0, 21_600.0, 86_400.0,
            864_000.0,
        ];
        let low = round.into_iter().rfind(|round| *round < low).unwrap_or(round[0]);
        let high = round.into_iter().find(|round| *round > high).unwrap_or(high);
        let ticks = round
            .into_iter()
            .filter(|tick| (low..=high).contains(tick))
            .map(|tick| (tick, number::show(tick, Unit::Seconds)));
        Self { low, high, is_logarithmic: true, ticks: ticks.collect() }
    }

    /// How far along the axis the value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high, value] = [self.low, self.high, value]
            .map(|value| if self.is_logarithmic { value.ln() } else { value });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

fn time_step(length: f64, most_ticks: f64) -> f64 {
    let mut steps = ROUND_TIMES.into_iter().chain(ROUND_HOURS.map(|hours| hours * 3_600.0));
    steps.find(|step| length / step <= most_ticks).unwrap_or(length)
}
