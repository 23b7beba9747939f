//! What a part of a configuration depends on. It is asked of the log only if that part matters.

use super::input::NginxInput;
use super::script::IfCondition;
use super::syntax::Directive;
use super::value::Template;
use crate::model::Error;

/// The inputs that some lines read, and what in them could not be understood.
#[derive(Clone, Default)]
pub struct Dependencies<'a> {
    pub inputs: Vec<(NginxInput, &'a Directive)>,
    /// The templates whose values are used.
    pub values: Vec<Template>,
    /// The conditions of which only the outcome is used.
    pub conditions: Vec<IfCondition>,
    /// These are errors only if the lines can change a decision.
    pub unknowns: Vec<Error>,
    /// Whether they depend on which paths are files.
    pub reads_disk: bool,
}

impl<'a> Dependencies<'a> {
    /// Notes what a template reads. One that could not be understood gives empty text.
    pub fn of(&mut self, template: Result<Template, Error>, at: &'a Directive) -> Template {
        let template = template.unwrap_or_else(|unknown| {
            self.unknowns.push(unknown);
            Template::default()
        });
        self.inputs.extend(template.inputs.iter().map(|input| (input.clone(), at)));
        self.values.push(template.clone());
        template
    }

    pub fn add(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.values.extend(other.values);
        self.conditions.extend(other.conditions);
        self.unknowns.extend(other.unknowns);
        self.reads_disk |= other.reads_disk;
    }

    pub fn any(&self, test: impl Fn(&NginxInput) -> bool) -> bool {
        self.inputs.iter().any(|(input, _)| test(input))
    }
}
