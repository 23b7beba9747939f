//! The engine against a plain loop around a binary heap, written from the manual's rules.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use ratesim::{Call, Metric, Scenario};

use crate::random::Dice;

const MS: u64 = 1_000_000;

/// Times are in nanoseconds.
#[derive(Debug)]
struct Setup {
    traffic: Vec<String>,
    attempts: u64,
    base: u64,
    timeout: Option<u64>,
    /// A bucket for each client: the time for one token, and the burst.
    bucket: (u64, u64),
    /// Of one fixed window of a second for everyone.
    window: Option<u64>,
    /// The service time, the workers and the queue.
    backend: Option<(u64, u64, u64)>,
}

/// The time, the client, and whether it was accepted.
type Decision = (u64, String, bool);

impl Setup {
    fn new(dice: &mut Dice) -> Self {
        let group = |dice: &mut Dice| {
            let kind = dice.pick(&["'poisson'", "'steady'", "'steady', stagger = false"]);
            let (clients, rate, fan_out) =
                (dice.pick(&[1, 4, 20, 100]), dice.pick(&[1, 2, 5]), dice.roll(1, 2));
            format!(
                "clients = {clients}\nfan_out = {fan_out}\narrivals = {{ kind = {kind}, rate = '{rate}/s' }}"
            )
        };
        let backend = (dice.pick(&[10, 50, 200]) * MS, dice.roll(1, 6), dice.roll(0, 30));
        Self {
            traffic: (0..dice.roll(1, 5)).map(|_| group(dice)).collect(),
            attempts: dice.roll(1, 5),
            base: dice.pick(&[0, 1, 50, 200, 1_000, 70_000]) * MS,
            timeout: dice.pick(&[None, Some(50 * MS), Some(400 * MS)]),
            bucket: (dice.pick(&[100, 250, 1_000]) * MS, dice.roll(1, 4)),
            window: dice.pick(&[None, Some(10), Some(150)]),
            backend: dice.pick(&[None, Some(backend)]),
        }
    }

    fn toml(&self, conduct: &str, rest: &str) -> Scenario {
        let groups = self
            .traffic
            .iter()
            .enumerate()
            .map(|(name, group)| format!("[traffic.g{name}]\n{group}\n{conduct}\n"));
        Scenario::from_toml(&format!("duration = '6s'\n{}{rest}", groups.collect::<String>()))
            .unwrap()
    }

    fn scenario(&self) -> Scenario {
        let timeout =
            self.timeout.map_or(String::new(), |timeout| format!("timeout = '{timeout}ns'"));
        let window = self.window.map_or(String::new(), |count| {
            format!("{{ algorithm = 'fixed-window', rate = '{count}/s', key = 'global' }}")
        });
        let backend = self.backend.map_or(String::new(), |(service, workers, queue)| {
            format!("[backend]\nservice = '{service}ns'\nworkers = {workers}\nqueue = {queue}")
        });
        let (interval, burst) = self.bucket;
        self.toml(
            &format!("retry = {{ attempts = {}, base = '{}ns' }}\n{timeout}", self.attempts, self.base),
            &format!("[policy.p]\nlimits = [{{ algorithm = 'gcra', rate = '1/{interval}ns', burst = {burst}, key = 'client' }}, {window}]\n{backend}"),
        )
    }

