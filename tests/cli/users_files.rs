//! Which existing files a command may replace, and what it leaves when it is interrupted.

use crate::sandbox::{Sandbox, contents};

const SCENARIO: &str = "expect = ['rejected == 3']
traffic.a.arrivals = { kind = 'script', at = ['0s'], count = 5 }
policy.p.limits = [{ algorithm = 'fixed-window', rate = '2/s' }]";

const COMMANDS: [&str; 3] = [
    "run s.toml --no-files --events",
    "run s.toml --no-files --save-scenario",
    "check s.toml --junit",
];

#[test]
fn a_file_of_the_users_is_replaced_only_by_force() {
    for command in COMMANDS {
        let sandbox = Sandbox::with("s.toml", SCENARIO);
        sandbox.write("mine", "time,ip\n1,a\n");
        sandbox.run(&format!("{command} mine")).ends(2).says(&["`mine` already exists", "--force"]);
        assert_eq!(sandbox.read("mine"), "time,ip\n1,a\n");
        sandbox.run(&format!("{command} s.toml --force")).ends(2).says(&["is an input"]);
        sandbox.run(&format!("{command} mine --force")).ends(0);
        let forced = sandbox.read("mine");
        sandbox
            .run(&format!("{command} mine --set rate=2/min --set expect=[\"'rejected > 0'\"]"))
            .ends(0);
        assert_ne!(sandbox.read("mine"), forced);
        assert_eq!(contents(&sandbox.path("")).len(), 2);
    }
}

#[test]
fn a_saved_scenario_is_the_users_once_it_is_edited() {
    let sandbox = Sandbox::with("s.toml", SCENARIO);
    let save = "run s.toml --no-files --save-scenario saved.toml";
    sandbox.run(save).ends(0);
    let saved = sandbox.read("saved.toml");
    sandbox.write("saved.toml", saved.replace("2/s", "3/s"));
    sandbox.run(save).ends(2).says(&["edited"]);
    // Without its comment it says nothing that would be lost.
    sandbox.write("saved.toml", saved.split_once('\n').unwrap().1);
    sandbox.run(save).ends(0);
}

#[test]
fn an_output_folder_keeps_files_that_are_the_users() {
    let sandbox = Sandbox::with("s.toml", SCENARIO);
    sandbox.write("out/clients.csv", "account,tier\n");
    sandbox.run("run s.toml --out out").ends(2).says(&["clients.csv"]);
    assert_eq!(contents(&sandbox.path("out")).len(), 1);
    sandbox.run("run s.toml --out out --force").ends(0);
    sandbox.write("out/summary.csv", sandbox.read("out/summary.csv").replace(",5,", ",6,"));
    sandbox.run("run s.toml --out out").ends(2).says(&["summary.csv"]);
}

#[test]
fn results_of_the_first_version_or_without_a_manifest_are_replaced() {
    let sandbox = Sandbox::with("s.toml", SCENARIO);
    sandbox.run("run s.toml --out out").ends(0);
    let files = contents(&sandbox.path("out"));
    let sizes = files.iter().map(|(name, bytes)| format!("{} {name}\n", bytes.len()));
    sandbox.write("out/.ratesim-files", sizes.collect::<String>());
    sandbox.run("run s.toml --out out --set rate=3/s").ends(0);
    std::fs::remove_file(sandbox.path("out/.ratesim-files")).unwrap();
    sandbox.run("run s.toml --out out --set rate=4/s").ends(0);
}

#[cfg(unix)]
#[test]
fn a_stream_is_written_to_and_not_replaced() {
    let sandbox = Sandbox::with("s.toml", SCENARIO);
    for (stream, descriptor) in [("/dev/fd/1", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3)] {
        sandbox.write("f", "earlier\n");
        sandbox
            .shell(&format!("ratesim run s.toml --no-files --events {stream} {descriptor}>> f"))
            .ends(0);
        assert!(sandbox.read("f").starts_with("earlier\ntime,policy,"), "{stream}");
    }
    sandbox.shell("ratesim run s.toml --no-files --events /dev/fd/1 > f").ends(0);
    assert!(sandbox.read("f").starts_with("time,policy,") && sandbox.read("f").contains("failed."));
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_hidden_file() {
    let endless = "duration = '100d'\ntraffic.a.arrivals = { kind = 'steady', rate = '1000/s' }";
    for signal in ["INT", "TERM"] {
        let sandbox = Sandbox::with("s.toml", endless);
        let mut command = sandbox.command("run s.toml --policy none --save-scenario saved.toml");
        let mut run = crate::sandbox::Running(command.spawn().unwrap());
        while contents(&sandbox.path("")).len() < 2 {
            assert!(run.0.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        sandbox.shell(&format!("kill -{signal} {}", run.0.id())).ends(0);
        assert!(!run.0.wait().unwrap().success());
        assert_eq!(contents(&sandbox.path("")).len(), 1, "{signal}");
    }
}

#[cfg(unix)]
#[test]
fn runs_into_one_folder_do_not_mix() {
    let sandbox = Sandbox::with("s.toml", SCENARIO);
    let flags = ["", "--set backend.service=1s", "--set rate=4/s"];
    let alone = flags.map(|flags| {
        let sandbox = Sandbox::with("s.toml", SCENARIO);
        sandbox.run(&format!("run s.toml --out out {flags}")).ends(0);
        contents(&sandbox.path("out"))
    });
    let together =
        flags.map(|flags| format!("(ratesim run s.toml --out out {flags} || echo >> failed) &"));
    sandbox.shell(&format!("{} wait", together.join(" "))).ends(0);
    assert!(!sandbox.path("failed").exists());
    assert!(alone.contains(&contents(&sandbox.path("out"))));
}

#[test]
fn a_key_that_is_varied_or_named_in_a_requirement_reaches_no_report() {
    let rows = ["0.5,sk-first0123456789", "0.6,sk-first0123456789", "0.7,sk-second0123456789"];
    let sandbox = Sandbox::with("l.csv", format!("time,auth_token\n{}\n", rows.join("\n")));
    let policy = "gcra 1/h key=auth_token except.auth_token=sk-first0123456789";
    let sweep = format!(
        "sweep l.csv --policy '{policy}' --vary except.auth_token=sk-first0123456789,sk-second0123456789"
    );
    assert_eq!(crate::sandbox::totals(&sandbox.json(&sweep), "rejected"), [0.0, 1.0]);
    for command in [
        sweep,
        format!("diff l.csv --policy '{policy}' --policy none --require '{policy}.rejected == 0'"),
    ] {
        let ran = sandbox.run(&format!("{command} --out out --events out/events.csv")).ends(0);
        for (name, bytes) in
            contents(&sandbox.path("out")).into_iter().chain([("-".to_owned(), ran.out.into())])
        {
            assert!(!String::from_utf8_lossy(&bytes).contains("t0123456789"), "{name}");
        }
    }
}
