//! The lines to paste into a proxy's configuration, or to change in it.

use super::Block;
use crate::export::{Exporter, changed_lines};
use crate::scenario::Scenario;

/// The lines for one policy. With no exporter, they are for the program that the policy models.
pub fn lines(scenario: &Scenario, policy: usize, exporter: Option<&Exporter>) -> Vec<Block> {
    if let Some(configured) = &scenario.configs[policy] {
        return match changed_lines(configured) {
            Some(lines) => vec![Block::Text("The lines to change:".to_owned()), Block::Code(lines)],
            None => vec![Block::Text("No line of the configuration changes.".to_owned())],
        };
    }
    let rules = &scenario.policies[policy].rules;
    let Some(exporter) = exporter.or_else(|| Exporter::of(rules)) else { return Vec::new() };
    let name = exporter.name;
    match exporter.lines(rules, &scenario.traffic) {
        Ok(lines) => vec![Block::Text(format!("For {name}:")), Block::Code(lines)],
        Err(reason) => {
            vec![Block::Text(format!("There are no lines for {name}, because {reason}."))]
        }
    }
}
