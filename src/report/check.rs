//! What `check` found in each file: for people, programs and CI servers.

use serde_json::{Value, json};

use super::{Block, Report, csv, json, run};
use crate::model::{Error, counted, printable};
use crate::study::Check;

/// The expectations of one scenario file, as `check` found them.
pub struct CheckedFile {
    /// The file's name.
    pub file: String,
    /// Its expectations, or why it could not be run.
    pub checks: Result<Vec<Check>, Error>,
}

impl CheckedFile {
    /// Every expectation that was checked.
    pub fn all(&self) -> &[Check] {
        self.checks.as_deref().unwrap_or_default()
    }

    /// Those that do not hold.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.all().iter().filter(|check| !check.holds())
    }
}

impl<'a> Report<'a> {
    /// The report of `check`.
    pub fn checks(files: &'a [CheckedFile]) -> Self {
        let failed = files.iter().flat_map(CheckedFile::failures).count();
        let json = move || json!({ "format": json::FORMAT, "failed": failed, "expectations": rows(files) });
        let mut report = Self::new(move || blocks(files), json);
        report.csv = Some(Box::new(move || {
            csv::records(&rows(files).iter().map(csv::flattened).collect::<Vec<_>>())
        }));
        report
    }
}

fn blocks(files: &[CheckedFile]) -> Vec<Block> {
    let line = |checked: &CheckedFile| {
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
    let total = |count: fn(&CheckedFile) -> usize| files.iter().map(count).sum::<usize>() as u64;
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

fn rows(files: &[CheckedFile]) -> Vec<Value> {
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

/// The checks as JUnit XML, with one test suite for each file.
#[cfg(feature = "junit")]
pub fn junit(files: &[CheckedFile]) -> String {
    use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

    let mut report = Report::new("ratesim");
    for CheckedFile { file, checks } in files {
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
