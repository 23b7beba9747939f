//! One attempt, in the names that users know.

use std::borrow::Cow;

use serde::Serialize;

use crate::engine::{Policy, Record};
use crate::model::{Cause, Error, Verdict};
use crate::scenario::Scenario;
use crate::study::observe_with_tiers;
use crate::traffic::Traffic;

/// One attempt, and what became of it. A client that is named by a secret is masked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event<'a> {
    /// When it was decided, in seconds from time 0.
    pub time: f64,
    /// The policy's name.
    pub policy: &'a str,
    /// The tier that was called, or `None` for a client's own attempt.
    pub tier: Option<&'a str>,
    /// The traffic group's name.
    pub group: &'a str,
    /// Who sent it.
    pub client: Cow<'a, str>,
    /// The path, without a query string. It is empty if the traffic has none.
    pub path: Cow<'a, str>,
    /// The request's number in its group, from 1.
    pub request: u64,
    /// Which try at the request this is, from 1.
    pub attempt: u32,
    /// Whether the limits let it through.
    pub accepted: bool,
    /// The reply's status, or `None` if the client gave up waiting for it.
    pub status: Option<u16>,
    /// The name of the limit that refused it.
    pub limit: Option<&'a str>,
    /// Why it did not succeed, in a few words. It is empty if it did.
    pub reason: &'static str,
}

fn reason(record: &Record) -> &'static str {
    match (record.verdict, record.ending) {
        (Verdict::Reject { cause: Cause::TooFast, .. }, _) => "over the rate",
        (Verdict::Reject { cause: Cause::Busy, .. }, _) => "no free slot",
        (Verdict::Reject { cause: Cause::QuotaSpent, .. }, _) => "quota spent",
        (Verdict::Reject { cause: Cause::NeverFits, .. }, _) => "can never fit",
        (Verdict::Reject { cause: Cause::Banned, .. }, _) => "banned",
        (Verdict::Reject { cause: Cause::StoreDown, .. }, _) => "store down",
        (_, Some(ending)) if ending.timed_out => "client timed out",
        (_, Some(ending)) if ending.unavailable => "backend unavailable",
        _ => "",
    }
}

impl<'a> Event<'a> {
    pub(super) fn new(traffic: &'a Traffic, policy: &'a Policy, record: &Record) -> Self {
        let request = &record.attempt.request;
        let group = &traffic.groups[request.group.index()];
        let tier = record.tier.map(|tier| &policy.tiers[tier]);
        let limits = &tier.map_or(&policy.rules, |tier| &tier.rules).limits;
        let accepted = matches!(record.verdict, Verdict::Accept { .. });
        let refuser = if accepted { None } else { record.reply.described };
        Self {
            time: (record.time - traffic.origin).seconds(),
            policy: &policy.name,
            tier: tier.map(|tier| tier.name.as_str()),
            group: &group.name,
            client: group.client_name(request.client),
            path: group.path_of(request),
            request: record.attempt.serial + 1,
            attempt: record.attempt.number,
            accepted,
            status: record.status(),
            limit: refuser.map(|(limit, _)| limits[limit].name.as_str()),
            reason: reason(record),
        }
    }
}

impl Scenario {
    /// Simulates the first run of each policy in turn, and shows every attempt in the order in
    /// which it was decided.
    pub fn for_each_event<'a>(&'a self, mut take: impl FnMut(Event<'a>)) -> Result<(), Error> {
        self.policies.iter().enumerate().try_for_each(|(position, policy)| {
            observe_with_tiers(self, position, &mut |record| {
                take(Event::new(&self.traffic, policy, record));
            })
        })
    }
}
