//! One page that works offline, and its body alone for the playground.

use askama::Template;

use super::Block;
use super::plot::Plot;

/// The style sheet of reports.
pub const STYLE: &str = include_str!("style.css");

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<p class="finding">{{ finding|text }}</p>
{% for part in parts -%}
{% match part -%}
{% when Part::Heading(heading) -%}
<h2>{{ heading }}</h2>
{% when Part::Plot(plot) -%}
<figure id="plot-{{ plot.name }}" role="img" aria-label="{{ plot.title|text }}">{{ plot.svg|safe }}</figure>
{% when Part::Block(Block::Text(text)) -%}
{% for line in text.lines() %}<p>{{ line|text }}</p>{% endfor %}
{% when Part::Block(Block::Code(code)) -%}
<pre>{% for line in code.lines() %}{{ line|text }}
{% endfor %}</pre>
{% when Part::Block(Block::Table(table)) -%}
<div class="table"><table>
{% if let Some(title) = table.title %}<caption>{{ title|text }}</caption>{% endif -%}
<thead><tr>{% for name in table.header %}<th scope="col"{% if loop.index0 < table.labels %} class="label"{% endif %}>{{ name|text }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in table.rows -%}
<tr>{% if row.len() == 1 %}<th class="group" colspan="{{ table.header.len() }}">{{ row[0]|text }}</th>
{%- else %}{% for cell in row %}{% if loop.index0 < table.labels %}<th scope="row">{{ cell|text }}</th>{% else %}<td>{{ cell|text }}</td>{% endif %}{% endfor %}{% endif %}</tr>
{% endfor -%}
</tbody></table></div>
{% endmatch -%}
{% endfor %}"#
)]
pub struct Body<'a> {
    pub finding: &'a str,
    pub parts: Vec<Part<'a>>,
}

pub enum Part<'a> {
    Heading(&'static str),
    Block(&'a Block),
    Plot(&'a Plot),
}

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
        Ok(crate::model::printable(&text.to_string()).into_owned())
    }
}
