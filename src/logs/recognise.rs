//! Finds a file's format by trying each on its first lines.

use super::envelope::{Envelope, Unwrapped};
use super::formats::{self, Cells, FORMATS, KnownFormat, Rows, Syntax};
use super::layout::ColumnNames;
use super::lines::{BlockLines, Line};
use super::plan::ColumnPlan;
use super::query::Query;
use super::settings::LogFormat;
use super::survey::Sample;
use super::{proxy, redact};
use crate::model::{Error, Place};

const MAX_ENVELOPES: usize = 3;

/// How to read one file.
pub struct FileFormat {
    pub name: String,
    /// From the outermost in.
    pub envelopes: Vec<Envelope>,
    pub syntax: Box<dyn Syntax>,
    pub plan: ColumnPlan,
    /// How many requests the first lines have.
    pub requests: usize,
    /// Whether a few addresses in the first lines forward for many.
    pub is_behind_proxy: bool,
}

/// How well one syntax reads a sample.
#[derive(Default)]
struct Score {
    requests: usize,
    records: usize,
    unreadable: usize,
    ignored: usize,
    first_record: Option<(u64, String)>,
}

struct Scorer<'a> {
    score: Score,
    syntax: &'a dyn Syntax,
    sample: &'a Sample<'a>,
    plan: Option<ColumnPlan>,
}

impl Rows for Scorer<'_> {
    fn record(&mut self, line: Line, cells: Cells) {
        let origin = self.sample.origin(line.number);
        let number = origin.map_or(line.number, |origin| origin.line);
        self.score.first_record.get_or_insert_with(|| (number, redact::line(line.text)));
        self.score.records += 1;
        if let Some(ColumnPlan { screen, timing, .. }) = &mut self.plan
            && screen.is_request(line, cells)
            && timing.arrival(cells, origin.and_then(|origin| origin.stamp), self.syntax).is_ok()
        {
            self.score.requests += 1;
        }
    }

    fn unreadable(&mut self, _: Line, _: &str) {
        self.score.unreadable += 1;
    }

    fn ignored(&mut self, _: Line) {
        self.score.ignored += 1;
    }
}

impl FileFormat {
    /// Takes the lines of a block out of their envelopes, if they have any.
    pub fn unwrap(&self, lines: &BlockLines) -> Option<Unwrapped> {
        let (outermost, others) = self.envelopes.split_first()?;
        let unwrap =
            |outer: Unwrapped, envelope: &Envelope| envelope.unwrap(outer.lines(), Some(&outer));
        Some(others.iter().fold(outermost.unwrap(lines.clone(), None), unwrap))
    }

    pub fn last_record_end(&self, text: &[u8]) -> Option<usize> {
        match self.envelopes.first() {
            Some(envelope) => envelope.last_record_end(text),
            None => self.syntax.last_record_end(text),
        }
    }

    pub fn last_heading<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        match self.envelopes.first() {
            Some(envelope) => envelope.last_heading(text),
            None => self.syntax.last_heading(text),
        }
    }
}

/// The search for the format of one file.
pub struct Recogniser<'a> {
    pub file_name: &'a str,
    pub query: &'a Query<'a>,
}

