//! Takes a log out of the format that carried it, such as Docker's JSON, a CSV export or syslog.

mod prefix;

use super::clock::{Clock, Stamp};
use super::formats::{self, Cells, Rows, Syntax, json, table};
use super::lines::{BlockLines, Line};
use super::query::Query;
use super::role::{Role, plain, plain_names};
use super::skips::Skips;
use crate::model::Field;
use prefix::{Prefix, Repeat};

/// The columns in which collectors put a program's line, best first.
const TEXT_COLUMNS: &str = "log message textPayload _raw line LogMessage LogEntry";
const LINES_TO_JUDGE_BY: usize = 40;
/// A few lines of syslog could otherwise stand for more records than memory holds.
const MAX_REPEATS_IN_A_BLOCK: u64 = 5_000_000;
/// An application on Heroku often logs each request again.
const HEROKU_ROUTER: &[u8] = b"heroku[router]:";

/// One layer around a log.
pub struct Envelope {
    layer: Layer,
    clock: Option<Clock>,
}

enum Layer {
    Prefixed {
        prefix: Prefix,
        only_program: Option<&'static [u8]>,
    },
    /// JSON or CSV, with each line in one of its columns.
    Column {
        name: &'static str,
        syntax: Box<dyn Syntax>,
        text: usize,
        time: Option<usize>,
    },
}

/// What the envelope said about one line inside it.
#[derive(Clone, Copy)]
pub struct LineOrigin {
    /// The line of the file's block, from 1.
    pub line: u64,
    pub stamp: Option<Stamp>,
    /// How many records the line stands for.
    pub copies: u64,
}

/// The lines that were inside a block.
#[derive(Default)]
pub struct Unwrapped {
    text: Vec<u8>,
    /// One for each line of the text.
    pub origins: Vec<LineOrigin>,
    /// How many lines the file's block had.
    pub outer_lines: u64,
    pub skips: Skips,
}

impl Unwrapped {
    pub fn lines(&self) -> BlockLines<'_> {
        let mut lines = BlockLines::new(&self.text);
        lines.is_unwrapped = true;
        lines
    }
}

impl Envelope {
    /// The envelopes that these lines could be in.
    pub fn candidates(sample: &BlockLines, query: &Query) -> Vec<Self> {
        let first_lines = || sample.clone().take(LINES_TO_JUDGE_BY);
        let prefixed = Prefix::ALL.into_iter().filter_map(|prefix| {
            let stripped: Vec<_> =
                first_lines().filter_map(|line| prefix.strip(line.text)).collect();
            let is_router =
                |line: Line| prefix.strip(line.text).is_some_and(|it| it.program == HEROKU_ROUTER);
            (stripped.len() * 2 > first_lines().count()).then(|| {
                let only_program = sample.clone().any(is_router).then_some(HEROKU_ROUTER);
                let clock = Some(Clock::for_plain_dates());
                Self { layer: Layer::Prefixed { prefix, only_program }, clock }
            })
        });
        let start = sample.clone().truncated(LINES_TO_JUDGE_BY);
        let in_column = (json::open(start.clone(), query).map(|syntax| ("json", syntax)))
            .or_else(|| table::open(start, query).map(|syntax| ("csv", syntax)))
            .and_then(|(name, syntax)| Self::in_column(name, &*syntax, sample, query));
        in_column.into_iter().chain(prefixed).collect()
    }

    /// Columns that describe the request, or that the settings name, show that this is the log itself.
    fn in_column(
        name: &'static str,
        syntax: &dyn Syntax,
        sample: &BlockLines,
        query: &Query,
    ) -> Option<Self> {
        let names: Vec<_> = syntax.columns().iter().map(|name| plain(name)).collect();
        let own_roles = [Field::Ip, Field::Endpoint].map(Role::Field);
        if own_roles.iter().chain([&Role::RequestLine]).any(|role| role.find(&names).is_some())
            || query.given_names().any(|name| names.contains(&plain(name)))
        {
            return None;
        }
        let position = |name| names.iter().position(|column| *column == name);
        let text = plain_names(TEXT_COLUMNS).find_map(position)?;
        let time = Role::Time.find(&names);
        let mut stamps = Vec::new();
        formats::each_record(syntax, time.as_slice(), sample.clone(), |_, cells| {
            stamps.extend(time.map(|time| cells[time].trim_ascii().to_vec()));
        });
        let clock = Clock::new(&stamps, query.settings).ok();
        let layer =
            Layer::Column { name, syntax: syntax.reading(&vec![true; names.len()]), text, time };
        Some(Self { layer, clock })
    }

