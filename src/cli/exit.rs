//! The program's exit status.

/// How a command ended. The number is the exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A requirement failed, decisions differ, or no setting qualifies.
    Unmet = 1,
    BadInput = 2,
}

impl Exit {
    pub fn unless_met(is_met: bool) -> Self {
        if is_met { Self::Done } else { Self::Unmet }
    }
}
