//! Decisions in order of key and then of time, with the running totals that loads are read from.

use std::cmp::Reverse;
use std::ops::Range;

/// Unix time, or a length of time, in nanoseconds. It is signed, since jitter goes both ways.
pub type Nanos = i64;

/// Before any request, and far from overflow.
pub const LONG_AGO: Nanos = Nanos::MIN / 2;

/// One request that a limiter decided.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub time: Nanos,
    /// How long it took to be answered; zero if that is unknown.
    pub duration: Nanos,
    pub cost: u32,
    pub accepted: bool,
    pub delayed: bool,
}

/// The observations of each key, one key after another.
pub struct Series {
    pub rows: Vec<Observation>,
    pub keys: Vec<Range<usize>>,
    /// The cost before each row: of accepted requests, and of all.
    totals: [Vec<u64>; 2],
}

/// A series whose timestamps may be off, against each other, by as much as `jitter`.
pub struct Jittered<'a> {
    pub series: &'a Series,
    pub jitter: Nanos,
    /// How much neighbours that came in another order could change each row's load in favour of
    /// its decision: if only accepted requests are charged, and if all are.
    reordered: [Vec<i32>; 2],
}

const SAMPLE_ROWS: Range<usize> = 3_000..40_000;
const SAMPLE_REOPENINGS: usize = 24;

impl Series {
    /// The observations come in order of time, each with the number of its key.
    pub fn new(observations: impl Iterator<Item = (u64, Observation)>) -> Self {
        let mut keyed: Vec<_> = observations.collect();
        keyed.sort_by_key(|(key, _)| *key);
        let runs = keyed.chunk_by(|a, b| a.0 == b.0);
        Self::of_keys(runs.map(|run| run.iter().map(|(_, row)| *row)))
    }

    fn of_keys(each: impl Iterator<Item = impl Iterator<Item = Observation>>) -> Self {
        let (mut rows, mut keys) = (Vec::new(), Vec::new());
        for key in each {
            let start = rows.len();
            rows.extend(key);
            keys.push(start..rows.len());
        }
        let totals = [false, true].map(|counts_rejected| {
            let running = rows.iter().scan(0, |total, row| {
                *total += u64::from(row.cost) * u64::from(row.accepted || counts_rejected);
                Some(*total)
            });
            [0].into_iter().chain(running).collect()
        });
        Self { rows, keys, totals }
    }

    pub fn totals(&self, counts_rejected: bool) -> &[u64] {
        &self.totals[usize::from(counts_rejected)]
    }

    pub fn has_costs(&self) -> bool {
        self.rows.iter().any(|row| row.cost != 1)
    }

    /// How often the rarer decision was made. A constant answer would be wrong that often.
    pub fn rarer_decisions(&self) -> usize {
        let accepted = self.rows.iter().filter(|row| row.accepted).count();
        accepted.min(self.rows.len() - accepted)
    }

    /// The longest time from one key's first request to its last.
    pub fn span(&self) -> Nanos {
        let span = |key: &Range<usize>| self.rows[key.end - 1].time - self.rows[key.start].time;
        self.keys.iter().map(span).max().unwrap_or(0)
    }

    /// The rows at which a key was accepted just after a rejection.
    pub fn reopenings(&self, key: &Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        (key.start + 1..key.end)
            .filter(|&row| self.rows[row].accepted && !self.rows[row - 1].accepted)
    }

    /// Whether it is searched by way of a sample.
    pub fn is_large(&self) -> bool {
        self.rows.len() > 2 * SAMPLE_ROWS.start
    }

    /// The part that says most about the limit; `None` if the whole is small enough to search.
    pub fn sample(&self) -> Option<Self> {
        if !self.is_large() {
            return None;
        }
        let mut keys = self.keys.clone();
        keys.sort_by_cached_key(|key| {
            let is_limited = self.rows[key.clone()].iter().any(|row| !row.accepted);
            Reverse((self.reopenings(key).count(), is_limited, key.len()))
        });
        let (mut parts, mut rows, mut reopenings) = (Vec::new(), 0, 0);
        for key in keys {
            let start = self.quiet_start(&key);
            let mut end = start;
            let is_enough = |rows, reopenings| {
                rows >= SAMPLE_ROWS.end
                    || rows >= SAMPLE_ROWS.start && reopenings >= SAMPLE_REOPENINGS
            };
            while end < key.end && !is_enough(rows, reopenings) {
                reopenings += usize::from(
                    end > start && self.rows[end].accepted && !self.rows[end - 1].accepted,
                );
                (end, rows) = (end + 1, rows + 1);
            }
            if end == start {
                break;
            }
            parts.push(start..end);
        }
        Some(Self::of_keys(parts.into_iter().map(|part| self.rows[part].iter().copied())))
    }

    /// The key's first row or, if its first rejection comes very late, the end of the longest
    /// pause not long before that.
    fn quiet_start(&self, key: &Range<usize>) -> usize {
        let rejected = key.clone().find(|&row| !self.rows[row].accepted).unwrap_or(key.start);
        let reach = SAMPLE_ROWS.end / 2;
        if rejected - key.start <= reach {
            return key.start;
        }
        let pause = |row: &usize| self.rows[*row].time - self.rows[row - 1].time;
        (rejected - reach..rejected - reach / 4).max_by_key(pause).unwrap_or(key.start)
    }

    /// The same requests, with each key's decisions dealt out among them at random.
    pub fn shuffled(&self) -> Self {
        use rand::seq::SliceRandom;
        let mut stream = crate::model::Seed(0).stream();
        Self::of_keys(self.keys.iter().map(|key| {
            let rows = &self.rows[key.clone()];
            let mut decisions: Vec<_> = rows.iter().map(|row| row.accepted).collect();
            decisions.shuffle(&mut stream);
            rows.iter().zip(decisions).map(|(row, accepted)| Observation { accepted, ..*row })
        }))
    }

    pub fn jittered(&self, jitter: Nanos) -> Jittered<'_> {
        let mut reordered = [Vec::new(), Vec::new()];
        let [accepted, all] = &self.totals;
        for key in self.keys.iter().filter(|_| jitter > 0) {
            let (mut behind, mut ahead) = (key.start, key.start);
            for row in key.clone() {
                let time = self.rows[row].time;
                while self.rows[behind].time < time - jitter {
                    behind += 1;
                }
                while ahead < key.end && self.rows[ahead].time <= time + jitter {
                    ahead += 1;
                }
                let between = |totals: &[u64], from: usize, to: usize| {
                    i32::try_from(totals[to] - totals[from]).unwrap_or(i32::MAX)
                };
                let changes = if self.rows[row].accepted {
                    [0, between(accepted, behind, row) - between(all, behind, row)]
                } else {
                    [between(accepted, row + 1, ahead), between(all, row + 1, ahead)]
                };
                reordered[0].push(changes[0]);
                reordered[1].push(changes[1]);
            }
        }
        Jittered { series: self, jitter, reordered }
    }
}

impl Jittered<'_> {
    /// Empty if there is no jitter.
    pub fn reordered(&self, counts_rejected: bool) -> &[i32] {
        &self.reordered[usize::from(counts_rejected)]
    }
}
