//! What reaches the backend, what it gets done, and its queue.

use super::canvas::{Key, Page, Symbol};
use super::palette::{ACCEPTED, DELAYED, GRID, INK, REJECTED, SERVED, tint};
use super::panel::Cells;
use super::scale::Scale;
use super::timeline::Timelines;
use super::{Plot, caveat};
use crate::model::{Unit, thousands};
use crate::scenario::Scenario;
use crate::stats::{Bin, Flow};
use crate::study::Results;

const CELLS: Cells = Cells { columns: 2, height: 120.0 };

pub fn draw(scenario: &Scenario, results: &Results) -> Option<Plot> {
    let backends = || scenario.policies.iter().filter_map(|policy| policy.backend.as_ref());
    backends().next()?;
    let timelines = Timelines::new(scenario, results, |bin| *bin != Bin::default());
    let lost = |flow: &Flow| flow.timed_out + flow.unavailable;
    let x = timelines.scale(6.0);
    let flow = Scale::up_to(
        timelines.most(|bin| {
            timelines.rate(bin.total.passed_on.max(bin.total.succeeded).max(lost(&bin.total)))
        }),
        Unit::Count,
        4,
    );
    let load = Scale::up_to(
        timelines.most(|bin| (bin.load.busy + bin.load.queued) as f64),
        Unit::Count,
        4,
    );
    let (served, busy, queued) = (tint(SERVED, 0.6), tint(ACCEPTED, 0.75), tint(DELAYED, 0.7));
    let mut legend = vec![
        Key::new(Symbol::Line, INK, "passed on"),
        Key::new(Symbol::Area, served, "answered in time"),
        Key::new(Symbol::Line, REJECTED, "timed out or 503"),
        Key::new(Symbol::Area, busy, "in service"),
        Key::new(Symbol::Area, queued, "queued"),
    ];
    legend.extend(
        backends()
            .any(|backend| !backend.outages.is_empty())
            .then(|| Key::new(Symbol::Area, GRID, "outage")),
    );
    let subtitle = format!(
        "Left: attempts a second. Right: the most attempts that it held in each {}.{}",
        timelines.width(),
        caveat(results)
    );
    let page = Page { name: "backend", title: "The backend's load".to_owned(), subtitle, legend };
    Some(page.draw(CELLS.height_for(2 * timelines.each.len()), |canvas, top| {
        for (index, policy) in scenario.policies.iter().take(timelines.each.len()).enumerate() {
            let panels = [
                CELLS.panel(canvas, top, 2 * index, [&x, &flow]),
                CELLS.panel(canvas, top, 2 * index + 1, [&x, &load]),
            ];
            for panel in &panels {
                for (from, to) in policy.backend.iter().flat_map(|backend| &backend.outages) {
                    canvas.rectangle(
                        panel.at((from.seconds(), panel.y.high)),
                        panel.at((to.seconds(), 0.0)),
                        GRID,
                    );
                }
                panel.grid();
            }
            let [left, right] = &panels;
            let rate = |count: fn(&Flow) -> u64| {
                timelines.steps(index, |bin| timelines.rate(count(&bin.total)))
            };
            left.heading(&policy.name, "attempts a second");
            left.area(&rate(|flow| flow.succeeded), served);
            left.line(&rate(lost), REJECTED, 1.5);
            left.line(&rate(|flow| flow.passed_on), INK, 1.0);
            let longest =
                timelines.each[index].bins.iter().map(|bin| bin.load.queued).max().unwrap_or(0);
            right
                .heading("", &format!("held at once; the longest queue is {}", thousands(longest)));
            right.area(
                &timelines.steps(index, |bin| (bin.load.busy + bin.load.queued) as f64),
                queued,
            );
            right.area(&timelines.steps(index, |bin| bin.load.busy as f64), busy);
            panels.iter().for_each(|panel| panel.axes());
            panels.iter().filter(|_| index == 0).for_each(|panel| panel.name_x("time"));
        }
    }))
}
