//! Which failures a client retries.

use crate::model::{Attempt, Error, Field, FieldIndex, Values};

/// Why an attempt did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A limit refused it.
    Rejected {
        /// May be `None` for a client that does not read replies.
        status: Option<u16>,
        /// Whether waiting can never help, as with a spent quota.
        is_final: bool,
    },
    /// The backend answered 503.
    Unavailable,
    TimedOut,
}

impl Failure {
    /// Whether the status is 429.
    pub(super) fn is_throttling(self) -> bool {
        matches!(self, Self::Rejected { status: Some(429), .. })
    }
}

/// The failures that a client retries. The default is every one that waiting may cure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retryable {
    pub statuses: Option<Statuses>,
    pub methods: Option<Vec<String>>,
    pub spares_timeouts: bool,
}

/// The HTTP statuses that a client retries. It cannot tell a spent quota from any other 429.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statuses {
    pub always: Vec<u16>,
    /// Retried only when the reply says how long to wait.
    pub with_header: &'static [u16],
}

impl Retryable {
    /// Replaces the lists that the scenario gives.
    pub fn with(
        mut self,
        statuses: Option<&[u16]>,
        methods: Option<&[String]>,
    ) -> Result<Self, Error> {
        if let Some(statuses) = statuses {
            if let Some(status) = statuses.iter().find(|status| !(400..600).contains(*status)) {
                let error = Error::new(format!("{status} in `retry.statuses` is not a failure"));
                return Err(error.help("use statuses from 400 to 599"));
            }
            self.statuses.get_or_insert_default().always = statuses.to_vec();
        }
        self.methods = methods.map(<[String]>::to_vec).or(self.methods);
        Ok(self)
    }

    pub fn reads_status(&self) -> bool {
        self.statuses.is_some()
    }

    /// `has_header` says whether the reply told the client how long to wait.
    #[inline]
    pub fn covers(&self, failure: Failure, has_header: bool) -> bool {
        let Some(statuses) = &self.statuses else {
            return !matches!(failure, Failure::Rejected { is_final: true, .. });
        };
        let status = match failure {
            Failure::Rejected { status, .. } => status.expect("this client reads replies"),
            Failure::Unavailable => 503,
            Failure::TimedOut => return !self.spares_timeouts,
        };
        statuses.always.contains(&status) || has_header && statuses.with_header.contains(&status)
    }
}

/// A test of whether an attempt has a method that is retried.
pub struct MethodFilter<'a> {
    values: &'a Values,
    /// By the method's id.
    is_retried: Vec<bool>,
}

impl<'a> MethodFilter<'a> {
    /// `None` if every method is retried.
    pub fn new(retryable: &Retryable, field_index: &'a FieldIndex) -> Option<Self> {
        let methods = retryable.methods.as_ref()?;
        let values = &field_index[&Field::Method];
        let is_retried =
            |id| methods.iter().any(|method| method.eq_ignore_ascii_case(&values.text(id)));
        Some(Self { values, is_retried: (0..values.count()).map(is_retried).collect() })
    }

    /// A record of a log that gives no method is retried.
    pub fn allows(&self, attempt: &Attempt) -> bool {
        self.values.id(attempt).is_none_or(|id| self.is_retried[id as usize])
    }
}
