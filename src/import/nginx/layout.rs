//! Gathers a whole configuration from what the user names: a main file, one site's file, a folder,
//! or the output of `nginx -T`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::include::IncludeReader;
use super::limit_lines::{declared_names, zone_named_by};
use super::syntax::{self, Directive, descendants, named};
use crate::import::listing::some_of;
use crate::import::{ConfigFile, ReadOptions};
use crate::model::{Error, FileSystem, MemoryFiles};

/// The folders whose files nginx.conf includes in `http`. All but the last are in use.
const SITE_FOLDERS: [&str; 4] = ["conf.d", "http.d", "sites-enabled", "sites-available"];
const MAIN: &str = "nginx.conf";
const DUMP_HEADING: &str = "# configuration file ";

/// A configuration with its includes in place.
pub struct Gathered {
    pub directives: Vec<Directive>,
    pub files: Vec<PathBuf>,
    /// What was read beyond the file that the user named, and what was not found.
    pub notes: Vec<String>,
}

pub fn gather(
    path: &Path,
    options: &ReadOptions,
    files: &dyn FileSystem,
) -> Result<Gathered, Error> {
    let is_folder = files.is_folder(path);
    let text = if is_folder { String::new() } else { files.read_text(path)? };
    if let Some((main, dumped)) = dump(&text) {
        return Ok(Gathered { files: vec![path.to_owned()], ..gather(&main, options, &dumped)? });
    }
    let folder = if is_folder { path } else { path.parent().unwrap_or(path) };
    let real_folder = files.real_path(folder).unwrap_or_default();
    let is_site_folder = SITE_FOLDERS.iter().any(|name| real_folder.ends_with(name));
    let root = if is_site_folder { parent_of(folder) } else { folder.to_owned() };
    let reader = IncludeReader::new(files, &options.define, vec![folder.to_owned(), root.clone()]);
    let mut gatherer = Gatherer { reader, folder, root, beside: Vec::new() };

    let mut directives = if is_folder {
        gatherer.folder(is_site_folder)?
    } else {
        gatherer.reader.text(path, &text, 0)?
    };
    if named(&directives, "http").next().is_none() {
        gatherer.complete(&mut directives, is_site_folder)?;
    }
    let Gatherer { reader, beside, .. } = gatherer;
    let mut notes = Vec::new();
    if !beside.is_empty() {
        let names = some_of(beside.iter().map(|path| path.display().to_string()));
        notes.push(format!("also read, for the zones and settings that servers share: {names}"));
    }
    if !reader.replaced.is_empty() {
        notes.push(format!("read {}", some_of(reader.replaced)));
    }
    if !reader.unmatched.is_empty() {
        notes.push(format!("no file matches {}", some_of(reader.unmatched)));
    }
    Ok(Gathered { directives, files: reader.read.into_iter().collect(), notes })
}

fn parent_of(folder: &Path) -> PathBuf {
    match (folder.parent(), folder.file_name()) {
        (Some(parent), Some(_)) => parent.to_owned(),
        _ => folder.join(".."),
    }
}

/// The main file's path and all the files, if the text is the output of `nginx -T`.
fn dump(text: &str) -> Option<(PathBuf, MemoryFiles)> {
    let mut parts: Vec<(&str, String)> = Vec::new();
    for line in text.lines() {
        match (
            line.strip_prefix(DUMP_HEADING).and_then(|rest| rest.strip_suffix(':')),
            parts.last_mut(),
        ) {
            (Some(name), _) => parts.push((name, String::new())),
            // With `2>&1`, nginx's messages are among the lines.
            (None, _) if line.starts_with("nginx: ") => {}
            (None, Some((_, text))) => text.extend([line, "\n"]),
            (None, None) if line.trim_end().ends_with([';', '{']) => return None,
            (None, None) => {}
        }
    }
    let (main, mut files) = (parts.first()?.0.into(), MemoryFiles::default());
    parts.into_iter().for_each(|(name, text)| files.insert(name, text));
    Some((main, files))
}

struct Gatherer<'a> {
    reader: IncludeReader<'a>,
    /// The folder that the user named, or that holds the file.
    folder: &'a Path,
    /// Where nginx.conf would be.
    root: PathBuf,
    /// The files that were read although the user did not name them.
    beside: Vec<PathBuf>,
}

