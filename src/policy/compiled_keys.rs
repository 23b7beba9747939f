//! A policy's keys, filters and routes, matched against the traffic once.

use std::sync::Arc;

use super::lookup::Lookup;
use super::{Routes, Rules};
use crate::model::{Attempt, FieldIndex, Selection, copies};

/// A policy's keys, filters and routes as lookups in one traffic. They are expensive to make on a
/// large log and cheap to clone, so policies that differ only in their numbers share them.
#[derive(Clone)]
pub struct CompiledKeys {
    pub(super) limits: Vec<(Lookup, Option<Arc<Selection>>)>,
    pub(super) router: Lookup,
}

impl CompiledKeys {
    pub fn new(rules: &Rules, field_index: &FieldIndex) -> Self {
        let limits = rules.limits.iter().map(|limit| {
            let select = |_| {
                Arc::new(Selection::new(limit.only.as_ref(), limit.except.as_ref(), field_index))
            };
            (
                limit.key.lookup(field_index, limit.counts_keyless()),
                limit.filters().next().map(select),
            )
        });
        let router = match &rules.routes {
            Some(Routes { router, .. }) => Lookup::remembered(router, field_index, || {
                Lookup::of_number(copies::router(router.clone(), field_index), field_index)
            }),
            None => Lookup::Constant(Some(0)),
        };
        Self { limits: limits.collect(), router }
    }

    /// The position of the attempt's route.
    pub fn route(&mut self, attempt: &Attempt) -> usize {
        self.router.number(attempt).unwrap_or_default() as usize
    }

    pub fn has_key(&mut self, limit: usize, attempt: &Attempt) -> bool {
        self.limits[limit].0.number(attempt).is_some()
    }

    /// Whether two policies can use the same compiled keys.
    pub fn is_shared(ours: &Rules, theirs: &Rules) -> bool {
        let router = |rules: &Rules| {
            rules.routes.as_ref().map(|routes| Arc::as_ptr(&routes.router).cast::<()>())
        };
        router(ours) == router(theirs)
            && ours.limits.len() == theirs.limits.len()
            && (ours.limits.iter().zip(&theirs.limits)).all(|(a, b)| {
                a.key == b.key
                    && a.counts_keyless() == b.counts_keyless()
                    && a.only == b.only
                    && a.except == b.except
            })
    }
}
