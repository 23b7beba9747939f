//! Inheritance: a level that has a directive of its own inherits no line of that name.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::syntax::{Directive, named};
use crate::model::Error;

const INHERITED: &[&str] = &[
    "access_log",
    "auth_request",
    "error_page",
    "index",
    "internal",
    "limit_conn",
    "limit_conn_dry_run",
    "limit_conn_status",
    "limit_req",
    "limit_req_dry_run",
    "limit_req_status",
    "merge_slashes",
    "mirror",
    "proxy_intercept_errors",
    "fastcgi_intercept_errors",
    "real_ip_header",
    "real_ip_recursive",
    "recursive_error_pages",
    "rewrite_by_lua",
    "rewrite_by_lua_block",
    "rewrite_by_lua_file",
    "set_real_ip_from",
];

/// The directives in force at one level.
#[derive(Clone, Default)]
pub struct Settings<'a>(BTreeMap<&'static str, Rc<[&'a Directive]>>);

impl<'a> Settings<'a> {
    pub fn within(&self, body: &'a [Directive]) -> Self {
        let mut settings = self.clone();
        for &name in INHERITED {
            if named(body, name).next().is_some() {
                settings.0.insert(name, named(body, name).collect());
            }
        }
        settings
    }

    pub fn all(&self, name: &str) -> &[&'a Directive] {
        self.0.get(name).map_or(&[], |lines| lines)
    }

    pub fn one(&self, name: &str) -> Result<Option<&'a Directive>, Error> {
        match self.all(name) {
            [_, again, ..] => {
                Err(again.error(format!("`{name}` is set twice in one block"), "keep one"))
            }
            lines => Ok(lines.first().copied()),
        }
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Error> {
        let read = |line: &Directive| match line.args.join(" ").to_lowercase().as_str() {
            "on" => Ok(true),
            "off" => Ok(false),
            _ => Err(line.malformed(&format!("{name} on;"))),
        };
        self.one(name)?.map(read).transpose()
    }

    pub fn lua_rewrite(&self) -> Option<&'a Directive> {
        self.0
            .iter()
            .find(|(name, _)| name.starts_with("rewrite_by_lua"))
            .map(|(_, lines)| lines[0])
    }
}
