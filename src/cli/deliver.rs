//! A report's way to the terminal and the output folder.

use std::path::{Path, PathBuf};

use ratesim::{Error, Loader, Report};

use super::arguments::{Format, Output};
use super::files::OutputFiles;
use super::{console, flags, input};

impl Format {
    pub fn print(self, report: &Report) -> Result<(), Error> {
        console::print(&match self {
            Self::Table => report.to_text(),
            Self::Json => report.to_json(),
            Self::Markdown => report.to_markdown(),
            Self::Csv => report.to_csv(),
        })
    }
}

impl Output {
    /// Makes the loader keep what these outputs show of a log.
    pub fn loader<'a>(&self, loader: Loader<'a>) -> Loader<'a> {
        Loader { events: self.events.is_some(), ..loader }
    }

    /// The folder of a command that writes files unless it is told not to.
    pub fn folder(&self, input: &Path, subfolder: &str) -> Option<PathBuf> {
        let usual = || {
            ["outputs", &input::stem(input), subfolder]
                .iter()
                .filter(|part| !part.is_empty())
                .collect()
        };
        (!self.no_files).then(|| self.out.clone().unwrap_or_else(usual))
    }

    /// The folder of a command that writes files only when it is told where.
    pub fn named_folder(&self) -> Option<&Path> {
        if self.no_files { None } else { self.out.as_deref() }
    }

    pub fn deliver(
        &self,
        report: Report,
        folder: Option<&Path>,
        mut files: OutputFiles,
    ) -> Result<(), Error> {
        let report = report.with_spelling(flags::respell);
        console::warn(report.warnings());
        // Events on standard output are the data, and nothing may be mixed into them.
        if self.events.as_deref().is_none_or(|events| events != "-") {
            self.format.print(&report)?;
        }
        if let Some(folder) = folder {
            files.add_folder(folder, &report.files()?)?;
        }
        files.commit()?;
        if let (Some(folder), true) = (folder, report.has_page()) {
            let page = folder.join("report.html");
            console::note(&format!("wrote {} and the files beside it", page.display()));
        }
        Ok(())
    }
}
