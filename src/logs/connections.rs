//! Works out from clients' ports which requests opened a connection.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Log, Wanted};
use crate::model::{Column, Dictionary, Field, Span};

/// A port that has been silent for this long is taken to belong to a new connection.
const LONGEST_KEEP_ALIVE: Span = Span::MINUTE;

/// Adds the column `new_connection`, if it is wanted and the log has `client_port`.
pub fn mark_new_connections(log: &mut Log, wanted: &Wanted) {
    let [mark, port] = ["new_connection", "client_port"].map(|name| Field::Column(name.to_owned()));
    let (Some(ips), Some(ports)) = (log.columns.get(&Field::Ip), log.columns.get(&port)) else {
        return;
    };
    if !wanted.fields.contains(&mark) || log.columns.contains_key(&mark) {
        return;
    }
    let mut dictionary = Dictionary::default();
    let [no, yes] = ["false", "true"].map(|text| dictionary.intern(text));
    let mut last_seen = FxHashMap::default();
    let ids = log.times.iter().enumerate().map(|(row, &time)| {
        match last_seen.insert((ips.ids[row], ports.ids[row]), time) {
            Some(before) if time - before < LONGEST_KEEP_ALIVE => no,
            _ => yes,
        }
    });
    let column = Column { ids: Arc::new(ids.collect()), dictionary: Arc::new(dictionary) };
    log.columns.insert(mark, column);
}
