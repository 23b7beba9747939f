//! Tells an observer of every attempt, whole and in the order decided.

use std::collections::VecDeque;

use crate::model::{Attempt, Instant, Verdict};
use crate::policy::{ReplicaId, Reply};

/// Runs repeat exactly, so whatever is dear to know comes from running again with one of these.
pub type Observer<'a> = dyn FnMut(&Record) + 'a;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub time: Instant,
    pub attempt: Attempt,
    pub verdict: Verdict,
    pub reply: Reply,
    pub replica: ReplicaId,
    /// `None` for a rejection.
    pub ending: Option<Ending>,
}

/// What became of an accepted attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub answered: Instant,
    pub unavailable: bool,
    pub timed_out: bool,
}

impl Record {
    /// `None` if the client gave up before it came.
    pub fn status(&self) -> Option<u16> {
        match self.ending {
            None => self.reply.status,
            Some(Ending { timed_out: true, .. }) => None,
            Some(Ending { unavailable: true, .. }) => Some(503),
            Some(_) => Some(200),
        }
    }

    fn is_whole(&self) -> bool {
        self.ending.is_some() || self.reply.status.is_some()
    }
}

#[derive(Clone, Copy, Default)]
pub struct RecordId(u64);

pub struct Recorder<'a> {
    observer: &'a mut Observer<'a>,
    /// From the oldest attempt that a limit still delays.
    untold: VecDeque<Record>,
    told: u64,
}

impl<'a> Recorder<'a> {
    pub fn new(observer: &'a mut Observer<'a>) -> Self {
        Self { observer, untold: VecDeque::new(), told: 0 }
    }

    pub fn decided(&mut self, record: Record) -> RecordId {
        let id = RecordId(self.told + self.untold.len() as u64);
        self.untold.push_back(record);
        self.tell();
        id
    }

    pub fn ended(&mut self, id: RecordId, ending: Ending) {
        self.untold[(id.0 - self.told) as usize].ending = Some(ending);
        self.tell();
    }

    pub fn untold(&self) -> usize {
        self.untold.len()
    }

    fn tell(&mut self) {
        while let Some(record) = self.untold.pop_front_if(|record| record.is_whole()) {
            (self.observer)(&record);
            self.told += 1;
        }
    }
}
