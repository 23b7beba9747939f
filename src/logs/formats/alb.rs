//! The access logs of AWS's Application Load Balancer.

use super::words::{Words, without_port};
use super::{Block, LogSettings, Rows, Syntax, each_line, names};

const COLUMNS: &str = "type time elb client target request_processing_time target_processing_time \
    response_processing_time status target_status_code received_bytes sent_bytes request user_agent ssl_cipher \
    ssl_protocol target_group_arn trace_id domain_name chosen_cert_arn matched_rule_priority request_creation_time";
const TIME: usize = 1;
const CLIENT: usize = 3;
const REQUEST: usize = 12;
const CREATED: usize = 21;

struct Alb(Vec<String>);

pub fn open(sample: &[u8], _: &LogSettings) -> Option<Box<dyn Syntax>> {
    sample.split(|byte| *byte == b'\n').find_map(request)?;
    Some(Box::new(Alb(names(COLUMNS))))
}

fn request(line: &[u8]) -> Option<[&[u8]; CREATED + 1]> {
    let mut cells = [&b""[..]; CREATED + 1];
    for (cell, word) in cells.iter_mut().zip(Words(line)) {
        *cell = word.value;
    }
    cells[CLIENT] = without_port(cells[CLIENT]);
    // Entries from before 2018 have only the time of the reply.
    if !cells[CREATED].ends_with(b"Z") {
        cells[CREATED] = cells[TIME];
    }
    let is_known_type = matches!(cells[0], b"http" | b"https" | b"h2" | b"grpcs" | b"ws" | b"wss");
    (is_known_type && !cells[REQUEST].is_empty()).then_some(cells)
}

impl Syntax for Alb {
    fn columns(&self) -> &[String] {
        &self.0
    }

    fn parse(&self, block: &Block, _: &[bool], rows: &mut dyn Rows) -> u64 {
        each_line(block.text(), |line| match request(line.text) {
            Some(cells) => rows.request(line, &|column| cells[column]),
            None => rows
                .unreadable(line, "there is no request as an Application Load Balancer writes one"),
        })
    }
}
