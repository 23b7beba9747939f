//! Values that are worked out from a request, together with what they need of the log.

use std::fmt;
use std::sync::Arc;

use super::{Excerpt, ReadOptions, Remark};
use crate::model::Field;

/// The values of some fields of one request.
pub struct RequestFields<'a> {
    pub fields: &'a [Field],
    pub values: &'a [Option<&'a str>],
}

/// A function of a request. It knows which fields it reads, and why it cannot be trusted if it
/// rests on something that is not modelled. That is an error only where a decision depends on it.
#[derive(Clone)]
pub struct RequestProbe<T> {
    /// With a place, the log must have the field.
    pub reads: Vec<(Field, Option<Excerpt>)>,
    pub blockers: Vec<Remark>,
    /// The value, if it is the same for every request.
    pub constant: Option<T>,
    run: Arc<dyn Fn(&RequestFields) -> T + Send + Sync>,
}

/// A test of a request.
pub type Condition = RequestProbe<bool>;
/// Text that a request may lack.
pub type TextProbe = RequestProbe<Option<String>>;

impl<T> fmt::Debug for RequestProbe<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.reads.iter().map(|(field, _)| field)).finish()
    }
}

impl<T: Clone + Send + Sync + 'static> RequestProbe<T> {
    pub fn constant(value: T) -> Self {
        let constant = Some(value.clone());
        Self { reads: vec![], blockers: vec![], constant, run: Arc::new(move |_| value.clone()) }
    }

    pub fn unknown(blocker: Remark) -> Self
    where
        T: Default,
    {
        Self { blockers: vec![blocker], constant: None, ..Self::constant(T::default()) }
    }

    pub fn run(&self, request: &RequestFields) -> T {
        (self.run)(request)
    }

    /// A number that only this probe and its clones have, while any of them lives.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.run).addr()
    }

    pub fn map<U: Clone + Send + Sync + 'static>(
        self,
        change: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> RequestProbe<U> {
        let Self { reads, blockers, constant, run } = self;
        match constant {
            Some(value) => RequestProbe::constant(change(value)),
            None => {
                let run = Arc::new(move |request: &RequestFields| change(run(request)));
                RequestProbe { reads, blockers, constant: None, run }
            }
        }
    }

    pub fn zip<U: Clone + Send + Sync + 'static>(
        self,
        other: RequestProbe<U>,
    ) -> RequestProbe<(T, U)> {
        let Self { mut reads, mut blockers, constant, run } = self;
        absorb((&mut reads, &mut blockers), &other);
        let constant = constant.zip(other.constant);
        let run = Arc::new(move |request: &RequestFields| (run(request), (other.run)(request)));
        RequestProbe { reads, blockers, constant, run }
    }

    /// The values of all the probes, in order.
    pub fn list(parts: Vec<Self>) -> RequestProbe<Vec<T>> {
        let constant = parts.iter().map(|part| part.constant.clone()).collect();
        Self::over(parts, constant, |parts, request| parts.iter().map(|p| p.run(request)).collect())
    }

    fn over<U: 'static>(
        parts: Vec<Self>,
        constant: Option<U>,
        run: fn(&[Self], &RequestFields) -> U,
    ) -> RequestProbe<U> {
        let (mut reads, mut blockers) = (Vec::new(), Vec::new());
        parts.iter().for_each(|part| absorb((&mut reads, &mut blockers), part));
        RequestProbe {
            reads,
            blockers,
            constant,
            run: Arc::new(move |request| run(&parts, request)),
        }
    }

    /// The same probe for a log that may lack its fields.
    pub fn optional(mut self) -> Self {
        self.reads.iter_mut().for_each(|(_, needed_by)| *needed_by = None);
        self
    }
}

type Reads = Vec<(Field, Option<Excerpt>)>;

/// Adds what a part reads and what blocks it, each once.
fn absorb<T>((reads, blockers): (&mut Reads, &mut Vec<Remark>), part: &RequestProbe<T>) {
    for (field, needed_by) in &part.reads {
        match reads.iter_mut().find(|(known, _)| known == field) {
            Some((_, known)) => *known = known.take().or(needed_by.clone()),
            None => reads.push((field.clone(), needed_by.clone())),
        }
    }
    let new = part.blockers.iter().filter(|blocker| !blockers.contains(blocker));
    blockers.extend(new.cloned().collect::<Vec<_>>());
}

impl TextProbe {
    pub fn field(field: Field, at: &Excerpt) -> Self {
        let reads = vec![(field.clone(), Some(at.clone()))];
        let run = Arc::new(move |request: &RequestFields| {
            let position = request.fields.iter().position(|own| *own == field)?;
            request.values[position].map(str::to_owned)
        });
        Self { reads, blockers: vec![], constant: None, run }
    }

    /// A column of the proxy's own log, which other traffic does not have.
    pub fn column(name: &str, at: &Excerpt) -> Self {
        Self::field(Field::Column(name.to_owned()), at).optional()
    }

    /// A value from `define`: empty for none, or `$remote_addr` for the logged address.
    pub fn defined(value: &str, at: &Excerpt) -> Self {
        match value {
            "$remote_addr" => Self::field(Field::Ip, at),
            _ => Self::constant((!value.is_empty()).then(|| value.to_owned())),
        }
    }

    /// A request header, or what `define` says of it.
    pub fn header(name: &str, at: &Excerpt, options: &ReadOptions) -> Self {
        let name = name.to_lowercase();
        match options.define.get(&header_setting(&name)) {
            Some(value) => Self::defined(value, at),
            None => Self::field(
                match name.as_str() {
                    "host" => Field::Host,
                    "user-agent" => Field::UserAgent,
                    "x-api-key" => Field::ApiKey,
                    _ => Field::Header(name),
                },
                at,
            ),
        }
    }

    /// The value for requests that have none. The log then need not have the field.
    pub fn or(self, fallback: Self) -> Self {
        self.optional().zip(fallback).map(|(own, fallback)| own.or(fallback))
    }

    /// False for a request that lacks the text.
    pub fn is(self, test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Condition {
        self.map(move |text| text.is_some_and(|text| test(&text)))
    }
}

/// The name under `define` that fixes a header, as nginx names it.
pub fn header_setting(header: &str) -> String {
    format!("http_{}", header.replace('-', "_"))
}

impl Condition {
    pub fn all(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| part.constant != Some(true));
        if parts.is_empty() || parts.iter().any(|part| part.constant.is_some()) {
            return Self::constant(parts.is_empty());
        }
        Self::over(parts, None, |parts, request| parts.iter().all(|part| part.run(request)))
    }

    pub fn any(parts: Vec<Self>) -> Self {
        Self::all(parts.into_iter().map(Self::negated).collect()).negated()
    }

    pub fn negated(self) -> Self {
        self.map(|holds| !holds)
    }
}
