//! The middlewares that a request meets, in order, as steps of a route.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::definitions::{Catalogue, Definition};
use super::limit::RateLimit;
use super::source::{client, networks, source};
use crate::import::decision_tree::NodeId;
use crate::import::http_text::is_within;
use crate::import::probe::{Condition, RequestProbe, TextProbe};
use crate::import::routing::{DeclaredLimit, KeyedStep, RouteBuilder, RouteOutcome, zone_name};
use crate::import::{Excerpt, Remark};
use crate::model::Field;
use crate::policy::Step;

const MAX_MIDDLEWARES: usize = 100;

/// Turns lists of middlewares into routes, and keeps what there is to say about them.
pub struct Chains<'a> {
    pub catalogue: &'a Catalogue<'a>,
    pub builder: RouteBuilder,
    /// By the middleware's full name, and how often it came earlier in the same list.
    pub limits: IndexMap<(String, usize), DeclaredLimit>,
    pub traps: IndexSet<Remark>,
    pub left_out: IndexSet<Remark>,
    pub assumptions: IndexSet<String>,
}

/// A list of middlewares with its chains opened out.
#[derive(Default)]
pub struct OpenedList<'a> {
    pub middlewares: Vec<&'a Definition>,
    /// The names that no file defines.
    pub missing: Vec<(String, Excerpt)>,
}

impl<'a> OpenedList<'a> {
    pub fn is_limited(&self) -> bool {
        self.middlewares.iter().any(|middleware| middleware.kind() == "ratelimit")
    }

    /// Adds the middlewares that `owner` lists under `path`.
    pub fn add(
        &mut self,
        catalogue: &'a Catalogue,
        owner: &Definition,
        path: &str,
    ) -> Result<(), Remark> {
        let named = |owner: &Definition, path| -> Vec<_> {
            owner
                .list(path)
                .into_iter()
                .rev()
                .map(|name| (owner.qualify(&name.text), name.at))
                .collect()
        };
        let mut waiting = named(owner, path);
        for _ in 0..MAX_MIDDLEWARES {
            let Some((name, at)) = waiting.pop() else { return Ok(()) };
            match catalogue.middleware(&name) {
                Some(chain) if chain.kind() == "chain" => {
                    waiting.extend(named(chain, "chain.middlewares"))
                }
                Some(middleware) => self.middlewares.push(middleware),
                None if catalogue.options.define.contains_key(&name) => {}
                None => self.missing.push((name, at)),
            }
        }
        let problem =
            format!("with its chains opened out, this has {MAX_MIDDLEWARES} middlewares or more");
        Err(owner.at.remark(problem, "check that no chain names itself"))
    }
}

impl Catalogue<'_> {
    /// A resource with no namespace gets one when it is applied, so any will do for it.
    fn middleware(&self, name: &str) -> Option<&Definition> {
        let in_any_namespace = |(own, _): &(&String, _)| {
            let own = own.strip_prefix("default").filter(|own| own.ends_with("@kubernetescrd"));
            own.is_some_and(|own| name.ends_with(own))
        };
        self.middlewares
            .get(name)
            .or_else(|| Some(self.middlewares.iter().find(in_any_namespace)?.1))
    }
}

