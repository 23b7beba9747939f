//! Runs the text that the page sends, within bounds.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Error;
use crate::report::html::{Body, Part};
use crate::report::{self, Block, events, plot};
use crate::scenario::{Draft, EXAMPLES, KnobTurn, Loader, LogCache, knobs, turned};
use crate::study::{self, RunOptions};

pub use crate::report::html::STYLE;

/// Over all policies and runs: a second or two of work.
const MAX_ATTEMPTS: u64 = 50_000_000;
const MAX_CLIENTS: u64 = 20_000_000;

/// The playground's side of the page: it lists the lessons and runs scenarios.
#[derive(Default)]
pub struct Playground {
    /// The user's own scenario, if they gave one.
    own: Option<String>,
    /// What paths in a scenario are relative to, and what errors call it.
    path: PathBuf,
    allowed_files: Vec<PathBuf>,
    logs: LogCache,
    /// Set to drop the run that is under way.
    last_run: Mutex<Arc<AtomicBool>>,
    /// Held during a run, so that only one takes memory at a time.
    running: Mutex<()>,
}

/// What the page asks: a scenario's text, and the controls that were moved.
#[derive(Deserialize)]
pub struct Question {
    text: String,
    #[serde(default)]
    turns: Vec<KnobTurn>,
}

impl Playground {
    /// A playground with the lessons alone.
    pub fn new() -> Self {
        Self { path: "scenario.toml".into(), ..Self::default() }
    }

    /// Adds the user's own scenario, as the file at `path`, and gives the notes on what was read.
    /// `saved` is its text, if it is exactly what the draft holds.
    pub fn open(
        &mut self,
        path: &Path,
        mut draft: Draft,
        saved: Option<String>,
        loader: Loader,
    ) -> Result<Vec<String>, Error> {
        let text = match saved {
            Some(text) if draft.has_policies() => text,
            _ => {
                if !draft.has_policies() {
                    let scenario = loader.one(draft.clone().policy("none")?)?;
                    draft.policy(&study::traffic_profile(&scenario).first_policy())?;
                }
                draft.renamed_policies().to_toml(path.parent().unwrap_or(path))
            }
        };
        let draft = Draft::from_text_of(path, &text)?;
        let scenario = Loader { cache: Some(&self.logs), ..loader }.one(&draft)?;
        (self.own, self.path, self.allowed_files) = (Some(text), path.to_owned(), scenario.inputs);
        Ok(scenario.notes)
    }

    /// The user's own scenario, and then the lessons.
    pub fn lessons(&self) -> Value {
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let own = self.own.iter().map(|text| json!({ "name": name, "text": text }));
        own.chain(
            EXAMPLES.iter().map(|example| json!({ "name": example.name, "text": example.text })),
        )
        .collect()
    }

    /// Gives the flag that the next run will set in its turn.
    pub fn replace_last_run(&self) -> Arc<AtomicBool> {
        let fresh = Arc::<AtomicBool>::default();
        std::mem::replace(
            &mut *self.last_run.lock().expect("nothing panics under this lock"),
            fresh.clone(),
        )
        .store(true, Ordering::Relaxed);
        fresh
    }

    /// Runs the scenario, and gives what the page shows.
    pub fn answer(&self, question: &Question, is_replaced: &AtomicBool) -> Value {
        let _running = self.running.lock();
        let text = turned(&question.text, &question.turns);
        let mut answer = self.run(&text, is_replaced).unwrap_or_else(|error| {
            json!({ "error": { "message": error.to_string(), "line": error.line() }, "replaced": is_replaced.load(Ordering::Relaxed) })
        });
        answer["knobs"] = json!(knobs(&text));
        answer["text"] = json!(text);
        answer
    }

    fn run(&self, text: &str, is_replaced: &AtomicBool) -> Result<Value, Error> {
        let mut run_options =
            RunOptions { details: true, cancelled: Some(is_replaced), ..RunOptions::default() };
        run_options.check(0.0)?;
        let loader = Loader {
            allowed_files: Some(&self.allowed_files),
            cache: Some(&self.logs),
            ..Loader::default()
        };
        let scenario = loader.one(&Draft::from_text_of(&self.path, text)?)?;
        let simulations = scenario.policies.len().max(1) as u64 * u64::from(scenario.runs);
        let made_up = scenario.traffic.groups.iter().filter(|group| group.log.is_none());
        if made_up.map(|group| u64::from(group.client_slots()) + 1_000).sum::<u64>() * simulations
            > MAX_CLIENTS
        {
            return Err(Error::new(
                "this has too many clients, policies and runs for the playground",
            )
            .help("lower them, or use `ratesim run`"));
        }
        run_options.max_attempts = Some(MAX_ATTEMPTS / simulations);
        let results = study::run(&scenario, &run_options)?;
        let trace = study::trace(&scenario, &results)?;
        let plots = plot::of_run(&scenario, &results, trace.as_ref(), plot::WIDE);
        let warnings =
            scenario.warnings.iter().map(|warning| Block::Text(format!("Warning: {warning}.")));
        let blocks: Vec<_> = report::run::table(&results).into_iter().chain(warnings).collect();
        let expectations = report::run::expectations(&results);
        let parts = blocks
            .iter()
            .map(Part::Block)
            .chain(plots.iter().map(Part::Plot))
            .chain(expectations.iter().map(Part::Block));
        let marks = plots.iter().flat_map(|plot| &plot.marks).filter_map(|mark| {
            let story = events::story(
                &scenario.traffic,
                &scenario.policies[mark.policy],
                &trace.as_ref()?.lanes[mark.policy].records[mark.record],
            );
            Some(json!({ "x": mark.at.0, "y": mark.at.1, "lane": mark.policy, "story": story }))
        });
        let html = Body { finding: &report::headline::headline(&results), parts: parts.collect() }
            .to_string();
        Ok(
            json!({ "title": scenario.description, "html": html, "marks": marks.collect::<Value>() }),
        )
    }
}
