//! Dotted paths to settings, such as `burst` or `traffic.bots.clients`.

use super::configs::ConfigCache;
use super::decode::keys_for;
use super::document::{Document, PolicyTable};
use super::expectation::split_name;
use super::services::LimitTable;
use super::tree::{Node, Value};
use crate::model::{Error, did_you_mean};

/// The keys from the root down; a position in a list is its number.
pub type Address = Vec<String>;

pub fn check_depth(path: &str) -> Result<(), Error> {
    if path.split('.').count() > 32 {
        return Err(Error::new("a path has at most 32 parts"));
    }
    Ok(())
}

/// Every setting that the path means. Settings that are not written yet are included.
pub fn resolve(root: &Node, configs: &ConfigCache, path: &str) -> Result<Vec<Address>, Error> {
    check_depth(path)?;
    let first = path.split('.').next().unwrap_or(path);
    let top_keys = keys_for::<Document>(root);
    let policy_keys = keys_for::<PolicyTable>(&root.origin.table([]));
    if top_keys.contains(&first) {
        walk(Some(root), path, Vec::new())
    } else if ["scale", "speed"].contains(&path) {
        in_every_log(root, path)
    } else if policy_keys.contains(&first) {
        walk(Some(root), &format!("policy.*.{path}"), Vec::new())
    } else {
        in_every_limit(root, configs, path, first, [top_keys, policy_keys].concat())
    }
}

/// The address of a setting in the `arrivals` of each log group.
pub fn in_every_log(root: &Node, setting: &str) -> Result<Vec<Address>, Error> {
    let is_log = |group: &Node| {
        group.or_self("arrivals").get("kind").is_some_and(|kind| kind.spelled() == "log")
    };
    let groups = root.get("traffic").into_iter().flat_map(Node::entries);
    let address = |(name, _)| ["traffic", name, "arrivals", setting].map(str::to_owned).to_vec();
    let addresses: Vec<_> = groups.filter(|(_, group)| is_log(group)).map(address).collect();
    if addresses.is_empty() {
        return Err(Error::new(format!("`{setting}` is for logs, and this scenario has none")));
    }
    Ok(addresses)
}

fn children(node: Option<&Node>, is_list: bool) -> Vec<(String, String, &Node)> {
    match node {
        None => Vec::new(),
        Some(list) if is_list => {
            let name = |item: &Node, position: usize| {
                item.get("name").map_or(position.to_string(), Node::spelled)
            };
            list.items()
                .iter()
                .enumerate()
                .map(|(position, item)| (position.to_string(), name(item, position), item))
                .collect()
        }
        Some(table) => {
            table.entries().map(|(key, node)| (key.to_owned(), key.to_owned(), node)).collect()
        }
    }
}

fn walk(node: Option<&Node>, path: &str, above: Address) -> Result<Vec<Address>, Error> {
    if path.is_empty() {
        return Ok(vec![above]);
    }
    let is_list = node.is_some_and(|node| matches!(node.value, Value::List(_)))
        || above.len() == 3 && above[2] == "limits";
    let children = children(node, is_list);
    let descend =
        |key: &str, child, rest: &str| walk(child, rest, [&above[..], &[key.to_owned()]].concat());
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    if first == "*" {
        let each = children.iter().map(|(key, _, child)| descend(key, Some(*child), rest));
        return Ok(each.collect::<Result<Vec<_>, _>>()?.concat());
    }
    let dotted = format!("{path}.");
    let names = children
        .iter()
        .map(|(_, name, _)| name.as_str())
        .chain(children.iter().map(|(key, ..)| key.as_str()));
    if let Some((index, rest)) = split_name(&dotted, names) {
        let (key, _, child) = &children[index % children.len()];
        return descend(key, Some(child), rest.strip_suffix('.').unwrap_or(rest));
    }
    if is_list
        || matches!(&above[..], [section] if ["traffic", "policy", "tier"].contains(&section.as_str()))
    {
        let known = children.iter().map(|(_, name, _)| name);
        return Err(Error::new(format!("`{}` has no `{first}`", above.join(".")))
            .help(did_you_mean(first, known)));
    }
    descend(first, None, rest)
}

/// A limit's or zone's place in its policy, and the settings that it takes.
type Tunable = ([String; 2], Vec<&'static str>);

pub fn limits_of(policy: &Node, configs: &ConfigCache) -> Result<Vec<Tunable>, Error> {
    let Some(config) = configs.get(policy)? else {
        let limits = policy.get("limits").map_or(&[][..], Node::items).iter().enumerate();
        let limit = |(position, limit): (usize, _)| {
            (["limits".to_owned(), position.to_string()], keys_for::<LimitTable>(limit))
        };
        return Ok(limits.map(limit).collect());
    };
    let zones = config.zones().into_iter();
    Ok(zones.map(|(zone, keys)| (["zones", zone].map(str::to_owned), keys.to_vec())).collect())
}

fn in_every_limit(
    root: &Node,
    configs: &ConfigCache,
    path: &str,
    setting: &str,
    mut known: Vec<&str>,
) -> Result<Vec<Address>, Error> {
    let (mut found, mut all_paths) = (Vec::new(), Vec::new());
    for (name, policy) in root.get("policy").into_iter().flat_map(Node::entries) {
        let mut owners = Vec::new();
        for (place, keys) in limits_of(policy, configs)? {
            let above: Address =
                ["policy", name].map(str::to_owned).into_iter().chain(place).collect();
            let own_keys = keys
                .iter()
                .skip(keys.iter().position(|key| *key == "algorithm").map_or(0, |at| at + 1));
            all_paths.extend(own_keys.map(|key| format!("{}.{key}", above.join("."))));
            if keys.contains(&setting) {
                owners.push(
                    above
                        .into_iter()
                        .chain(path.split('.').map(str::to_owned))
                        .collect::<Address>(),
                );
            }
            known.extend(keys);
        }
        if owners.len() > 1 {
            let paths: Vec<_> = owners.iter().map(|address| address.join(".")).collect();
            return Err(Error::new(format!("several limits of `{name}` have `{setting}`"))
                .help(format!("name one of:\n{}", paths.join("\n"))));
        }
        found.extend(owners);
    }
    if found.is_empty() {
        let hint = Some(did_you_mean(setting, known) + " ")
            .filter(|hint| hint.contains('?'))
            .unwrap_or_default();
        let cure = format!(
            "{hint}A full path is like traffic.NAME.clients, or:\n{}",
            all_paths.join("\n")
        );
        return Err(Error::new(format!("no limit has a setting `{setting}`")).help(cure));
    }
    Ok(found)
}

pub fn assign(node: &mut Node, address: &[String], value: Node) {
    let Some((key, rest)) = address.split_first() else { return *node = value };
    let position = key.parse::<usize>().ok().filter(|position| *position < node.items().len());
    let child = match position
        .filter(|_| matches!(node.value, Value::List(_)) || node.get("algorithm").is_some())
    {
        Some(position) => &mut node.items_mut()[position],
        None => node.entries_mut().entry(key.clone()).or_insert_with(|| value.origin.table([])),
    };
    assign(child, rest, value);
}

/// Sets whatever the path means, and says where that was.
pub fn set(
    root: &mut Node,
    configs: &ConfigCache,
    path: &str,
    value: &Node,
) -> Result<Vec<Address>, Error> {
    let addresses = resolve(root, configs, path).map_err(|error| value.blame(error))?;
    if addresses.is_empty() {
        return Err(value.blame(Error::new(format!("`{path}` matches nothing in this scenario"))));
    }
    addresses.iter().for_each(|address| assign(root, address, value.clone()));
    Ok(addresses)
}
