//! What a column can mean, and the names that say so.

use std::sync::LazyLock;

use crate::model::{Error, Field, did_you_mean};

/// The meaning of a column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A timestamp that is known to be the request's arrival.
    Arrival,
    /// Any timestamp of the request.
    Time,
    /// The date, for a time that is only a time of day.
    Date,
    /// How long the request took.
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

const ARRIVALS: &str = "StartUTC StartLocal EdgeStartTimestamp start_time request_creation_time \
    accept_date arrival arrival_time started_at startedDateTime time_received requestTimeEpoch";
/// Timestamps that are known to be made when the reply ends.
pub const ENDS: &str = "end_time finished_at completed_at EdgeEndTimestamp";
/// Names for a path that a server may have rewritten, as nginx does with `$uri`.
pub const REWRITTEN_PATHS: &str = "path uri url document_uri";
/// Names that only sometimes mean the client's address, so they never stand in for a better one.
pub const VAGUE_ADDRESSES: &str = "address client";

/// Each role's own name, and the names of columns that have it, best first.
const NAMES: [(Role, &str, &[&str]); 19] = [
    (Role::Arrival, "arrival", &[ARRIVALS]),
    (
        Role::Time,
        "time",
        &[
            ARRIVALS,
            "msec time timestamp ts time_iso8601 time_local datetime event_time time_utc",
            "timestamp_utc time_s time_ms timestamp_ms created_at requested_at epoch t date",
            "request_time TimeGenerated TimeGenerated[UTC] data.time __REALTIME_TIMESTAMP",
            ENDS,
        ],
    ),
    (Role::Date, "date", &["date day"]),
    (Role::Duration, "duration", &[]),
    (Role::RequestLine, "request", &["request request_line"]),
    (Role::Query, "query", &["cs-uri-query query_string args query httpRequest.args url.query"]),
    (
        Role::ForwardedFor,
        "forwarded_for",
        &[
            "x_forwarded_for http_x_forwarded_for forwarded_for xff request.headers.X-Forwarded-For",
            "request_X-Forwarded-For cs(X-Forwarded-For) httpRequest.headers.X-Forwarded-For",
            "req.headers.X-Forwarded-For proxy_add_x_forwarded_for fwd",
        ],
    ),
    (Role::Cost, "cost", &["cost"]),
    (Role::Decision, "decision", &["decision limit_req_status"]),
    (Role::Delay, "delay", &["delay"]),
    (
        Role::Field(Field::Ip),
        "ip",
        &[
            "ip client_ip request.client_ip ClientHost httpRequest.remoteIp c-ip remote_addr",
            "remote_ip downstream_remote_address request.remote_ip request.remote_addr ip_address",
            "client_address client_addr remote_address source_ip src_ip httpRequest.clientIp",
            "clientIP_s req.remoteAddress downstream_remote_address_without_port remote_host",
            VAGUE_ADDRESSES,
        ],
    ),
    (
        Role::Field(Field::Account),
        "account",
        &[
            "account account_id user user_id username remote_user cs-username ClientUsername",
            "tenant tenant_id customer customer_id client_id consumer.username consumer.id",
        ],
    ),
    (Role::Field(Field::Session), "session", &["session session_id"]),
    (
        Role::Field(Field::ApiKey),
        "api_key",
        &[
            "api_key x_api_key http_x_api_key request.headers.X-Api-Key request_X-Api-Key",
            "api_key_id httpRequest.headers.X-Api-Key",
        ],
    ),
    (
        Role::Field(Field::Endpoint),
        "endpoint",
        &[
            "endpoint originalRequestUriWithArgs originalRequestUriWithArgs_s request_uri RequestPath",
            "ClientRequestURI ClientRequestPath cs-uri-stem httpRequest.requestUrl httpRequest.uri",
            REWRITTEN_PATHS,
            "request_url x-envoy-origin-path requestUri_s req.url url.original url.path",
        ],
    ),
    (
        Role::Field(Field::Method),
        "method",
        &[
            "method request_method http_method ClientRequestMethod httpRequest.requestMethod",
            "cs-method verb httpRequest.httpMethod httpMethod_s req.method http.request.method",
        ],
    ),
    (
        Role::Field(Field::UserAgent),
        "user_agent",
        &[
            "user_agent http_user_agent request.headers.User-Agent request_User-Agent cs(User-Agent)",
            "ClientRequestUserAgent httpRequest.userAgent agent ua httpRequest.headers.User-Agent",
            "userAgent_s req.headers.User-Agent user_agent.original",
        ],
    ),
    (
        Role::Field(Field::Status),
        "status",
        &[
            "status status_code DownstreamStatus EdgeResponseStatus response_code httpRequest.status",
            "sc-status http_status response_status response responseCodeSent httpStatus_d",
            "res.statusCode http.response.status_code",
        ],
    ),
    (
        Role::Field(Field::Host),
        "host",
        &[
            "originalHost host http_host request.host ClientRequestHost authority x-host-header",
            "cs-host server_name vhost request.headers.Host httpRequest.headers.Host",
        ],
    ),
];

