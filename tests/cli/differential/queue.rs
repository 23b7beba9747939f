//! The plain loop's backend queue, as one list that is searched.

use super::setup::Backend;

#[derive(Default)]
pub struct Queue {
    /// Each attempt with its client, the oldest first.
    waiting: Vec<(usize, String)>,
    /// The clients that wait, the next to be served first.
    turns: Vec<String>,
}

impl Queue {
    pub fn push(&mut self, id: usize, client: String) {
        if !self.turns.contains(&client) {
            self.turns.push(client.clone());
        }
        self.waiting.push((id, client));
    }

    pub fn pop(&mut self, backend: Backend) -> Option<usize> {
        let position = match backend.order {
            "lifo" => self.waiting.len().checked_sub(1)?,
            "fair" => self.waiting.iter().position(|(_, client)| *client == self.turns[0])?,
            _ => self.waiting.first().map(|_| 0)?,
        };
        self.turns.rotate_left(1);
        Some(self.remove(position))
    }

    /// The attempt that gets a 503, if the queue is one too long.
    pub fn overflow(&mut self, backend: Backend) -> Option<usize> {
        if self.waiting.len() <= backend.queue {
            return None;
        }
        let share = |position: &usize| match backend.order {
            "fair" => self.waiting_for(&self.waiting[*position].1),
            _ => 0,
        };
        // Of equals, `max_by_key` takes the last, which is the newest.
        (0..self.waiting.len()).max_by_key(share).map(|position| self.remove(position))
    }

    fn waiting_for(&self, client: &str) -> usize {
        self.waiting.iter().filter(|(_, other)| other == client).count()
    }

    fn remove(&mut self, position: usize) -> usize {
        let (id, client) = self.waiting.remove(position);
        if self.waiting_for(&client) == 0 {
            self.turns.retain(|other| *other != client);
        }
        id
    }
}
