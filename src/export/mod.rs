//! Writes a policy as lines to paste into a proxy's configuration, with one file for each program.
//!
//! The lines decide as the policy does. Where a program cannot, there is a reason and no lines.

mod changes;
mod envoy;
mod exporter;
mod haproxy;
mod ingress;
mod limits;
mod nginx;
mod traefik;

pub use changes::changed_lines;
pub use exporter::Exporter;

use crate::model::{Error, did_you_mean};
use crate::policy::Rules;

/// Every program for which lines can be written. The first for an algorithm is its default.
pub const EXPORTERS: &[Exporter] =
    &[nginx::EXPORTER, ingress::EXPORTER, haproxy::EXPORTER, traefik::EXPORTER, envoy::EXPORTER];

impl Exporter {
    /// The program of this name.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        EXPORTERS.iter().find(|exporter| exporter.name == name).ok_or_else(|| {
            Error::new(format!("there are no lines to paste for `{name}`"))
                .help(did_you_mean(name, EXPORTERS.iter().map(|exporter| exporter.name)))
        })
    }

    /// The program whose algorithm the policy starts with, if there is one.
    pub(crate) fn of(rules: &Rules) -> Option<&'static Self> {
        let algorithm = rules.limits.first()?.algorithm.name();
        EXPORTERS.iter().find(|exporter| exporter.algorithm == algorithm)
    }
}
