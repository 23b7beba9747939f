//! One location, or a server's own level, as it is written.

use super::limits::BlockLimits;
use super::script_reader::BlockScript;
use super::settings::Settings;
use super::syntax::{Directive, named};

/// The lines of one block, with the settings that it inherits.
pub struct ConfigBlock<'a> {
    pub head: &'a Directive,
    pub body: &'a [Directive],
    pub settings: Settings<'a>,
    pub script: BlockScript<'a>,
    pub limits: BlockLimits,
}

impl ConfigBlock<'_> {
    pub fn has(&self, name: &str) -> bool {
        named(self.body, name).next().is_some()
    }

    pub fn is_proxied(&self) -> bool {
        let kinds = ["proxy", "fastcgi", "uwsgi", "scgi", "grpc", "memcached"];
        let kind = |line: &Directive| {
            line.name.strip_suffix("_pass").is_some_and(|kind| kinds.contains(&kind))
        };
        self.body.iter().any(kind)
    }

    /// Whether `error_page` also takes the statuses that the backend sends.
    pub fn intercepts_errors(&self) -> bool {
        ["proxy", "fastcgi"].iter().any(|kind| {
            self.has(&format!("{kind}_pass"))
                && self.settings.flag(&format!("{kind}_intercept_errors")) == Ok(Some(true))
        })
    }
}
