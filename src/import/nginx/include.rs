//! Puts included files in place, whether the configuration is installed or copied from a server.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::syntax::{self, Directive, MAX_NESTING};
use crate::import::ConfigFile;
use crate::model::{Disk, FileSystem};
use crate::model::{Error, thousands};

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
const SITE_FOLDERS: [&str; 4] = ["conf.d", "http.d", "sites-available", "sites-enabled"];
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

/// The directives, and every file read.
pub fn read_all(main: &Path) -> Result<(Vec<Directive>, Vec<PathBuf>), Error> {
    let folder = main.parent().unwrap_or(main);
    let real_folder = Path::new(".").join(folder).canonicalize().unwrap_or_default();
    let mut reader = Reader { folders: vec![folder.to_owned()], ..Reader::default() };
    if SITE_FOLDERS.iter().any(|name| real_folder.ends_with(name)) {
        reader.folders.push(folder.join(".."));
    }
    let is_ours = |root: &&str| {
        Path::new(root).canonicalize().is_ok_and(|root| real_folder.starts_with(root))
    };
    reader.copied_from = INSTALLED_IN.into_iter().filter(|root| !is_ours(root)).collect();
    let directives = reader.file(main, Disk.read_text(main)?, 0)?;
    Ok((directives, reader.files.into_iter().collect()))
}

#[derive(Default)]
struct Reader {
    /// What relative paths start from, in order.
    folders: Vec<PathBuf>,
    /// Folders that `folders` stand in for, so that a copy never mixes with this machine's files.
    copied_from: Vec<&'static str>,
    files: IndexSet<PathBuf>,
    open: Vec<PathBuf>,
    includes: usize,
    bytes: usize,
    words: usize,
}

impl Reader {
    fn file(&mut self, path: &Path, text: String, depth: usize) -> Result<Vec<Directive>, Error> {
        self.files.insert(path.to_owned());
        self.open.push(path.canonicalize().unwrap_or_default());
        let source = ConfigFile { name: path.display().to_string(), text };
        let directives = syntax::parse(source, &mut self.words)?;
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
            match directive.block.take() {
                Some(_) if UNRELATED_BLOCKS.contains(&directive.name.as_str()) => {}
                Some(block) => {
                    directive.block = Some(self.expand(block, depth + 1)?);
                    expanded.push(directive);
                }
                None if directive.name == "include" => {
                    for path in self.find(&directive)? {
                        let text = self.admit(&path, &directive)?;
                        expanded.extend(self.file(&path, text, depth + 1)?);
                    }
                }
                None => expanded.push(directive),
            }
        }
        Ok(expanded)
    }

    fn admit(&mut self, path: &Path, include: &Directive) -> Result<String, Error> {
        let name = path.display();
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            return Err(include.error(
                format!("`{name}` is not a file"),
                "put the file there, or remove the link or folder",
            ));
        };
        if self.open.contains(&real) {
            return Err(include.error(format!("`{name}` includes itself"), "break the cycle"));
        }
        let text = Disk.read_text(path)?;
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

    fn find(&self, include: &Directive) -> Result<Vec<PathBuf>, Error> {
        let [written] = include.words()[..] else {
            return Err(include.malformed("include conf.d/*.conf;"));
        };
        let wanted = self.in_copy(Path::new(written)).unwrap_or(Path::new(written));
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(WILDCARDS);
        let plain: PathBuf = wanted.iter().take_while(is_plain).collect();
        let Some(start) = self.locate(&plain) else {
            if STOCK.iter().any(|stock| Path::new(written).ends_with(stock)) {
                return Ok(Vec::new());
            }
            let missing = self.folders[0].join(&plain);
            return Err(include.error(
                format!("`{}` is missing, and it could hold limits", missing.display()),
                "copy it there, or remove this line if it holds no limits, servers or locations",
            ));
        };
        let wild: PathBuf = wanted.iter().skip_while(is_plain).collect();
        if wild.as_os_str().is_empty() {
            return Ok(vec![self.follow(start)]);
        }
        let mut wild = wild.to_string_lossy().replace("[^", "[!");
        while wild.contains("**") {
            wild = wild.replace("**", "*");
        }
        let pattern = Path::new(&glob::Pattern::escape(&start.to_string_lossy())).join(wild);
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let unlisted = |cause: String| {
            include.error(
                format!("cannot list `{written}`: {cause}"),
                "check the pattern and the folder",
            )
        };
        glob::glob_with(&pattern.to_string_lossy(), options)
            .map_err(|cause| unlisted(cause.to_string()))?
            .take(MAX_INCLUDES + 1)
            .map(|path| {
                path.map(|path| self.follow(path)).map_err(|cause| unlisted(cause.to_string()))
            })
            .collect()
    }

    fn in_copy<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.copied_from.iter().find_map(|root| path.strip_prefix(root).ok())
    }

    fn locate(&self, path: &Path) -> Option<PathBuf> {
        let exists = |path: &PathBuf| Path::new(".").join(path).symlink_metadata().is_ok();
        self.folders.iter().map(|folder| folder.join(path)).find(exists)
    }

    /// The links in a copied sites-enabled still point into the installed folder.
    fn follow(&self, path: PathBuf) -> PathBuf {
        let target = path.read_link().unwrap_or_default();
        self.in_copy(&target).map_or(path, |target| {
            self.locate(target).unwrap_or_else(|| self.folders[0].join(target))
        })
    }
}
