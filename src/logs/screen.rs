//! Tells a client's requests from the other records of a log.

use super::cells::first_present;
use super::formats::Cells;
use super::layout::{ColumnChoice, ColumnNames, Layout};
use super::lines::Line;

type CellTest = fn(&[u8]) -> bool;

/// A column whose value shows that a record is no request.
struct Sign {
    column: &'static str,
    /// Another column, which shows that the first means what we think.
    beside: Option<&'static str>,
    rules_out: CellTest,
}

const fn sign(column: &'static str, beside: Option<&'static str>, rules_out: CellTest) -> Sign {
    Sign { column, beside, rules_out }
}

const SIGNS: [Sign; 8] = [
    // k6 writes a row for each metric of a request.
    sign("metric_name", Some("metric_value"), |name| name != b"http_reqs"),
    sign("metric", Some("data.value"), |name| name != b"http_reqs"),
    sign("type", Some("data.value"), |kind| kind != b"Point"),
    // Cloudflare logs its own requests, and those of Workers, with the visitor's address.
    sign("WorkerSubrequest", None, |flag| flag.eq_ignore_ascii_case(b"true")),
    sign("ParentRayID", None, |id| id.iter().any(|digit| *digit != b'0')),
    sign("ClientRequestSource", None, |source| {
        !matches!(source, b"" | b"1" | b"eyeball" | b"orangeToOrange" | b"inBrowserChallenge")
    }),
    // Caddy's handlers log a request that fails a second time.
    sign("logger", None, |logger| {
        logger.starts_with(b"http.log.error") || logger.starts_with(b"http.handlers.")
    }),
    // Azure's firewall and performance logs can share a file with the access log.
    sign("operationName", None, |operation| {
        operation.starts_with(b"ApplicationGateway") && !operation.ends_with(b"Access")
    }),
];
const MESSAGES: &str = "msg message textPayload level log";

/// The names of the columns that a [`Screen`] reads.
pub fn names() -> impl Iterator<Item = &'static str> {
    let signs = SIGNS.iter().flat_map(|sign| sign.beside.into_iter().chain([sign.column]));
    signs.chain(MESSAGES.split(' '))
}

/// The test of whether a record of one file is a client's request.
#[derive(Clone)]
pub struct Screen {
    signs: Vec<(usize, CellTest)>,
    mixes_in_messages: bool,
    messages: ColumnChoice,
    path: ColumnChoice,
    address: ColumnChoice,
    status: ColumnChoice,
    /// Identities, costs and whatever else is read of a request.
    details: ColumnChoice,
}

impl Screen {
    pub fn new(names: &ColumnNames, layout: &Layout, mixes_in_messages: bool) -> Self {
        let applies = |sign: &&Sign| sign.beside.is_none_or(|name| names.position(name).is_some());
        let signs = SIGNS.iter().filter(applies);
        Self {
            signs: signs
                .filter_map(|sign| Some((names.position(sign.column)?, sign.rules_out)))
                .collect(),
            mixes_in_messages,
            messages: names.positions(MESSAGES).filter(|_| mixes_in_messages).collect(),
            path: layout.path(),
            address: layout.address().clone(),
            status: layout.status.clone(),
            details: layout.columns().collect(),
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.signs.iter().map(|(column, _)| *column).chain(self.messages.iter().copied())
    }

    /// Runs for each record of the `replay` benchmark.
    #[inline(always)]
    pub fn is_request(&self, line: Line, cells: Cells) -> bool {
        if self.signs.iter().any(|(column, rules_out)| rules_out(cells[*column])) {
            return false;
        }
        match first_present(cells, &self.path) {
            b"" => self.is_request_without_path(cells),
            // A connection that a TCP listener of a load balancer took.
            b"- - -" => false,
            b"OPTIONS * HTTP/1.0" => !self.is_apache_waking_a_worker(line, cells),
            _ => true,
        }
    }

    #[inline(never)]
    fn is_apache_waking_a_worker(&self, line: Line, cells: Cells) -> bool {
        matches!(first_present(cells, &self.address), b"::1" | b"127.0.0.1")
            || memchr::memmem::find(line.text, b"(internal dummy connection)").is_some()
    }

    #[inline(never)]
    fn is_request_without_path(&self, cells: Cells) -> bool {
        let has = |choice: &ColumnChoice| !first_present(cells, choice).is_empty();
        let others_have_paths = !self.path.is_empty();
        let sent_nothing =
            matches!(first_present(cells, &self.status), b"400" | b"408" | b"0" | b"000");
        if others_have_paths && sent_nothing {
            false
        } else if !has(&self.messages) {
            !self.mixes_in_messages || !others_have_paths || has(&self.details)
        } else if others_have_paths {
            has(&self.address) && has(&self.status)
        } else if self.address.is_empty() && self.status.is_empty() {
            has(&self.details)
        } else {
            has(&self.address) || has(&self.status)
        }
    }
}
