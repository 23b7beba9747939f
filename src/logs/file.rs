//! Reads one file: its first lines settle how, and then every thread takes blocks in turn.

use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::cells;
use super::chunk::{Chunker, Plan, stamp_text};
use super::clock::Clock;
use super::formats::{self, Cells, Line, Rows};
use super::layout::Layout;
use super::merge::{FileFacts, Merged};
use crate::model::{Error, Place, Span};

/// The time stamps of the first lines.
struct Stamps<'a> {
    layout: &'a Layout,
    texts: Vec<Vec<u8>>,
    first: Option<(u64, String)>,
}

impl Rows for Stamps<'_> {
    fn request(&mut self, line: Line, cells: Cells) {
        self.first.get_or_insert_with(|| (line.number, cells::shown(line.text)));
        let text = stamp_text(self.layout, cells, &mut Vec::new()).to_vec();
        if !text.is_empty() && self.texts.last() != Some(&text) {
            self.texts.push(text);
        }
    }

    fn unreadable(&mut self, _: Line, _: &str) {}
}

pub fn read_into(
    merged: &mut Merged,
    path: &Path,
    on_read: &(dyn Fn(u64) + Sync),
) -> Result<(), Error> {
    let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
    let mut blocks = Blocks::open(path, &name, on_read)?;
    let sample = blocks.sample()?;
    let mut lines = (1..).zip(sample.text().split(|byte| *byte == b'\n'));
    // A log that was just rotated is empty.
    let Some((number, first)) = lines.find(|(_, line)| !line.trim_ascii().is_empty()) else {
        return Ok(());
    };
    let first_line = Place::line(&name, number, &cells::shown(first));
    let blame = |error: Error| error.at(first_line.clone());

    let (settings, fields) = (merged.settings, merged.fields.clone());
    let (format, syntax) = formats::recognise(&sample, settings).map_err(blame)?;
    let layout =
        Layout::new(syntax.columns(), settings, &fields, merged.wanted.decisions).map_err(blame)?;
    let used = layout.used(syntax.columns().len());
    let mut stamps = Stamps { layout: &layout, texts: Vec::new(), first: None };
    syntax.parse(&sample, &used, &mut stamps);
    let place = stamps
        .first
        .map_or(first_line.clone(), |(number, text)| Place::line(&name, number as usize, &text));
    let mut clock = Clock::new(&stamps.texts, settings).map_err(|error| error.at(place))?;
    let has_whole_seconds = stamps
        .texts
        .iter()
        .filter_map(|text| clock.read(text))
        .all(|stamp| stamp.resolution == Span::SECOND);
    merged.begin_file(FileFacts {
        path,
        name: &name,
        format,
        columns: syntax.columns(),
        layout: &layout,
        first_line,
    })?;

    let plan = Plan {
        syntax: &*syntax,
        layout: &layout,
        fields: &fields,
        clock,
        has_whole_seconds,
        forwarded_for: settings.forwarded_for,
    };
    let (blocks, shared) = (Mutex::new(blocks), Mutex::new(&mut *merged));
    let work = |thread: usize| {
        let (mut block, mut chunker) = (Block::default(), Chunker::new(plan.clone()));
        while blocks.lock().expect("no reader panics").next(&mut block, &*syntax)? {
            let lines = syntax.parse(&block, &used, &mut chunker);
            shared.lock().expect("no reader panics").add(
                block.index,
                thread,
                chunker.take(lines),
            )?;
        }
        Ok(())
    };
    (0..rayon::current_num_threads().min(MAX_THREADS))
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(work)?;
    merged.end_file()
}

/// More would only wait for their turn to read, each with a dictionary of its own.
const MAX_THREADS: usize = 8;
