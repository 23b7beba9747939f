//! The answer of `tune` in a few sentences, and how it was found.

use indexmap::IndexSet;

use crate::model::{Unit, counted};
use crate::report::number;
use crate::report::prose::listed;
use crate::report::search::setting;
use crate::study::{Frontier, Recommendation, Tuning, per_minute};

pub(super) fn percent(share: f64) -> String {
    number::show(share, Unit::Share)
}

pub(super) fn headline(tuning: &Tuning) -> String {
    let (axes, lead) = tuning.lead();
    let required: IndexSet<_> =
        lead.results.checks.iter().map(|check| check.expectation.to_string()).collect();
    let (required, lead) = (listed(required), setting(axes, &lead.values));
    let answers = tuning.frontiers.last().map_or(0, |frontier| frontier.answers.len());
    match &tuning.recommendation {
        Some(recommendation) => recommended(tuning, recommendation, &required),
        None if answers == 0 => format!("No setting meets {required}. The nearest is {lead}."),
        None if answers == 1 => {
            format!("Of the pairs that meet {required}, {lead} is the best on both settings.")
        }
        None => format!(
            "{answers} pairs meet {required} with no other pair better on both settings. Which is best depends on what each setting costs you."
        ),
    }
}

fn recommended(tuning: &Tuning, recommendation: &Recommendation, required: &str) -> String {
    let Recommendation { axes, without_headroom, point } = recommendation;
    let (found, to_use) = (setting(axes, without_headroom), setting(axes, &point.values));
    let (best, least) =
        if tuning.goal.maximize { ("largest", "most") } else { ("smallest", "least") };
    let answer = match &tuning.frontiers[..] {
        [] => return format!("The limits meet {required} as they are."),
        [frontier] if frontier.is_rate_and_burst => format!(
            "Of the pairs that meet {required}, {found} lets one client push the {least} through in a minute: {}, which is a minute's rate plus the burst.",
            number::rounded(per_minute(without_headroom), 3),
        ),
        [frontier] => match growth(frontier).filter(|_| tuning.goal.maximize) {
            Some(growth) => format!("The most growth that meets {required} is {found}: {growth}."),
            None => format!("The {best} setting that meets {required} is {found}."),
        },
        several => {
            let limits = counted(several.len() as u64, "limit");
            let headroom = tuning
                .goal
                .headroom
                .map_or(String::new(), |share| format!(", with {} headroom", percent(share)));
            let verdict = if tuning.is_met() { "meet" } else { "do not meet" };
            return format!(
                "The recommendation changes {limits}{headroom}. Together they {verdict} {required}."
            );
        }
    };
    match tuning.goal.headroom.map(percent) {
        Some(headroom) if tuning.is_met() => {
            format!("The recommendation is {to_use}, which includes {headroom} headroom. {answer}")
        }
        Some(headroom) => {
            format!("{answer} With {headroom} headroom that is {to_use}, which does not qualify.")
        }
        None if axes.len() > 1 => format!("The recommendation is {to_use}. {answer}"),
        None => answer,
    }
}

/// What an answer for a log's `scale` or `speed` means.
pub(super) fn growth(frontier: &Frontier) -> Option<String> {
    let times = &frontier.lead().values[0].text;
    match frontier.axes[0].path.rsplit('.').next()? {
        "scale" => Some(format!("{times} times the log's clients")),
        "speed" => Some(format!("the log's clients sending {times} times as fast")),
        _ => None,
    }
}

/// What was searched, when the user did not say.
pub(super) fn method(tuning: &Tuning) -> Option<String> {
    if !tuning.goal.vary.is_empty() {
        return None;
    }
    let axes = tuning.frontiers.iter().take(1).flat_map(|frontier| &frontier.axes);
    let ranges = axes.filter_map(|axis| {
        Some(format!(
            "{} from {} to {}",
            axis.path,
            axis.values.first()?.text,
            axis.values.last()?.text
        ))
    });
    let part = tuning.goal.holdout.map_or(String::new(), |share| {
        format!(", on the first {} of the log", percent(1.0 - share))
    });
    let limit = match &tuning.scenario.policies[0].rules.limits[..] {
        [limit] if tuning.scenario.configs[0].is_none() => {
            format!("one `{}` limit for each `{}`", limit.algorithm.name(), limit.key.label())
        }
        limits => format!(
            "the {} of `{}`",
            counted(limits.len() as u64, "limit"),
            tuning.scenario.policies[0].name
        ),
    };
    let mut sentences = Vec::new();
    match tuning.frontiers.len() {
        0 => {}
        1 => {
            sentences.push(format!("The search tuned {limit}{part}. It tried {}.", listed(ranges)))
        }
        _ => sentences.push(format!("The search tuned {limit} one after another{part}.")),
    }
    for path in &tuning.unchanged_limits {
        sentences.push(format!(
            "It left `{path}` as it is, because too few clients reach it to show what it should be."
        ));
    }
    Some(sentences.join(" "))
}
