//! The commands, with their help.

use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};
use ratesim::Allowance;

use super::arguments::{Changes, Format, Identify, Input, Output, Test, TuneFlags};

/// Simulates rate limiters, and the clients that retry against them.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Start with:
  ratesim example edge-burst > e.toml && ratesim run e.toml
  ratesim tune access.log

The exit status is 1 if a requirement fails, decisions differ or no setting qualifies. It is 2 for bad input."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use; results do not depend on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
}

/// A command, with its arguments.
#[derive(Subcommand)]
pub enum Command {
    /// What happens to this traffic under each policy? With no policy: how hard do clients push?
    #[command(after_help = "\
Examples:
  ratesim run scenarios/edge-burst.toml
  ratesim run access.log.gz --policy 'nginx 10/s burst=20 nodelay' --policy 'sliding-window 600/min'")]
    Run {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: Output,
    },
    /// Who does this change hurt? Compares each policy with the first, request by request
    #[command(after_help = "\
Example:
  ratesim diff access.log --nginx old.conf --nginx new.conf --require 'clients_newly_failed <= 5'")]
    Diff {
        #[command(flatten)]
        input: Input,
        /// A requirement of the new policies, as [POLICY.[TRAFFIC.]]METRIC OP VALUE. Repeat it for
        /// more [default: the scenario's `expect` lines]
        #[arg(long, value_name = "TEXT")]
        require: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Do the `expect` lines of these scenarios hold?
    #[command(after_help = "Example:\n  ratesim check scenarios --junit report.xml")]
    Check {
        /// Scenario files, or folders of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Also write the results as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
        #[command(flatten)]
        changes: Changes,
        #[command(flatten)]
        output: Output,
    },
    /// How do the results change with a setting?
    #[command(
        after_help = "Example:\n  ratesim sweep scenarios/page-load.toml --vary traffic.visitors.fan_out=10..50:10"
    )]
    Sweep {
        #[command(flatten)]
        input: Input,
        /// A setting and its values: a,b,c or lo..hi or lo..hi:step. Repeat it for a grid
        #[arg(long, required = true, value_name = "PATH=VALUES")]
        vary: Vec<String>,
        #[command(flatten)]
        output: Output,
    },
    /// What limit should I deploy? Or: what is the smallest setting that meets my requirements?
    #[command(after_help = "\
Examples:
  ratesim tune access.log
  ratesim tune access.log --nginx nginx.conf
  ratesim tune access.log --policy 'token-bucket 2/s' --vary burst=1..500 --require 'client_reject_rate <= 1%'
  ratesim tune access.log --nginx nginx.conf --vary scale=1..20 --maximize --require 'fail_rate <= 1%'")]
    Tune {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        flags: TuneFlags,
        #[command(flatten)]
        output: Output,
    },
    /// Did my real limiter decide as this policy would?
    #[command(after_help = "\
Examples:
  ratesim verify access.log --nginx nginx.conf
  ratesim verify trace.csv --policy 'token-bucket 10/s burst=20'")]
    Verify {
        #[command(flatten)]
        input: Input,
        /// The logged statuses that are rejections [default: the policy's own]
        #[arg(long, value_name = "STATUS", value_delimiter = ',', value_parser = value_parser!(u16).range(100..600))]
        reject_status: Vec<u16>,
        /// How many mismatches still pass: a count, or a share such as 0.1%
        #[arg(long, value_name = "N", default_value = "0")]
        max_mismatches: Allowance,
        #[command(flatten)]
        output: Output,
    },
    /// Does my limiter, in any language, follow this policy?
    Test(Test),
    /// Which limiter made the rejections in this log, and what pace is safe?
    Identify(Identify),
    /// What does this policy really permit?
    #[command(
        after_help = "Examples:\n  ratesim explain 'nginx 6000r/m burst=10'\n  ratesim explain --haproxy haproxy.cfg"
    )]
    Explain {
        /// A one-line policy. To review a proxy's configuration, give its flag instead
        #[arg(value_name = "POLICY")]
        words: Vec<String>,
        #[command(flatten)]
        policies: super::policies::Policies,
        /// What goes to standard output
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        #[arg(long, hide = true)]
        no_files: bool,
    },
    /// The same runs on a local page, with sliders
    #[command(
        after_help = "Examples:\n  ratesim serve\n  ratesim serve access.log --policy 'nginx 10/s burst=20'"
    )]
    Serve {
        /// A .toml scenario, or log files [default: the shipped lessons]
        #[arg(value_name = "INPUT")]
        paths: Vec<PathBuf>,
        /// The port on 127.0.0.1; 0 takes any free one
        #[arg(long, default_value_t = 4290)]
        port: u16,
        #[command(flatten)]
        changes: Changes,
    },
    /// List the shipped scenarios, or print one
    #[command(after_help = "Example:\n  ratesim example retry-storm > storm.toml")]
    Example { name: Option<String> },
    /// Print the JSON Schema with which editors complete and check scenarios
    #[command(after_help = "Example:\n  ratesim schema > ratesim.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(ratesim completions bash)")]
    Completions { shell: clap_complete::Shell },
}
