//! Reads one file: its first lines settle how, and then every thread takes blocks in turn.

use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::blocks::{Blocks, TextBlock};
use super::chunk::{Chunk, Chunker};
use super::formats::Syntax;
use super::lines::BlockLines;
use super::merge::Merged;
use super::plan::ColumnPlan;
use super::query::Query;
use super::recognise::{FileFormat, Recogniser};
use super::redact;
use super::survey::Sample;
use crate::model::{Error, FileSystem, Place};

/// More would only wait for their turn to read, each with a dictionary of its own.
const MAX_THREADS: usize = 8;
/// The second is for a log that starts with many of its server's own messages.
const SAMPLE_BYTES: [usize; 2] = [1 << 18, 1 << 22];

pub fn read_into(
    merged: &mut Merged,
    files: &dyn FileSystem,
    path: &Path,
    on_read: &(dyn Fn(u64) + Sync),
) -> Result<(), Error> {
    let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
    let mut blocks = Blocks::open(files, path, &name, on_read)?;
    blocks.split_if_document()?;
    let (sample, is_whole_file) = blocks.sample(SAMPLE_BYTES[0])?;
    // A log that was just rotated is empty.
    let Some(first) = BlockLines::new(sample).next() else { return Ok(()) };
    let first_line = Place::line(&name, first.number as usize, &redact::line(first.text));

    let query = merged.query;
    let recogniser = Recogniser { file_name: &name, query };
    let mut format = recogniser.recognise(sample);
    if !format.as_ref().is_ok_and(|format| format.requests > 0) && !is_whole_file {
        format = recogniser.recognise(blocks.sample(SAMPLE_BYTES[1])?.0);
    }
    let format = format.map_err(|error| error.at(first_line.clone()))?;
    merged.begin_file(path, &name, first_line, &format);

    let (blocks, merged) = (Mutex::new(blocks), Mutex::new(merged));
    let work = |thread: usize| {
        let (mut block, mut reader) = (TextBlock::default(), BlockReader::new(&format, query));
        while blocks.lock().expect("no reader panics").next(&mut block, &format)? {
            let chunk = reader.read(&block)?;
            merged.lock().expect("no reader panics").add(block.index, thread, chunk)?;
        }
        Ok(())
    };
    let threads = rayon::current_num_threads().min(MAX_THREADS);
    (0..threads).into_par_iter().with_max_len(1).try_for_each(work)
}

/// One thread's state while it reads a file.
struct BlockReader<'a> {
    format: &'a FileFormat,
    query: &'a Query<'a>,
    syntax: Box<dyn Syntax>,
    plan: ColumnPlan,
    chunker: Chunker<'a>,
}

impl<'a> BlockReader<'a> {
    fn new(format: &'a FileFormat, query: &'a Query) -> Self {
        Self {
            syntax: format.syntax.reading(&format.plan.used),
            plan: format.plan.clone(),
            chunker: Chunker::new(query, &*format.syntax),
            format,
            query,
        }
    }

    /// Each block starts from the file's first columns, so no result depends on which thread reads it.
    fn read(&mut self, block: &TextBlock) -> Result<Chunk, Error> {
        let unwrapped = self.format.unwrap(&block.lines());
        let mut sample = match &unwrapped {
            Some(inner) => Sample { lines: inner.lines(), origins: &inner.origins },
            None => Sample { lines: block.lines(), origins: &[] },
        };
        let (chunker, origins) = (&mut self.chunker, sample.origins);
        let mut wider =
            self.syntax.parse(&mut sample.lines, &mut chunker.rows(&mut self.plan, origins));
        let mut late_plan = None;
        while let Some(syntax) = wider {
            let earlier = late_plan.as_ref().unwrap_or(&self.plan);
            let plan = ColumnPlan::new(&*syntax, &sample, self.query, Some(earlier))?;
            let mut syntax = syntax.reading(&plan.used);
            wider =
                syntax.parse(&mut sample.lines, &mut chunker.rows(late_plan.insert(plan), origins));
        }
        let mut chunk = self.chunker.take();
        chunk.late_facts = late_plan.map(|plan| plan.facts);
        chunk.lines = sample.lines.count;
        if let Some(inner) = unwrapped {
            chunk.lines = inner.outer_lines;
            chunk.skips.absorb(inner.skips, 0);
        }
        Ok(chunk)
    }
}
