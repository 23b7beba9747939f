//! The `baseline` setting: the policy with which the others are compared.

use super::tree::Origin;
use super::{Draft, Scenario};
use crate::engine::{BaselineRole, Policy};
use crate::model::{Error, did_you_mean};

const SETTING: &str = "baseline";

fn too_few_policies() -> Error {
    Error::new("a comparison needs at least two policies").help(
        "give the old one and then the new one, as in `nginx = \"old.conf\"` `nginx = \"new.conf\"`; \
         `policy = \"none\"` stands for no limit at all",
    )
}

impl Draft {
    /// Compares every policy with the one of this name, request by request.
    pub fn baseline(&mut self, policy: &str) -> &mut Self {
        let name = Origin::argument(SETTING, policy).text(policy);
        self.root.entries_mut().insert(SETTING.to_owned(), name);
        self
    }

    /// Makes the first policy the baseline, unless one is named already.
    pub fn default_baseline(&mut self) -> Result<&mut Self, Error> {
        let names: Vec<_> = self.section("policy").map(|(name, _)| name.to_owned()).collect();
        match &names[..] {
            [] | [_] => Err(too_few_policies()),
            _ if self.root.get(SETTING).is_some() => Ok(self),
            [first, ..] => Ok(self.baseline(first)),
        }
    }

    /// The baseline's position. A policy with no name goes by its text, before or after a change.
    pub(super) fn baseline_position(&self) -> Option<usize> {
        let wanted = self.root.get(SETTING)?.spelled();
        self.section("policy")
            .position(|(name, policy)| name == wanted || self.shown_name(name, policy) == wanted)
    }
}

/// Tells each policy its part in the comparison, if the draft has a baseline.
pub(super) fn assign_roles(draft: &Draft, policies: &mut [Policy]) -> Result<(), Error> {
    let Some(named) = draft.root.get(SETTING) else { return Ok(()) };
    if policies.len() < 2 {
        return Err(named.blame(too_few_policies()));
    }
    let baseline = draft.baseline_position().ok_or_else(|| {
        let (name, known) = (named.spelled(), policies.iter().map(|policy| &policy.name));
        let error = Error::new(format!("there is no policy `{name}` to be the baseline"));
        named.blame(error.help(did_you_mean(&name, known)))
    })?;
    for (position, policy) in policies.iter_mut().enumerate() {
        policy.baseline_role = Some(if position == baseline {
            BaselineRole::Baseline
        } else {
            BaselineRole::Compared
        });
    }
    Ok(())
}

impl Scenario {
    /// The position of the policy with which the others are compared.
    pub(crate) fn baseline(&self) -> Option<usize> {
        self.policies.iter().position(|policy| policy.baseline_role == Some(BaselineRole::Baseline))
    }
}
