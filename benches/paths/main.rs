//! The time for an attempt, or a log line, on each path: through the library and the binary, small
//! and large. `cargo bench -- library/large` picks some.

mod logs;
mod scenarios;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use ratesim::{Draft, Metric, Scenario};

const SIZES: [(&str, u64); 2] = [("small", 10_000), ("large", 2_000_000)];
const QUIET: &str = "--no-files --format json --jobs 1";

struct Bench<'a> {
    criterion: &'a mut Criterion,
    folder: &'a Path,
    size: &'a str,
}

impl Bench<'_> {
    fn time(&mut self, way: &str, name: &str, count: u64, mut work: impl FnMut()) {
        let mut group = self.criterion.benchmark_group(format!("{way}/{}", self.size));
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(count));
        group.bench_function(name, |bencher| bencher.iter(&mut work));
        group.finish();
    }

    fn binary(&mut self, name: &str, count: u64, arguments: &str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ratesim"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.folder);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        self.time("binary", name, count, || {
            assert!(command.status().unwrap().success(), "{arguments}")
        });
    }

    fn scenario(&mut self, name: &str, text: &str) -> u64 {
        let path = self.folder.join(format!("{name}.toml"));
        fs::write(&path, text).unwrap();
        let run = || Scenario::load(&path).unwrap().run().unwrap();
        let attempts = run().rows()[0].value(&Metric::Attempts).unwrap() as u64;
        self.time("library", name, attempts, || drop(run()));
        self.binary(name, attempts, &format!("run {name}.toml {QUIET}"));
        attempts
    }

    fn scenarios(&mut self, requests: u64) {
        fs::write(self.folder.join("nginx.conf"), scenarios::nginx_config()).unwrap();
        let attempts: Vec<_> =
            scenarios::all(requests).iter().map(|(name, text)| self.scenario(name, text)).collect();
        let plain = attempts[0];
        self.binary("all-files", plain, "run token-bucket.toml --jobs 1");
        self.binary("events", plain, &format!("run token-bucket.toml --events - {QUIET}"));
        for jobs in [1, 2] {
            let rest = format!("token-bucket.toml --no-files --jobs {jobs}");
            self.binary(
                &format!("sweep-on-{jobs}"),
                16 * plain,
                &format!("sweep {rest} --vary burst=1..16"),
            );
            self.binary(&format!("runs-on-{jobs}"), 8 * plain, &format!("run {rest} --runs 8"));
        }
    }

    fn logs(&mut self, lines: u64) {
        let policy = "token-bucket 20/min burst=10";
        for name in logs::write_all(self.folder, lines) {
            let mut draft = Draft::from_logs([self.folder.join(&name)]);
            draft.policy(policy).unwrap().set("traffic.log.arrivals.spread", "none").unwrap();
            self.time("library", &name, lines, || drop(draft.build().unwrap().run().unwrap()));
            self.binary(
                &name,
                lines,
                &format!("run {name} --policy '{policy}' --spread none {QUIET}"),
            );
        }
        let log = format!("combined.log --policy '{policy}'");
        self.binary("log-on-2", lines, &format!("run {log} --spread none --no-files --jobs 2"));
        self.binary("spread-both", lines, &format!("run {log} {QUIET}"));
        self.binary("profile", lines, &format!("run combined.log {QUIET}"));
        self.binary(
            "verify",
            lines,
            &format!("verify csv.log --policy '{policy}' --max-mismatches 100% {QUIET}"),
        );
        self.binary(
            "tune-500",
            lines,
            &format!("tune {log} --vary burst=1..500 --require 'client_reject_rate <= 1%' {QUIET}"),
        );
    }
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(1_001)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(300))
        .configure_from_args();
    for (size, count) in SIZES {
        let folder = tempfile::tempdir().unwrap();
        let mut bench = Bench { criterion: &mut criterion, folder: folder.path(), size };
        bench.scenarios(count);
        bench.logs(count / 4);
    }
}
