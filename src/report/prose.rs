//! What is said about results, before it is laid out for a terminal or a page.

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Text(String),
    /// Lines to copy, which are never wrapped.
    Code(String),
    Table(Table),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub title: Option<String>,
    pub header: Vec<String>,
    /// A row with one cell is a heading for those below it.
    pub rows: Vec<Vec<String>>,
    /// How many columns name a row, before those that hold numbers.
    pub labels: usize,
}

impl Table {
    pub fn new<S: ToString>(
        labels: usize,
        header: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.into_iter().map(|name| name.to_string()).collect();
        Self { title: None, header, rows: rows.into_iter().collect(), labels }
    }

    pub fn titled(self, title: impl Into<String>) -> Block {
        Block::Table(Self { title: Some(title.into()), ..self })
    }
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
