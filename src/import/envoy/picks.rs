//! The descriptors that a request can pick on one route, as steps.

use super::descriptor::ActionContext;
use super::filter::FilterConfig;
use super::routes::{ListenerRoutes, Way};
use super::typed::{is_on, items, not_modelled, number, text};
use crate::import::Remark;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::routing::KeyedStep;
use crate::import::yaml::YamlNode;
use crate::limiter::Envoy;
use crate::policy::Step;
use ordered_float::OrderedFloat;

/// A descriptor that a request picks, by its position, with the key of its bucket.
type Pick = (usize, usize);

impl<'a> ListenerRoutes<'a> {
    /// The items of `rate_limits` that make descriptors on this route.
    fn rate_limits(
        &self,
        config: &FilterConfig<'a>,
        route: Option<(usize, usize)>,
    ) -> Vec<&'a YamlNode> {
        let own = items(config.body, "rate_limits");
        let Some((host, route)) =
            route.map(|it| self.parts(it)).filter(|it| own.is_empty() && it.1.is_forwarded)
        else {
            return own.iter().collect();
        };
        let actions = || route.settings.iter().filter_map(|node| node.get("route"));
        let mut all: Vec<_> = actions().flat_map(|action| items(action, "rate_limits")).collect();
        let includes_host = match text(config.body, "vh_rate_limits") {
            _ if actions().any(|action| is_on(action, "include_vh_rate_limits")) => true,
            "INCLUDE" => true,
            "IGNORE" => false,
            _ => all.is_empty(),
        };
        if includes_host {
            all.extend(host.settings.iter().flat_map(|node| items(node, "rate_limits")));
        }
        let stage = |node: &YamlNode| text(node, "stage").parse().unwrap_or(0);
        all.retain(|item| {
            stage(item) == stage(config.body) && text(item, "disable_key").is_empty()
        });
        all
    }

    /// One way for each combination of descriptors that a request can pick.
    pub fn ways(
        &mut self,
        config: &FilterConfig<'a>,
        route: Option<(usize, usize)>,
        stage: u8,
    ) -> Result<Vec<Way>, Remark> {
        let options = self.declarations.options;
        let hops = self.listener.settings.map(|it| number(it, "xff_num_trusted_hops", options));
        let cluster = route.and_then(|it| {
            self.parts(it).1.settings.iter().find_map(|it| it.path(&["route", "cluster"]))
        });
        let trusted_hops = hops.transpose()?.flatten().unwrap_or(0) as usize;
        let context = ActionContext { matchers: self.matchers(), trusted_hops, cluster };
        let mut scope = RequestProbe::constant(Some(String::new()));
        if config.is_per_connection {
            let [id, peer] = ["connection_id", "downstream_remote_address"]
                .map(|it| TextProbe::column(it, &config.body.at));
            scope = id.or(peer);
        }
        let for_all = self.builder.key(scope.clone());
        let mut combinations: Vec<(Vec<Condition>, Vec<Pick>)> = vec![(vec![], vec![])];
        let items = if config.descriptors.is_empty() {
            Vec::new()
        } else {
            self.rate_limits(config, route)
        };
        for item in items {
            let actions = context.actions(item)?;
            let pick = actions.pick(config.descriptors.clone());
            let own_key =
                scope.clone().zip(actions.key()).map(|(scope, key)| Some(scope? + "\n" + &key?));
            let own_key = self.builder.key(own_key);
            let mut longer = Vec::new();
            for (position, entries) in
                config.descriptors.iter().enumerate().filter(|it| actions.may_pick(it.1))
            {
                self.picked.insert(config.buckets[position].0);
                self.spend(combinations.len(), item)?;
                let is_picked = pick.clone().map(move |own| own == Some(position));
                let key = if entries.iter().any(|(_, value)| value.is_empty()) {
                    own_key
                } else {
                    for_all
                };
                for (tests, picks) in &combinations {
                    if picks.iter().any(|&(earlier, _)| earlier == position) {
                        return Err(not_modelled(
                            item,
                            "two items of rate_limits that pick one descriptor",
                        ));
                    }
                    longer.push((
                        [tests, &[is_picked.clone()][..]].concat(),
                        [picks, &[(position, key)][..]].concat(),
                    ));
                }
            }
            // Those with more picks come first, so that each is tried before what it extends.
            longer.append(&mut combinations);
            combinations = longer;
        }
        let way = |(tests, picks): (Vec<Condition>, Vec<Pick>)| Way {
            tests,
            steps: self.steps(config, picks, for_all, stage),
        };
        Ok(combinations.into_iter().map(way).collect())
    }

    fn steps(
        &self,
        config: &FilterConfig,
        mut picks: Vec<Pick>,
        for_all: usize,
        stage: u8,
    ) -> Vec<KeyedStep> {
        let step = |limit: usize, key, usage| KeyedStep {
            step: Step {
                usage,
                status: Some(config.status),
                dry_run: !config.is_enforced,
                stage,
                ..Step::to(limit)
            },
            key,
            words: if usage == 0 {
                self.declarations.limits[limit].name.clone()
            } else {
                String::new()
            },
        };
        picks.sort_by_key(|&(position, _)| OrderedFloat(config.buckets[position].1.per_second()));
        let dynamic = picks.iter().filter(|&&(_, key)| key != for_all && picks.len() > 1);
        let looked_up =
            dynamic.map(|&(position, key)| step(config.buckets[position].0, key, Envoy::LOOK_UP));
        let drawn = picks.iter().map(|&(position, key)| step(config.buckets[position].0, key, 0));
        let default =
            config.default_bucket.filter(|_| picks.is_empty() || config.always_takes_default);
        looked_up.chain(drawn).chain(default.map(|limit| step(limit, for_all, 0))).collect()
    }
}
