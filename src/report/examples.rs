//! The list of the scenarios that ship with ratesim.

use serde_json::json;

use super::{Block, Report, Table};
use crate::scenario::EXAMPLES;

impl Report<'_> {
    /// The name and question of each of the [`EXAMPLES`].
    pub fn examples() -> Self {
        let rows =
            || EXAMPLES.iter().map(|example| vec![example.name.to_owned(), example.question()]);
        let next = "ratesim example edge-burst > e.toml && ratesim run e.toml";
        Self::new(
            move || {
                vec![
                    Block::Table(Table::new(2, ["name", "question"], rows())),
                    Block::Code(next.to_owned()),
                ]
            },
            move || rows().map(|row| json!({ "name": row[0], "question": row[1] })).collect(),
        )
    }
}