impl Chains<'_> {
    /// `router` names the buckets that the list's limits have for these requests.
    pub fn route(&mut self, place: String, router: &TextProbe, list: &OpenedList) -> NodeId {
        let (mut steps, mut exits) = (Vec::new(), Vec::new());
        let last_limit = list.middlewares.iter().rposition(|it| it.kind() == "ratelimit");
        for (position, middleware) in list.middlewares.iter().enumerate() {
            let earlier = &list.middlewares[..position];
            match middleware.kind() {
                "ratelimit" => match self.step(middleware, router, earlier) {
                    Ok(Some(keyed)) => {
                        let step = Step { stage: steps.len() as u8, ..keyed.step };
                        steps.push(KeyedStep { step, ..keyed });
                    }
                    Ok(None) => {}
                    Err(blocker) => return self.builder.blocked(blocker),
                },
                "inflightreq" => {
                    let problem = "`inFlightReq` limits requests in progress, and is not simulated";
                    let cure = "try a `concurrency` policy on its own";
                    self.left_out.insert(middleware.at.remark(problem, cure));
                }
                _ if Some(position) < last_limit => {
                    let outcome = RouteOutcome { steps: steps.clone(), ..RouteOutcome::default() };
                    let stops = self.stops(middleware).unwrap_or_else(RequestProbe::unknown);
                    exits.push((stops, self.builder.end(None, outcome)));
                }
                _ => {}
            }
        }
        for (name, at) in &list.missing {
            self.assumptions
                .insert(format!("{name} is in none of the files, so it is taken not to limit"));
            let problem = format!(
                "no file defines `{name}`, and Traefik drops a router that names a missing middleware"
            );
            let cure = format!(
                "give the folder that defines it, or if it limits nothing, say so with `define.{name} = \"\"`"
            );
            self.traps.insert(at.remark(problem, &cure));
            if ["limit", "rate", "throttl", "chain"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
            {
                self.left_out.insert(
                    at.remark(format!("no file defines `{name}`, which may be a limit"), cure),
                );
            }
        }
        let end = self.builder.end(Some(place), RouteOutcome { steps, ..RouteOutcome::default() });
        self.builder.first_of(&exits, end)
    }

    fn step(
        &mut self,
        middleware: &Definition,
        router: &TextProbe,
        earlier: &[&Definition],
    ) -> Result<Option<KeyedStep>, Remark> {
        let Some(limit) = RateLimit::read(middleware)? else {
            let problem = "`average` is 0 or missing, so this limits nothing";
            self.traps.insert(middleware.at.remark(problem, "give it an `average`"));
            return Ok(None);
        };
        let (mut source, written_key) = source(middleware, self.catalogue.options)?;
        let overwritten = format!("headers.customrequestheaders.{}", written_key.to_lowercase());
        if earlier.iter().any(|other| other.has(&overwritten)) {
            source = RequestProbe::constant(None);
        }
        self.traps.extend(limit.traps().into_iter().chain(source_trap(middleware)));
        if written_key.contains("X-Forwarded-For")
            && middleware.has("ratelimit.sourcecriterion.ipstrategy")
        {
            let line = "in a log that does not show X-Forwarded-For, the logged address is taken to be the client's";
            self.assumptions.insert(line.to_owned());
        }
        let is_shared = middleware.has("ratelimit.redis");
        let router = if is_shared { RequestProbe::constant(None) } else { router.clone() };
        let key = router.zip(source).map(|(router, source)| {
            Some(format!("{}\n{}", router.unwrap_or_default(), source.unwrap_or_default()))
        });
        let repeats = earlier.iter().filter(|other| std::ptr::eq(**other, middleware)).count();
        let name = zone_name(&middleware.name, self.limits.values().map(|limit| &limit.name));
        let entry = self.limits.entry((middleware.qualify(&middleware.name), repeats));
        let position = entry.index();
        let declared = entry.or_insert_with(|| DeclaredLimit {
            name,
            at: middleware.at.clone(),
            written_key,
            description: limit.description(),
            settings: Arc::new(limit),
        });
        let words = declared.name.clone();
        Ok(Some(KeyedStep { step: Step::to(position), key: self.builder.key(key), words }))
    }

    /// The requests that a middleware answers itself, so that no later limit counts them.
    fn stops(&mut self, middleware: &Definition) -> Result<Condition, Remark> {
        let (kind, at) = (middleware.kind(), &middleware.at);
        let statuses: fn(&str) -> bool = match kind {
            "ipallowlist" | "ipwhitelist" => {
                let allowed = networks(middleware, &format!("{kind}.sourcerange"))?;
                let (client, _) =
                    client(middleware, &format!("{kind}.ipstrategy"), self.catalogue.options)?;
                return Ok(client.is(move |ip| is_within(&allowed, ip)).negated());
            }
            "headers"
                if middleware.settings.iter().any(|(path, _)| path.contains(".accesscontrol")) =>
            {
                let is_preflight =
                    TextProbe::field(Field::Method, at).optional().is(|it| it == "OPTIONS");
                return Ok(Condition::all(vec![
                    is_preflight,
                    answered_by_traefik(at, |it| it == "200"),
                ]));
            }
            "basicauth" | "digestauth" => |status| status == "401",
            "redirectscheme" | "redirectregex" => |status| status.starts_with('3'),
            "forwardauth" | "plugin" => |status| status != "429" && status.starts_with(['3', '4']),
            _ => return Ok(RequestProbe::constant(false)),
        };
        let name = &middleware.name;
        self.assumptions.insert(format!(
            "{name} is taken to pass each request on, unless Traefik's log shows that it answered"
        ));
        Ok(answered_by_traefik(at, statuses))
    }
}

/// Traefik's JSON log has an `OriginStatus` of 0 for a request that reached no service.
fn answered_by_traefik(at: &Excerpt, statuses: fn(&str) -> bool) -> Condition {
    let status = TextProbe::field(Field::Status, at).optional().is(statuses);
    Condition::all(vec![TextProbe::column("OriginStatus", at).is(|it| it == "0"), status])
}

fn source_trap(middleware: &Definition) -> Option<Remark> {
    let get = |name: &str| middleware.get(&format!("ratelimit.sourcecriterion.{name}"));
    let (setting, problem, cure) = if let Some(name) = get("requestheadername") {
        (
            name,
            "all requests without this header share one bucket, and a client chooses its own value",
            "limit by address as well",
        )
    } else if let Some(depth) = get("ipstrategy.depth").filter(|depth| depth.text != "0") {
        (
            depth,
            "all requests with too few addresses in X-Forwarded-For share one bucket",
            "check that a trusted proxy in front always adds them",
        )
    } else {
        (
            get("ipstrategy.excludedips")?,
            "`excludedIPs` exempts nobody, and only skips those addresses in X-Forwarded-For",
            "exempt clients with a router of their own that matches `ClientIP`",
        )
    };
    Some(setting.at.remark(problem, cure))
}
