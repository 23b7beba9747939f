//! Collects everything that stops a configuration from being read, so that one run lists it all.

use std::cell::RefCell;

use crate::model::Error;

/// More than this many are most likely one mistake, and would bury it.
const MOST_LISTED: usize = 40;

/// The errors found so far. Reading goes on after each, with a stand-in for what was at fault.
#[derive(Default)]
pub struct Blockers(RefCell<Vec<Error>>);

impl Blockers {
    pub fn add(&self, error: Error) {
        let mut all = self.0.borrow_mut();
        if all.len() < MOST_LISTED && !all.contains(&error) {
            all.push(error);
        }
    }

    pub fn note<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// The result, unless it or anything before it was at fault.
    pub fn settle<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        let value = self.note(result);
        match self.0.take().into_iter().reduce(Error::and) {
            Some(all) => Err(all),
            None => Ok(value.expect("an error was noted if there is no value")),
        }
    }
}

/// The setting that gives `name` a value, as a cure spells it.
pub fn define(name: &str, value: &str) -> String {
    format!("`define.{name} = \"{value}\"`")
}
