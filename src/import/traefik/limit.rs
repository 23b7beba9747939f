//! One `rateLimit` middleware: its numbers, how they are changed, and their traps.

use super::definitions::Definition;
use crate::import::setting_edits::set;
use crate::import::{Edit, Excerpt, LimitChange, LimitSettings, Remark};
use crate::limiter::{Algorithm, Traefik};
use crate::model::{Error, Rate, Span, did_you_mean};

const SETTINGS: [&str; 10] = [
    "average",
    "period",
    "burst",
    "sourcecriterion",
    "sourcecriterion.requestheadername",
    "sourcecriterion.requesthost",
    "sourcecriterion.ipstrategy",
    "sourcecriterion.ipstrategy.depth",
    "sourcecriterion.ipstrategy.excludedips",
    "sourcecriterion.ipstrategy.ipv6subnet",
];

/// The numbers of a `rateLimit`, and where each is written.
#[derive(Debug)]
pub struct RateLimit {
    pub limiter: Traefik,
    average: Excerpt,
    period: Option<Excerpt>,
    burst: Option<Excerpt>,
}

impl RateLimit {
    /// `None` if its `average` is 0, which is no limit.
    pub fn read(definition: &Definition) -> Result<Option<Self>, Remark> {
        let [average, period, burst] =
            ["average", "period", "burst"].map(|name| definition.get(&format!("ratelimit.{name}")));
        if definition.has("ratelimit.rateset") {
            let problem = "`rateset` is from Traefik 1, whose limiter is not modelled";
            return Err(definition.at.remark(problem, "write `average`, `period` and `burst`"));
        }
        // Traefik refuses a setting that it does not know, so a slip must not pass for a default.
        let is_known = |name: &str| SETTINGS.contains(&name) || name.starts_with("redis");
        for (path, value) in &definition.settings {
            if let Some(name) = path.strip_prefix("ratelimit.").filter(|name| !is_known(name)) {
                let problem = format!("`rateLimit` has no setting `{name}`");
                return Err(value.at.remark(problem, did_you_mean(name, SETTINGS)));
            }
        }
        let Some(average) = average else { return Ok(None) };
        let number =
            |text: &str| text.replace('_', "").parse::<i64>().ok().map(|it| it.max(0) as u64);
        let count = average.parsed("a whole number of up to 9 billion", |text| {
            number(text).filter(|&count| count <= Traefik::LARGEST_AVERAGE)
        })?;
        let window =
            period.map(|it| it.parsed("a duration, like 1s or 1m", duration)).transpose()?;
        let size = burst.map(|it| {
            it.parsed("a whole number", |text| number(text).filter(|&it| it <= Rate::MAX_COUNT))
        });
        let size = size.transpose()?.map(|size| size.max(1));
        let rate = Rate::new(count, window.filter(|&it| it > Span::ZERO).unwrap_or(Span::SECOND));
        Ok((count > 0).then(|| Self {
            limiter: Traefik { rate, burst: size },
            average: average.at.clone(),
            period: period.map(|it| it.at.clone()),
            burst: burst.map(|it| it.at.clone()),
        }))
    }

    pub fn description(&self) -> String {
        format!("{} with a burst of {}", self.limiter.rate, self.limiter.burst.unwrap_or(1))
    }

    pub fn traps(&self) -> Option<Remark> {
        let Traefik { rate, burst } = self.limiter;
        let lifetime = self.limiter.lifetime();
        match (burst, &self.burst) {
            (Some(burst), Some(at))
                if burst as f64 > 2.0 * rate.per_second() * lifetime.seconds() =>
            {
                let problem = format!(
                    "Traefik forgets a bucket after a pause of {lifetime} or less, so a client can send \
                     {burst} requests every {lifetime}, and not only {rate}"
                );
                Some(at.remark(problem, "choose a burst that you can bear that often"))
            }
            (None, _) if rate.count() > 1 => {
                let problem = "`burst` is 1 by default, and not `average`, so of requests that come together only the first passes";
                Some(self.average.remark(problem, "add a `burst` as large as a page load"))
            }
            _ => None,
        }
    }
}

/// Go's notation, or a bare number of seconds.
fn duration(text: &str) -> Option<Span> {
    let units = text.split(|letter: char| letter.is_ascii_digit() || letter == '.');
    let is_known = |unit| ["", "ns", "us", "ms", "s", "m", "h"].contains(&unit);
    let suffix = if text.ends_with(|last: char| last.is_ascii_digit()) { "s" } else { "" };
    units.into_iter().all(is_known).then(|| format!("{text}{suffix}").parse().ok())?
}

impl LimitSettings for RateLimit {
    fn adjustable(&self) -> &'static [&'static str] {
        &["rate", "burst"]
    }

    fn burst(&self, _: usize) -> Option<u64> {
        self.limiter.burst.or(Some(1))
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        let Traefik { rate, burst } = self.limiter;
        let (rate, burst) = (change.rate.unwrap_or(rate), change.burst.or(burst));
        Ok(Algorithm::Traefik(Traefik { rate, burst }))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let written = self.limiter.rate;
        let rate = change.rate.unwrap_or(written);
        let mut edits = Vec::new();
        if rate.count() != written.count() {
            edits.push(self.average.replaced_by(rate.count()));
        }
        if rate.window() != written.window() {
            edits.push(set(self.period.as_ref(), "period", Traefik::period(rate), &self.average));
        }
        if let Some(burst) = change.burst.filter(|&burst| Some(burst) != self.burst(0)) {
            edits.push(set(self.burst.as_ref(), "burst", burst, &self.average));
        }
        edits
    }
}
