//! Arguments, files, progress and exit status. Only this part prints or reads the wall clock.

mod arguments;
mod check;
mod child;
mod commands;
mod console;
mod deliver;
mod diff;
mod exit;
mod explain;
mod files;
mod flags;
mod identify;
mod input;
mod limiter_test;
mod policies;
mod process_group;
mod progress;
mod run;
mod search;
mod serve;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use ratesim::text::did_you_mean;
use ratesim::{EXAMPLES, Error, Report};

use commands::{Arguments, Command};
use exit::Exit;

/// The `ratesim` program.
pub fn main() -> ExitCode {
    let exit = dispatch(Arguments::parse()).unwrap_or_else(|error| {
        console::error(&error);
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

fn dispatch(arguments: Arguments) -> Result<Exit, Error> {
    if let Some(jobs) = arguments.jobs {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.into());
        pool.build_global().map_err(|cause| {
            Error::new(format!("cannot start {jobs} threads: {cause}")).help("lower --jobs")
        })?;
    }
    match arguments.command {
        Command::Run { input, output } => return run::run(&input, &output),
        Command::Diff { input, require, output } => return diff::diff(&input, &require, &output),
        Command::Check { paths, junit, changes, output } => {
            return check::check(&paths, junit.as_deref(), &changes, &output);
        }
        Command::Sweep { input, vary, output } => return search::sweep(&input, &vary, &output),
        Command::Tune { input, flags, output } => return search::tune(&input, &flags, &output),
        Command::Verify { input, reject_status, max_mismatches, output } => {
            return verify::verify(&input, &reject_status, max_mismatches, &output);
        }
        Command::Test(test) => return test.run(),
        Command::Identify(identify) => return identify.run(),
        Command::Serve { paths, changes, port } => serve::serve(&paths, &changes, port)?,
        Command::Explain { words, policies, format, .. } => {
            explain::explain(&words, &policies, format)?
        }
        Command::Example { name } => console::print(&example(name.as_deref())?)?,
        Command::Schema => console::print(&ratesim::schema())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ratesim", &mut script);
            console::print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(Exit::Done)
}

fn example(name: Option<&str>) -> Result<String, Error> {
    let Some(name) = name else { return Ok(Report::examples().to_text()) };
    let found = EXAMPLES.iter().find(|example| example.name == name.trim_end_matches(".toml"));
    let unknown = || {
        Error::new(format!("there is no example `{name}`"))
            .help(did_you_mean(name, EXAMPLES.iter().map(|example| example.name)))
    };
    found.map(|example| example.text.to_owned()).ok_or_else(unknown)
}
