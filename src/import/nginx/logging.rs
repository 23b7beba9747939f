//! What the configuration says about its own access log.

use indexmap::IndexSet;

use super::block::ConfigBlock;
use super::dependencies::Dependencies;
use super::http::Http;
use super::limits::BlockLimits;
use super::site::ChosenServers;
use super::syntax::{Directive, named};
use crate::import::Remark;
use crate::import::blockers::define;

/// Each `log_format`, starting with those that the chosen servers write.
pub fn formats(http: &Http, chosen: &ChosenServers) -> Vec<String> {
    let servers = [&chosen.servers[chosen.main]].into_iter().chain(&chosen.servers);
    let logs =
        servers.flat_map(|read| read.places()).flat_map(|level| level.settings.all("access_log"));
    let in_use: IndexSet<_> = logs.filter_map(|line| line.args.get(1)).collect();
    let mut all: Vec<_> =
        named(http.body, "log_format").filter_map(|line| line.args.split_first()).collect();
    all.sort_by_key(|(name, _)| in_use.get_index_of(name).unwrap_or(usize::MAX));
    let text = |words: &[String]| {
        words.iter().filter(|word| !word.starts_with("escape=")).cloned().collect()
    };
    all.into_iter().map(|(_, words)| text(words)).collect()
}

/// The line that keeps some or all of a block's requests out of the log.
fn silencer<'a>(level: &ConfigBlock<'a>) -> Option<&'a Directive> {
    let lines = level.settings.all("access_log");
    let is_partial = |line: &&Directive| {
        line.args.first().is_some_and(|path| path == "/dev/null")
            || line.args.iter().any(|word| word.starts_with("if="))
    };
    let off = lines.iter().find(|line| line.args == ["off"]);
    off.or(lines.first().filter(|_| lines.iter().all(is_partial))).copied()
}

/// The `access_log` lines that hide requests which meet a limit.
pub fn unlogged(chosen: &ChosenServers) -> Vec<Remark> {
    let levels =
        || chosen.servers.iter().filter(|read| read.is_limited()).flat_map(|read| read.places());
    // If nginx logs nothing at all, the log at hand comes from elsewhere and may well be whole.
    if levels().all(|level| silencer(level).is_some_and(|line| line.args.len() == 1)) {
        return Vec::new();
    }
    let hiding = levels().filter(|level| level.limits != BlockLimits::NONE).filter_map(silencer);
    let remark = |line: &Directive| {
        line.at.remark(
            "this `access_log` hides requests that meet a limit and use up its burst",
            "log them too",
        )
    };
    hiding.map(remark).collect()
}

/// Set if the limits go by the connection's address. A fragment with no server does not say.
pub fn ignored_forwarded_for(
    http: &Http,
    chosen: &ChosenServers,
    reads: &Dependencies,
) -> Option<Remark> {
    let main = &chosen.servers[chosen.main];
    let has_real_ip =
        main.levels.iter().any(|level| !level.settings.all("set_real_ip_from").is_empty());
    if has_real_ip || main.block.is_implied() || http.variables.given("set_real_ip_from").is_some()
    {
        return None;
    }
    let (_, line) = reads.inputs.iter().rfind(|(input, _)| input.is_client_address())?;
    Some(line.at.remark(
        "with no `set_real_ip_from`, nginx goes by the connection's address, so all clients of a proxy share one limit",
        format!("add `set_real_ip_from` and `real_ip_header`, or simulate that with {}", define("set_real_ip_from", "")),
    ))
}
