//! A queue that takes waiting clients in turn.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use crate::model::{ClientId, GroupId};

type Client = (GroupId, ClientId);

/// One first-come queue for each client, served round robin.
pub struct FairQueue<T> {
    /// Each item has its number in the order of arrival. No client here has an empty queue.
    waiting: FxHashMap<Client, VecDeque<(u64, T)>>,
    /// The clients that wait, with the next to be served first.
    turns: VecDeque<Client>,
    /// Clients with two or more items, by how many, and then by the number of their newest.
    by_length: BTreeSet<(usize, u64, Client)>,
    arrived: u64,
    len: usize,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        let (waiting, turns, by_length) = Default::default();
        Self { waiting, turns, by_length, arrived: 0, len: 0 }
    }
}

impl<T> FairQueue<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, client: Client, item: T) {
        self.arrived += 1;
        self.len += 1;
        let number = self.arrived;
        if self.change(client, |items| items.push_back((number, item))).1 == 1 {
            self.turns.push_back(client);
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        let client = self.turns.pop_front()?;
        let (first, left) = self.change(client, VecDeque::pop_front);
        if left > 0 {
            self.turns.push_back(client);
        }
        self.len -= 1;
        first.map(|(_, item)| item)
    }

    /// Adds an item in place of the newest of the client with most waiting, and gives that one.
    /// The newcomer counts too, and loses a tie: then it is not added.
    pub fn displace(&mut self, client: Client, item: T) -> Option<T> {
        let &(most, _, greediest) = self.by_length.last()?;
        if self.waiting.get(&client).map_or(0, VecDeque::len) + 1 >= most {
            return None;
        }
        self.push(client, item);
        self.len -= 1;
        self.change(greediest, VecDeque::pop_back).0.map(|(_, item)| item)
    }

    /// Changes one client's queue, and also gives its new length.
    fn change<R>(
        &mut self,
        client: Client,
        change: impl FnOnce(&mut VecDeque<(u64, T)>) -> R,
    ) -> (R, usize) {
        let rank = |items: &VecDeque<(u64, T)>| {
            (items.len() > 1).then(|| (items.len(), items[items.len() - 1].0, client))
        };
        let items = self.waiting.entry(client).or_default();
        if let Some(rank) = rank(items) {
            self.by_length.remove(&rank);
        }
        let (result, length) = (change(items), items.len());
        self.by_length.extend(rank(items));
        if length == 0 {
            self.waiting.remove(&client);
        }
        (result, length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An item is its client's letter and a number.
    fn client(item: &str) -> Client {
        (GroupId(0), ClientId(item.as_bytes()[0].into()))
    }

    fn queue_of(items: &[&'static str]) -> FairQueue<&'static str> {
        let mut queue = FairQueue::default();
        items.iter().for_each(|item| queue.push(client(item), *item));
        queue
    }

    #[test]
    fn clients_are_served_in_turn() {
        let mut queue = queue_of(&["a1", "a2", "a3", "b1", "c1", "b2"]);
        let served: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
        assert_eq!(served, ["a1", "b1", "c1", "a2", "b2", "a3"]);
        assert_eq!(queue.len(), 0);
    }

    #[test]
    fn the_newest_of_the_client_with_most_makes_room() {
        let mut queue = queue_of(&["a1", "b1", "a2", "b2", "b3", "a3"]);
        let displaced = ["a4", "c1", "c2", "c3"].map(|item| queue.displace(client(item), item));
        assert_eq!(displaced, [None, Some("a3"), Some("b3"), None]);
        assert_eq!(queue.len(), 6);
    }
}
