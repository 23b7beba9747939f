//! Reads haproxy.cfg: stick tables, the rules that count in them, and the rules that test them.

mod acl;
mod acl_line;
mod fetch;
mod frontend;
mod journey;
mod patterns;
mod reading;
mod rules;
mod sample;
mod scope;
mod syntax;
mod table;
mod tables;
mod term;
mod traps;
mod walk;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use super::decision_tree::NodeId;
use super::probe::TextProbe;
use super::routing::{RouteBuilder, RouteOutcome};
use super::sources::Sources;
use super::{Blockers, LowerBound, ProxyConfig, ReadOptions};
use crate::model::{Error, Field, FileSystem, did_you_mean};
use frontend::{Frontend, NEW_CONNECTION};
use reading::counter_name;
use scope::ListFiles;
use syntax::Section;
use tables::Tables;
use term::TermTest;
use walk::Walk;

const HOST_CURE: &str =
    "capture the Host header in the log, or name the host with `define.http_host = \"NAME\"`";

/// `options.server` picks one frontend.
pub fn read(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<ProxyConfig, Error> {
    let mut sources = Sources::new(files);
    let sections = syntax::sections(&sources.read_all(path, &["cfg"])?, options)?;
    let folder = if files.is_folder(path) { path } else { path.parent().unwrap_or(path) };
    let lists = ListFiles { folder: folder.to_owned(), sources: RefCell::new(sources) };

    let blockers = Blockers::default();
    let declared: Vec<_> = table::tables(&sections)
        .filter_map(|it| blockers.note(it.map_err(|it| it.error())))
        .collect();
    let frontends: Vec<_> = chosen(&sections, options, path)?
        .into_iter()
        .map(|section| Frontend::read(section, &sections, options, &lists, &blockers))
        .collect();
    let terms = frontends.iter().flat_map(Frontend::all_rules).flat_map(|rule| &rule.terms);
    let tested: BTreeSet<_> = terms
        .filter_map(|term| match &term.test {
            TermTest::Counter(test) => Some(counter_name(&test.read.name)),
            TermTest::Request(_) => None,
        })
        .collect();

    let is_frontend = |section: &&Section| ["frontend", "listen"].contains(&section.kind());
    let is_chosen = |section: &Section| {
        frontends
            .iter()
            .any(|it| it.section.kind() == "backend" || std::ptr::eq(it.section, section))
    };
    let others: Vec<_> = sections.iter().filter(is_frontend).filter(|it| !is_chosen(it)).collect();

    // A table that no denial depends on is left out, and only a first walk shows which those are.
    let mut trial = Tables::new(declared.clone(), &tested);
    route(&frontends, &others, &mut trial, &mut RouteBuilder::default())?;
    let (mut tables, mut builder) = (Tables::new(declared, &tested), RouteBuilder::default());
    tables.denying = trial.denying;
    let root = route(&frontends, &others, &mut tables, &mut builder)?;
    builder.keep_simplest_places();
    let state = TextProbe::column("termination_state", &frontends[0].section.head.at);
    builder.reached_server = Some(state.is(|state| !state.starts_with(['P', 'L'])));
    let mut config = builder.finish(root, tables.limits(), HOST_CURE, &blockers)?;

    config.traps = traps::traps(&frontends, &tables);
    config.explain_if_unlimited();
    if !sections.iter().flat_map(|it| &it.lines).any(|line| line.has("set-src")) {
        config.note_key_of_peer("src", "track `req.hdr_ip(x-forwarded-for)`, or use `set-src`");
    }
    config.lower_bounds = lower_bounds(&frontends, &tables);
    config.summary.extend(frontends.iter().flat_map(Frontend::assumptions));
    let captures = |section: &Section| (section.name().to_owned(), frontend::captures(section));
    config.captured_headers = sections.iter().filter(is_frontend).map(captures).collect();
    config.files = lists.sources.borrow().paths.clone();
    Ok(config)
}

fn chosen<'a>(
    sections: &'a [Section],
    options: &ReadOptions,
    path: &Path,
) -> Result<Vec<&'a Section>, Error> {
    let of_kind = |kinds: &[&str]| -> Vec<_> {
        sections.iter().filter(|section| kinds.contains(&section.kind())).collect()
    };
    let frontends = of_kind(&["frontend", "listen"]);
    if let Some(name) = &options.server {
        let all = of_kind(&["frontend", "listen", "backend"]);
        let found = all.iter().find(|section| section.name() == name).ok_or_else(|| {
            let known = all.iter().map(|section| section.name());
            Error::new(format!("no frontend is `{name}`")).help(did_you_mean(name, known))
        })?;
        return Ok(vec![found]);
    }
    let has_rules = |section: &Section| {
        ["stick-table", "http-request", "tcp-request", "use_backend", "default_backend", "bind"]
            .iter()
            .any(|keyword| section.named(keyword).next().is_some())
    };
    if !frontends.iter().any(|section| has_rules(section)) {
        let problem = format!("`{}` has no HAProxy frontend", path.display());
        let cure = "give haproxy.cfg or its folder, or send all traffic to one backend with `server = \"NAME\"`";
        return Err(Error::new(problem).help(cure));
    }
    Ok(frontends)
}