    /// In the manual's order, whatever order they were reported in.
    fn arrivals(&self) -> Vec<(u64, String)> {
        let unlimited = self.toml(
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

/// In the order for ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Completion,
    Timeout,
    Retry,
    New,
}

#[derive(Clone)]
struct Try {
    client: String,
    number: u64,
    is_settled: bool,
}

#[derive(Default)]
struct Plain {
    /// Ties of one kind go by when the attempt was made.
    heap: BinaryHeap<Reverse<(u64, Kind, usize)>>,
    tries: Vec<Try>,
    full_at: BTreeMap<String, u64>,
    used: BTreeMap<u64, u64>,
    busy: u64,
    queue: VecDeque<usize>,
    decisions: Vec<Decision>,
    counts: BTreeMap<Metric, u64>,
}

impl Plain {
    fn run(setup: &Setup) -> Self {
        let mut plain = Self::default();
        for (time, client) in setup.arrivals() {
            plain.schedule(time, Kind::New, client, 1);
        }
        while let Some(Reverse((now, kind, id))) = plain.heap.pop() {
            match kind {
                Kind::New | Kind::Retry => plain.send(setup, now, plain.tries[id].clone()),
                Kind::Timeout if plain.settle(id, Metric::TimedOut) => {
                    plain.set_back(setup, now, id)
                }
                Kind::Timeout => {}
                Kind::Completion => {
                    plain.settle(id, Metric::Succeeded);
                    plain.busy -= 1;
                    plain.serve_next(setup, now);
                }
            }
        }
        plain
    }

    fn schedule(&mut self, time: u64, kind: Kind, client: String, number: u64) {
        self.heap.push(Reverse((time, kind, self.tries.len())));
        self.tries.push(Try { client, number, is_settled: false });
    }

    fn settle(&mut self, id: usize, outcome: Metric) -> bool {
        let is_first = !std::mem::replace(&mut self.tries[id].is_settled, true);
        *self.counts.entry(outcome).or_default() += u64::from(is_first);
        is_first
    }

    fn admits(&mut self, setup: &Setup, now: u64, client: &str) -> bool {
        let (interval, burst) = setup.bucket;
        let full_at = self.full_at.entry(client.to_owned()).or_default();
        let used = self.used.entry(now / (1_000 * MS)).or_default();
        let fits = *full_at <= now + (burst - 1) * interval
            && setup.window.is_none_or(|count| *used < count);
        if fits {
            (*full_at, *used) = (now.max(*full_at) + interval, *used + 1);
        }
        fits
    }

    fn send(&mut self, setup: &Setup, now: u64, attempt: Try) {
        let (id, is_accepted) = (self.tries.len(), self.admits(setup, now, &attempt.client));
        self.decisions.push((now, attempt.client.clone(), is_accepted));
        self.tries.push(attempt);
        let outcome = match setup.backend {
            _ if !is_accepted => Metric::Rejected,
            None => Metric::Succeeded,
            Some((_, workers, queue)) if self.busy + self.queue.len() as u64 >= workers + queue => {
                Metric::Unavailable
            }
            Some(_) => {
                self.queue.push_back(id);
                self.heap.extend(
                    setup.timeout.map(|timeout| Reverse((now + timeout, Kind::Timeout, id))),
                );
                return self.serve_next(setup, now);
            }
        };
        self.settle(id, outcome.clone());
        if outcome != Metric::Succeeded {
            self.set_back(setup, now, id);
        }
    }

    fn serve_next(&mut self, setup: &Setup, now: u64) {
        let (service, workers, _) = setup.backend.unwrap();
        if let Some(id) = self.queue.pop_front_if(|_| self.busy < workers) {
            self.busy += 1;
            self.heap.push(Reverse((now + service, Kind::Completion, id)));
        }
    }

    fn set_back(&mut self, setup: &Setup, now: u64, id: usize) {
        let Try { client, number, .. } = self.tries[id].clone();
        if number < setup.attempts {
            self.schedule(now + (setup.base << (number - 1)), Kind::Retry, client, number + 1);
        } else {
            *self.counts.entry(Metric::Failed).or_default() += 1;
        }
    }
}

#[test]
fn the_engine_decides_as_a_plain_loop_does() {
    for seed in 0..80 {
        let setup = Setup::new(&mut Dice::new(seed));
        let (plain, scenario) = (Plain::run(&setup), setup.scenario());
        let mut decisions = plain.decisions.iter();
        let follow = |call: &Call| {
            let (time, client, is_accepted) = decisions.next().unwrap();
            assert_eq!(
                (call.elapsed.as_nanos() as u64, &call.keys[0]),
                (*time, client),
                "{setup:?}"
            );
            *is_accepted
        };
        assert_eq!(scenario.first_difference("p", follow).unwrap(), None, "{setup:?}");
        assert_eq!(decisions.next(), None, "{setup:?}");
        // A run that nobody watches takes shortcuts.
        let results = scenario.run().unwrap();
        for metric in [
            Metric::Succeeded,
            Metric::Failed,
            Metric::Rejected,
            Metric::Unavailable,
            Metric::TimedOut,
        ] {
            let expected = plain.counts.get(&metric).copied().unwrap_or(0) as f64;
            assert_eq!(
                results.rows()[0].value(&metric).unwrap_or(0.0),
                expected,
                "{metric} {setup:?}"
            );
        }
    }
}
