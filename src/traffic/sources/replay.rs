//! Requests from a log, as logged or spread within each second.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::interface::RequestSource;
use crate::logs::Log;
use crate::model::{Attempt, GroupId, Request, Selection, Span, Stream};
use crate::traffic::{Group, Spread, Traffic, TrafficSample};

/// The requests of a log's records, in order of time.
pub struct Replay<'a> {
    log: &'a Log,
    group: GroupId,
    rows: Range<usize>,
    selection: Selection,
    spreading: Option<Stream>,
    offsets: Vec<f64>,
}

impl<'a> Replay<'a> {
    pub fn new(
        traffic: &Traffic,
        id: GroupId,
        group: &'a Group,
        rows: Range<usize>,
        draw: TrafficSample,
        stream: Stream,
    ) -> Option<Self> {
        let log = group.log.as_deref()?;
        let spreads = group.spread().is_some_and(|spread| {
            spread == Spread::Random || spread == Spread::Both && draw.spread
        });
        let (only, except) = group.spec.filters();
        Some(Self {
            log,
            group: id,
            rows,
            selection: Selection::new(only, except, &traffic.field_index),
            spreading: spreads.then_some(stream),
            offsets: Vec::new(),
        })
    }

    /// Moves the requests of one second to random times in it, apart from any whose time is exact.
    fn spread(&mut self, second: &mut [Request]) {
        let Some(stream) = &mut self.spreading else { return };
        let is_exact = |request: &Request| {
            self.log.is_exact.as_ref().is_some_and(|exact| exact[request.row as usize])
        };
        let has_exact = second.iter().any(is_exact);
        if has_exact {
            second.sort_by_key(is_exact);
        }
        let coarse = second.partition_point(|request| !is_exact(request));
        second[..coarse].shuffle(stream);
        // Running sums of exponential gaps, scaled to the second, are sorted uniform draws.
        self.offsets.clear();
        let mut sum = 0.0;
        for _ in 0..=coarse {
            sum += stream.sample::<f64, _>(Exp1);
            self.offsets.push(sum);
        }
        let scale = (Span::SECOND.nanos() - 1) as f64 / sum;
        for (request, offset) in second[..coarse].iter_mut().zip(&self.offsets) {
            request.wanted = request.wanted + Span::nearest(offset * scale);
        }
        if has_exact {
            second.sort_by_key(|request| request.wanted);
        }
    }
}

impl RequestSource for Replay<'_> {
    fn fill(&mut self, requests: &mut Vec<Request>, enough: usize) {
        while requests.len() < enough && !self.rows.is_empty() {
            let (start, times) = (requests.len(), &self.log.times[self.rows.clone()]);
            let count = match self.spreading {
                Some(_) => {
                    let end = times[0].floor(Span::SECOND) + Span::SECOND;
                    times.iter().take_while(|time| **time < end).count()
                }
                None => times.len().min(enough - start),
            };
            let rows = self.rows.start..self.rows.start + count;
            self.rows.start = rows.end;
            let logged = rows.map(|row| Traffic::logged_request(self.log, self.group, row));
            if self.selection.takes_all() {
                requests.extend(logged);
            } else {
                requests.extend(
                    logged.filter(|request| self.selection.takes(&Attempt::first(*request, 0))),
                );
            }
            self.spread(&mut requests[start..]);
        }
    }
}
