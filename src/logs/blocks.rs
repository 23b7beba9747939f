//! A file, however it is packed and encoded, as blocks of whole lines.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::document::Splitter;
use super::lines::BlockLines;
use super::recognise::FileFormat;
use crate::model::{self, Error, FileSystem};

/// Small enough to stay in a core's cache between being read and being parsed.
const BLOCK_BYTES: usize = 1 << 18;
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_HOLE_BYTES: usize = 1 << 30;
const DAMAGED: &str = "the file is cut off or damaged; copy it again";

/// Some whole lines of a file.
#[derive(Clone, Default)]
pub struct TextBlock {
    pub index: usize,
    /// The last line before this block that changes how lines are read.
    heading: Vec<u8>,
    buffer: Vec<u8>,
    length: usize,
}

impl TextBlock {
    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub fn lines(&self) -> BlockLines<'_> {
        let mut lines = BlockLines::new(self.text());
        (lines.heading, lines.is_first_block) = (&self.heading, self.index == 0);
        lines
    }
}

/// A file that is being read.
pub struct Blocks<'a> {
    name: &'a str,
    reader: Box<dyn Read + Send + 'a>,
    /// The start of the file, which was read ahead of the first block.
    start: Cursor<Vec<u8>>,
    /// The end of the last block that was read, after its last whole record.
    rest: Vec<u8>,
    heading: Vec<u8>,
    handed_out: usize,
    has_ended: bool,
}

struct Counted<'a, R>(R, &'a (dyn Fn(u64) + Sync));

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1(*count as u64))
    }
}

fn unpacked<'a>(
    files: &'a dyn FileSystem,
    path: &Path,
    on_read: &'a (dyn Fn(u64) + Sync),
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut stored = BufReader::with_capacity(1 << 16, Counted(files.open(path)?, on_read));
    let plain: Box<dyn Read + Send> = match stored.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [_, 0x2a, 0x4d, 0x18, ..] => {
            #[cfg(not(feature = "zstd"))]
            return Err(io::Error::new(ErrorKind::Unsupported, "this build cannot unpack zstd"));
            #[cfg(feature = "zstd")]
            Box::new(zstd::Decoder::with_buffer(stored)?)
        }
        _ => Box::new(stored),
    };
    // logrotate's `copytruncate` can leave a hole at the start.
    let mut plain = BufReader::new(plain);
    for _ in 0..MAX_HOLE_BYTES / plain.capacity() {
        match plain.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
            0 => break,
            hole => plain.consume(hole),
        }
    }
    Ok(Box::new(plain))
}

impl<'a> Blocks<'a> {
    pub fn open(
        files: &'a dyn FileSystem,
        path: &Path,
        name: &'a str,
        on_read: &'a (dyn Fn(u64) + Sync),
    ) -> Result<Self, Error> {
        let bytes = unpacked(files, path, on_read).map_err(|cause| {
            let is_damaged = matches!(
                cause.kind(),
                ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::Other
            );
            Error::of(model::ErrorKind::Io, format!("cannot read `{name}`: {cause}"))
                .help(if is_damaged { DAMAGED } else { "check the path" })
        })?;
        let reader = Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        );
        Ok(Self {
            name,
            reader,
            start: Cursor::default(),
            rest: Vec::new(),
            heading: Vec::new(),
            handed_out: 0,
            has_ended: false,
        })
    }

    /// Up to this many of the file's first bytes, which the first blocks will hold again.
    pub fn peek(&mut self, bytes: usize) -> Result<&[u8], Error> {
        let start = self.start.get_mut();
        let missing = bytes.saturating_sub(start.len()) as u64;
        let read = self.reader.by_ref().take(missing).read_to_end(start);
        read.map_err(|cause| unreadable(self.name, &cause))?;
        Ok(&start[..bytes.min(start.len())])
    }

    /// The whole lines among this many of the file's first bytes, and whether they are all of it.
    pub fn sample(&mut self, bytes: usize) -> Result<(&[u8], bool), Error> {
        let name = self.name;
        let text = self.peek(bytes.max(MAX_LINE_BYTES + 1))?;
        if text.len() < bytes {
            return Ok((text, true));
        }
        let first_end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let sample = &text[..memchr::memrchr(b'\n', &text[..bytes]).unwrap_or(first_end)];
        if first_end > MAX_LINE_BYTES {
            return Err(too_long(name));
        } else if sample.trim_ascii().is_empty() {
            let error = Error::new(format!("`{name}` starts with 256 kB of blank lines"));
            return Err(error.help("remove them"));
        }
        Ok((sample, false))
    }

    /// If the file is one JSON document, reads its records as lines from now on.
    pub fn split_if_document(&mut self) -> Result<(), Error> {
        let Some(splitter) = Splitter::for_file(self.peek(MAX_LINE_BYTES)?) else {
            return Ok(());
        };
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(splitter.reading(std::mem::take(&mut self.start).chain(rest)));
        Ok(())
    }

    /// Refills `block`, and says whether there was anything left.
    pub fn next(&mut self, block: &mut TextBlock, format: &FileFormat) -> Result<bool, Error> {
        let end = self
            .fill(block, |text| format.last_record_end(text))
            .inspect_err(|_| self.has_ended = true)?;
        self.rest.extend(&block.text()[end..]);
        block.length = end;
        block.index = self.handed_out;
        block.heading.clone_from(&self.heading);
        if let Some(heading) = format.last_heading(block.text()) {
            self.heading = heading.to_vec();
        }
        self.handed_out += 1;
        Ok(end > 0)
    }

    /// Returns how much of the block is whole records.
    fn fill(
        &mut self,
        block: &mut TextBlock,
        last_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<usize, Error> {
        block.buffer.resize(block.buffer.len().max(BLOCK_BYTES).max(self.rest.len()), 0);
        block.buffer[..self.rest.len()].copy_from_slice(&self.rest);
        block.length = self.rest.len();
        self.rest.clear();
        // Blocks are cut by the text alone, so that no result depends on who reads which.
        for size in [BLOCK_BYTES, MAX_LINE_BYTES + 1] {
            block.buffer.resize(block.buffer.len().max(size), 0);
            while block.length < size && !self.has_ended {
                let free = &mut block.buffer[block.length..size];
                let count = (&mut self.start).chain(&mut self.reader).read(free);
                let count = count.map_err(|cause| unreadable(self.name, &cause))?;
                block.length += count;
                self.has_ended = count == 0;
            }
            if self.has_ended {
                return Ok(block.length);
            }
            if let Some(newline) = last_end(block.text()) {
                return Ok(newline + 1);
            }
        }
        Err(too_long(self.name))
    }
}

fn unreadable(name: &str, cause: &io::Error) -> Error {
    Error::of(model::ErrorKind::Io, format!("cannot read `{name}` to its end: {cause}"))
        .help(DAMAGED)
}

fn too_long(name: &str) -> Error {
    Error::of(model::ErrorKind::TooLarge, format!("`{name}` has a line over the limit of 1 MB"))
        .help("a log has one request a line; check that this is a log, and that its lines end in LF or CRLF")
}
