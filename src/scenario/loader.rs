//! Reads the logs that a scenario names, each of them once.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use super::configs::distinct;
use super::plan::Plan;
use crate::import::Remark;
use crate::logs::{self, Log, LogSettings, Wanted};
use crate::model::{Error, Field};
use crate::traffic::Arrivals;

type OnLog<'a> = dyn Fn(&[std::path::PathBuf]) + Sync + 'a;

/// Told how many more bytes of a log have been read.
pub type OnRead<'a> = dyn Fn(u64) + Sync + 'a;

/// Builds scenarios from drafts, with progress reports and a cache of logs.
#[derive(Clone, Copy, Default)]
pub struct Loader<'a> {
    /// Whether to keep what a log says its limiter decided.
    pub decisions: bool,
    /// Whether to keep each record's path, method and line, for an [`EventWriter`](crate::EventWriter).
    pub events: bool,
    /// Given the files of a log that is about to be read.
    pub on_log: Option<&'a OnLog<'a>>,
    /// Given the number of bytes of a log that have just been read.
    pub on_read: Option<&'a OnRead<'a>>,
    /// Keeps logs from one build to the next.
    pub cache: Option<&'a LogCache>,
}

/// The last few logs that were read, for scenarios that are run again and again.
#[derive(Default)]
pub struct LogCache(Mutex<VecDeque<(LogSettings, Wanted, Arc<Log>)>>);

impl LogCache {
    const KEPT: usize = 3;

    fn get_or(
        &self,
        settings: &LogSettings,
        wanted: &Wanted,
        read: impl FnOnce() -> Result<Arc<Log>, Error>,
    ) -> Result<Arc<Log>, Error> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., log)) =
            kept.iter().find(|known| (&known.0, &known.1) == (settings, wanted))
        {
            return Ok(log.clone());
        }
        kept.truncate(Self::KEPT - 1);
        read().inspect(|log| kept.push_front((settings.clone(), wanted.clone(), log.clone())))
    }
}

/// The logs that have been read, each with the settings that it was read by.
pub(super) type Logs = Vec<(LogSettings, Arc<Log>)>;

impl Loader<'_> {
    /// What is read from any log that has it, though no key or filter needs it.
    fn optional_columns(&self, plans: &[Plan]) -> Vec<Field> {
        let mut columns = Vec::new();
        if self.events {
            columns.extend([Field::Endpoint, Field::Method]);
        }
        for workload in plans.iter().map(|plan| &plan.workload) {
            columns.extend(workload.costs.iter().map(|name| Field::named(name)));
            if workload.refusals.is_some() {
                columns.extend([Field::Status, Field::Endpoint]);
            }
        }
        columns
    }

    /// Reads each log that the plans name, apart from those that are `known` already.
    pub(super) fn read_logs<'a>(
        &self,
        plans: &'a [Plan],
        fields: &BTreeSet<Field>,
        known: &[(LogSettings, Arc<Log>)],
    ) -> Result<Logs, Error> {
        let configs = distinct(plans.iter().flat_map(|plan| &plan.configs).flatten());
        let mut requests: Vec<(&LogSettings, Wanted, _)> = Vec::new();
        for plan in plans {
            for (group, ((_, spec), (_, node))) in
                plan.workload.groups.iter().zip(plan.draft.section("traffic")).enumerate()
            {
                let Arrivals::Log(arrivals) = &spec.arrivals else { continue };
                if known.iter().any(|(settings, _)| *settings == arrivals.settings) {
                    continue;
                }
                let index = requests
                    .iter()
                    .position(|(settings, ..)| **settings == arrivals.settings)
                    .unwrap_or_else(|| {
                        requests.push((
                            &arrivals.settings,
                            Wanted {
                                decisions: self.decisions,
                                lines: self.events,
                                ..Wanted::default()
                            },
                            node,
                        ));
                        requests.len() - 1
                    });
                requests[index].1.fields.extend(plan.fields_needed(group));
                // With decisions and no policy, the policy that is sought may be a concurrency limit.
                let is_identifying = self.decisions && plan.policies.is_empty();
                requests[index].1.durations |= plan.workload.refusals.is_some() || is_identifying;
            }
        }
        let extra = self.optional_columns(plans);
        let read = |(settings, needed, node): (&'a LogSettings, Wanted, &super::tree::Node)| {
            let fields: BTreeSet<_> = fields
                .iter()
                .chain(&extra)
                .filter(|field| **field != Field::Traffic)
                .cloned()
                .collect();
            let mut wanted = Wanted { optional: &fields - &needed.fields, fields, ..needed };
            for config in &configs {
                wanted.hints.formats.extend(config.log_formats.iter().cloned());
                wanted.hints.captured_headers.extend(config.captured_headers.clone());
            }
            self.on_log.inspect(|on_log| on_log(&settings.files));
            let read = || {
                logs::read(
                    settings,
                    &wanted,
                    &*plans[0].draft.files,
                    self.on_read.unwrap_or(&|_| ()),
                )
                .map(Arc::new)
            };
            let log = self.cache.map_or_else(read, |cache| cache.get_or(settings, &wanted, read));
            let log = log.map_err(|error| {
                if plans[0].draft.file.is_some() {
                    node.or_self("arrivals").blame(error)
                } else {
                    error
                }
            })?;
            let faults = configs.iter().flat_map(|config| {
                let ignored = settings.forwarded_for.and(config.ignores_forwarded_for.as_ref());
                let lacking = config.check_needs(|field| log.columns.contains_key(field)).err();
                lacking.into_iter().chain(ignored.map(Remark::error))
            });
            faults.reduce(Error::and).map_or(Ok(()), Err)?;
            Ok((settings.clone(), log))
        };
        requests.into_iter().map(read).collect()
    }
}
