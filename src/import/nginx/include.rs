//! Puts included files in place, whether the configuration is installed or copied from a server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use indexmap::IndexSet;

use super::placeholders::{self, expect_filled};
use super::syntax::{self, Directive, MAX_NESTING};
use crate::import::ConfigFile;
use crate::import::blockers::define;
use crate::model::{Error, FileSystem, thousands, without_dots};

const MAX_INCLUDES: usize = 20_000;
const MAX_MEGABYTES: usize = 32;

/// Where packages keep nginx.conf.
const INSTALLED_IN: [&str; 5] = [
    "/etc/nginx",
    "/usr/local/etc/nginx",
    "/usr/local/nginx/conf",
    "/usr/local/openresty/nginx/conf",
    "/opt/homebrew/etc/nginx",
];
/// What nginx, its packages and certbot ship. None holds a limit, so a copy may lack them.
const STOCK: [&str; 14] = [
    "mime.types",
    "fastcgi.conf",
    "fastcgi_params",
    "proxy_params",
    "scgi_params",
    "uwsgi_params",
    "koi-utf",
    "koi-win",
    "win-utf",
    "options-ssl-nginx.conf",
    "snippets/fastcgi-php.conf",
    "snippets/snakeoil.conf",
    "modules-enabled/*.conf",
    "modules/*.conf",
];
const UNRELATED_BLOCKS: [&str; 7] =
    ["events", "stream", "mail", "rtmp", "types", "upstream", "charset_map"];
const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Reads files into directives. An `include` of a file that is missing stays among them.
pub struct IncludeReader<'a> {
    pub files: &'a dyn FileSystem,
    defined: &'a BTreeMap<String, String>,
    /// What relative paths start from, in order.
    folders: Vec<PathBuf>,
    /// Folders that `folders` stand in for, so that a copy never mixes with this machine's files.
    copied_from: Vec<&'static str>,
    /// Every file that was read.
    pub read: IndexSet<PathBuf>,
    /// The real paths of the files that an `include` brought in.
    pub included: BTreeSet<PathBuf>,
    /// The real paths of files that a wildcard passes over, since they are read already.
    pub passed_over: BTreeSet<PathBuf>,
    /// Whether `server` blocks are left out.
    pub drops_servers: bool,
    /// The wildcards that match no file.
    pub unmatched: IndexSet<String>,
    /// The files that were read in place of missing ones.
    pub replaced: IndexSet<String>,
    open: Vec<PathBuf>,
    includes: usize,
    bytes: usize,
    words: usize,
}

/// The error for an `include` that is still among the directives.
pub fn missing(include: &Directive) -> Error {
    expect_filled(&include.args, include).err().unwrap_or_else(|| {
        let written = include.args.concat();
        let (nothing, other) = (define(&written, ""), define(&written, "PATH"));
        include.error(
            format!("`{written}` is missing, and it could hold limits"),
            format!("if it has no limit, server or location, add {nothing}\nif it is elsewhere, add {other}"),
        )
    })
}

impl<'a> IncludeReader<'a> {
    pub fn new(
        files: &'a dyn FileSystem,
        defined: &'a BTreeMap<String, String>,
        folders: Vec<PathBuf>,
    ) -> Self {
        let real_folder = files.real_path(&folders[0]).unwrap_or_default();
        let is_ours = |root: &&str| {
            files.real_path(Path::new(root)).is_ok_and(|root| real_folder.starts_with(root))
        };
        Self {
            files,
            defined,
            folders,
            copied_from: INSTALLED_IN.into_iter().filter(|root| !is_ours(root)).collect(),
            read: IndexSet::new(),
            included: BTreeSet::new(),
            passed_over: BTreeSet::new(),
            drops_servers: false,
            unmatched: IndexSet::new(),
            replaced: IndexSet::new(),
            open: Vec::new(),
            includes: 0,
            bytes: 0,
            words: 0,
        }
    }

    pub fn real(&self, path: &Path) -> PathBuf {
        self.files.real_path(path).unwrap_or_else(|_| path.to_owned())
    }

    pub fn file(&mut self, path: &Path) -> Result<Vec<Directive>, Error> {
        self.text(path, &self.files.read_text(path)?, 0)
    }

    pub fn text(&mut self, path: &Path, text: &str, depth: usize) -> Result<Vec<Directive>, Error> {
        self.read.insert(path.to_owned());
        let text = placeholders::fill(text, self.defined);
        let file = ConfigFile { name: without_dots(path).display().to_string(), text };
        let has_logic = file.text.contains("{%") || file.text.contains("<%");
        let directives = syntax::parse(file, &mut self.words).map_err(|error| {
            if has_logic { error.help("if this is a template, give its output") } else { error }
        })?;
        self.open.push(self.real(path));
        let expanded = self.expand(directives, depth);
        self.open.pop();
        expanded
    }

    fn expand(&mut self, all: Vec<Directive>, depth: usize) -> Result<Vec<Directive>, Error> {
        let mut expanded = Vec::new();
        for mut directive in all {
            if depth > MAX_NESTING {
                return Err(syntax::too_deep(&directive));
            }
            match (directive.name.as_str(), directive.block.take()) {
                (name, Some(_)) if UNRELATED_BLOCKS.contains(&name) => {}
                ("server", Some(_)) if self.drops_servers => {}
                (_, Some(block)) => {
                    directive.block = Some(self.expand(block, depth + 1)?);
                    expanded.push(directive);
                }
                ("include", None) => match self.find(&directive)? {
                    None => expanded.push(directive),
                    Some(paths) => {
                        for path in paths {
                            let text = self.admit(&path, &directive)?;
                            expanded.extend(self.text(&path, &text, depth + 1)?);
                        }
                    }
                },
                (_, None) => expanded.push(directive),
            }
        }
        Ok(expanded)
    }

