//! The settings of the controller's ConfigMap, which hold for every Ingress.

use crate::import::Remark;
use crate::import::yaml::YamlNode;

const LOG_FORMAT: &str = "$remote_addr - $remote_user [$time_local] \"$request\" $status \
    $body_bytes_sent \"$http_referer\" \"$http_user_agent\" $request_length $request_time \
    [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr \
    $upstream_response_length $upstream_response_time $upstream_status $req_id";

/// A ConfigMap with any of these is the controller's.
const SETTINGS: [&str; 12] = [
    "limit-req-status-code",
    "limit-conn-status-code",
    "limit-conn-zone-variable",
    "use-forwarded-headers",
    "enable-real-ip",
    "use-proxy-protocol",
    "proxy-real-ip-cidr",
    "log-format-upstream",
    "allow-snippet-annotations",
    "http-snippet",
    "server-snippet",
    "location-snippet",
];

/// The `data` of the controller's ConfigMap, if that is among the files.
pub struct Controller<'a>(Option<&'a YamlNode>);

impl<'a> Controller<'a> {
    pub fn new(config_maps: impl Iterator<Item = &'a YamlNode>) -> Self {
        let mut all = config_maps.filter_map(|node| node.get("data"));
        Self(all.find(|data| SETTINGS.iter().any(|name| data.get(name).is_some())))
    }

    pub fn setting(&self, name: &str) -> Option<&'a YamlNode> {
        self.0?.get(name)
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        self.setting(name).map_or(default, YamlNode::name)
    }

    fn is_on(&self, name: &str) -> bool {
        self.text(name, "") == "true"
    }

    /// The key of all three kinds of zone.
    pub fn key(&self) -> &'a str {
        self.text("limit-conn-zone-variable", "$binary_remote_addr")
    }

    pub fn log_format(&self) -> &'a str {
        self.text("log-format-upstream", LOG_FORMAT).trim_end()
    }

    /// Whether the client's address comes from X-Forwarded-For or its like.
    pub fn trusts_header(&self) -> bool {
        self.is_on("use-forwarded-headers") || self.is_on("enable-real-ip")
    }

    /// Without the ConfigMap, nothing says that the header is ignored.
    pub fn ignored_forwarded_for(&self) -> Option<Remark> {
        if self.trusts_header()
            || self.is_on("use-proxy-protocol")
            || !self.key().contains("remote_addr")
        {
            return None;
        }
        Some(self.0?.at.remark(
            "without `use-forwarded-headers` or `enable-real-ip`, the limits go by the connection's address, so all clients of a proxy share one",
            "turn one of them on, with `proxy-real-ip-cidr`",
        ))
    }
}
