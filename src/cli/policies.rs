//! `--policy`, and a flag for each program's configuration, in the order in which they were typed.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches, value_parser};
use ratesim::{CONFIG_FORMATS, Draft, Error};

/// Where one policy on the command line comes from.
#[derive(Clone, PartialEq)]
pub enum PolicySource {
    Line(String),
    /// A program's name, and the path of its configuration.
    Config(&'static str, PathBuf),
}

/// The policies on the command line.
#[derive(Default, PartialEq)]
pub struct PolicySources(pub Vec<PolicySource>);

impl Args for PolicySources {
    fn augment_args(command: Command) -> Command {
        let flag =
            |name| Arg::new(name).long(name).action(ArgAction::Append).help_heading("Scenario");
        let line = flag("policy").value_name("TEXT").help(
            "[NAME:] ALGORITHM [RATE] [setting=value]..., with ` + ` between stacked limits. \
             Repeat it to compare; it replaces the scenario's policies",
        );
        let configs = CONFIG_FORMATS.iter().map(|format| {
            let flag = flag(format.name).value_name("FILE").value_parser(value_parser!(PathBuf));
            flag.help(format.help).group("config")
        });
        command.arg(line).group(ArgGroup::new("config").multiple(true)).args(configs)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for PolicySources {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = |name| matches.indices_of(name).into_iter().flatten();
        let lines = matches.get_many("policy").into_iter().flatten().cloned();
        let mut all: Vec<_> = positions("policy").zip(lines.map(PolicySource::Line)).collect();
        for format in CONFIG_FORMATS {
            let paths = matches.get_many(format.name).into_iter().flatten().cloned();
            let configs = paths.map(|path| PolicySource::Config(format.name, path));
            all.extend(positions(format.name).zip(configs));
        }
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, source)| source).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|sources| *self = sources)
    }
}

/// The policies on the command line, with the flags that say how to read a configuration.
#[derive(Args, Default, PartialEq)]
pub struct Policies {
    #[command(flatten)]
    pub sources: PolicySources,
    /// Which server, or other part of a configuration, the traffic goes to
    #[arg(long, value_name = "NAME", help_heading = "Scenario")]
    pub server: Option<String>,
    /// Give a value to a template's ${NAME}, a script's variable, or a header that the log lacks
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Scenario")]
    pub define: Vec<String>,
    /// Which paths are files on the server's disk, such as '*.css,/media/*' [default: the usual
    /// static assets]
    #[arg(long, value_name = "PATTERNS", help_heading = "Scenario")]
    pub static_files: Option<String>,
    /// Let tune and check go ahead when a configuration may reject more than can be simulated
    #[arg(long, help_heading = "Scenario")]
    pub allow_lower_bound: bool,
}

impl Policies {
    /// Puts these policies in place of the draft's own, if there are any.
    pub fn apply(&self, draft: &mut Draft) -> Result<(), Error> {
        if !self.sources.0.is_empty() {
            draft.drop_policies();
        }
        for source in &self.sources.0 {
            match source {
                PolicySource::Line(line) => draft.policy(line)?,
                PolicySource::Config(program, path) => draft.config_policy(program, path)?,
            };
        }
        for (setting, value) in [("server", &self.server), ("static_files", &self.static_files)] {
            value.iter().try_for_each(|value| draft.set_for_configs(&[setting], value))?;
        }
        // `check` gives the flag to many scenarios, of which only some have a configuration.
        if self.allow_lower_bound {
            draft.set_for_configs(&["allow_lower_bound"], "true").ok();
        }
        for text in &self.define {
            let (name, value) = text.split_once('=').ok_or_else(|| {
                Error::new(format!("`--define {text}` has no `=`"))
                    .help(format!("write --define {text}=VALUE; the value may be empty"))
            })?;
            draft.set_for_configs(&["define", name.trim()], value)?;
        }
        Ok(())
    }
}
