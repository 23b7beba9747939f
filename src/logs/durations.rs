//! Finds the column that says how long a request took, and its unit.

use super::LogSettings;
use super::layout::ColumnNames;
use super::number::Decimal;
use super::role::{ENDS, Role, is_among, plain_names};
use super::settings::DurationUnit::{self, Ms, Ns, S, Us};
use crate::model::Span;

/// A server's own column of durations.
struct Known {
    names: &'static str,
    /// Any of these columns shows which server it is. If there are none, the name is enough.
    beside: &'static str,
    /// The unit if some values have a fraction, and the unit if none has.
    units: [Option<DurationUnit>; 2],
    /// Whether the server's plain timestamp is made when the reply ends.
    stamps_the_end: bool,
}

const fn known(
    names: &'static str,
    beside: &'static str,
    units: [Option<DurationUnit>; 2],
    stamps_the_end: bool,
) -> Known {
    Known { names, beside, units, stamps_the_end }
}

const KNOWN: [Known; 13] = [
    // nginx, and then Caddy. Other programs use the same names for whole numbers of a smaller unit.
    known("request_time", "", [Some(S), None], true),
    known("rt", "remote_addr remote_ip msec time_local time_iso8601", [Some(S), None], true),
    known("duration", "request.remote_ip request.remote_addr", [Some(S), None], true),
    // CloudFront, and then IIS and Azure Application Gateway.
    known("time-taken", "x-edge-location", [Some(S); 2], true),
    known(
        "time-taken timeTaken_d",
        "c-ip cs-uri-stem instanceId instanceId_s operationName",
        [Some(S), Some(Ms)],
        true,
    ),
    // Traefik, Envoy, Kong and HAR.
    known("Duration", "StartUTC StartLocal ClientHost", [Some(Ns); 2], true),
    known(
        "duration",
        "response_flags upstream_host upstream_cluster downstream_remote_address",
        [Some(Ms); 2],
        false,
    ),
    known("latencies.request", "", [Some(Ms); 2], false),
    known("time", "startedDateTime", [Some(Ms); 2], false),
    // Heroku's router, pino-http, Google Cloud and AWS's load balancers.
    known("service", "dyno", [Some(Ms); 2], true),
    known("responseTime", "req.url", [Some(Ms); 2], true),
    known("httpRequest.latency", "", [Some(S); 2], false),
    known("target_processing_time backend_processing_time", "", [Some(S); 2], true),
];

const LIKELY: &str = "duration request_duration request_time response_time resp_time latency \
    elapsed elapsed_time took time_taken service_time total_time rt upstream_response_time";
const SUFFIXES: [(&str, Option<DurationUnit>); 11] = [
    ("", None),
    ("ms", Some(Ms)),
    ("msec", Some(Ms)),
    ("millis", Some(Ms)),
    ("us", Some(Us)),
    ("usec", Some(Us)),
    ("micros", Some(Us)),
    ("ns", Some(Ns)),
    ("s", Some(S)),
    ("sec", Some(S)),
    ("seconds", Some(S)),
];
/// A larger number is a Unix time, or else a count of something.
const LARGEST_LIKELY: u64 = 600_000_000;

fn likely_names() -> impl Iterator<Item = (String, Option<DurationUnit>)> {
    plain_names(LIKELY)
        .flat_map(|name| SUFFIXES.map(|(suffix, unit)| (name.clone() + suffix, unit)))
}

/// The plain name of every column that could be a duration.
pub fn names() -> impl Iterator<Item = String> {
    let known = KNOWN.iter().flat_map(|known| plain_names(known.names));
    known.chain(likely_names().map(|(name, _)| name))
}

/// A column that says how long each request took.
#[derive(Clone, Debug)]
pub struct DurationColumn {
    pub column: usize,
    /// `None` if nothing says what it is, and then the column is not read.
    pub unit: Option<DurationUnit>,
    /// Whether the timestamps are made when replies end, unless their name says otherwise.
    pub stamps_the_end: bool,
    /// Whether the unit is seconds only by default, although no value has a fraction.
    pub has_doubtful_unit: bool,
}

