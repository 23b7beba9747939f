//! The groups of flags that the commands take.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};

use super::policies::Policies;

/// The scenario or the logs that a command works on.
#[derive(Args)]
pub struct Input {
    /// A .toml scenario, or log files; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
    /// Write the scenario that the input and the flags stand for
    #[arg(long, value_name = "FILE")]
    pub save_scenario: Option<PathBuf>,
    #[command(flatten)]
    pub changes: Changes,
}

/// The flags that change a scenario.
#[derive(Args, Default, PartialEq)]
pub struct Changes {
    #[command(flatten)]
    pub policies: Policies,
    /// Change a setting, such as burst=5 or traffic.bots.clients=100
    #[arg(long, value_name = "PATH=VALUE", help_heading = "Scenario")]
    pub set: Vec<String>,
    /// Compare every policy with the one of this name, request by request
    #[arg(long, value_name = "POLICY", help_heading = "Scenario")]
    pub baseline: Option<String>,
    /// The same seed gives the same results [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub seed: Option<String>,
    /// Run this many times, and give 95% intervals [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub runs: Option<String>,
    /// A format's name, such as combined, json or csv, or the server's own log_format or LogFormat
    /// string [default: recognised from the first lines]
    #[arg(long, value_name = "FORMAT", help_heading = "Logs")]
    pub log_format: Option<String>,
    /// Names the column that has a role, such as ip=peer. The roles include time, arrival, duration,
    /// ip, account, session, api_key, endpoint, method, status and cost
    #[arg(long, value_name = "ROLE=NAME", help_heading = "Logs")]
    pub field: Vec<String>,
    /// The unit of timestamps that are plain numbers: s, ms, us, ns or spreadsheet-days
    #[arg(long, value_name = "UNIT", help_heading = "Logs")]
    pub time_unit: Option<String>,
    /// The unit of a column of durations: s, ms, us or ns. A known format needs none
    #[arg(long, value_name = "UNIT", help_heading = "Logs")]
    pub duration_unit: Option<String>,
    /// Whether the day or the month is first in dates such as 03/04/2026: dmy or mdy
    #[arg(long, value_name = "ORDER", help_heading = "Logs")]
    pub date_order: Option<String>,
    /// Whole-second stamps: as logged (none), spread in each second (random), or both [default: both]
    #[arg(long, value_name = "HOW", help_heading = "Logs")]
    pub spread: Option<String>,
    /// The client is the Nth address from the right in X-Forwarded-For
    #[arg(long, value_name = "N", help_heading = "Logs")]
    pub forwarded_for: Option<String>,
    /// How many lines may be unreadable: a count or a share [default: 1%]
    #[arg(long, value_name = "N", help_heading = "Logs")]
    pub max_skipped: Option<String>,
    /// The cost of a record whose cost column is blank
    #[arg(long, value_name = "N", help_heading = "Logs")]
    pub blank_cost: Option<String>,
    /// Adds the columns of a CSV file to the records that match its first column
    #[arg(long, value_name = "FILE", help_heading = "Logs")]
    pub join: Option<String>,
    /// Replays N times the clients. A fraction takes a sample of them
    #[arg(long, value_name = "N", help_heading = "Logs", allow_negative_numbers = true)]
    pub scale: Option<String>,
    /// Replays the same clients N times faster
    #[arg(long, value_name = "N", help_heading = "Logs", allow_negative_numbers = true)]
    pub speed: Option<String>,
}

/// The flags that say what `ratesim tune` looks for.
#[derive(Args)]
pub struct TuneFlags {
    /// A setting and its values: a,b,c or lo..hi or lo..hi:step. Give it twice to search pairs
    /// [default: the rate and the burst of each limit]
    #[arg(long, value_name = "PATH=VALUES")]
    pub vary: Vec<String>,
    /// A requirement, as [POLICY.[TRAFFIC.]]METRIC OP VALUE. Repeat it for more [default: the
    /// scenario's `expect` lines, or without --vary 'client_reject_rate <= 1%']
    #[arg(long, value_name = "TEXT")]
    pub require: Vec<String>,
    /// Find the largest setting instead, such as the most growth that fits
    #[arg(long)]
    pub maximize: bool,
    /// Leave this share of the log out of the search, and then try the answer on it [default:
    /// without --vary, 25%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub holdout: Option<f64>,
    /// Raise each recommended setting by this share, or with --maximize lower it [default: without
    /// --vary, 20%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub headroom: Option<f64>,
    /// The program for the default limit, and for the lines to paste [default: nginx]
    #[arg(long = "for", value_name = "PROGRAM", value_parser = programs())]
    pub program: Option<String>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = || Some(text.strip_suffix('%')?.trim().parse::<f64>().ok()? / 100.0);
    (ratesim::text::share(text).or_else(percent))
        .ok_or("write a percentage such as 25%, or a share between 0 and 1 such as 0.25")
}

fn programs() -> clap::builder::PossibleValuesParser {
    ratesim::EXPORTERS.iter().map(|exporter| exporter.name).into()
}

/// The flags that say where results go.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// The folder for files [default: outputs/<input's stem>; none for check and verify]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write no summary, plots or report
    #[arg(long)]
    pub no_files: bool,
    /// Write a CSV row for each attempt of the first run
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Replace files that ratesim did not write, or that have been edited since
    #[arg(long)]
    pub force: bool,
}

/// The form of what goes to standard output.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
}

/// The arguments of `ratesim identify`.
#[derive(Args)]
#[command(after_help = "Example:\n  ratesim identify client.csv")]
pub struct Identify {
    #[command(flatten)]
    pub input: Input,
    /// The logged statuses that are rejections [default: 429 if the log has any, else 503, else 403]
    #[arg(long, value_name = "STATUS", value_delimiter = ',', value_parser = value_parser!(u16).range(400..600))]
    pub reject_status: Vec<u16>,
    /// The fields or columns to try as the key [default: ip, account, api_key, session, key, client, endpoint]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub key: Vec<String>,
    #[command(flatten)]
    pub output: Output,
}

/// The arguments of `ratesim test`.
#[derive(Args)]
#[command(
    after_help = r#"The command reads one JSON request a line, and answers each with one line:
  {"unix_ms": 1790000000250, "key": "k1", "cost": 1}
  {"accept": true}                            It may add "delay_ms".
  {"accept": false}                           It may add "retry_after_ms".

Example:
  ratesim test --policy 'token-bucket 5/s burst=8' -- python3 limiter.py"#
)]
pub struct Test {
    /// The one-line policy that the limiter should follow
    #[arg(long, value_name = "TEXT")]
    pub policy: String,
    /// Send requests that cost from 1 up to this
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub max_cost: u32,
    /// The random seed; the same seed sends the same requests
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// How many requests the search may send [default: 20,000, or more for a large limit]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub requests: Option<u64>,
    /// Excuse a decision that moving one request by this much would change, such as 1ms
    #[arg(long, value_name = "DURATION", default_value = "0ms", value_parser = humantime::parse_duration)]
    pub tolerance: Duration,
    /// How long to wait for each answer, including the first
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
    /// The limiter's program and its arguments, after `--`
    #[arg(required = true, last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// The folder for the summary and the failing trace [default: outputs/test, on a difference]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Write no summary or trace
    #[arg(long, help_heading = "Output")]
    pub no_files: bool,
    /// Replace files that ratesim did not write, or that have been edited since
    #[arg(long, help_heading = "Output")]
    pub force: bool,
}
