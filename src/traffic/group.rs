//! One group of clients, and the values of its requests' fields.

use std::borrow::Cow;
use std::sync::Arc;

use super::growth::Growth;
use super::identity::Identity;
use super::{Arrivals, GroupSpec, Spread};
use crate::logs::Log;
use crate::model::{
    ClientId, Column, Field, Request, Source, Span, Values, copy_name, numbered_name,
};

/// A named group of clients, with its log if it replays one.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub spec: GroupSpec,
    /// Present exactly when the arrivals are a log.
    pub log: Option<Arc<Log>>,
}

impl Group {
    pub fn growth(&self) -> Growth {
        match &self.spec.arrivals {
            Arrivals::Log(arrivals) => arrivals.options.growth(),
            _ => Growth::NONE,
        }
    }

    /// How many `ClientId`s each copy of a log has. The last is for records that name no client.
    fn slots_in_a_copy(&self) -> Option<u32> {
        Some(self.log.as_ref()?.clients.dictionary.len() + 1)
    }

    /// One more than the highest `ClientId`.
    pub fn client_slots(&self) -> u32 {
        self.slots_in_a_copy().map_or(self.spec.clients(), |slots| slots * self.growth().copies())
    }

    /// False for the records of a log that name no client.
    #[inline]
    pub fn is_named(&self, client: ClientId) -> bool {
        self.slots_in_a_copy().is_none_or(|slots| client.0 % slots + 1 < slots)
    }

    pub fn client_name(&self, client: ClientId) -> Cow<'_, str> {
        match self.log.as_ref().zip(self.slots_in_a_copy()) {
            Some((log, slots)) if self.is_named(client) => {
                copy_name(log.clients.dictionary.shown(client.0 % slots), client.0 / slots)
            }
            Some(_) => "-".into(),
            None => numbered_name(&self.name, client.0).into(),
        }
    }

    /// The same source for a log that is not scaled, and otherwise one with values for each copy.
    pub(super) fn for_each_copy(&self, source: Source, originals: u32) -> Source {
        match (source, self.slots_in_a_copy()) {
            (Source::PerRow(ids), Some(clients)) if self.growth().copies() > 1 => {
                Source::Copied { ids, originals, clients }
            }
            (source, _) => source,
        }
    }

    /// The path of a request, which is empty if its log does not have it.
    pub fn path_of(&self, request: &Request) -> Cow<'_, str> {
        let paths = self.spec.endpoint.as_ref();
        let own = paths.and_then(|paths| paths.0.get_index(request.row as usize));
        self.logged(&Field::Endpoint, request).unwrap_or(own.map_or("/", |(path, _)| path).into())
    }

    pub fn method_of(&self, request: &Request) -> Cow<'_, str> {
        self.logged(&Field::Method, request)
            .unwrap_or(self.spec.method.as_deref().unwrap_or("GET").into())
    }

    /// `None` if the group has no log.
    fn logged(&self, field: &Field, request: &Request) -> Option<Cow<'_, str>> {
        let text = self.log.as_ref()?.columns.get(field).and_then(|column| {
            let id = column.ids[request.row as usize];
            (id != Column::ABSENT).then(|| column.dictionary.shown(id))
        });
        Some(text.unwrap_or_default())
    }

    /// How a log with whole-second stamps is replayed; `None` for all other traffic.
    pub fn spread(&self) -> Option<Spread> {
        let Arrivals::Log(arrivals) = &self.spec.arrivals else { return None };
        (self.log.as_ref()?.summary.resolution >= Span::SECOND).then_some(arrivals.options.spread)
    }

    pub(super) fn identity(&self, field: &Field) -> Option<&Identity> {
        let setting = match field {
            Field::Client => &None,
            Field::Ip => &self.spec.ip,
            Field::Account | Field::RemoteUser => &self.spec.account,
            Field::Session => &self.spec.session,
            Field::ApiKey => &self.spec.api_key,
            _ => return None,
        };
        Some(setting.as_ref().unwrap_or(&Identity::Own))
    }

    pub(super) fn register(&self, field: &Field, values: &mut Values) -> Source {
        let spec = &self.spec;
        match (field, &self.log, &spec.endpoint) {
            (Field::Traffic, ..) => Source::Fixed(values.add_text(&self.name)),
            (_, Some(log), _) => {
                let column = if *field == Field::Client {
                    Some(&log.clients)
                } else {
                    log.columns.get(field)
                };
                match column.map_or(Source::Absent, |column| values.add_column(column)) {
                    // The usual key is the client itself, and then there is nothing to look up.
                    Source::PerRow(ids)
                        if Arc::ptr_eq(&ids, &log.clients.ids)
                            && !log.has_nameless
                            && self.growth().copies() == 1 =>
                    {
                        Source::PerClient { first: 0 }
                    }
                    source => source,
                }
            }
            (Field::Method, ..) => {
                Source::Fixed(values.add_text(spec.method.as_deref().unwrap_or("GET")))
            }
            (Field::Endpoint | Field::Target, _, None) => Source::Fixed(values.add_text("/")),
            (Field::Endpoint | Field::Target, _, Some(endpoints)) => Source::PerRow(Arc::new(
                endpoints.0.keys().map(|path| values.add_text(path)).collect(),
            )),
            _ => self.identity(field).map_or(Source::Absent, |identity| {
                identity.register(&self.name, spec.clients(), values)
            }),
        }
    }
}
