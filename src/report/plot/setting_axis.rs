//! An axis along which a varied setting's values lie, to scale.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::scale::Scale;
use crate::report::number;
use crate::study::Axis;

/// Where each value of a setting goes: by its size, by its logarithm where the sizes grow by
/// steps that are far from even, and evenly for words.
pub struct SettingAxis {
    pub places: Vec<f64>,
    /// Where each value's cell starts and ends: halfway to its neighbours.
    pub cells: Vec<(f64, f64)>,
    pub scale: Scale,
    pub name: String,
}

/// The ratio of the largest gap to the mean gap.
fn unevenness(sorted: &[f64]) -> f64 {
    let widest = sorted.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    widest * (sorted.len() - 1) as f64 / (sorted[sorted.len() - 1] - sorted[0])
}

fn sorted(places: &[f64]) -> Vec<f64> {
    let mut sorted = places.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.dedup();
    sorted
}

/// The places, and whether they are logarithms.
fn places(axis: &Axis) -> (Vec<f64>, bool) {
    let sizes: Option<Vec<f64>> = axis.values.iter().map(|value| value.size).collect();
    let Some(sizes) = sizes.filter(|sizes| sorted(sizes).len() == sizes.len()) else {
        return ((0..axis.values.len()).map(|place| place as f64).collect(), false);
    };
    let logarithms: Vec<_> = sizes.iter().map(|size| size.ln()).collect();
    let [plain, logarithmic] = [&sizes, &logarithms].map(|places| unevenness(&sorted(places)));
    if plain > 2.0 && logarithmic < plain * 0.75 { (logarithms, true) } else { (sizes, false) }
}

impl SettingAxis {
    pub fn new(axis: &Axis, most_ticks: usize) -> Self {
        let (places, is_logarithmic) = places(axis);
        let order = sorted(&places);
        let cell = |place: &f64| {
            let index = order.partition_point(|other| other < place);
            let before = index.checked_sub(1).map(|before| place - order[before]);
            let after = order.get(index + 1).map(|after| after - place);
            let half = |gap: Option<f64>| gap.unwrap_or(1.0) / 2.0;
            (place - half(before.or(after)), place + half(after.or(before)))
        };
        let cells: Vec<_> = places.iter().map(cell).collect();
        let (first, last) = (order[0], order[order.len() - 1]);
        let mut ticks: Vec<_> = places
            .iter()
            .zip(&axis.values)
            .map(|(place, value)| (*place, value.text.clone()))
            .collect();
        ticks.sort_by(|one, other| one.0.total_cmp(&other.0));
        if ticks.len() > most_ticks && ticks.iter().all(|(place, text)| text.parse() == Ok(*place))
        {
            let round = RangedCoordf64::from(first..last).key_points(most_ticks);
            ticks = round.into_iter().map(|tick| (tick, number::rounded(tick, 9))).collect();
        } else {
            ticks = ticks.into_iter().step_by(places.len().div_ceil(most_ticks)).collect();
        }
        let name = format!("{}{}", axis.path, if is_logarithmic { " (logarithmic)" } else { "" });
        Self { scale: Scale::linear(cell(&first).0, cell(&last).1, ticks), places, cells, name }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn along(values: &str) -> SettingAxis {
        SettingAxis::new(&format!("burst={values}").parse().unwrap(), 8)
    }

    #[test]
    fn uneven_values_stay_to_scale() {
        let axis = along("0,10,11,40");
        assert_eq!(axis.cells, [(-5.0, 5.0), (5.0, 10.5), (10.5, 25.5), (25.5, 54.5)]);
        assert_eq!(axis.name, "burst");
    }

    #[test]
    fn powers_get_a_logarithmic_axis_that_says_so() {
        let axis = along("1,10,100,1000");
        assert_eq!(axis.name, "burst (logarithmic)");
        assert!((axis.scale.share(axis.places[1]) - 0.375).abs() < 1e-9);
    }
}
