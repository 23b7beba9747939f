//! Reads one file: its first lines settle how, and then every thread takes blocks in turn.

use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::cells;
use super::chunk::{Chunker, Plan};
use super::formats;
use super::layout::Layout;
use super::merge::{FileFacts, Merged};
use super::survey::{Survey, Surveyor};
use crate::model::{Error, Place};

pub fn read_into(
    merged: &mut Merged,
    files: &dyn crate::model::FileSystem,
    path: &Path,
    on_read: &(dyn Fn(u64) + Sync),
) -> Result<(), Error> {
    let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
    let mut blocks = Blocks::open(files, path, &name, on_read)?;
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
    let surveyor = Surveyor { name: &name, sample: &sample, syntax: &*syntax, settings };
    let Survey { layout, clock, has_whole_seconds, .. } = surveyor
        .survey(|columns| Layout::new(columns, settings, &fields, merged.wanted.decisions))
        .map_err(blame)?;
    let used = layout.used(syntax.columns().len());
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
            syntax.check(&block)?;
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
        .try_for_each(work)
}

/// More would only wait for their turn to read, each with a dictionary of its own.
const MAX_THREADS: usize = 8;
