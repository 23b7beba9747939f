//! A file, however it is packed and encoded, as blocks of whole lines.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::formats::Syntax;
use crate::model::{Error, FileSystem};

/// Small enough to stay in a core's cache between being read and being parsed.
const BLOCK_BYTES: usize = 1 << 18;
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_HOLE_BYTES: usize = 1 << 30;
const DAMAGED: &str = "if it is an archive, it is cut off or damaged: copy it again";

#[derive(Clone, Default)]
pub struct Block {
    pub index: usize,
    /// The last line before this block that changes how lines are read.
    pub heading: Vec<u8>,
    buffer: Vec<u8>,
    length: usize,
}

impl Block {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

pub struct Blocks<'a> {
    name: &'a str,
    reader: Box<dyn Read + Send + 'a>,
    /// Read, but not yet handed out.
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
            Error::new(format!("cannot read `{name}`: {cause}")).help(if is_damaged {
                DAMAGED
            } else {
                "check the path"
            })
        })?;
        let reader = Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        );
        Ok(Self {
            name,
            reader,
            rest: Vec::new(),
            heading: Vec::new(),
            handed_out: 0,
            has_ended: false,
        })
    }

    /// The first lines, which the first block will hold again.
    pub fn sample(&mut self) -> Result<Block, Error> {
        let mut block = Block::default();
        let end = self.fill(&mut block, |text| memchr::memrchr(b'\n', text))?;
        if !self.has_ended && block.text().trim_ascii().is_empty() {
            return Err(Error::new(format!("`{}` starts with 256 kB of blank lines", self.name))
                .help("remove them"));
        }
        self.rest = block.text().to_vec();
        block.length = end;
        Ok(block)
    }

    /// Refills `block`, and says whether there was anything left.
    pub fn next(&mut self, block: &mut Block, syntax: &dyn Syntax) -> Result<bool, Error> {
        let end = self
            .fill(block, |text| syntax.last_record_end(text))
            .inspect_err(|_| self.has_ended = true)?;
        self.rest.extend(&block.text()[end..]);
        block.length = end;
        block.index = self.handed_out;
        block.heading.clone_from(&self.heading);
        if let Some(heading) = syntax.last_heading(block.text()) {
            self.heading = heading.to_vec();
        }
        self.handed_out += 1;
        Ok(end > 0)
    }

    /// Returns how much of the block is whole records.
    fn fill(
        &mut self,
        block: &mut Block,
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
                let count =
                    self.reader.read(&mut block.buffer[block.length..size]).map_err(|cause| {
                        let error =
                            Error::new(format!("cannot read `{}` to its end: {cause}", self.name));
                        error.help(DAMAGED)
                    })?;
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
        let error = Error::new(format!("`{}` has a line over the limit of 1 MB", self.name));
        Err(error.help("a log has one request a line; check that this is a log, and that its lines end in LF or CRLF"))
    }
}
