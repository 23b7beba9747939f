//! Finds each named cost in the groups' settings and logs.

use std::sync::Arc;

use super::Group;
use crate::model::{CostSource, CostTable, Error};

/// A name that no group has is left out.
pub fn cost_table<'a>(
    groups: &[Group],
    names: impl IntoIterator<Item = &'a String>,
) -> Result<CostTable, Error> {
    let mut table = CostTable::new();
    for name in names {
        let sources = groups.iter().map(|group| source(group, name));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        if sources.iter().any(Option::is_some) {
            table.insert(name.clone(), sources);
        }
    }
    Ok(table)
}

fn source(group: &Group, name: &str) -> Result<Option<CostSource>, Error> {
    let logged = group.log.as_ref().map_or(Ok(None), |log| log.named_cost(name))?;
    match (logged, group.spec.costs.get(name)) {
        (Some(_), Some(_)) => {
            let fault = format!("`traffic.{}` has `{name}` in its log and in `costs`", group.name);
            Err(Error::new(fault).help("give the one in `costs` another name"))
        }
        (Some(amounts), None) => Ok(Some(CostSource::Logged(Arc::new(amounts)))),
        (None, drawn) => Ok(drawn.copied().map(CostSource::Drawn)),
    }
}
