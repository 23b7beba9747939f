//! Runs the commands in the manual. `BLESS=1` writes their output into it.
//!
//! In a `console` block, `$ ` starts a command, and what follows is its output and any failing
//! status. A block whose info string has `file=NAME` is saved first.
#![cfg(unix)]

use std::fs;

use crate::sandbox::{Sandbox, contents, repository};

fn transcript(sandbox: &Sandbox, block: &str) -> String {
    let (mut lines, mut transcript) = (block.lines(), String::new());
    while let Some(first) = lines.find(|line| line.starts_with("$ ")) {
        let mut command = first[2..].to_owned();
        while command.ends_with('\\') {
            command = format!("{command}\n{}", lines.next().unwrap());
        }
        let ran = sandbox.shell(&format!("exec 2>&1\n{command}"));
        let status =
            if ran.status == 0 { String::new() } else { format!("[exit status {}]\n", ran.status) };
        transcript += &format!("$ {command}\n{}{status}", ran.out);
    }
    transcript
}

fn refreshed(page: &str) -> String {
    let sandbox = Sandbox::copy_of("docs/sample");
    sandbox.copy("scenarios", "scenarios");
    sandbox.copy("tests/data", "tests/data");
    let parts = page.split("```").enumerate().map(|(position, part)| {
        match part.split_once('\n').filter(|_| position % 2 == 1) {
            Some(("console", block)) => return format!("console\n{}", transcript(&sandbox, block)),
            Some((info, block)) => {
                info.split_once("file=").iter().for_each(|(_, name)| sandbox.write(name, block))
            }
            None => {}
        }
        part.to_owned()
    });
    parts.collect::<Vec<_>>().join("```")
}

fn pages() -> impl Iterator<Item = String> {
    let docs = contents(&repository("docs")).into_keys().filter(|name| name.ends_with(".md"));
    docs.map(|name| format!("docs/{name}")).chain(["README.md".to_owned()])
}

#[test]
fn the_commands_print_what_the_manual_shows() {
    for name in pages() {
        let page = fs::read_to_string(repository(&name)).unwrap();
        let fresh = refreshed(&page);
        if std::env::var_os("BLESS").is_some() {
            fs::write(repository(&name), fresh).unwrap();
            continue;
        }
        page.lines()
            .zip(fresh.lines())
            .for_each(|(shown, printed)| assert_eq!(shown, printed, "in {name}"));
        assert_eq!(page.len(), fresh.len(), "{name}");
    }
}

#[test]
fn links_lead_to_files() {
    for name in pages() {
        let page = fs::read_to_string(repository(&name)).unwrap();
        for link in page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(
                link.contains("://") || repository(&name).with_file_name(link).exists(),
                "{name}: {link}"
            );
        }
    }
}
