//! Tells an observer of every attempt, whole and in the order decided.

use std::collections::VecDeque;

use crate::model::{Attempt, Instant, Verdict};
use crate::policy::{ReplicaId, Reply};

/// A function that is shown every attempt. Runs repeat exactly, so details that are expensive to
/// keep come from running again with one.
pub type Observer<'a> = dyn FnMut(&Record) + 'a;

/// One attempt, from its decision to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// When it reached the limits.
    pub time: Instant,
    /// When `reply` was made. That is later than `time` for a rejection that follows a delay.
    pub replied: Instant,
    /// For a call, the position in `Policy::tiers` of the tier that was called.
    pub tier: Option<usize>,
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
    /// When it gave back what it held. If it held nothing, this may be when it timed out.
    pub released: Instant,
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

/// A record's position among all those of a run.
#[derive(Clone, Copy, Default)]
pub struct RecordId(u64);

/// Keeps records until their attempts have ended, so that the observer gets them whole and in order.
pub struct Recorder<'a> {
    observer: &'a mut Observer<'a>,
    /// From the oldest attempt that has not ended.
    unfinished: VecDeque<Record>,
    reported: u64,
}

impl<'a> Recorder<'a> {
    pub fn new(observer: &'a mut Observer<'a>) -> Self {
        Self { observer, unfinished: VecDeque::new(), reported: 0 }
    }

    pub fn decided(&mut self, record: Record) -> RecordId {
        let id = RecordId(self.reported + self.unfinished.len() as u64);
        self.unfinished.push_back(record);
        self.report();
        id
    }

    /// Takes in the last stage's verdict. An acceptance keeps the reply of the first stage.
    pub fn revise(&mut self, id: RecordId, verdict: Verdict, reply: Reply, now: Instant) {
        let record = &mut self.unfinished[(id.0 - self.reported) as usize];
        record.verdict = verdict;
        if reply.status.is_some() || record.reply.described.is_none() {
            (record.reply, record.replied) = (reply, now);
        }
        self.report();
    }

    pub fn ended(&mut self, id: RecordId, ending: Ending) {
        self.unfinished[(id.0 - self.reported) as usize].ending = Some(ending);
        self.report();
    }

    pub fn unfinished(&self) -> usize {
        self.unfinished.len()
    }

    fn report(&mut self) {
        while let Some(record) = self.unfinished.pop_front_if(|record| record.is_whole()) {
            (self.observer)(&record);
            self.reported += 1;
        }
    }
}
