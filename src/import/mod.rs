//! Reads a proxy's own configuration into a [`ProxyConfig`], with one folder for each program.

mod blockers;
mod config;
mod decision_tree;
mod envoy;
mod excerpt;
mod haproxy;
mod http_text;
mod ingress;
mod listing;
mod nginx;
mod options;
mod pattern;
mod policy;
mod probe;
mod routing;
mod setting_edits;
mod sources;
mod traefik;
mod yaml;

use std::path::Path;

use blockers::Blockers;
pub use config::{ConfigLimit, LimitChange, LimitSettings, LowerBound, ProxyConfig};
pub use envoy::status_name as envoy_status_name;
pub use excerpt::{ConfigFile, Edit, Excerpt, Remark};
pub use options::ReadOptions;
pub use policy::ConfiguredPolicy;

use crate::model::{Error, FileSystem};

/// A program whose configuration can be read. Its name is both a policy's setting and a flag.
#[derive(Clone, Copy, Debug)]
pub struct ConfigFormat {
    /// The name, such as `nginx`.
    pub name: &'static str,
    /// One sentence for the flag's help and the JSON Schema.
    pub help: &'static str,
    /// Reads a file or a folder.
    pub(crate) read: fn(&Path, &ReadOptions, &dyn FileSystem) -> Result<ProxyConfig, Error>,
}

macro_rules! config_formats {
    ($($name:ident: $help:literal,)*) => {
        /// Every program whose configuration can be read.
        pub const CONFIG_FORMATS: &[ConfigFormat] =
            &[$(ConfigFormat { name: stringify!($name), help: $help, read: $name::read },)*];

        /// The settings of a policy that name a configuration, one for each program.
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[expect(dead_code, reason = "a path is taken from its node, which knows its folder")]
        pub struct ConfigPaths {
            $(#[doc = $help] $name: Option<String>,)*
        }
    };
}

config_formats! {
    nginx: "Take the limits from an nginx.conf, a fragment of one, a folder, or the output of `nginx -T`",
    haproxy: "Take the limits from a haproxy.cfg, or from a folder of .cfg files",
    traefik: "Take the limits from Traefik's YAML or TOML, a Compose file, Kubernetes resources, or a folder of them",
    envoy: "Take the limits from Envoy's YAML, an Istio EnvoyFilter, or a folder of them",
    ingress: "Take the limits from ingress-nginx's annotations, in a Kubernetes manifest or a folder of them",
}