impl Gatherer<'_> {
    /// The files of a folder that nginx.conf would include: any in `sites-*`, and otherwise `*.conf`.
    fn site_files(&self, folder: &Path) -> Vec<PathBuf> {
        let real_folder = self.reader.real(folder);
        let takes_any = SITE_FOLDERS[2..].iter().any(|name| real_folder.ends_with(name));
        let is_taken = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_conf = name.ends_with(".conf") || name.ends_with(".conf.template");
            (is_conf || takes_any) && !name.starts_with('.') && !self.reader.files.is_folder(path)
        };
        let all = self.reader.files.list(folder).unwrap_or_default().into_iter();
        all.filter(is_taken).map(|path| self.reader.follow(path)).collect()
    }

    fn enabled_files(&self) -> Vec<PathBuf> {
        SITE_FOLDERS[..3].iter().flat_map(|name| self.site_files(&self.root.join(name))).collect()
    }

    fn is_unread(&self, path: &Path) -> bool {
        let real = self.reader.real(path);
        !self.reader.passed_over.contains(&real) && !self.reader.included.contains(&real)
    }

    /// The folder's nginx.conf if that brings in any server, and otherwise all of its files.
    fn folder(&mut self, is_site_folder: bool) -> Result<Vec<Directive>, Error> {
        let mut paths = self.site_files(self.folder);
        if !is_site_folder {
            paths.extend(self.enabled_files());
        }
        paths.sort_by_key(|path| !path.ends_with(MAIN));
        let mut each = Vec::new();
        for path in paths {
            if !self.is_unread(&path) {
                continue;
            }
            let directives = self.reader.file(&path)?;
            let has_servers = |http: &Directive| named(http.children(), "server").next().is_some();
            if path.ends_with(MAIN) && named(&directives, "http").any(has_servers) {
                return Ok(directives);
            }
            each.push((path, directives));
        }
        if each.is_empty() {
            let problem =
                format!("`{}` has no {MAIN} and no other .conf file", self.folder.display());
            return Err(Error::new(problem).help("give the file itself"));
        }
        each.retain(|(path, _)| self.is_unread(path));
        Ok(each.into_iter().flat_map(|(_, directives)| http_level(directives)).collect())
    }

    /// Adds to a fragment what nginx would read with it, without the other sites' servers.
    fn complete(&mut self, own: &mut Vec<Directive>, is_site_folder: bool) -> Result<(), Error> {
        self.reader.passed_over =
            self.reader.read.iter().map(|path| self.reader.real(path)).collect();
        self.reader.drops_servers =
            own.iter().any(|line| ["server", "location"].contains(&&*line.name));
        let main = self.root.join(MAIN);
        if is_site_folder && self.reader.exists(&main) {
            self.add(&main, own)?;
        } else if is_site_folder {
            for path in self.enabled_files() {
                self.add(&path, own)?;
            }
        }
        for zone in undeclared_zones(own) {
            if declared_names(own).any(|name| name == zone) {
                continue;
            }
            let declares = |path: &PathBuf| {
                let text = self.reader.files.read_text(path).unwrap_or_default();
                let mut lines = text.lines().filter_map(|line| line.split('#').next());
                self.is_unread(path) && lines.any(|line| line.contains(&format!("zone={zone}:")))
            };
            let mut near = [self.site_files(self.folder), self.enabled_files()].concat();
            near.retain(declares);
            near.dedup();
            // Several such files are alternatives, unless one of them is the main file.
            match (near.iter().find(|path| path.ends_with(MAIN)), &near[..]) {
                (Some(path), _) | (None, [path]) => self.add(path, own)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A file is passed over if nginx could not read it beside `own`: a snippet for use inside a
    /// server, or another version of the same zones.
    fn add(&mut self, path: &Path, own: &mut Vec<Directive>) -> Result<(), Error> {
        if !self.is_unread(path) {
            return Ok(());
        }
        let directives = self.reader.file(path)?;
        self.reader.passed_over.insert(self.reader.real(path));
        let is_main = named(&directives, "http").next().is_some();
        let mut directives = http_level(directives);
        let declared: BTreeSet<_> = declared_names(own).map(str::to_owned).collect();
        let clashes = |line: &Directive| {
            let in_server = ["location", "listen", "server_name", "return", "rewrite", "if", "set"];
            in_server.contains(&&*line.name)
                || declared_names(std::slice::from_ref(line)).any(|name| declared.contains(name))
        };
        if is_main {
            directives.retain(|line| !clashes(line));
        }
        if !directives.is_empty() && !directives.iter().any(clashes) {
            self.beside.push(path.to_owned());
            own.splice(0..0, directives);
        }
        Ok(())
    }
}

/// The body of the `http` block, or all the lines if there is none.
fn http_level(mut directives: Vec<Directive>) -> Vec<Directive> {
    let http = directives.iter_mut().find(|line| line.name == "http");
    http.and_then(|http| http.block.take()).unwrap_or(directives)
}

fn undeclared_zones(http: &[Directive]) -> BTreeSet<String> {
    let declared: BTreeSet<_> = declared_names(http).collect();
    let used = descendants(http).filter_map(zone_named_by);
    used.filter(|name| !declared.contains(name)).map(str::to_owned).collect()
}

/// Declares each missing zone for which the user gives `zone_NAME`, as a key and a rate.
pub fn add_defined_zones(
    directives: &mut Vec<Directive>,
    options: &ReadOptions,
) -> Result<(), Error> {
    let http = match directives.iter().position(|line| line.name == "http") {
        Some(position) => directives[position].block.get_or_insert_default(),
        None => directives,
    };
    for zone in undeclared_zones(http) {
        let Some(value) = options.define.get(&format!("zone_{zone}")) else { continue };
        let (key, rate) = value.trim().rsplit_once(' ').unwrap_or(("$binary_remote_addr", value));
        let text = format!("limit_req_zone {key} zone={zone}:10m rate={rate};");
        http.extend(syntax::parse_directives(ConfigFile { name: format!("zone_{zone}"), text })?);
    }
    Ok(())
}
