//! What `check` found in each file: for people, programs and CI servers.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::{Block, json, run};
use crate::model::{Error, counted, printable};
use crate::study::Check;

pub struct Checked {
    pub file: String,
    pub checks: Result<Vec<Check>, Error>,
}

impl Checked {
    pub fn all(&self) -> &[Check] {
        self.checks.as_deref().unwrap_or_default()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.all().iter().filter(|check| !check.holds())
    }
}

pub fn blocks(files: &[Checked]) -> Vec<Block> {
    let line = |checked: &Checked| {
        let mark = match (&checked.checks, checked.failures().count()) {
            (Err(_), _) => "ERROR",
            (Ok(checks), _) if checks.is_empty() => "none ",
            (_, 0) => "ok   ",
            _ => "FAIL ",
        };
        format!("{mark} {}", printable(&checked.file))
    };
    let mut blocks = vec![Block::Code(files.iter().map(line).collect::<Vec<_>>().join("\n"))];
    let failing = files.iter().filter(|checked| checked.failures().next().is_some());
    blocks.extend(
        failing.map(|checked| run::checks(checked.failures()).titled(format!("{}:", checked.file))),
    );
    let total = |count: fn(&Checked) -> usize| files.iter().map(count).sum::<usize>() as u64;
    let unread = Some(total(|checked| checked.checks.is_err().into())).filter(|count| *count > 0);
    blocks.push(Block::Text(format!(
        "{} in {} checked, {} failed{}.",
        counted(total(|checked| checked.all().len()), "expectation"),
        counted(files.len() as u64 - unread.unwrap_or(0), "file"),
        total(|checked| checked.failures().count()),
        unread
            .map(|count| format!("; {} could not be run", counted(count, "file")))
            .unwrap_or_default(),
    )));
    blocks
}

pub fn rows(files: &[Checked]) -> Vec<Value> {
    let rows = files.iter().flat_map(|checked| {
        let error = checked
            .checks
            .as_ref()
            .err()
            .map(|error| json!({ "holds": false, "error": error.to_string() }));
        checked.all().iter().map(json::check).chain(error).map(|mut row| {
            row["file"] = json!(checked.file);
            row
        })
    });
    rows.collect()
}

pub fn junit(files: &[Checked]) -> String {
    let mut report = Report::new("ratesim");
    for Checked { file, checks } in files {
        let case = |name: &str, fault: Option<(NonSuccessKind, String)>| {
            let status = fault.map_or(TestCaseStatus::success(), |(kind, message)| {
                let mut status = TestCaseStatus::non_success(kind);
                status.set_message(message);
                status
            });
            let mut case = TestCase::new(&*printable(name), status);
            case.set_classname(&*printable(file));
            case
        };
        let mut suite = TestSuite::new(&*printable(file));
        suite.add_test_cases(checks.iter().flatten().map(|check| {
            let message =
                format!("expected {}, actual {}", check.expectation.condition, run::actual(check));
            case(
                &format!("{} [{}]", check.expectation, check.policy),
                (!check.holds()).then_some((NonSuccessKind::Failure, message)),
            )
        }));
        suite.add_test_cases(
            checks.as_ref().err().map(|error| {
                case("load and run", Some((NonSuccessKind::Error, error.to_string())))
            }),
        );
        report.add_test_suite(suite);
    }
    report.to_string().expect("memory takes any write")
}