/// The columns that could be durations, best first. An appended field has a number for its name.
pub fn candidates(names: &ColumnNames) -> Vec<usize> {
    names.given(&Role::Duration).unwrap_or_else(|| {
        let known = KNOWN.iter().filter(|known| known.applies(names));
        let known = known.flat_map(|known| names.positions(known.names));
        let position = |name: String| names.plain.iter().position(|column| *column == name);
        let likely = likely_names().filter_map(|(name, _)| position(name));
        let is_appended = |column: &usize| names.written[*column].parse::<u8>().is_ok();
        let appended = (0..names.plain.len()).filter(is_appended);
        known.chain(likely).chain(names.position("time")).chain(appended).collect()
    })
}

impl Known {
    fn applies(&self, names: &ColumnNames) -> bool {
        self.beside.is_empty() || names.positions(self.beside).next().is_some()
    }
}

/// The number, and its unit if it has one of its own, as `40ms` does.
#[inline]
fn split_unit(cell: &[u8]) -> (&[u8], Option<DurationUnit>) {
    match cell.strip_prefix(b"+").unwrap_or(cell) {
        [number @ .., b'm', b's'] => (number, Some(Ms)),
        [number @ .., b'u', b's'] | [number @ .., 0xc2, 0xb5, b's'] => (number, Some(Us)),
        [number @ .., b'n', b's'] => (number, Some(Ns)),
        [number @ .., b's'] => (number, Some(S)),
        number => (number, None),
    }
}

impl DurationColumn {
    /// Judges a candidate by its name and its first values. `None` if they are not durations.
    pub fn new(
        column: usize,
        values: &[Vec<u8>],
        names: &ColumnNames,
        settings: &LogSettings,
    ) -> Option<Self> {
        let name = &names.plain[column];
        let values = values.iter().filter(|value| !value.is_empty() && *value != b"-1");
        let values: Vec<_> = values.map(|value| split_unit(value)).collect();
        let known = KNOWN.iter().find(|known| is_among(name, known.names) && known.applies(names));
        let is_given = names.given(&Role::Duration).is_some();
        let is_small = |number: &[u8]| {
            Decimal::parse(number).and_then(|n| n.shifted(0)).is_some_and(|n| n < LARGEST_LIKELY)
        };
        let small = values.iter().filter(|(number, _)| is_small(number)).count();
        let is_certain = is_given || known.is_some_and(|known| known.units[1].is_some());
        if !is_certain && small * 2 <= values.len() {
            return None;
        }
        let has_fractions =
            values.iter().any(|(number, _)| number.contains(&b'.') || number.contains(&b','));
        let in_name = || {
            let suffix = names.written[column].rsplit(['_', '-', '.', ' ']).next()?;
            let listed = SUFFIXES.iter().find(|(known, _)| suffix.eq_ignore_ascii_case(known));
            listed
                .and_then(|(_, unit)| *unit)
                .or_else(|| likely_names().find(|it| it.0 == *name)?.1)
        };
        let unit = (settings.duration_unit)
            .or_else(|| known?.units[usize::from(!has_fractions)])
            .or_else(in_name)
            .or_else(|| values.iter().find_map(|(_, unit)| *unit));
        let has_end_time = names.positions(ENDS).next().is_some();
        Some(Self {
            column,
            unit: unit.or(is_given.then_some(S)),
            stamps_the_end: is_given
                || settings.duration_unit.is_some()
                || unit.is_some() && (has_end_time || known.is_some_and(|it| it.stamps_the_end)),
            has_doubtful_unit: is_given && unit.is_none() && !has_fractions,
        })
    }

    /// Zero for a record that has none.
    #[inline]
    pub fn read(&self, cell: &[u8]) -> Span {
        let (number, own_unit) = split_unit(cell.trim_ascii());
        let nanos = || Decimal::parse(number)?.shifted(own_unit.or(self.unit)?.power());
        Span::from_nanos(nanos().unwrap_or(0))
    }
}
