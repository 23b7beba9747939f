//! Attempts and rejections for each client of one group.

use crate::model::{ClientId, GroupId};

/// A client that was rejected at least once, with its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RejectedClient {
    pub group: GroupId,
    pub client: ClientId,
    pub attempts: u64,
    pub rejected: u64,
}

const ATTEMPTS: usize = 0;
const REJECTED: usize = 1;

/// How many attempts each client of a group has made, and how many were rejected. Its methods are
/// inlined for the `token-bucket` benchmark.
pub struct ClientCounts {
    /// The low bytes, so that a million clients stay in the cache.
    low: Vec<[u8; 2]>,
    /// Empty until a count outgrows its byte.
    high: Vec<[u64; 2]>,
}

impl ClientCounts {
    pub fn new(clients: u32) -> Self {
        Self { low: vec![[0; 2]; clients as usize], high: Vec::new() }
    }

    #[inline(always)]
    pub fn attempted(&mut self, client: ClientId) {
        self.count(client, ATTEMPTS);
    }

    /// Says whether this is the client's first rejection.
    #[inline(always)]
    pub fn rejected(&mut self, client: ClientId) -> bool {
        self.count(client, REJECTED) == 1
            && self.high.get(client.index()).is_none_or(|high| high[REJECTED] == 0)
    }

    pub fn was_rejected(&self, client: ClientId) -> bool {
        self.low[client.index()][REJECTED] > 0
            || self.high.get(client.index()).is_some_and(|high| high[REJECTED] > 0)
    }

    #[inline(always)]
    fn count(&mut self, client: ClientId, which: usize) -> u8 {
        let low = &mut self.low[client.index()][which];
        *low = low.wrapping_add(1);
        let low = *low;
        if low == 0 {
            self.carry(client, which);
        }
        low
    }

    #[cold]
    fn carry(&mut self, client: ClientId, which: usize) {
        self.high.resize(self.low.len(), [0; 2]);
        self.high[client.index()][which] += 1 << u8::BITS;
    }

    #[inline(always)]
    pub fn prefetch(&self, client: ClientId) {
        prefetch_index::prefetch_index(&self.low, client.index());
    }

    /// Each client that sent anything, with its attempts and rejections.
    pub fn senders(&self) -> impl Iterator<Item = (ClientId, u64, u64)> {
        let counts = (0..).map(ClientId).zip(&self.low).map(|(client, low)| {
            let high = self.high.get(client.index()).copied().unwrap_or_default();
            (
                client,
                high[ATTEMPTS] + u64::from(low[ATTEMPTS]),
                high[REJECTED] + u64::from(low[REJECTED]),
            )
        });
        counts.filter(|(_, attempts, _)| *attempts > 0)
    }
}
