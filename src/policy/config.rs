//! A policy in the words of the real program that it models.

use super::{Charge, Key, Limit, Rules};

impl Rules {
    /// The program's name and its lines; `None` if they would not decide as the policy does.
    pub fn config_lines(&self) -> Option<(&'static str, String)> {
        let first = &self.limits.first()?.algorithm;
        let (program, defaults, is_stack) = (first.name(), first.defaults(), self.limits.len() > 1);
        let is_as_the_program_is = |limit: &Limit| {
            limit.algorithm.name() == program
                && limit.filters().count() == 0
                && limit.ban.is_none()
                && limit.count_rejected == defaults.counts_rejected
                && matches!(limit.key, Key::Fields { ipv6_prefix: None, .. })
        };
        if !self.limits.iter().all(is_as_the_program_is)
            || is_stack && (self.charge == Charge::InOrder) != defaults.charges_in_order
        {
            return None;
        }
        let each = self.limits.iter().enumerate().map(|(position, limit)| {
            self.enforced(limit)?.config_lines(&limit.key.label(), is_stack.then_some(position))
        });
        let lines = each.collect::<Option<Vec<_>>>()?.join("\n");
        Some(match (program, self.status) {
            (_, None) => (program, lines),
            ("nginx", Some(status)) => (program, format!("{lines}\nlimit_req_status {status};")),
            (_, Some(status)) => {
                (program, lines.replace("deny if", &format!("deny deny_status {status} if")))
            }
        })
    }
}
