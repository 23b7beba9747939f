//! Compares what a scenario asks of its logs with what they hold.

use super::plan::Plan;
use crate::model::{
    Counts, Error, Field, Filter, Warning, WarningKind, copies, counted, thousands,
};
use crate::traffic::{Group, Growth, Traffic};

/// Refuses to count costs that are mostly unknown, or to compare logged decisions with a changed log.
pub fn check(plan: &Plan, traffic: &Traffic, compares_decisions: bool) -> Result<(), Error> {
    if compares_decisions && traffic.groups.iter().any(|group| group.growth() != Growth::NONE) {
        let error = Error::new("a log's own decisions are only for its own clients and times");
        return Err(error.help("leave out `scale` and `speed`"));
    }
    let mut limits = plan.policies.iter().flat_map(|policy| &policy.rules.limits);
    match traffic.logs().into_iter().find_map(|log| log.blank_costs.as_ref()) {
        Some(error) if limits.any(|limit| limit.counts == Counts::Cost) => Err(error.clone()),
        _ => Ok(()),
    }
}

/// `verify` and `identify` expect a log to hold rejections, so `compares_decisions` leaves out that warning.
pub fn warnings(plan: &Plan, traffic: &Traffic, compares_decisions: bool) -> Vec<Warning> {
    let mut warnings: Vec<_> =
        traffic.logs().into_iter().flat_map(|log| log.summary.warnings.clone()).collect();
    let takes_429s = |group: &&Group| {
        let filters = <[_; 2]>::from(group.spec.filters()).into_iter().flatten();
        !compares_decisions && !filters.flat_map(Filter::fields).any(|field| field == Field::Status)
    };
    let mut unfiltered = traffic.groups.iter().filter(takes_429s);
    warnings.extend(
        unfiltered.find_map(|group| group.log.as_ref()?.already_limited_warning(&group.name)),
    );
    let cut = traffic.groups.iter().filter_map(|group| cut_off(traffic, group));
    let messages = cut.chain(shared_by_copies(plan, traffic));
    warnings.extend(messages.map(|message| Warning::new(WarningKind::Log, message)));
    warnings
}

fn cut_off(traffic: &Traffic, group: &Group) -> Option<String> {
    let (all, rows) = (group.log.as_ref()?.times.len(), traffic.active_rows(group));
    let until_is_first =
        group.spec.until.is_some_and(|until| traffic.duration.is_none_or(|it| until < it));
    let end = if until_is_first { "`until`" } else { "`duration`" };
    let settings = match (rows.start > 0, rows.end < all) {
        (false, false) => return None,
        (true, false) => "`from` leaves".to_owned(),
        (false, true) => format!("{end} leaves"),
        (true, true) => format!("`from` and {end} leave"),
    };
    let (left_out, all) = (thousands((all - rows.len()) as u64), counted(all as u64, "record"));
    Some(format!("{settings} out {left_out} of the {all} of `traffic.{}`", group.name))
}

fn shared_by_copies(plan: &Plan, traffic: &Traffic) -> Option<String> {
    traffic.groups.iter().find(|group| group.growth().copies() > 1)?;
    let mut keys = plan.limits().flat_map(|(limit, _)| limit.key.fields());
    let column =
        keys.find(|field| matches!(field, Field::Column(_)) && !copies::is_identity(field))?;
    Some(format!(
        "the copies that `scale` makes share each `{column}` with the originals; if each should have its own, add `field.session = \"{column}\"` and use key=session"
    ))
}
