//! A random scenario, both as numbers for the plain loop and as TOML for the engine.

mod client;

use ratesim::{Call, Scenario};

use self::client::Client;
use super::MS;
use crate::random::Dice;

/// Times are in nanoseconds.
#[derive(Debug)]
pub struct Setup {
    traffic: Vec<String>,
    /// The policy with its backend, and then each tier.
    pub hops: Vec<Hop>,
}

/// A service, and how its clients behave.
#[derive(Debug)]
pub struct Hop {
    pub client: Client,
    pub policy: Policy,
    pub backend: Option<Backend>,
}

/// The named cost of a request from this client, which its group decides.
pub fn tokens(client: &str) -> u64 {
    3 + 4 * client[1..2].parse::<u64>().unwrap()
}

#[derive(Debug)]
pub struct Policy {
    /// The first is a bucket, and has the ban.
    pub limits: Vec<Limit>,
    /// `after`, `within` and `for`.
    pub ban: Option<(usize, u64, u64)>,
    pub ban_extends: bool,
    /// From each time on, how many replicas there are.
    pub replicas: Vec<(u64, usize)>,
    /// The start and end of an outage of the store, and whether it fails closed.
    pub store: Option<(u64, u64, bool)>,
    /// With it the replicas share their counters.
    pub sync: Option<u64>,
}

