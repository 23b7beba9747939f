//! Seeded scenarios that use every feature.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn roll(&mut self, low: u64, high: u64) -> u64 {
        self.0.random_range(low..=high)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn perhaps(&mut self, choices: &[&'static str]) -> &'static str {
        if self.0.random() { self.pick(choices) } else { "" }
    }

    fn group(&mut self, name: u64) -> String {
        let arrivals = self.pick(&[
            "kind = 'script', at = ['0s', '2s', '9s'], count = 4",
            "kind = 'steady', rate = '2/s', stagger = false",
            "kind = 'poisson', rate = '2/s', skew = 1.0",
            "kind = 'on-off', rate = '5/s', on = '2s', off = { kind = 'exponential', mean = '3s' }",
            "kind = 'profile', points = [['0s', '1/s'], ['5s', '4/s']], repeat = true",
            "kind = 'closed', think = '300ms', total = 90",
        ]);
        let options = [
            self.perhaps(&["fan_out = 3", "cost = { kind = 'uniform', min = 1, max = 7 }"]),
            self.perhaps(&[
                "ip = 'nat'",
                "ip = { pool = 3, rotate = 'on-reject' }",
                "account = false",
            ]),
            self.perhaps(&[
                "retry = { attempts = 4, jitter = 'full' }",
                "retry = { attempts = 3, backoff = 'immediate' }",
                "retry = { attempts = 5, pause = true, deadline = '6s' }",
                "retry = { preset = 'openai' }",
            ]),
            self.perhaps(&["obey = ['retry-after']", "obey = ['reset', 'remaining']"]),
            self.perhaps(&["timeout = '400ms'", "pace = { rate = '3/s', burst = 2 }"]),
        ];
        format!(
            "[traffic.g{name}]\nclients = {}\narrivals = {{ {arrivals} }}\n{}\n",
            self.roll(1, 4),
            options.join("\n")
        )
    }

    fn limit(&mut self) -> String {
        let algorithm = self.pick(&[
            "'fixed-window', rate = '6/3s'",
            "'sliding-window', rate = '6/2s'",
            "'sliding-log', rate = '8/4s'",
            "'token-bucket', rate = '3/s', burst = 6",
            "'leaky-bucket', rate = '4/s', queue = 3",
            "'concurrency', max = 3",
            "'quota', total = 150",
            "'nginx', rate = '3/s', burst = 4",
            "'haproxy', rate = '9/2s'",
        ]);
        let key = self.pick(&["'ip'", "'account'", "'global'", "['ip', 'client']"]);
        let extra = self.perhaps(&[
            ", count_rejected = true",
            ", ban = { after = 6, within = '5s', for = '2s' }",
            ", only = { traffic = ['g0'] }",
        ]);
        let extra =
            if algorithm.contains("concurrency") && extra.contains("count") { "" } else { extra };
        format!("{{ algorithm = {algorithm}, key = {key}{extra} }}")
    }

    pub fn scenario(&mut self) -> String {
        let groups: String = (0..self.roll(1, 3)).map(|name| self.group(name)).collect();
        let limits = (0..self.roll(1, 4)).map(|_| self.limit()).collect::<Vec<_>>().join(", ");
        let backend = match self.pick(&[
            "",
            "service = '100ms'",
            "service = '200ms'\nworkers = 2\nqueue = 4\noutages = [['3s', '5s']]",
        ]) {
            _ if limits.contains("concurrency") => "[backend]\nservice = '150ms'".to_owned(),
            "" => String::new(),
            backend => format!("[backend]\n{backend}"),
        };
        let options = [
            self.perhaps(&["charge = 'in-order'"]),
            self.perhaps(&["headers = ['retry-after', 'ietf-10']"]),
            self.perhaps(&[
                "replicas = { count = 3 }",
                "replicas = { count = 2, counters = 'shared', sync = '1s' }",
            ]),
        ];
        format!(
            "duration = '20s'\n{groups}{backend}\n[policy.p]\nlimits = [{limits}]\n{}",
            options.join("\n")
        )
    }
}
