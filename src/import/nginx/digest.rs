//! Tells which values of a field a formula cannot tell apart.
//!
//! A list of bots reads a user agent only to pick one of a few results. It then runs once for each
//! user agent, and the rest of the formula runs once for each result.

use std::sync::Arc;

use super::geo::Geo;
use super::input::NginxInput;
use super::request::NginxRequest;
use super::script::{IfCondition, IfTest};
use super::static_files::StaticFiles;
use super::value::{MapBlock, Template, TemplatePart};
use crate::model::Field;

/// A question about one field, with few possible answers.
#[derive(Debug)]
enum Question {
    Map(Arc<MapBlock>),
    Geo(Arc<(Template, Geo)>),
    If(IfCondition),
}

/// Every question that a formula asks about one field.
#[derive(Debug)]
pub struct FieldDigest(Vec<Question>);

struct Collector<'a> {
    field: &'a Field,
    /// Whether rewrites and redirects come before the formula reads anything.
    follows_route: bool,
    questions: Vec<Question>,
}

impl FieldDigest {
    /// `None` if the field's text itself can reach the result.
    pub fn new<'a>(
        field: &Field,
        values: impl IntoIterator<Item = &'a Template>,
        conditions: &[IfCondition],
        follows_route: bool,
    ) -> Option<Self> {
        let mut collector = Collector { field, follows_route, questions: Vec::new() };
        values.into_iter().try_for_each(|value| collector.template(value))?;
        conditions.iter().try_for_each(|condition| collector.condition(condition))?;
        Some(Self(collector.questions))
    }

    /// The answers, for a request that has only this field.
    pub fn answers(&self, request: &NginxRequest, files: &StaticFiles) -> Vec<u8> {
        let mut answers = Vec::new();
        let mut add = |answer: &[u8]| {
            answers.extend(answer.len().to_le_bytes());
            answers.extend(answer);
        };
        for question in &self.0 {
            match question {
                Question::If(condition) => add(&[condition.holds(request, files).into()]),
                Question::Geo(geo) => add(geo.1.find(&geo.0.value(request, &[])).as_bytes()),
                Question::Map(map) => {
                    let (entry, captures) = map.entry(request).unwrap_or((usize::MAX, Vec::new()));
                    add(&entry.to_le_bytes());
                    captures.iter().for_each(|capture| add(capture));
                }
            }
        }
        answers
    }
}

impl Collector<'_> {
    fn reads_only_the_field<'i>(&self, mut inputs: impl Iterator<Item = &'i NginxInput>) -> bool {
        inputs.all(|input| {
            input.field() == Some(self.field) && !(self.follows_route && input.can_change())
        })
    }

    fn template(&mut self, template: &Template) -> Option<()> {
        if !template.inputs.iter().any(|input| input.field() == Some(self.field)) {
            return Some(());
        }
        template.parts.iter().try_for_each(|part| match part {
            TemplatePart::NginxInput(input) if input.field() == Some(self.field) => None,
            TemplatePart::Assigned(_, unset) => self.template(unset),
            TemplatePart::Geo(geo) => self.ask(&geo.0, Question::Geo(geo.clone())),
            TemplatePart::Map(map) => {
                self.ask(&map.source, Question::Map(map.clone()))?;
                map.values.iter().chain([&map.default]).try_for_each(|value| self.template(value))
            }
            _ => Some(()),
        })
    }

    fn ask(&mut self, source: &Template, question: Question) -> Option<()> {
        const MOST_QUESTIONS: usize = 1_000;
        if !self.reads_only_the_field(source.inputs.iter()) {
            return self.template(source);
        }
        self.questions.push(question);
        (self.questions.len() <= MOST_QUESTIONS).then_some(())
    }

    fn condition(&mut self, condition: &IfCondition) -> Option<()> {
        if self.reads_only_the_field(condition.inputs()) {
            let question = Question::If(condition.clone());
            let is_asked =
                |known: &Question| matches!(known, Question::If(own) if own == condition);
            self.questions.extend((!self.questions.iter().any(is_asked)).then_some(question));
            return Some(());
        }
        if let IfTest::Equals(other) = &condition.test {
            self.template(other)?;
        }
        self.template(&condition.subject)
    }
}
