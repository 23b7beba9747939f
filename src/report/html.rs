//! One page that works offline, and its body alone for the playground.

use std::cell::RefCell;
use std::collections::BTreeSet;

use askama::Template;

use super::Block;
use super::plot::Plot;
use crate::model::Metric;

/// The letters that fit across a sheet of A4.
const TABLE_WIDTH: usize = 84;

/// The style sheet of reports.
pub const STYLE: &str = include_str!("style.css");

/// A headline and what follows it.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% let glossary = self::Glossary::default() -%}
{% macro cell(name) %}{{ name|text }}{% if let Some(meaning) = glossary.first_mention(name) %}<small>{{ meaning }}</small>{% endif %}{% endmacro -%}
{% if !finding.is_empty() %}<p class="finding">{{ finding|text }}</p>{% endif %}
{% for part in parts -%}
{% match part -%}
{% when Part::Heading(heading) -%}
<h2>{{ heading }}</h2>
{% when Part::List(class, lines) -%}
<ul class="{{ class }}">{% for line in lines.iter() %}<li>{{ line|text }}</li>{% endfor %}</ul>
{% when Part::Plot(plot) -%}
<figure id="plot-{{ plot.name }}" role="img" aria-label="{{ plot.title|text }}">{{ plot.svg|safe }}</figure>
{% when Part::WideAndNarrow(wide, narrow) -%}
<figure id="plot-{{ wide.name }}" class="two-widths" role="img" aria-label="{{ wide.title|text }}">{{ wide.svg|safe }}{{ narrow.svg|safe }}</figure>
{% when Part::Block(Block::Text(text)) -%}
{% for line in text.lines() %}<p>{{ line|text }}</p>{% endfor %}
{% when Part::Block(Block::Code(code)) -%}
<pre>{% for line in code.lines() %}{{ crate::model::printable(line) }}
{% endfor %}</pre>
{% when Part::Block(Block::Table(table)) -%}
{% for columns in table.split(self::TABLE_WIDTH) -%}
<div class="table" tabindex="0"><table>
{% if let Some(title) = table.title %}{% if loop.first %}<caption>{{ title|text }}</caption>{% endif %}{% endif -%}
<thead><tr>{% for column in columns.iter().copied() %}<th scope="col"{% if column < table.labels %} class="label"{% endif %}>{% call cell(table.header[column].as_str()) %}{% endcall %}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in table.rows -%}
<tr>{% if row.len() == 1 %}<th class="group" colspan="{{ columns.len() }}">{{ row[0]|text }}</th>
{%- else %}{% for column in columns.iter().copied() %}{% if column < table.labels %}<th scope="row">{% call cell(row[column].as_str()) %}{% endcall %}</th>{% else %}<td>{{ row[column]|text }}</td>{% endif %}{% endfor %}{% endif %}</tr>
{% endfor -%}
</tbody></table></div>
{% endfor -%}
{% endmatch -%}
{% endfor %}"#
)]
pub struct Body<'a> {
    /// It may be empty.
    pub finding: &'a str,
    pub parts: Vec<Part<'a>>,
}

/// One piece of a page.
pub enum Part<'a> {
    Heading(&'static str),
    /// Lines in the style of a class: `alerts` or `sources`.
    List(&'static str, &'a [String]),
    Block(&'a Block),
    Plot(&'a Plot),
    /// One plot drawn at two widths, of which the screen's width picks one.
    WideAndNarrow(&'a Plot, &'a Plot),
}

/// The metrics that a page has already explained.
#[derive(Default)]
struct Glossary(RefCell<BTreeSet<Metric>>);

impl Glossary {
    fn first_mention(&self, label: impl AsRef<str>) -> Option<&'static str> {
        let name = label.as_ref().trim();
        let metric = match name.strip_prefix("rejected_by_") {
            Some(_) => Metric::RejectedBy(String::new()),
            None => Metric::FIXED.iter().find(|metric| metric.to_string() == name)?.clone(),
        };
        let meaning = metric.meaning();
        self.0.borrow_mut().insert(metric).then_some(meaning)
    }
}

/// A whole HTML file.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ title|text }}</title>
<style>
{{ self::STYLE|safe }}</style>
</head>
<body>
<main class="report">
<h1>{{ title|text }}</h1>
{{ body|safe }}</main>
</body>
</html>
"#
)]
pub struct Page<'a> {
    pub title: &'a str,
    pub body: Body<'a>,
}

mod filters {
    #[askama::filter_fn]
    pub fn text(text: impl std::fmt::Display, _: &dyn askama::Values) -> askama::Result<String> {
        Ok(crate::model::left_to_right(&crate::model::printable(&text.to_string())).into_owned())
    }
}
