//! Runs the text that the page sends, within bounds.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::arguments::Changes;
use crate::cli::{console, input, progress};
use crate::model::Error;
use crate::report::html::{Body, Part};
use crate::report::{self, Block, events, plot};
use crate::scenario::{Draft, EXAMPLES, KnobTurn, Loader, LogCache, knobs, read_text, turned};
use crate::study::{self, RunOptions};

/// Over all policies and runs: a second or two of work.
const MAX_ATTEMPTS: u64 = 50_000_000;
const MAX_CLIENTS: u64 = 20_000_000;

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

#[derive(Deserialize)]
pub struct Question {
    text: String,
    #[serde(default)]
    turns: Vec<KnobTurn>,
}

impl Playground {
    pub fn new(paths: &[PathBuf], changes: &Changes) -> Result<Self, Error> {
        let path = paths
            .first()
            .filter(|path| input::is_scenario(path))
            .cloned()
            .unwrap_or("scenario.toml".into());
        let mut playground = Self {
            own: None,
            path,
            allowed_files: Vec::new(),
            logs: LogCache::default(),
            last_run: Mutex::default(),
            running: Mutex::default(),
        };
        let is_changed = *changes != Changes::default();
        if paths.is_empty() && !is_changed {
            return Ok(playground);
        }
        if paths.is_empty() || paths.iter().any(|path| path == "-") {
            return Err(Error::new("`serve` needs a scenario or a log in a file, since it reads it again as settings change").help("name one, or leave out the flags for the lessons"));
        }
        let mut draft = changes.draft(paths)?;
        let is_as_saved = input::is_scenario(&paths[0]) && !is_changed && draft.has_policies();
        if !draft.has_policies() {
            let mut unlimited = draft.clone();
            let scenario = progress::reading(|loader| loader.one(unlimited.policy("none")?))?;
            draft.policy(&study::traffic_profile(&scenario).first_policy())?;
        }
        let text = if is_as_saved {
            read_text(&playground.path)?
        } else {
            draft.renamed_policies().to_toml(input::folder_of(&playground.path))
        };
        let draft = Draft::from_text_of(&playground.path, &text)?;
        let scenario = progress::reading(|loader| {
            Loader { cache: Some(&playground.logs), ..loader }.one(&draft)
        })?;
        scenario.notes.iter().for_each(|note| console::note(note));
        (playground.own, playground.allowed_files) = (Some(text), scenario.inputs);
        Ok(playground)
    }

    pub fn lessons(&self) -> Value {
        let own =
            self.own.iter().map(|text| json!({ "name": input::stem(&self.path), "text": text }));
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
        let plots = plot::of_run(&scenario, &results, trace.as_ref());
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
        let html =
            Body { finding: &report::run::finding(&results), parts: parts.collect() }.to_string();
        Ok(
            json!({ "title": scenario.description, "html": html, "marks": marks.collect::<Value>() }),
        )
    }
}
