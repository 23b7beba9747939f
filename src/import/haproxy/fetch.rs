//! Sample expressions, such as `req.hdr(host),lower`: a fetch, and converters after it.

use super::sample::{
    CounterKey, CounterRead, NOT_MODELLED, REMOVE, RequestSample, SampleKind, SampleResult, call,
    split_outside_brackets,
};
use super::scope::Scope;
use crate::import::http_text::{address, query_values, without_port};
use crate::import::probe::{RequestProbe, TextProbe};
use crate::import::sources::Filled;
use crate::import::{Excerpt, Remark};
use crate::model::Field;
use ipnet::IpNet;

impl Scope<'_> {
    pub fn sample(&self, word: &Filled) -> SampleResult {
        let unknown = |blocker: Remark| {
            let text = TextProbe::unknown(blocker);
            SampleResult::Request(RequestSample::new(&word.text, SampleKind::Text, text))
        };
        let not_modelled = |part: &str| {
            let cure = format!(
                "if it is the same for every request, give it with `define.{} = \"VALUE\"`",
                word.text
            );
            unknown(
                word.at
                    .remark(format!("a decision depends on `{part}`, which is not modelled"), cure),
            )
        };
        if let Some(value) = self.options.define.get(&word.text) {
            let text = TextProbe::defined(value, &word.at);
            return SampleResult::Request(RequestSample::new(&word.text, SampleKind::Text, text));
        }
        if let Err(blocker) = word.known() {
            return unknown(blocker);
        }
        let parts = split_outside_brackets(&word.text);
        let Some(mut sample) = self.fetch(parts[0], &word.at) else {
            return not_modelled(parts[0]);
        };
        for part in &parts[1..] {
            let SampleResult::Request(input) = sample else { return not_modelled(part) };
            let (name, arguments) = call(part);
            sample = if let Some(counter) = name.strip_prefix("table_") {
                let table = Some(arguments[0].to_owned()).filter(|table| !table.is_empty());
                SampleResult::Counter(CounterRead {
                    name: counter.to_owned(),
                    key: CounterKey::Given(input),
                    table,
                })
            } else {
                let input = RequestSample { name: format!("{},{part}", input.name), ..input };
                let Some(output) = self.convert(input, name, &arguments, &word.at) else {
                    return not_modelled(part);
                };
                SampleResult::Request(output)
            };
        }
        sample
    }

    /// A header's whole value, as the rules so far have left it.
    pub fn header(&self, name: &str, at: &Excerpt) -> TextProbe {
        match self.assigned.get(&format!("hdr({})", name.to_lowercase())) {
            Some(SampleResult::Request(sample)) => sample.last(),
            _ => TextProbe::header(name, at, self.options),
        }
    }

    fn path(&self, field: Field, at: &Excerpt) -> TextProbe {
        match self.assigned.get("path") {
            Some(SampleResult::Request(sample)) => sample.last(),
            _ => TextProbe::field(field, at),
        }
    }

    fn counter_fetch(&self, name: &str, arguments: &[&str], at: &Excerpt) -> Option<CounterRead> {
        let (prefix, counter) = name.split_once('_')?;
        let (key, table) = match prefix {
            "src" if !["port", "is_local"].contains(&counter) => {
                (CounterKey::Given(self.request_fetch("src", &[""], at)?), arguments.last())
            }
            // An array's index comes first.
            "sc" if counter.ends_with("gpc")
                || counter.ends_with("gpt")
                || counter == "gpc_rate" =>
            {
                (CounterKey::Tracked(arguments.get(1)?.parse().ok()?), arguments.get(2))
            }
            "sc" => (CounterKey::Tracked(arguments[0].parse().ok()?), arguments.get(1)),
            _ => (CounterKey::Tracked(prefix.strip_prefix("sc")?.parse().ok()?), arguments.first()),
        };
        let table = table.filter(|table| !table.is_empty()).map(|table| (*table).to_owned());
        Some(CounterRead { name: counter.to_owned(), key, table })
    }

    fn fetch(&self, text: &str, at: &Excerpt) -> Option<SampleResult> {
        let (name, arguments) = call(text);
        if name == "var" {
            return self.assigned.get(text).cloned();
        }
        if let (Some(changed), "path" | "url" | "pathq") = (self.assigned.get("path"), name) {
            return Some(changed.clone());
        }
        let counter = self.counter_fetch(name, &arguments, at).map(SampleResult::Counter);
        counter.or_else(|| self.request_fetch(name, &arguments, at).map(SampleResult::Request))
    }

    fn request_fetch(&self, name: &str, arguments: &[&str], at: &Excerpt) -> Option<RequestSample> {
        use SampleKind::{Address, Boolean, Hash, Integer, Text};
        let argument = arguments[0].to_owned();
        let joined = |parts: Vec<TextProbe>| {
            RequestProbe::list(parts)
                .map(|parts| Some(parts.into_iter().flatten().collect::<String>()))
        };
        // A log with no host is taken to be of one site.
        let host = || self.header("host", at).optional();
        let (path, url) = (|| self.path(Field::Endpoint, at), || self.path(Field::Target, at));
        let source = || TextProbe::field(Field::Ip, at);
        let from = || source().map(|ip| Some(format!(" {}", ip?)));
        let constant = |value: &str| RequestProbe::constant(Some(value.to_owned()));
        let name = name.strip_prefix("req.").unwrap_or(name);
        let (kind, text) = match name {
            "hdr" | "hdr_ip" | "hdr_val" | "hdr_cnt" | "fhdr" => {
                return self.header_fetch(name, arguments, at);
            }
            "src" => (Address, source()),
            "path" => (Text, path()),
            "url" | "pathq" | "capture.req.uri" => (Text, url()),
            "query" => (Text, url().map(|url| Some(url?.split_once('?')?.1.to_owned()))),
            "urlp" | "url_param" => (
                Text,
                url().map(move |url| query_values(&url?, &argument).next().map(str::to_owned)),
            ),
            "cook" | "cookie" => (
                Text,
                self.header("cookie", at).map(move |all| {
                    let mut pairs =
                        all.as_ref()?.split(';').filter_map(|it| it.trim().split_once('='));
                    pairs.rfind(|(name, _)| *name == argument).map(|it| it.1.to_owned())
                }),
            ),
            "method" | "capture.req.method" => (Text, TextProbe::field(Field::Method, at)),
            "base" => (Text, joined(vec![self.header("host", at), path()])),
            "base32" => (Hash, joined(vec![host(), path()])),
            "base32+src" => (Hash, joined(vec![host(), path(), from()])),
            "url32" => (Hash, joined(vec![host(), url()])),
            "url32+src" => (Hash, joined(vec![host(), url(), from()])),
            "http_auth_user" => (Text, TextProbe::field(Field::RemoteUser, at)),
            "ssl_fc_sni" => {
                let host = self.header("host", at);
                (Text, host.map(|host| Some(without_port(&host?).to_lowercase())))
            }
            "ssl_fc" => (Boolean, self.is_tls.clone().map(|on| Some(u8::from(on).to_string()))),
            "dst_port" => (Integer, self.port.clone()?),
            "fe_name" | "fe_id" => (Hash, constant(self.frontend)),
            "str" => (Text, constant(&argument)),
            "int" => (Integer, constant(&argument)),
            "always_true" => (Boolean, constant("1")),
            "always_false" => (Boolean, constant("0")),
            _ => return None,
        };
        let written =
            if arguments[0].is_empty() { name } else { &format!("{name}({})", arguments[0]) };
        Some(RequestSample::new(written, kind, text))
    }

    fn header_fetch(&self, name: &str, arguments: &[&str], at: &Excerpt) -> Option<RequestSample> {
        let header = Some(arguments[0]).filter(|header| !header.is_empty())?;
        let occurrence: isize = arguments.get(1).map_or(Ok(0), |it| it.trim().parse()).ok()?;
        let is_split = name != "fhdr";
        let values = self.header(header, at).map(move |whole| {
            let parts = whole.iter().flat_map(|whole| whole.split(|it| is_split && it == ','));
            let parts: Vec<_> = parts.map(|part| part.trim().to_owned()).collect();
            let position = match occurrence {
                0 => return parts,
                1.. => Some(occurrence as usize - 1),
                _ => parts.len().checked_add_signed(occurrence),
            };
            position.and_then(|position| parts.get(position)).cloned().into_iter().collect()
        });
        let mut written = format!("{name}({})", arguments.join(",").to_lowercase());
        if let Some(SampleResult::Request(set)) =
            self.assigned.get(&format!("hdr({})", header.to_lowercase()))
        {
            written += &format!(" with {}", set.name);
        }
        let sample = RequestSample { values, kind: SampleKind::Text, name: written };
        Some(match name {
            "hdr_ip" => RequestSample { kind: SampleKind::Address, ..sample }
                .each(|part| Some(address(part)?.to_string())),
            "hdr_val" => RequestSample { kind: SampleKind::Integer, ..sample },
            "hdr_cnt" => {
                let values = sample.values.map(|parts| vec![parts.len().to_string()]);
                RequestSample { values, kind: SampleKind::Integer, ..sample }
            }
            _ => sample,
        })
    }

    fn convert(
        &self,
        input: RequestSample,
        name: &str,
        arguments: &[&str],
        at: &Excerpt,
    ) -> Option<RequestSample> {
        let argument = |position: usize| arguments.get(position).copied().unwrap_or_default();
        Some(match name {
            "sha1" | "sha2" | "digest" | "crc32" | "crc32c" | "djb2" | "sdbm" | "wt6" | "xxh3"
            | "xxh32" | "xxh64" => RequestSample { kind: SampleKind::Hash, ..input },
            "hex" | "base64" | "lower" if input.kind == SampleKind::Hash => input,
            _ if input.kind == SampleKind::Hash => return None,
            "lower" => input.each(|text| Some(text.to_ascii_lowercase())),
            "upper" => input.each(|text| Some(text.to_ascii_uppercase())),
            "host_only" => input.each(|text| Some(without_port(text).to_ascii_lowercase())),
            "ipmask" => {
                let bits = |mask: &str| {
                    mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(address(mask)?).ok())
                };
                let (for_v4, for_v6) = (bits(argument(0))?, bits(argument(1)));
                RequestSample { kind: SampleKind::Address, ..input }.each(move |text| {
                    let ip = address(text)?;
                    let bits = if ip.is_ipv4() { for_v4 } else { for_v6? };
                    Some(IpNet::new(ip, bits).ok()?.network().to_string())
                })
            }
            "field" | "word" if arguments.len() == 2 => {
                let position = argument(0).parse::<usize>().ok()?.checked_sub(1)?;
                let (marks, keeps_empty) = (argument(1).to_owned(), name == "field");
                RequestSample { kind: SampleKind::Text, ..input }.each(move |text| {
                    let parts = text.split(|letter| marks.contains(letter));
                    parts
                        .filter(|it| keeps_empty || !it.is_empty())
                        .nth(position)
                        .map(str::to_owned)
                })
            }
            "concat" => {
                let middle = match self.assigned.get(&format!("var({})", argument(1))) {
                    Some(SampleResult::Request(sample)) => sample.last(),
                    _ if argument(1).is_empty() => RequestProbe::constant(None),
                    _ => return None,
                };
                let (start, end) = (argument(0).to_owned(), argument(2).to_owned());
                let text = input.last().zip(middle).map(move |(own, middle)| {
                    Some(format!("{}{start}{}{end}", own?, middle.unwrap_or_default()))
                });
                RequestSample::new(&input.name, SampleKind::Text, text)
            }
            _ => {
                let method = name.strip_prefix("map")?.trim_start_matches('_');
                let default = arguments.get(1).map(|value| (*value).to_owned());
                match self.map(argument(0), method, at) {
                    Ok(map) => RequestSample { kind: SampleKind::Text, ..input }
                        .each(move |text| map.value(text).map(str::to_owned).or(default.clone())),
                    Err(blocker) => {
                        RequestSample { values: RequestProbe::unknown(blocker), ..input }
                    }
                }
            }
        })
    }

    /// A log format such as `%[src]:%[path]`.
    pub fn formatted(&self, word: &Filled) -> TextProbe {
        let written = word.text.replace("%ci", "%[src]");
        let mut parts = Vec::new();
        for (position, piece) in written.split("%[").enumerate() {
            let (expression, text) =
                piece.split_once(']').filter(|_| position > 0).unwrap_or(("", piece));
            let sample = self.sample(&Filled { text: expression.to_owned(), ..word.clone() });
            match sample {
                _ if expression.is_empty() => {}
                SampleResult::Request(sample) if sample.kind != SampleKind::Hash => {
                    parts.push(sample.last())
                }
                _ => return TextProbe::unknown(word.at.remark(NOT_MODELLED, REMOVE)),
            }
            if text.contains('%') || !word.missing.is_empty() {
                return TextProbe::unknown(word.at.remark(NOT_MODELLED, REMOVE));
            }
            parts.push(RequestProbe::constant(Some(text.to_owned())));
        }
        RequestProbe::list(parts).map(|parts| Some(parts.into_iter().flatten().collect()))
    }
}
