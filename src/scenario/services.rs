//! The `[backend]` and `[tier.NAME]` tables, checked and put in the order in which they are called.

use schemars::JsonSchema;
use serde::Deserialize;

use super::decode::decode;
use super::tree::Node;
use crate::engine::{Backend, Tier};
use crate::limiter::Algorithm;
use crate::model::{Error, did_you_mean, shared_table};
use crate::policy::{Limit, LimitOptions, PolicyOptions, Rules};
use crate::traffic::{BehaviourOptions, ClientBehaviour};

shared_table! {
    /// One limit as it is written.
    pub struct LimitTable {
        pub options: LimitOptions,
        pub algorithm: Algorithm,
    }
}

shared_table! {
    /// `[backend]` as it is written.
    pub struct BackendTable {
        pub onward: CallsSetting,
        pub backend: Backend,
    }
}

shared_table! {
    /// `[tier.NAME]` as it is written.
    pub struct TierTable {
        pub options: PolicyOptions,
        pub own: TierLimits,
        pub service: BackendTable,
    }
}

shared_table! {
    /// The call that a worker makes after its own service time, and how it is retried.
    pub struct CallsTable {
        pub options: BehaviourOptions,
        pub target: CallTarget,
    }
}

/// The call that a backend or a tier makes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallsSetting {
    /// The tier that a worker calls after its own service time, and how it retries and times out.
    calls: Option<CallsTable>,
}

/// The tier that a call goes to.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallTarget {
    /// The name of a tier.
    to: String,
}

/// The limits in front of a tier.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TierLimits {
    /// Stacked in order, as in a policy.
    #[serde(default)]
    limits: Vec<LimitTable>,
}

/// What stands behind a policy's limits.
#[derive(Clone)]
pub struct Services {
    pub backend: Option<Backend>,
    pub tiers: Vec<Tier>,
}

/// The position in the file of the tier that is called, and how the caller behaves.
type Call<'a> = Option<(usize, ClientBehaviour, &'a Node)>;

impl Services {
    const MAX_TIERS: usize = 100;

    pub fn new(root: &Node) -> Result<Self, Error> {
        let nodes: Vec<_> = root.get("tier").into_iter().flat_map(Node::entries).collect();
        if nodes.len() > Self::MAX_TIERS {
            return Err(root.or_self("tier").blame(Error::new("a scenario has at most 100 tiers")));
        }
        let names: Vec<_> = nodes.iter().map(|(name, _)| *name).collect();
        let (mut tiers, mut calls) = (Vec::new(), Vec::new());
        for (row, &(name, node)) in nodes.iter().enumerate() {
            let TierTable { options, own, service: table } = decode(node)?;
            let rules = Rules::new(limits(own.limits, node)?, None, options)
                .map_err(|fault| node.blame_setting(fault))?;
            let (backend, call) = checked(table, node, &names)?;
            let (name, caller) = (name.to_owned(), ClientBehaviour::default());
            tiers.push(Tier { name, row, rules, backend, caller, depth: None });
            calls.push(call);
        }
        check_for_loops(&calls, &names)?;
        let Some(node) = root.get("backend") else { return Ok(Self { backend: None, tiers }) };
        let (backend, mut call) = checked(decode(node)?, node, &names)?;
        for depth in 1.. {
            let Some((callee, caller, _)) = call else { break };
            (tiers[callee].depth, tiers[callee].caller) = (Some(depth), caller);
            call = calls[callee].take();
        }
        tiers.sort_by_key(|tier| tier.depth.unwrap_or(usize::MAX));
        Ok(Self { backend: Some(backend), tiers })
    }
}

/// The limits that are written in a policy or a tier.
pub fn limits(tables: Vec<LimitTable>, owner: &Node) -> Result<Vec<Limit>, Error> {
    let written = tables.into_iter().zip(owner.or_self("limits").items()).enumerate();
    let limits = written.map(|(position, (limit, node))| {
        Limit::new(position, limit.algorithm, limit.options)
            .map_err(|fault| node.blame_setting(fault))
    });
    limits.collect()
}

fn checked<'a>(
    table: BackendTable,
    node: &'a Node,
    tiers: &[&str],
) -> Result<(Backend, Call<'a>), Error> {
    let BackendTable { onward: CallsSetting { calls }, backend } = table;
    backend.check().map_err(|fault| node.blame_setting(fault))?;
    let Some(CallsTable { options, target: CallTarget { to } }) = calls else {
        return Ok((backend, None));
    };
    let (node, target) = (node.or_self("calls"), node.or_self("calls").or_self("to"));
    let callee = tiers.iter().position(|name| *name == to).ok_or_else(|| {
        let cure = match tiers {
            [] => format!("add a table for it, such as [tier.{to}] with service = \"10ms\""),
            _ => did_you_mean(&to, tiers),
        };
        target.blame(Error::new(format!("there is no tier `{to}`")).help(cure))
    })?;
    let behaviour = ClientBehaviour::new(options).map_err(|fault| node.blame_setting(fault))?;
    Ok((backend, Some((callee, behaviour, target))))
}

fn check_for_loops(calls: &[Call], names: &[&str]) -> Result<(), Error> {
    for (start, call) in calls.iter().enumerate() {
        let Some((first, _, node)) = call else { continue };
        let callees = std::iter::successors(Some(*first), |tier| Some(calls[*tier].as_ref()?.0));
        let mut chain = names[start].to_owned();
        for callee in callees.take(calls.len()) {
            chain = format!("{chain} -> {}", names[callee]);
            if callee == start {
                let error = Error::new(format!("these tiers call each other in a loop: {chain}"));
                return Err(node.blame(error.help("remove one of these `calls`")));
            }
        }
    }
    Ok(())
}