/// A bucket counts for each client, and the others for everyone.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Bucket {
        interval: u64,
        burst: u64,
    },
    Window {
        per_second: u64,
    },
    Leaky {
        interval: u64,
        queue: u64,
    },
    Slots {
        max: u64,
    },
    /// A fixed window of tokens.
    Tokens {
        per_second: u64,
        reserve: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Backend {
    pub service: u64,
    pub workers: u64,
    pub queue: usize,
    pub order: &'static str,
    pub per_token: u64,
    /// Whether `error_rate` is 100%. The plain loop cannot repeat random draws.
    pub fails: bool,
}

/// One of two or three times.
fn perhaps<T>(dice: &mut Dice, make: impl FnOnce(&mut Dice) -> T) -> Option<T> {
    (dice.roll(1, 5) <= 2).then(|| make(dice))
}

fn line<T>(setting: Option<T>, write: impl Fn(T) -> String) -> String {
    setting.map_or(String::new(), write)
}

impl Policy {
    fn new(dice: &mut Dice, has_backend: bool) -> Self {
        let interval = dice.pick(&[100, 250, 1_000]) * MS;
        let replicas = dice.pick(&[1, 1, 2, 3]);
        let sync =
            if replicas > 1 { dice.pick(&[None, Some(50 * MS), Some(700 * MS)]) } else { None };
        let limits = [
            Some(Limit::Bucket { interval, burst: dice.roll(1, 4) }),
            perhaps(dice, |dice| Limit::Window { per_second: dice.pick(&[10, 150]) }),
            perhaps(dice, |dice| Limit::Leaky {
                interval: dice.pick(&[10, 50]) * MS,
                queue: dice.roll(0, 12),
            }),
            perhaps(dice, |dice| Limit::Slots { max: dice.roll(1, 8) }).filter(|_| has_backend),
            perhaps(dice, |dice| Limit::Tokens {
                per_second: dice.pick(&[40, 400]),
                reserve: if sync.is_none() { dice.pick(&[None, Some(0), Some(20)]) } else { None },
            }),
        ];
        Self {
            limits: limits.into_iter().flatten().collect(),
            ban: perhaps(dice, |dice| {
                (dice.pick(&[2, 5]), 1_000 * MS, dice.pick(&[300, 2_000]) * MS)
            }),
            ban_extends: dice.roll(1, 2) == 1,
            replicas: match perhaps(dice, |dice| dice.pick(&[1, 2, 4])) {
                Some(between) => vec![(0, replicas), (1_500 * MS, between), (1_600 * MS, 3)],
                None => vec![(0, replicas)],
            },
            store: dice
                .pick(&[None, None, Some(false), Some(true)])
                .map(|rejects| (2_000 * MS, 2_500 * MS, rejects)),
            sync,
        }
    }

    fn limits(&self) -> String {
        let ban = line(self.ban, |(after, within, length)| {
            format!(
                ", ban = {{ after = {after}, within = '{within}ns', for = '{length}ns', extend = {} }}",
                self.ban_extends
            )
        });
        let limits = self.limits.iter().map(|limit| match limit {
            Limit::Bucket { interval, burst } => {
                format!("'gcra', rate = '1/{interval}ns', burst = {burst}, key = 'client'{ban}")
            }
            Limit::Window { per_second } => {
                format!("'fixed-window', rate = '{per_second}/s', key = 'global'")
            }
            Limit::Leaky { interval, queue } => {
                format!("'leaky-bucket', rate = '1/{interval}ns', queue = {queue}, key = 'global'")
            }
            Limit::Slots { max } => format!("'concurrency', max = {max}, key = 'global'"),
            Limit::Tokens { per_second, reserve } => {
                let reserve = line(*reserve, |reserve| format!(", reserve = {reserve}"));
                format!("'fixed-window', rate = '{per_second}/s', key = 'global', counts = 'tokens'{reserve}")
            }
        });
        let limits: Vec<_> = limits.map(|limit| format!("{{ algorithm = {limit} }}")).collect();
        format!("limits = [{}]", limits.join(", "))
    }

    fn toml(&self) -> String {
        let shared = line(self.sync, |sync| format!(", counters = 'shared', sync = '{sync}ns'"));
        let counts = self.replicas.iter().map(|(time, count)| format!("['{time}ns', {count}],"));
        let store = line(self.store, |(from, to, rejects)| {
            let on_failure = if rejects { "reject" } else { "allow" };
            format!(
                "store = {{ outages = [['{from}ns', '{to}ns']], on_failure = '{on_failure}' }}\n"
            )
        });
        format!(
            "{store}{}\nheaders = ['retry-after', 'x-ratelimit-delta']\n\
             replicas = {{ count = [{}], routing = 'round-robin'{shared} }}\n",
            self.limits(),
            counts.collect::<String>()
        )
    }
}

impl Backend {
    fn new(dice: &mut Dice) -> Self {
        Self {
            service: dice.pick(&[10, 50, 200]) * MS,
            workers: dice.roll(1, 6),
            queue: dice.roll(0, 30) as usize,
            order: dice.pick(&["fifo", "fifo", "lifo", "fair"]),
            per_token: dice.pick(&[0, 5]) * MS,
            fails: dice.roll(1, 8) == 1,
        }
    }

    fn settings(&self) -> String {
        let Self { service, workers, queue, order, per_token, fails } = self;
        format!(
            "service = '{service}ns'\nworkers = {workers}\nqueue = {queue}\norder = '{order}'\n\
             per_cost = {{ tokens = '{per_token}ns' }}\nerror_rate = {}\n",
            u8::from(*fails)
        )
    }
}

impl Setup {
    pub fn new(dice: &mut Dice) -> Self {
        let group = |dice: &mut Dice| {
            let kind = dice.pick(&["'poisson'", "'steady'", "'steady', stagger = false"]);
            let (clients, rate, fan_out) =
                (dice.pick(&[1, 4, 20, 50]), dice.pick(&[1, 2, 5]), dice.roll(1, 2));
            format!(
                "clients = {clients}\nfan_out = {fan_out}\narrivals = {{ kind = {kind}, rate = '{rate}/s' }}"
            )
        };
        let backends = dice.pick(&[0, 0, 1, 1, 1, 2, 3]);
        let hop = |dice: &mut Dice| Hop {
            client: Client::new(dice),
            policy: Policy::new(dice, backends > 0),
            backend: (backends > 0).then(|| Backend::new(dice)),
        };
        Self {
            traffic: (0..dice.roll(1, 3)).map(|_| group(dice)).collect(),
            hops: (0..backends.max(1)).map(|_| hop(dice)).collect(),
        }
    }

    fn with_traffic(&self, behaviour: &str, rest: &str) -> Scenario {
        let groups = self.traffic.iter().enumerate();
        let groups = groups.map(|(name, group)| {
            let tokens = tokens(&format!("g{name}"));
            format!("[traffic.g{name}]\n{group}\ncosts = {{ tokens = {tokens} }}\n{behaviour}\n")
        });
        Scenario::from_toml(&format!("duration = '4s'\n{}{rest}", groups.collect::<String>()))
            .unwrap()
    }

    pub fn scenario(&self) -> Scenario {
        let mut text = format!("[policy.p]\n{}", self.hops[0].policy.toml());
        for (depth, hop) in self.hops.iter().enumerate() {
            let Some(backend) = hop.backend else { continue };
            text += &match depth {
                0 => "[backend]\n".to_owned(),
                _ => format!("[tier.t{depth}]\n{}", hop.policy.toml()),
            };
            text += &backend.settings();
            text += &line(self.hops.get(depth + 1), |next| {
                format!(
                    "calls = {{ to = 't{}', {} }}\n",
                    depth + 1,
                    next.client.settings().join(", ")
                )
            });
        }
        self.with_traffic(&self.hops[0].client.settings().join("\n"), &text)
    }

    /// Each new request's time and client, in the manual's order, whatever order they came in.
    pub fn arrivals(&self) -> Vec<(u64, String)> {
        let unlimited = self.with_traffic(
            "",
            "[policy.p]\nlimits = [{ algorithm = 'quota', total = 1000000, key = 'client' }]",
        );
        let mut arrivals = Vec::new();
        let note = |call: &Call| {
            arrivals.push((call.elapsed.as_nanos() as u64, call.keys[0].clone()));
            true
        };
        assert_eq!(unlimited.first_difference("p", note).unwrap(), None);
        let place = |name: &str| {
            name[1..].split('-').map(|number| number.parse::<u32>().unwrap()).collect::<Vec<_>>()
        };
        arrivals.sort_by_cached_key(|(time, name)| (*time, place(name)));
        arrivals
    }
}
