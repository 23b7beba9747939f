//! `ratesim test`.

use std::path::{Path, PathBuf};

use ratesim::{Error, LimiterTest, Report, TestOutcome, TestRequest};

use super::arguments::Test;
use super::child::ChildLimiter;
use super::exit::Exit;
use super::files::OutputFiles;
use super::{console, flags};

const TRACE: &str = "trace.csv";

impl Test {
    pub fn run(&self) -> Result<Exit, Error> {
        let Self { max_cost, seed, requests, tolerance, .. } = *self;
        let test = LimiterTest {
            policy: self.policy.clone(),
            max_cost,
            seed,
            requests,
            tolerance,
            names_alternative: true,
        };
        let result = test.try_run(|| {
            let mut child = ChildLimiter::start(&self.command, self.timeout)?;
            Ok(move |request: &TestRequest| child.ask(request))
        });
        if let Ok(outcome) = &result {
            self.format.print(&Report::limiter_test(outcome).with_spelling(flags::respell))?;
        }
        let saved = self.save(&result);
        let outcome = result?;
        saved.map(|()| Exit::unless_met(outcome.difference.is_none()))
    }

    fn save(&self, result: &Result<TestOutcome, Error>) -> Result<(), Error> {
        let inputs: Vec<_> =
            self.command.iter().filter(|word| *word != "-").map(PathBuf::from).collect();
        let mut files = OutputFiles::new(&inputs, self.force);
        if let Some(path) = &self.junit {
            files.add_junit(path, &ratesim::test_junit(&self.policy, result))?;
        }
        let Ok(outcome) = result else { return files.commit() };
        let trace = outcome.trace_csv();
        let folder = self.out.as_deref().or(trace.as_ref().map(|_| Path::new("outputs/test")));
        let Some(folder) = folder.filter(|_| !self.no_files) else { return files.commit() };
        let mut contents = Report::limiter_test(outcome).files()?;
        contents.extend(trace.iter().map(|trace| (TRACE.to_owned(), trace.clone().into_bytes())));
        files.add_folder(folder, &contents)?;
        files.commit()?;
        if trace.is_some() {
            console::note(&format!(
                "wrote the trace to {}, which `ratesim verify` reads",
                folder.join(TRACE).display()
            ));
        }
        Ok(())
    }
}