/// The log says which frontend took each request. Other traffic goes to the only one with limits.
fn route(
    frontends: &[Frontend],
    others: &[&Section],
    tables: &mut Tables,
    builder: &mut RouteBuilder,
) -> Result<NodeId, Error> {
    let mut roots = Vec::new();
    for frontend in frontends {
        let root = Walk { frontend, tables, builder, ways: 0 }.all()?;
        roots.push((frontend.section, root, builder.has_steps(root)));
    }
    let fallback = roots.iter().position(|it| it.2).unwrap_or(0);
    let is_named = |section: &Section, logged: TextProbe| {
        let name = section.name().to_owned();
        logged.is(move |own| own == name)
    };
    let mut choices = Vec::new();
    for (position, &(section, root, is_limited)) in roots.iter().enumerate() {
        let logged = TextProbe::field(Field::Column("frontend".to_owned()), &section.head.at);
        let logged = if is_limited && position != fallback { logged } else { logged.optional() };
        choices.push((is_named(section, logged), root));
    }
    let elsewhere = builder.end(None, RouteOutcome::default());
    let others = others
        .iter()
        .map(|it| (is_named(it, TextProbe::column("frontend", &it.head.at)), elsewhere));
    choices.splice(..0, others);
    Ok(builder.first_of(&choices, roots[fallback].1))
}

fn lower_bounds(frontends: &[Frontend], tables: &Tables) -> Vec<LowerBound> {
    let mut bounds: Vec<_> = tables.left_out.iter().cloned().map(LowerBound::Always).collect();
    let counters = || {
        let denying = tables.denying.iter().map(|&table| &tables.all[table]);
        denying.flat_map(|table| &table.counters)
    };
    if let Some(counter) = counters().find(|counter| counter.name.starts_with("http_err")) {
        let problem = "errors are counted from the statuses in a log, and this traffic has none";
        let remark = counter.at.remark(problem, "use a log that has statuses");
        bounds.push(LowerBound::Without(Field::Status, remark));
    }
    let tracks_connections =
        || frontends.iter().flat_map(|it| &it.rules).find(|rule| rule.tracks_connections());
    let of_connections =
        counters().any(|it| it.name.starts_with("conn_") || it.name.starts_with("sess_"));
    let rule = tracks_connections().filter(|_| of_connections).map(|rule| &rule.at);
    if let Some(at) = tables.per_connection.as_ref().or(rule)
        && frontends.iter().any(|it| it.opens_connection.constant.is_none())
    {
        let problem = "this runs when a connection opens, and the traffic does not say which requests open one";
        let cure = format!(
            "use HAProxy's own log, or say that every request does with `define.{NEW_CONNECTION} = \"true\"`"
        );
        bounds.push(LowerBound::Without(
            Field::Column(NEW_CONNECTION.to_owned()),
            at.remark(problem, cure),
        ));
    }
    bounds.extend(frontends.iter().filter_map(|it| it.unlogged.clone()).map(LowerBound::WithLog));
    bounds
}
