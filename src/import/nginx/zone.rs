//! One zone's numbers, and the edits that change them.

use super::syntax::Directive;
use crate::import::{Edit, LimitChange, LimitSettings};
use crate::limiter::{Algorithm, Nginx, NginxUse};
use crate::model::{Error, Rate};

/// A `limit_req_zone`, with every `limit_req` that names it.
#[derive(Debug)]
pub struct RateZone {
    pub declaration: Directive,
    pub rate: Rate,
    pub max_keys: usize,
    /// By a step's `usage`.
    pub uses: Vec<NginxUse>,
    pub lines: Vec<Directive>,
}

impl LimitSettings for RateZone {
    fn adjustable(&self) -> &'static [&'static str] {
        &["rate", "burst"]
    }

    fn burst(&self, usage: usize) -> Option<u64> {
        Some(self.uses[usage].burst)
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        let changed =
            |one: &NginxUse| NginxUse { burst: change.burst.unwrap_or(one.burst), ..*one };
        let uses = self.uses.iter().map(changed).collect();
        Ok(Algorithm::nginx_zone(change.rate.unwrap_or(self.rate), uses, Some(self.max_keys)))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let rate = change.rate.zip(self.declaration.argument("rate=")).map(|(rate, written)| {
            written.replaced_by(format!("rate={}", Nginx::spell_rate(rate)))
        });
        let bursts = self.lines.iter().filter_map(|line| burst_edit(line, change.burst?));
        rate.into_iter().chain(bursts).collect()
    }
}

/// nginx refuses `burst=0`, so a burst of 0 is left out.
fn burst_edit(line: &Directive, burst: u64) -> Option<Edit> {
    match (line.argument("burst="), burst) {
        (Some(written), 0) => Some(written.replaced_by("")),
        (Some(written), _) => Some(written.replaced_by(format!("burst={burst}"))),
        (None, 0) => None,
        (None, _) => Some(line.at.replaced_by(format!("{} burst={burst}", line.at.text()))),
    }
}

/// A `limit_conn_zone`, with every `limit_conn` that names it.
#[derive(Debug)]
pub struct ConnectionZone {
    /// By a step's `usage`.
    pub maximums: Vec<u64>,
    pub lines: Vec<Directive>,
}

impl LimitSettings for ConnectionZone {
    fn adjustable(&self) -> &'static [&'static str] {
        &["max"]
    }

    fn burst(&self, _: usize) -> Option<u64> {
        None
    }

    fn algorithm(&self, change: &LimitChange) -> Result<Algorithm, Error> {
        let maximums = self.maximums.iter().map(|&written| change.max.unwrap_or(written));
        Ok(Algorithm::concurrency_zone(maximums.collect()))
    }

    fn edits(&self, change: &LimitChange) -> Vec<Edit> {
        let edit = |line: &Directive| {
            Some(line.at.replaced_by(format!("limit_conn {} {}", line.args[0], change.max?)))
        };
        self.lines.iter().filter_map(edit).collect()
    }
}
