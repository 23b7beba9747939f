//! A policy's routes, cut into the stages that are decided one at a time.

use std::ops::RangeInclusive;

use super::{Route, Step};

/// Limits that are asked together, at one instant, and charged together.
pub(super) struct Stage {
    pub steps: Vec<Step>,
    pub dry_run: bool,
    /// As on its route.
    pub answers: Option<RangeInclusive<u16>>,
    /// The position of the stage that an accepted attempt meets when its delay has ended.
    pub next: Option<usize>,
}

/// The first stage of each route is at that route's own position.
pub(super) fn stages(routes: &[Route]) -> Vec<Stage> {
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for route in routes {
        let chunks = route.steps.chunk_by(|a, b| (a.stage, a.dry_run) == (b.stage, b.dry_run));
        let answers = || route.answers.clone();
        let mut stage = Stage { steps: Vec::new(), dry_run: false, answers: answers(), next: None };
        for steps in chunks.rev() {
            let mut next = None;
            if !stage.steps.is_empty() {
                next = Some(routes.len() + later.len());
                later.push(stage);
            }
            stage = Stage {
                steps: steps.to_vec(),
                dry_run: steps[0].dry_run,
                answers: answers(),
                next,
            };
        }
        first.push(stage);
    }
    first.into_iter().chain(later).collect()
}
