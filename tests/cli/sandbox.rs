//! Runs the binary in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ratesim");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub type Record = BTreeMap<String, String>;

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    /// With a copy of what is in one of the repository's folders.
    pub fn copy_of(folder: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy(folder, "");
        sandbox
    }

    pub fn copy(&self, from: &str, to: &str) {
        for (name, bytes) in contents(&repository(from)) {
            self.write(Path::new(to).join(name), bytes);
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.path(""));
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// With the binary on the `PATH`.
    pub fn shell(&self, script: &str) -> Ran {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        Ran::of(
            Command::new("sh").args(["-c", script]).env("PATH", path).current_dir(self.path("")),
        )
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --format json --no-files")).ends(0).json()
    }

    #[track_caller]
    pub fn events(&self, arguments: &str) -> Vec<Record> {
        records(&self.run(&format!("{arguments} --events - --no-files")).ends(0).out)
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap_or(-1), out, err }
    }

    #[track_caller]
    pub fn ends(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    /// On either stream, however the lines are wrapped.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        let words = all.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in parts {
            assert!(words.contains(part), "no `{part}` in:\n{all}");
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// A server that stops with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn records(text: &str) -> Vec<Record> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn column<'a>(records: &'a [Record], name: &str) -> Vec<&'a str> {
    records.iter().map(|record| record[name].as_str()).collect()
}

/// One metric of each row for all traffic.
pub fn totals(summary: &Value, metric: &str) -> Vec<f64> {
    let rows = summary["results"].as_array().unwrap().iter().filter(|row| row["traffic"] == "all");
    rows.map(|row| row[metric].as_f64().unwrap()).collect()
}

/// Every file under a folder.
pub fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let read = |file: walkdir::DirEntry| {
        (
            file.path().strip_prefix(folder).unwrap().display().to_string(),
            fs::read(file.path()).unwrap(),
        )
    };
    files.filter(|file| file.file_type().is_file()).map(read).collect()
}
