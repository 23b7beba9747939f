//! Means and their 95% intervals.

use super::Estimate;

impl Estimate {
    /// Student's t. `None` without samples.
    pub(super) fn of(runs: impl ExactSizeIterator<Item = Option<f64>>) -> Option<Self> {
        let (asked, samples): (_, Vec<_>) = (runs.len(), runs.flatten().collect());
        let (&first, count) = (samples.first()?, samples.len() as f64);
        // Measured from the first sample, so that equal samples give exactly themselves.
        let value = first + samples.iter().map(|sample| sample - first).sum::<f64>() / count;
        let interval = (samples.len() > 1).then(|| {
            let variance =
                samples.iter().map(|sample| (sample - value) * (sample - value)).sum::<f64>()
                    / (count - 1.0);
            let margin = distrs::StudentsT::ppf(0.975, count - 1.0) * (variance / count).sqrt();
            (value - margin, value + margin)
        });
        Some(Self { value, interval, is_partial: samples.len() < asked })
    }
}