    pub fn name(&self) -> &'static str {
        match self.layer {
            Layer::Prefixed { prefix, .. } => prefix.name(),
            Layer::Column { name, .. } => name,
        }
    }

    /// False if what looks like this envelope could be part of the log's own records.
    pub fn is_certain(&self) -> bool {
        matches!(self.layer, Layer::Prefixed { prefix: Prefix::Syslog | Prefix::Cri, .. })
    }

    pub fn is_column(&self) -> bool {
        matches!(self.layer, Layer::Column { .. })
    }

    pub fn last_record_end(&self, text: &[u8]) -> Option<usize> {
        match &self.layer {
            Layer::Column { syntax, .. } => syntax.last_record_end(text),
            Layer::Prefixed { .. } => memchr::memrchr(b'\n', text),
        }
    }

    /// The line that `last message repeated` would mean at the start of the next block.
    pub fn last_heading<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let Layer::Prefixed { prefix: prefix @ Prefix::Syslog, .. } = self.layer else {
            return None;
        };
        let lines = text.rsplit(|byte| *byte == b'\n');
        let mut messages = lines.filter_map(|line| Some(prefix.strip(line.trim_ascii())?.text));
        messages.find(|message| Repeat::find(message).is_none())
    }

    /// `outer` is where the lines came from, if that is another envelope.
    pub fn unwrap(&self, mut lines: BlockLines, outer: Option<&Unwrapped>) -> Unwrapped {
        let mut out = Collector {
            inner: Unwrapped::default(),
            outer,
            clock: self.clock.clone(),
            continues: false,
        };
        match &self.layer {
            Layer::Prefixed { prefix, only_program } => {
                out.strip(&mut lines, *prefix, *only_program)
            }
            Layer::Column { syntax, text, time, .. } => {
                let mut rows =
                    ColumnRows { out: &mut out, syntax: &**syntax, text: *text, time: *time };
                let used: Vec<_> = time.iter().chain([text]).copied().collect();
                formats::parse_all(&**syntax, &used, &mut lines, &mut rows);
            }
        }
        let mut inner = out.inner;
        inner.outer_lines = outer.map_or(lines.count, |outer| outer.outer_lines);
        outer.inspect(|outer| inner.skips.absorb(outer.skips.clone(), 0));
        inner
    }
}

struct Collector<'a> {
    inner: Unwrapped,
    outer: Option<&'a Unwrapped>,
    clock: Option<Clock>,
    /// Whether the last line is still open.
    continues: bool,
}

impl Collector<'_> {
    fn origin(&self, line: Line) -> LineOrigin {
        let own = LineOrigin { line: line.number, stamp: None, copies: 1 };
        self.outer.map_or(own, |outer| outer.origins[line.number as usize - 1])
    }

    fn add(&mut self, line: Line, text: &[u8], stamp: &[u8], copies: u64) {
        let mut origin = self.origin(line);
        origin.stamp = self.clock.as_mut().and_then(|clock| clock.read(stamp)).or(origin.stamp);
        origin.copies *= copies;
        for text in text.split(|byte| *byte == b'\n') {
            if std::mem::take(&mut self.continues) {
                self.inner.text.pop();
            } else {
                self.inner.origins.push(origin);
            }
            self.inner.text.extend_from_slice(text);
            self.inner.text.push(b'\n');
        }
    }

    fn strip(&mut self, lines: &mut BlockLines, prefix: Prefix, only_program: Option<&[u8]>) {
        let (mut last, mut repeats_left) = (lines.heading, MAX_REPEATS_IN_A_BLOCK);
        // The first part of a line that was split may end in a space.
        while let Some(whole) = lines.next_whole() {
            let text = whole.text.strip_suffix(b"\r").unwrap_or(whole.text).trim_ascii_start();
            let line = Line { text, ..whole };
            let Some(stripped) = prefix.strip(text) else {
                self.add(line, text, b"", 1);
                continue;
            };
            let (text, copies) = match Repeat::find(stripped.text) {
                Some(Repeat::Of(text, copies)) => (text, copies),
                Some(Repeat::OfLast(copies)) => (last, copies),
                None => (stripped.text, 1),
            };
            last = text;
            let all_copies = copies.saturating_mul(self.origin(line).copies);
            if only_program.is_some_and(|program| program != stripped.program) {
                self.inner.skips.ignored += 1;
            } else if all_copies > repeats_left {
                let line = Line { number: self.origin(line).line, ..line };
                self.inner.skips.add(line, "syslog's repeats here pass the limit of 5 million");
            } else {
                repeats_left -= all_copies;
                self.add(line, text, stripped.stamp, copies);
                self.continues = stripped.is_partial;
            }
        }
    }
}

struct ColumnRows<'a, 'b> {
    out: &'a mut Collector<'b>,
    syntax: &'a dyn Syntax,
    text: usize,
    time: Option<usize>,
}

impl Rows for ColumnRows<'_, '_> {
    fn record(&mut self, line: Line, cells: Cells) {
        /// Docker cuts a longer line into records of this size.
        const DOCKER_PIECE_BYTES: usize = 16_384;
        let text = self.syntax.unescape(cells[self.text]);
        let stamp = self.time.map_or(&b""[..], |time| cells[time].trim_ascii());
        if text.is_empty() {
            return self.ignored(line);
        }
        self.out.add(line, text.strip_suffix(b"\n").unwrap_or(&text), stamp, 1);
        self.out.continues = text.len() == DOCKER_PIECE_BYTES && !text.ends_with(b"\n");
    }

    fn unreadable(&mut self, line: Line, why: &str) {
        let line = Line { number: self.out.origin(line).line, ..line };
        self.out.inner.skips.add(line, why);
    }

    fn ignored(&mut self, _: Line) {
        self.out.inner.skips.ignored += 1;
    }
}