static PLAIN_NAMES: LazyLock<[Vec<String>; NAMES.len()]> =
    LazyLock::new(|| NAMES.map(|(.., names)| plain_names(&names.join(" ")).collect()));

/// Objects in which log collectors put a record's own members.
const WRAPPERS: [&str; 4] = ["jsonPayload.", "properties.", "_source.", "data.tags."];

/// Names match whatever their letter case, spaces and punctuation.
pub fn plain(name: &str) -> String {
    let name = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)).unwrap_or(name);
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether members of the object with this dotted name may be inside a wrapper.
pub fn leads_to_wrapper(path: &str) -> bool {
    WRAPPERS
        .iter()
        .any(|wrapper| wrapper.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
}

/// The plain form of each name in a list that is split by spaces.
pub fn plain_names(list: &str) -> impl Iterator<Item = String> {
    list.split_whitespace().map(plain)
}

/// Whether a plain name is in a list that is split by spaces.
pub fn is_among(name: &str, list: &str) -> bool {
    plain_names(list).any(|listed| listed == name)
}

impl Role {
    /// Any other name is a request header if it has a hyphen, or else must be among `fields`.
    pub fn named(name: &str, fields: &[Field]) -> Result<Self, Error> {
        let header = Field::Header(name.to_lowercase());
        let column = Field::Column(name.to_owned());
        match Self::with_own_name(name) {
            Some(role) => Ok(role),
            None if fields.contains(&column) => Ok(Self::Field(column)),
            None if name.contains('-') || fields.contains(&header) => Ok(Self::Field(header)),
            None => Err(Error::new(format!("`{name}` is not a role that a column can have"))
                .help(did_you_mean(name, NAMES.map(|(_, name, _)| name)))),
        }
    }

    pub fn with_own_name(name: &str) -> Option<Self> {
        NAMES.into_iter().find(|(_, own, _)| plain(own) == plain(name)).map(|(role, ..)| role)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(role, ..)| role)
    }

    /// The plain names of columns that have this role, best first.
    pub fn names(&self) -> Vec<String> {
        let as_header = |name: &str| {
            let places = ["http", "request.headers", "request", "cs", "httpRequest.headers"];
            let prefixed = places.into_iter().chain(["req.headers"]);
            prefixed.map(|place| plain(place) + &plain(name)).collect::<Vec<_>>()
        };
        match self {
            Self::Field(Field::RemoteUser) => Self::Field(Field::Account).names(),
            Self::Field(Field::Header(name)) if name == "x-forwarded-for" => {
                Self::ForwardedFor.names()
            }
            Self::Field(Field::Header(name)) => [as_header(name), vec![plain(name)]].concat(),
            Self::Field(Field::Column(name)) if name.contains('-') => {
                [vec![plain(name)], as_header(name)].concat()
            }
            Self::Field(Field::Column(name)) => vec![plain(name), plain(&format!("http{name}"))],
            _ => {
                let position = NAMES.iter().position(|(role, ..)| role == self);
                position.map(|position| PLAIN_NAMES[position].clone()).unwrap_or_default()
            }
        }
    }

    /// The positions of those of these plain names that have the role, best first.
    pub fn find_all(&self, columns: &[String]) -> Vec<usize> {
        let position = |name: String| columns.iter().position(|column| *column == name);
        self.names().into_iter().filter(|name| !name.is_empty()).filter_map(position).collect()
    }

    pub fn find(&self, columns: &[String]) -> Option<usize> {
        self.find_all(columns).first().copied()
    }
}
