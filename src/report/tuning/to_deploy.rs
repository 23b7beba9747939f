//! The end of a recommendation: the policy or the setting to use, and the lines to paste.

use std::collections::BTreeSet;

use super::headline::growth;
use super::tables::is_judged;
use crate::report::side_by_side::Alternative;
use crate::report::{Block, paste};
use crate::scenario::HIDDEN;
use crate::study::Tuning;

/// The positions of the policies that the recommendation changes and the requirements are about.
fn tuned_policies(tuning: &Tuning) -> BTreeSet<usize> {
    let paths = tuning.lead().0.iter().map(|axis| &axis.path);
    let changed: BTreeSet<_> =
        paths.flat_map(|path| tuning.draft.policies_changed_by(path)).collect();
    let judged = Alternative::each(&tuning.results).filter(is_judged).map(|each| each.policy);
    &changed & &judged.collect()
}

/// The recommendation as a one-line policy, if it is one.
pub(super) fn policy_line(tuning: &Tuning) -> Option<String> {
    match Vec::from_iter(tuned_policies(tuning))[..] {
        [only] if tuning.recommendation.is_some() => tuning.draft.policy_line(only),
        _ => None,
    }
}

pub(super) fn blocks(tuning: &Tuning) -> Vec<Block> {
    let (Tuning { draft, scenario, .. }, (axes, lead)) = (tuning, tuning.lead());
    let mut blocks = Vec::new();
    let mut add = |title: String, code: String| {
        let has_secrets = code.contains(HIDDEN);
        blocks.extend([Block::Text(title), Block::Code(code)]);
        if has_secrets {
            blocks.push(Block::Text(format!("Put your keys back in place of {HIDDEN}…")));
        }
    };
    let mut pasted = Vec::new();
    for position in tuned_policies(tuning) {
        let name = &scenario.policies[position].name;
        match draft.policy_line(position) {
            Some(line) if scenario.policies.len() == 1 => add("The policy:".to_owned(), line),
            Some(line) => add(format!("The policy `{name}`:"), line),
            None => {
                let changes = axes.iter().zip(&lead.values);
                let changes = changes
                    .map(|(axis, value)| format!("`set = \"{}={}\"`", axis.path, value.text));
                pasted.push(Block::Text(format!(
                    "To try it on `{name}`, add {}.",
                    changes.collect::<Vec<_>>().join(" ")
                )));
            }
        }
        pasted.extend(paste::lines(scenario, position, tuning.goal.program));
    }
    // Growth is a finding about the traffic, and not something to deploy.
    let is_growth = tuning.frontiers.iter().any(|frontier| growth(frontier).is_some());
    let paths = axes.iter().map(|axis| axis.path.as_str());
    let others: Vec<_> = paths.filter(|path| draft.policies_changed_by(path).is_empty()).collect();
    if !others.is_empty() && !is_growth {
        let what = if others.iter().any(|path| path.contains("pace")) { "pace" } else { "setting" };
        add(format!("The {what} to use:"), draft.settings_as_toml(&others));
    }
    [blocks, pasted].concat()
}
