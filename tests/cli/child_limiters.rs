//! `ratesim test`, on limiters that are shell scripts.
#![cfg(unix)]

use crate::sandbox::{Ran, Running, Sandbox, repository};

/// `quota total=N`, with N as its argument, for requests of cost 1.
const QUOTA: &str = r#"
while IFS='"' read -r _ _ _ _ _ key _; do
  eval "used=\$((${key} += 1))"
  if [ "$used" -le "$1" ]; then echo '{"accept": true}'; else echo '{"accept": false}'; fi
done"#;

fn test(script: &str, flags: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::with("limiter.sh", script);
    let ran = sandbox
        .run(&format!("test --policy 'quota total=3' --requests 300 {flags} -- sh limiter.sh 3"));
    (sandbox, ran)
}

/// Waits for the process whose number is in the file `pid` to end.
#[cfg(target_os = "linux")]
fn assert_ends(sandbox: &Sandbox) {
    let stat = format!("/proc/{}/stat", sandbox.read("pid").trim());
    eventually(|| !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")));
}

#[cfg(target_os = "linux")]
#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened");
}

#[test]
fn a_right_limiter_passes_and_leaves_no_files() {
    let (sandbox, ran) = test(QUOTA, "--format json");
    let found = ran.ends(0).json();
    assert_eq!((&found["requests"], found["difference"].is_null()), (&300.into(), true));
    assert!(!sandbox.path("outputs").exists());
}

#[test]
fn a_difference_is_saved_for_verify_and_for_ci_and_repeats() {
    let off_by_one = QUOTA.replace("-le", "-lt");
    let (sandbox, ran) = test(&off_by_one, "--format json --junit report.xml");
    let found = ran.ends(1).json();
    let difference = &found["difference"];
    assert_eq!(difference["trace"].as_array().unwrap().len(), 3);
    assert_eq!([&difference["expected"]["accept"], &difference["got"]["accept"]], [true, false]);
    assert!(
        sandbox
            .read("report.xml")
            .contains("<failure message=\"The limiter rejects the last request")
    );
    let verified = sandbox
        .run("verify outputs/test/trace.csv --policy 'quota total=3' --format json")
        .ends(1)
        .json();
    assert_eq!([&verified["mismatches"], &verified["first_mismatch"]["line"]], [1, 4]);
    assert_eq!(test(&off_by_one, "--format json").1.json(), found);
}

#[test]
fn a_users_own_files_are_not_replaced() {
    let sandbox = Sandbox::with("limiter.sh", QUOTA);
    sandbox.write("out/trace.csv", "mine");
    let command =
        |flags| format!("test --policy 'quota total=1' --out out {flags} -- sh limiter.sh 0");
    sandbox.run(&command("")).ends(2).says(&["--force"]);
    sandbox.run(&command("--force --junit limiter.sh")).ends(2).says(&["is an input"]);
    assert_eq!([sandbox.read("out/trace.csv"), sandbox.read("limiter.sh")], ["mine", QUOTA]);
}

#[test]
fn a_command_that_misbehaves_gets_its_cause_and_cure() {
    let sent = "\"key\":\"k";
    for (script, flags, said) in [
        (
            "echo 'no module named x' >&2; exit 3",
            "",
            &["failed (exit status: 3)", "no module named x", sent][..],
        ),
        (
            "read -r line; echo '{\"accept\": true}'",
            "",
            &["ended without answering", "keep reading"],
        ),
        ("echo listening; cat", "", &["not an answer", "`listening`", "standard error", sent]),
        (
            "while read -r line; do echo '{\"allowed\": true}'; done",
            "",
            &["missing field `accept`"],
        ),
        (
            "cat >/dev/null; echo '{\"accept\": true}'",
            "--timeout 50ms",
            &["only when its input was closed", "flush"],
        ),
    ] {
        let (sandbox, ran) = test(script, &format!("{flags} --junit report.xml"));
        ran.ends(2).says(said);
        assert!(sandbox.read("report.xml").contains("<error "));
    }
    Sandbox::new()
        .run("test --policy 'quota total=3' -- no-such-limiter")
        .ends(2)
        .says(&["cannot start `no-such-limiter`", "PATH"]);
    Sandbox::new()
        .run("test --policy 'concurrency max=3' -- cat")
        .ends(2)
        .says(&["cannot test a `concurrency` limit"]);
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_a_hang_or_an_interruption() {
    let hangs = "sleep 600 & echo $! >pid.new; mv pid.new pid; wait";
    let (sandbox, ran) = test(hangs, "--timeout 50ms");
    ran.ends(2).says(&["gave no answer in 50ms"]);
    assert_ends(&sandbox);

    let sandbox = Sandbox::with("limiter.sh", hangs);
    let running = Running(
        sandbox
            .command("test --policy 'quota total=3' --timeout 10m -- sh limiter.sh")
            .spawn()
            .unwrap(),
    );
    eventually(|| sandbox.path("pid").exists());
    sandbox.shell(&format!("kill -TERM {}", running.0.id())).ends(0);
    assert_ends(&sandbox);
}

#[test]
fn the_guide_shows_the_adapters_as_they_are() {
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    let guide = read("docs/testing.md");
    for adapter in ["python/adapter.py", "node/adapter.mjs", "go/main.go"] {
        let text = read(&format!("examples/adapters/{adapter}"));
        assert!(guide.contains(&text[text.find("func main").unwrap_or(0)..]), "{adapter}");
    }
}