impl Recogniser<'_> {
    pub fn recognise(&self, text: &[u8]) -> Result<FileFormat, Error> {
        if text.trim_ascii().contains(&b'\r') && !text.trim_ascii().contains(&b'\n') {
            return Err(
                Error::new("this log's lines end in CR alone").help("save it with LF or CRLF")
            );
        }
        if text.iter().take(20).any(|byte| *byte == 0) || text.starts_with(b"BZh") {
            let cure =
                "unpack it (only gzip and zstd are read as they are), or save it as CSV in UTF-8";
            return Err(Error::new("this file is not text").help(cure));
        }
        let mut lines = BlockLines::new(text);
        lines.is_first_block = true;
        self.within(lines, None, 0)
    }

    /// Prefers a log inside an envelope to the envelope's own records.
    fn within(
        &self,
        lines: BlockLines,
        outer: Option<&Unwrapped>,
        depth: usize,
    ) -> Result<FileFormat, Error> {
        let sample = Sample { lines, origins: outer.map_or(&[], |outer| &outer.origins) };
        let envelopes = match depth < MAX_ENVELOPES {
            true => Envelope::candidates(&sample.lines, self.query),
            false => Vec::new(),
        };
        let mut best = self.bare(&sample);
        for envelope in envelopes {
            let inner = envelope.unwrap(sample.lines.clone(), outer);
            let direct = best.as_ref().ok().filter(|direct| direct.plan.describes_requests());
            let to_beat =
                direct.filter(|_| !envelope.is_certain()).map_or(1, |it| it.requests.max(1));
            // Rows that have only a time and some text are not requests, whatever the text is.
            let is_only_reading = direct.is_none() && envelope.is_column();
            match self.within(inner.lines(), Some(&inner), depth + 1) {
                Ok(mut format) if format.requests >= to_beat => {
                    format.name = format!("{} in {}", format.name, envelope.name());
                    format.envelopes.insert(0, envelope);
                    return Ok(format);
                }
                failed if is_only_reading => {
                    let unknown =
                        || self.unknown(&Sample { lines: inner.lines(), origins: &inner.origins });
                    best = Err(failed.err().unwrap_or_else(unknown));
                }
                _ => {}
            }
        }
        best
    }

    /// The syntaxes to try, in order, each with its name.
    fn candidates<'a>(
        &'a self,
        sample: &'a Sample,
    ) -> impl Iterator<Item = (&'a str, Box<dyn Syntax>)> {
        let (query, lines) = (self.query, || sample.lines.clone());
        let (own, hinted, name) = match &query.settings.log_format {
            Some(LogFormat::Pattern(format)) => (Some(format), &[][..], Some("")),
            Some(LogFormat::Named(name)) => (None, &[][..], Some(name.as_str())),
            None => (None, &query.wanted.hints.formats[..], None),
        };
        let own = own
            .and_then(|format| Some(("the given format", formats::open_pattern(format, lines())?)));
        let has_given_names = |syntax: &dyn Syntax| {
            let names = ColumnNames::new(syntax, 0, query);
            query.given_names().all(|name| names.position(name).is_some())
        };
        let hinted = hinted.iter().filter_map(move |format| formats::open_pattern(format, lines()));
        let mut hinted: Vec<_> = hinted.filter(|syntax| has_given_names(&**syntax)).collect();
        // One format of a configuration is often the start of another.
        hinted.sort_by_key(|syntax| syntax.columns().len() - syntax.own_columns());
        let known =
            FORMATS.iter().filter(move |format| name.is_none_or(|name| format.is_called(name)));
        let known = known.filter(|format| format.name != "csv" || !sample.lines.is_unwrapped);
        (own.into_iter())
            .chain(hinted.into_iter().map(|syntax| ("the configuration's format", syntax)))
            .chain(
                known.filter_map(move |format| Some((format.name, format.open(lines(), query)?))),
            )
    }

    /// The syntax that gives the most requests, without looking for an envelope.
    fn bare(&self, sample: &Sample) -> Result<FileFormat, Error> {
        let (mut best, mut best_rank) = (None, None);
        for (name, syntax) in self.candidates(sample) {
            let plan = ColumnPlan::new(&*syntax, sample, self.query, None);
            let used = plan.as_ref().map_or(&[][..], |plan| &plan.used);
            let used: Vec<_> = (0..used.len()).filter(|column| used[*column]).collect();
            let mut scorer = Scorer {
                score: Score::default(),
                syntax: &*syntax,
                sample,
                plan: plan.clone().ok(),
            };
            formats::parse_all(&*syntax, &used, &mut sample.lines.clone(), &mut scorer);
            let score = scorer.score;
            let fits = score.records >= score.unreadable;
            let rank = (score.requests, fits, score.records > 0, syntax.names_every_word());
            let is_perfect = score.requests > 0
                && (score.requests, score.unreadable, score.ignored) == (score.records, 0, 0)
                && syntax.names_every_word();
            if (fits || score.records > 0) && Some(rank) > best_rank {
                (best, best_rank) = (Some((name, syntax, plan, score)), Some(rank));
            }
            if is_perfect {
                break;
            }
        }
        let (name, syntax, plan, score) = best.ok_or_else(|| self.unknown(sample))?;
        let plan = plan.map_err(|error| match &score.first_record {
            Some((line, text)) => error.at(Place::line(self.file_name, *line as usize, text)),
            None => error,
        })?;
        Ok(FileFormat {
            name: name.to_owned(),
            envelopes: Vec::new(),
            is_behind_proxy: proxy::few_forward_for_many(&*syntax, sample, self.query),
            requests: score.requests,
            syntax,
            plan,
        })
    }

    fn unknown(&self, sample: &Sample) -> Error {
        let (problem, cure) = match &self.query.settings.log_format {
            Some(LogFormat::Pattern(_)) => (
                "no line of this log matches the format string".to_owned(),
                "copy the string from the server's configuration, with every space and quote"
                    .to_owned(),
            ),
            named => (
                match named {
                    Some(LogFormat::Named(name)) => {
                        format!("this is not a log in the {name} format")
                    }
                    _ => "this is not a log in a known format".to_owned(),
                },
                format!(
                    "give the server's own log_format or LogFormat string, such as `log_format = \"$time_iso8601 $remote_addr $request_uri $status\"`\nthe known formats are {}; a CSV file needs a header and `field.time = \"NAME\"`, and a scenario's name ends in .toml",
                    KnownFormat::names().join(", ")
                ),
            ),
        };
        let error = Error::new(problem).help(cure);
        let Some(first) = sample.lines.clone().next() else { return error };
        let number = sample.origin(first.number).map_or(first.number, |origin| origin.line);
        error.at(Place::line(self.file_name, number as usize, &redact::line(first.text)))
    }
}
