//! `ratesim explain`, for a one-line policy or a proxy's configuration.

use ratesim::{Draft, Error, Report};

use super::arguments::Format;
use super::flags;
use super::policies::{Policies, PolicySource};

pub fn explain(words: &[String], policies: &Policies, format: Format) -> Result<(), Error> {
    let print = |report: Report| format.print(&report.with_spelling(flags::respell));
    let line = match (words, &policies.sources.0[..]) {
        ([_, ..], []) => words.join(" "),
        ([], [PolicySource::Line(line)]) => line.clone(),
        ([], [PolicySource::Config(..)]) => {
            let mut draft = Draft::from_toml("")?;
            policies.apply(&mut draft)?;
            return print(Report::review(&ratesim::review(&draft)?));
        }
        _ => {
            let cure = "write ratesim explain 'nginx 10r/s burst=20', or ratesim explain --nginx nginx.conf";
            return Err(Error::new("`explain` takes one policy or one configuration").help(cure));
        }
    };
    print(Report::explanation(&ratesim::explain(&line)?))
}
