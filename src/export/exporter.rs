//! What there is to know about writing lines for one program.

use super::limits::ExportedPolicy;
use crate::policy::Rules;
use crate::traffic::Traffic;

/// Lines to paste, or the reason why the program cannot do what the policy does. A reason reads on
/// from "There are no lines for nginx, because".
pub type Lines = Result<String, String>;

/// A program for which lines can be written.
#[derive(Clone, Copy, Debug)]
pub struct Exporter {
    /// The name, such as `nginx`.
    pub name: &'static str,
    /// The algorithm that decides as the program does.
    pub algorithm: &'static str,
    /// A one-line policy by address, for `tune` to start from.
    pub starting_policy: &'static str,
    pub(super) write: fn(&ExportedPolicy) -> Lines,
}

impl Exporter {
    /// The traffic tells how many keys the program must hold, and where each key comes from.
    pub(crate) fn lines(&self, rules: &Rules, traffic: &Traffic) -> Lines {
        (self.write)(&ExportedPolicy::new(rules, traffic, self.algorithm)?)
    }
}
