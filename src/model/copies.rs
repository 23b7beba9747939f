//! Which fields the copies of a log's clients have of their own, and how formulas treat them.

use std::sync::Arc;

use super::field::{Field, Formula};
use super::field_index::{FieldIndex, split_copy_name};

/// Whether a copy has its own values of a field. A log's own columns go by their names.
pub fn is_identity(field: &Field) -> bool {
    const WORDS: [&str; 15] = [
        "user",
        "tenant",
        "customer",
        "account",
        "org",
        "team",
        "project",
        "workspace",
        "client",
        "consumer",
        "device",
        "email",
        "addr",
        "forwarded",
        "ip",
    ];
    match field {
        Field::Column(name) | Field::Header(name) => {
            let name = name.to_lowercase();
            let mut words = name.split(|letter: char| !letter.is_alphanumeric());
            super::secret::is_secret_name(&name)
                || name.ends_with("id")
                || words
                    .next_back()
                    .is_some_and(|last| WORDS.iter().any(|word| last.starts_with(word)))
        }
        _ => Field::IDENTITIES.contains(field),
    }
}

/// A formula that sees each copy as its original, so that allow lists and routes apply to both.
#[derive(Debug)]
struct AsOriginal<T>(Arc<dyn Formula<T>>);

impl<T> AsOriginal<T> {
    fn of_originals(&self, values: &[Option<&str>]) -> T {
        self.0.evaluate(&Vec::from_iter(
            values.iter().map(|value| value.map(|it| split_copy_name(it).0)),
        ))
    }
}

impl Formula<usize> for AsOriginal<usize> {
    fn fields(&self) -> &[Field] {
        self.0.fields()
    }

    fn evaluate(&self, values: &[Option<&str>]) -> usize {
        self.of_originals(values)
    }

    fn digest(&self, position: usize, value: &str) -> Option<Vec<u8>> {
        self.0.digest(position, split_copy_name(value).0)
    }
}

impl Formula<Option<String>> for AsOriginal<Option<String>> {
    fn fields(&self) -> &[Field] {
        self.0.fields()
    }

    /// A copy has a key of its own if the key depends on who sent the request.
    fn evaluate(&self, values: &[Option<&str>]) -> Option<String> {
        let key = self.of_originals(values)?;
        match values
            .iter()
            .flatten()
            .map(|value| split_copy_name(value).1)
            .find(|mark| !mark.is_empty())
        {
            Some(mark) if self.0.evaluate(values).as_ref() != Some(&key) => Some(key + mark),
            _ => Some(key),
        }
    }
}

fn reads_copies(fields: &[Field], field_index: &FieldIndex) -> bool {
    fields.iter().any(|field| field_index[field].has_copies())
}

/// The router, made to send each copy where its original goes.
pub fn router(
    router: Arc<dyn Formula<usize>>,
    field_index: &FieldIndex,
) -> Arc<dyn Formula<usize>> {
    if reads_copies(router.fields(), field_index) { Arc::new(AsOriginal(router)) } else { router }
}

/// The formula for a key, made to exempt each copy if it exempts the original.
pub fn key(
    key: Arc<dyn Formula<Option<String>>>,
    field_index: &FieldIndex,
) -> Arc<dyn Formula<Option<String>>> {
    if reads_copies(key.fields(), field_index) { Arc::new(AsOriginal(key)) } else { key }
}