    fn admit(&mut self, path: &Path, include: &Directive) -> Result<String, Error> {
        let name = path.display();
        let Some(real) = self.files.real_path(path).ok().filter(|real| !self.files.is_folder(real))
        else {
            let cure = "put the file there, or remove the link or folder";
            return Err(include.error(format!("`{name}` is not a file"), cure));
        };
        if self.open.contains(&real) {
            return Err(include.error(format!("`{name}` includes itself"), "break the cycle"));
        }
        self.included.insert(real);
        let text = self.files.read_text(path)?;
        self.includes += 1;
        self.bytes += text.len();
        if self.includes > MAX_INCLUDES || self.bytes > MAX_MEGABYTES << 20 {
            let count = thousands(MAX_INCLUDES as u64);
            let problem =
                format!("includes are over the limit of {count} files or {MAX_MEGABYTES} MB");
            return Err(
                include.error(problem, "include only the servers that you want to simulate")
            );
        }
        Ok(text)
    }

    /// `None` for a file that is missing.
    fn find(&mut self, include: &Directive) -> Result<Option<Vec<PathBuf>>, Error> {
        let [written] = include.words()[..] else {
            return Err(include.malformed("include conf.d/*.conf;"));
        };
        let wanted = Path::new(written);
        let wanted = self.in_copy(wanted).unwrap_or(wanted);
        let starts: Vec<_> = match self.defined.get(written) {
            Some(path) if path.is_empty() => return Ok(Some(Vec::new())),
            Some(path) => vec![path.into()],
            None => self.folders.iter().map(|folder| folder.join(wanted)).collect(),
        };
        let is_stock = STOCK.iter().any(|stock| Path::new(written).ends_with(stock));
        let mut found = if written.contains(WILDCARDS) && !written.contains('$') {
            let folders = if self.defined.contains_key(written) {
                &[PathBuf::new()]
            } else {
                &self.folders[..]
            };
            let pattern = self.defined.get(written).map_or(wanted, Path::new);
            let mut each = folders.iter().map(|folder| self.matching(folder, pattern));
            let found = each.find(|found| !found.is_empty());
            self.unmatched.extend((found.is_none() && !is_stock).then(|| written.to_owned()));
            found.unwrap_or_default()
        } else {
            match starts.into_iter().find(|path| self.exists(path)) {
                Some(path) => vec![path],
                None if is_stock => Vec::new(),
                None => {
                    let stand_in =
                        self.stand_ins(wanted).into_iter().find(|path| self.exists(path));
                    let Some(path) = stand_in else { return Ok(None) };
                    self.replaced.insert(format!("{} for {written}", path.display()));
                    vec![path]
                }
            }
        };
        found = found.into_iter().map(|path| self.follow(path)).collect();
        found.retain(|path| !self.passed_over.contains(&self.real(path)));
        Ok(Some(found))
    }

    /// Where a repository may keep a file that is installed under another path: the ends of that
    /// path, and the template that it is made from.
    fn stand_ins(&self, wanted: &Path) -> Vec<PathBuf> {
        let parts: Vec<_> = wanted.iter().collect();
        let ends = (usize::from(wanted.has_root())..parts.len())
            .map(|skipped| PathBuf::from_iter(&parts[skipped..]));
        let paths = ends.flat_map(|end| self.folders.iter().map(move |folder| folder.join(&end)));
        let paths =
            paths.flat_map(|path| [path.with_added_extension("template"), path].into_iter().rev());
        let is_other =
            |path: &PathBuf| !path.ends_with("nginx.conf") && !self.open.contains(&self.real(path));
        paths.filter(is_other).collect()
    }

    /// What a pattern matches under a folder, in order of name.
    fn matching(&self, folder: &Path, pattern: &Path) -> Vec<PathBuf> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let mut found = vec![folder.to_owned()];
        for part in pattern.components() {
            let mut text = part.as_os_str().to_string_lossy().replace("[^", "[!");
            while text.contains("**") {
                text = text.replace("**", "*");
            }
            found = match glob::Pattern::new(&text) {
                Ok(wild) if matches!(part, Component::Normal(_)) && text.contains(WILDCARDS) => {
                    let is_match = |path: &PathBuf| {
                        wild.matches_with(
                            &path.file_name().unwrap_or_default().to_string_lossy(),
                            options,
                        )
                    };
                    let listed =
                        found.iter().flat_map(|folder| self.files.list(folder).unwrap_or_default());
                    listed.filter(is_match).take(MAX_INCLUDES + 1).collect()
                }
                _ => found.iter().map(|folder| folder.join(part)).collect(),
            };
        }
        found.retain(|path| self.exists(path));
        found
    }

    fn in_copy<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        self.copied_from.iter().find_map(|root| path.strip_prefix(root).ok())
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.files.real_path(path).is_ok() || self.files.link_target(path).is_some()
    }

    /// The links in a copied sites-enabled still point into the installed folder.
    pub fn follow(&self, path: PathBuf) -> PathBuf {
        let target = self.files.link_target(&path).unwrap_or_default();
        self.in_copy(&target).map_or(path, |target| {
            let mut paths = self.folders.iter().map(|folder| folder.join(target));
            paths.find(|path| self.exists(path)).unwrap_or_else(|| self.folders[0].join(target))
        })
    }
}
