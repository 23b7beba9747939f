//! The playground: a page with lessons, sliders and a live mode, and the engine's side of it.
//!
//! The page sends calls as JSON to a [`Playground`], either over HTTP to `ratesim serve` or to a
//! worker in which this module runs as WebAssembly.

mod clients;
mod config_controls;
mod controls;
mod editing;
mod files;
mod lesson;
mod live;
mod opening;
mod outcome;
mod page;
mod protocol;
mod schema;
mod script;
mod sections;
mod stops;
mod story;
#[cfg(test)]
mod tests;
#[cfg(all(target_arch = "wasm32", feature = "wasm"))]
mod wasm;
mod workspace;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};

pub use page::page_file;

use crate::model::{Error, ErrorKind};
use crate::scenario::{Draft, EXAMPLES, Loader};
use editing::EditedText;
use protocol::{PageCall, RunCall};
use sections::ControlContext;
use workspace::Workspace;

/// The most bytes that a call from the page may have.
pub const MAX_CALL_BYTES: usize = 256 << 10;
/// The most bytes that the files dropped on one page may have in all.
pub const MAX_DROPPED_BYTES: usize = 100 << 20;
const MAX_DROPPED_FILES: usize = 500;

/// The engine's side of the playground: it lists the lessons, holds files and runs scenarios.
#[derive(Clone, Default)]
pub struct Playground {
    /// The name and the text of the user's own scenario, if they gave one.
    own: Option<(String, String)>,
    workspace: Workspace,
}

impl Playground {
    /// A playground with the user's own scenario before the lessons, and the notes on what was
    /// read. It can read the files that the scenario names, and no others.
    ///
    /// The scenario counts as the file at `path`. `saved` is that file's text, if the draft holds
    /// exactly that.
    pub fn with_scenario(
        path: &Path,
        mut draft: Draft,
        saved: Option<String>,
        loader: Loader,
    ) -> Result<(Self, Vec<String>), Error> {
        let text = match saved {
            Some(text) if draft.has_policies() => text,
            _ => {
                if !draft.has_policies() {
                    let policy = opening::first_policy(&draft, loader)?;
                    draft.policy(&policy)?;
                }
                draft.renamed_policies().to_toml(path.parent().unwrap_or(path))
            }
        };
        let (workspace, scenario) = Workspace::around(path, &text, loader)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok((Self { own: Some((name, text)), workspace }, scenario.notes))
    }

    /// Keeps a file that was dropped on the page in memory, where scenarios can name it.
    pub fn add_file(&mut self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.workspace.add_file(name, bytes, MAX_DROPPED_FILES, MAX_DROPPED_BYTES)
    }

    /// Answers one call from the page, from JSON to JSON. A run ends early once `cancelled` is set.
    pub fn respond(&self, call: &str, cancelled: &AtomicBool) -> String {
        let reply = self.reply(call, cancelled);
        reply.unwrap_or_else(|error| json!({ "error": self.workspace.failure(&error) })).to_string()
    }

    fn reply(&self, call: &str, cancelled: &AtomicBool) -> Result<Value, Error> {
        if call.len() > MAX_CALL_BYTES {
            let problem =
                format!("the playground takes a scenario of up to {} kB", MAX_CALL_BYTES >> 10);
            return Err(Error::of(ErrorKind::TooLarge, problem).help("use `ratesim run`"));
        }
        match serde_json::from_str(call).map_err(Error::new)? {
            PageCall::Lessons => Ok(self.lessons()),
            PageCall::Run(call) => Ok(self.run(&call, cancelled)),
            PageCall::Live(call) => live::replay(&self.workspace, &call),
            PageCall::Open { text, names } => {
                Ok(json!({ "text": opening::scenario_for(&self.workspace, &text, &names)? }))
            }
        }
    }

    fn lessons(&self) -> Value {
        let own = self.own.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let all = own.chain(EXAMPLES.iter().map(|example| (example.name, example.text)));
        json!({
            "lessons": all.map(|(name, text)| json!({ "name": name, "text": text })).collect::<Value>(),
            "most_megabytes": MAX_DROPPED_BYTES >> 20,
            "most_files": MAX_DROPPED_FILES,
        })
    }

    /// The controls come even with an error, so that they can put it right.
    fn run(&self, call: &RunCall, cancelled: &AtomicBool) -> Value {
        let EditedText { text, settings, policy_names } =
            EditedText::new(&call.text, &call.changes);
        let scenario = self.workspace.build(&text);
        let built = scenario.as_ref().ok();
        let context = ControlContext {
            policy_names: &policy_names,
            keys: &outcome::keys(built),
            of_config: &|position, name| {
                let policy = built.and_then(|scenario| scenario.configs.get(position)?.as_ref());
                policy.map(|policy| config_controls::sections(name, policy)).unwrap_or_default()
            },
        };
        let sections = settings.map(|settings| sections::sections(&settings, &context));
        let (question, answer) = lesson::question_and_answer(&text);
        let mut reply =
            json!({ "text": text, "question": question, "answer": answer, "sections": sections });
        match scenario.and_then(|scenario| outcome::of(&scenario, call, cancelled)) {
            Ok(outcome) => reply["outcome"] = outcome,
            Err(error) => reply["error"] = self.workspace.failure(&error),
        }
        reply
    }
}
