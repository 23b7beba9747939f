//! What a column can mean, and the names that say so.

use crate::model::{Error, Field, did_you_mean};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Time,
    /// For a time that is only a time of day.
    Date,
    /// Seconds from the arrival to the logged time.
    Duration,
    /// As in `GET /path HTTP/1.1`.
    RequestLine,
    Query,
    ForwardedFor,
    Cost,
    Decision,
    Delay,
    Field(Field),
}

/// Times that are the arrival itself, so that no duration comes off them.
pub const ARRIVALS: &str = "StartUTC StartLocal EdgeStartTimestamp start_time request_creation_time accept_date arrival arrival_time";

/// Each role's own name, and the names of columns that have it, best first.
const NAMES: [(Role, &str, &[&str]); 17] = [
    (
        Role::Time,
        "time",
        &[
            ARRIVALS,
            "msec time timestamp ts time_iso8601 time_local datetime event_time time_utc",
            "timestamp_utc time_s time_ms timestamp_ms created_at requested_at epoch t date request_time",
        ],
    ),
    (Role::Date, "date", &["date day"]),
    (Role::Duration, "duration", &[]),
    (Role::RequestLine, "request", &["request request_line"]),
    (Role::Query, "query", &["cs-uri-query query_string args query"]),
    (
        Role::ForwardedFor,
        "forwarded_for",
        &[
            "x_forwarded_for http_x_forwarded_for forwarded_for xff request.headers.X-Forwarded-For",
            "request_X-Forwarded-For cs(X-Forwarded-For)",
        ],
    ),
    (Role::Cost, "cost", &["cost"]),
    (Role::Decision, "decision", &["decision limit_req_status"]),
    (Role::Delay, "delay", &["delay"]),
    (
        Role::Field(Field::Ip),
        "ip",
        &[
            "ip client_ip request.client_ip ClientHost httpRequest.remoteIp c-ip remote_addr remote_ip",
            "downstream_remote_address request.remote_ip request.remote_addr ip_address client_address",
            "client_addr remote_address source_ip src_ip address client",
        ],
    ),
    (
        Role::Field(Field::Account),
        "account",
        &[
            "account account_id user user_id username remote_user cs-username ClientUsername",
            "tenant tenant_id customer customer_id client_id",
        ],
    ),
    (Role::Field(Field::Session), "session", &["session session_id"]),
    (
        Role::Field(Field::ApiKey),
        "api_key",
        &[
            "api_key x_api_key http_x_api_key request.headers.X-Api-Key request_X-Api-Key api_key_id",
        ],
    ),
    (
        Role::Field(Field::Endpoint),
        "endpoint",
        &[
            "endpoint request_uri RequestPath ClientRequestURI ClientRequestPath cs-uri-stem",
            "httpRequest.requestUrl path uri url request_url x-envoy-origin-path",
        ],
    ),
    (
        Role::Field(Field::Method),
        "method",
        &[
            "method request_method http_method ClientRequestMethod httpRequest.requestMethod cs-method verb",
        ],
    ),
    (
        Role::Field(Field::UserAgent),
        "user_agent",
        &[
            "user_agent http_user_agent request.headers.User-Agent request_User-Agent cs(User-Agent)",
            "ClientRequestUserAgent httpRequest.userAgent agent ua",
        ],
    ),
    (
        Role::Field(Field::Status),
        "status",
        &[
            "status status_code DownstreamStatus EdgeResponseStatus response_code httpRequest.status",
            "sc-status http_status response_status response",
        ],
    ),
];
const HOSTS: &str = "host http_host request.host ClientRequestHost authority x-host-header cs-host server_name vhost";

/// Names match whatever their letter case, spaces and punctuation.
pub fn plain(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Role {
    /// Any name with a hyphen, or that is among `fields`, is a request header.
    pub fn named(name: &str, fields: &[Field]) -> Result<Self, Error> {
        let roles = || {
            NAMES
                .iter()
                .map(|(role, name, _)| (role.clone(), *name))
                .chain([(Self::Field(Field::Host), "host")])
        };
        let header = Field::Header(name.to_lowercase());
        let role = roles().find(|(_, own)| plain(own) == plain(name)).map(|(role, _)| role);
        role.or_else(|| {
            (name.contains('-') || fields.contains(&header)).then_some(Self::Field(header))
        })
        .ok_or_else(|| {
            Error::new(format!("`{name}` is not a role for --field"))
                .help(did_you_mean(name, roles().map(|(_, name)| name)))
        })
    }

    pub fn fixed() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|(role, ..)| role.clone()).chain([Self::Field(Field::Host)])
    }

    /// The position of the best of these plain names for the role.
    pub fn find(&self, columns: &[String]) -> Option<usize> {
        let names = match self {
            Self::Field(Field::Host) => HOSTS.to_owned(),
            Self::Field(Field::RemoteUser) => return Self::Field(Field::Account).find(columns),
            Self::Field(Field::Column(name)) => plain(name),
            Self::Field(Field::Header(name)) => {
                format!("http_{name} request.headers.{name} request_{name} cs({name}) {name}")
            }
            _ => NAMES.iter().find(|(role, ..)| role == self)?.2.join(" "),
        };
        names
            .split_whitespace()
            .map(plain)
            .find_map(|name| columns.iter().position(|column| *column == name))
    }
}
