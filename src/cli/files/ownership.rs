//! Tells ratesim's own earlier output, which may be replaced, from the user's files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The hidden file that lists the size, checksum and name of each file of an output folder.
pub const MANIFEST: &str = ".ratesim-files";

const SCENARIO_HEADER: &str = "# Saved by ratesim, which replaces it only while it is unedited:";

fn checksum(bytes: &[u8]) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    format!("{:08x}", crc.sum())
}

/// The first few thousand bytes of a file, as text.
fn opening(path: &Path) -> String {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4_096).read_to_end(&mut bytes));
    read.map(|_| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
}

pub fn is_events(path: &Path) -> bool {
    opening(path).starts_with("time,policy,group,client,key,request,attempt,cost,decision,")
}

pub fn is_junit(path: &Path) -> bool {
    opening(path)
        .lines()
        .nth(1)
        .is_some_and(|line| line.starts_with("<testsuites name=\"ratesim\""))
}

/// A scenario's text, under a comment with its checksum.
pub fn signed_scenario(toml: &str) -> String {
    format!("{SCENARIO_HEADER} {}\n{toml}", checksum(toml.as_bytes()))
}

/// Whether the file is a saved scenario that nobody has edited, or already says just what `toml` does.
pub fn is_unedited_scenario(path: &Path, toml: &str) -> bool {
    let start = opening(path);
    (start.starts_with(SCENARIO_HEADER) || toml.starts_with(&start))
        && fs::read_to_string(path).is_ok_and(|text| {
            let body = text.split_once('\n').map_or("", |(_, body)| body);
            text == toml || text == signed_scenario(body)
        })
}

/// What the last run wrote in an output folder.
pub struct Manifest {
    folder: PathBuf,
    /// `SIZE:CHECKSUM` by file name. Version 0.1.0 wrote the size alone.
    marks: BTreeMap<String, String>,
}

impl Manifest {
    pub fn read(folder: &Path) -> Self {
        let text = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        let marks = lines
            .filter(|(_, name)| Path::new(name).file_name() == Some(name.as_ref()))
            .map(|(mark, name)| (name.to_owned(), mark.to_owned()));
        Self { folder: folder.to_owned(), marks: marks.collect() }
    }

    pub fn text_for(files: &[(String, Vec<u8>)]) -> String {
        let line = |(name, bytes): &(String, Vec<u8>)| format!("{} {name}\n", Self::mark(bytes));
        files.iter().map(line).collect()
    }

    fn mark(bytes: &[u8]) -> String {
        format!("{}:{}", bytes.len(), checksum(bytes))
    }

    /// The listed files that nobody has changed.
    pub fn unchanged(&self) -> impl Iterator<Item = PathBuf> {
        self.marks.keys().filter(|name| self.owns(name)).map(|name| self.folder.join(name))
    }

    /// Whether the folder's file of this name is as ratesim wrote it.
    pub fn owns(&self, name: &str) -> bool {
        let path = self.folder.join(name);
        let Some(mark) = self.marks.get(name) else {
            return self.marks.is_empty() && self.is_copied_result(name);
        };
        let size = path.metadata().map(|facts| facts.len().to_string()).unwrap_or_default();
        *mark == size
            || mark.starts_with(&format!("{size}:"))
                && fs::read(&path).is_ok_and(|bytes| Self::mark(&bytes) == *mark)
    }

    /// A folder that was copied or checked out may have lost its manifest. Then the page and the
    /// summary show whose folder it is, and the page holds each plot.
    fn is_copied_result(&self, name: &str) -> bool {
        let read = |name: &str| fs::read_to_string(self.folder.join(name)).unwrap_or_default();
        let summary = opening(&self.folder.join("summary.json")).replace('\r', "");
        if !summary.starts_with("{\n  \"format\": 1,\n  \"seed\": ") {
            return false;
        }
        let page = read("report.html");
        page.contains("With ratesim ")
            && match name.rsplit_once('.') {
                Some((plot, "svg" | "png")) => {
                    let svg = read(&format!("{plot}.svg"));
                    !svg.is_empty() && page.contains(&svg)
                }
                Some((_, "csv")) => {
                    let start = opening(&self.folder.join(name));
                    let header = start.lines().next().unwrap_or_default();
                    header.contains("policy,traffic,") || header.starts_with("policy,time,")
                }
                _ => true,
            }
    }
}
