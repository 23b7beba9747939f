//! Routers, middlewares and entry points, from files, Compose labels and Kubernetes resources alike.

use std::sync::Arc;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::import::setting_edits::narrowed;
use crate::import::sources::Filled;
use crate::import::yaml::{self, Content, YamlNode};
use crate::import::{ConfigFile, Excerpt, ReadOptions};
use crate::model::Error;

/// One router, middleware or entry point, as a flat list of settings.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Without its provider.
    pub name: String,
    pub provider: &'static str,
    pub at: Excerpt,
    /// By dotted path in lower case. A list has one entry for each item.
    pub settings: Vec<(String, Filled)>,
}

impl Definition {
    pub fn get(&self, path: &str) -> Option<&Filled> {
        self.settings
            .iter()
            .rfind(|(own, value)| own == path && !value.text.is_empty())
            .map(|it| &it.1)
    }

    /// The items of a list. A label has them between commas.
    pub fn list(&self, path: &str) -> Vec<Filled> {
        let values = self.settings.iter().filter(|(own, _)| own == path).map(|(_, value)| value);
        let items = values.flat_map(|value| {
            let item = |text: &str| Filled { text: text.to_owned(), ..value.clone() };
            value.text.split(',').map(str::trim).filter(|text| !text.is_empty()).map(item)
        });
        items.collect()
    }

    /// Whether there is any setting at or under this path.
    pub fn has(&self, path: &str) -> bool {
        let is_under = |own: &str| {
            own.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.settings.iter().any(|(own, value)| is_under(own) && value.text != "false")
    }

    /// A middleware's type, such as `ratelimit`.
    pub fn kind(&self) -> &str {
        self.settings.first().and_then(|(path, _)| path.split('.').next()).unwrap_or_default()
    }

    /// The full name of a middleware that this definition names.
    pub fn qualify(&self, name: &str) -> String {
        match name.split_once('@') {
            Some((name, "swarm")) => format!("{name}@docker"),
            Some(_) => name.to_owned(),
            None => format!("{name}@{}", self.provider),
        }
    }
}

/// Definitions by `name@provider`.
pub type Definitions = IndexMap<String, Definition>;

/// Everything that the files define.
pub struct Catalogue<'a> {
    pub routers: Definitions,
    pub middlewares: Definitions,
    pub entry_points: Definitions,
    pub(super) options: &'a ReadOptions,
}

impl<'a> Catalogue<'a> {
    pub fn read(files: &[Arc<ConfigFile>], options: &'a ReadOptions) -> Result<Self, Error> {
        let [routers, middlewares, entry_points] = Default::default();
        let mut catalogue = Self { routers, middlewares, entry_points, options };
        for file in files {
            let is_toml = file.name.contains(".toml")
                || file.text.contains("\n[http")
                || file.text.starts_with("[http");
            let documents =
                if is_toml { vec![toml_document(file)?] } else { yaml::documents(file)? };
            documents.iter().for_each(|document| catalogue.add_document(document));
        }
        Ok(catalogue)
    }

    fn add_document(&mut self, document: &YamlNode) {
        if document.get("kind").is_some() {
            return self.add_resource(document);
        }
        let http = document.field("http").unwrap_or(document);
        for (group, parent) in [("routers", http), ("middlewares", http), ("entrypoints", document)]
        {
            for (name, body) in parent.field(group).map_or(&[][..], YamlNode::entries) {
                let mut settings = Vec::new();
                self.flatten("", body, &mut settings);
                self.define(group, name.name(), "file", &name.at, settings);
            }
        }
        let services = document.get("services").map_or(&[][..], YamlNode::entries);
        for service in services.iter().map(|(_, service)| service).chain([document]) {
            let labels = [service.get("labels"), service.path(&["deploy", "labels"])];
            let labels: Vec<_> =
                labels.into_iter().flatten().flat_map(|all| self.pairs(all)).collect();
            if !labels.iter().any(|(name, value)| name == "traefik.enable" && value.text == "false")
            {
                for (name, value) in labels {
                    self.add_dotted(name.strip_prefix("traefik.http.").unwrap_or_default(), value);
                }
            }
            let arguments = [service.get("command"), service.get("additionalArguments")];
            for (name, value) in
                arguments.into_iter().flatten().flat_map(|all| self.pairs(all)).collect::<Vec<_>>()
            {
                self.add_dotted(name.strip_prefix("--").unwrap_or_default(), value);
            }
            for (name, value) in
                service.get("environment").map(|all| self.pairs(all)).unwrap_or_default()
            {
                let name =
                    name.strip_prefix("TRAEFIK_ENTRYPOINTS_").map(|name| name.to_lowercase());
                self.add_dotted(
                    &name
                        .map(|it| format!("entrypoints.{}", it.replace('_', ".")))
                        .unwrap_or_default(),
                    value,
                );
            }
        }
    }

    /// Labels or arguments, written as a map, as a list of `name=value`, or as one line.
    fn pairs(&self, all: &YamlNode) -> Vec<(String, Filled)> {
        let items = all.items().iter().map(|item| (item.name(), &item.at));
        let words = all.name().split_whitespace().map(|word| (word, &all.at));
        let listed = items.chain(words).filter_map(|(text, at)| Some((text.split_once('=')?, at)));
        let mapped =
            all.entries().iter().map(|(name, value)| ((name.name(), value.name()), &value.at));
        let pair = |((name, value), at): ((&str, &str), &Excerpt)| {
            (Filled::new(name.trim(), at, self.options).text, self.filled(value.trim(), at))
        };
        listed.chain(mapped).map(pair).collect()
    }

    pub(super) fn filled(&self, text: &str, at: &Excerpt) -> Filled {
        Filled::new(text, &narrowed(at, text), self.options)
    }

    /// `GROUP.NAME.SETTING`, as a label or an argument has it.
    fn add_dotted(&mut self, path: &str, value: Filled) {
        if let [group, name, setting] = path.splitn(3, '.').collect::<Vec<_>>()[..] {
            let setting = setting.split('[').next().unwrap_or_default().to_lowercase();
            let at = value.at.clone();
            self.define(&group.to_lowercase(), name, "docker", &at, vec![(setting, value)]);
        }
    }

    pub(super) fn flatten(
        &self,
        path: &str,
        node: &YamlNode,
        settings: &mut Vec<(String, Filled)>,
    ) {
        for (name, value) in node.entries() {
            let dot = if path.is_empty() { "" } else { "." };
            self.flatten(&format!("{path}{dot}{}", name.name().to_lowercase()), value, settings);
        }
        node.items().iter().for_each(|item| self.flatten(path, item, settings));
        if node.entries().is_empty() && node.items().is_empty() {
            settings.push((path.to_owned(), self.filled(node.name(), &node.at)));
        }
    }

    pub(super) fn define(
        &mut self,
        group: &str,
        name: &str,
        provider: &'static str,
        at: &Excerpt,
        settings: Vec<(String, Filled)>,
    ) {
        let name = Filled::new(name, at, self.options).text;
        let (all, full_name) = match group {
            "routers" => (&mut self.routers, format!("{name}@{provider}")),
            "middlewares" => (&mut self.middlewares, format!("{name}@{provider}")),
            "entrypoints" => (&mut self.entry_points, name.clone()),
            _ => return,
        };
        let new = || Definition { name, provider, at: at.clone(), settings: Vec::new() };
        let definition = all.entry(full_name).or_insert_with(new);
        // Replicas of a service may repeat its labels, and a repeated list is not a longer one.
        definition.settings.retain(|(old, _)| !settings.iter().any(|(new, _)| new == old));
        definition.settings.extend(settings);
    }
}

fn toml_document(file: &Arc<ConfigFile>) -> Result<YamlNode, Error> {
    let table = DeTable::parse(&file.text).map_err(|fault| {
        let at = Excerpt { file: file.clone(), bytes: fault.span().unwrap_or_default() };
        at.error(
            format!("this is not valid TOML: {}", fault.message()),
            "if the file is a template, give its output",
        )
    })?;
    Ok(toml_node(file, &Spanned::new(table.span(), DeValue::Table(table.into_inner()))))
}

fn toml_node(file: &Arc<ConfigFile>, value: &Spanned<DeValue>) -> YamlNode {
    let at = |bytes| Excerpt { file: file.clone(), bytes };
    let content = match value.get_ref() {
        DeValue::Table(table) => {
            let entry = |(name, value): (&Spanned<toml::de::DeString>, _)| {
                let content = Content::Text(name.get_ref().as_ref().into());
                (YamlNode { at: at(name.span()), content }, toml_node(file, value))
            };
            Content::Map(table.iter().map(entry).collect())
        }
        DeValue::Array(items) => {
            Content::List(items.iter().map(|it| toml_node(file, it)).collect())
        }
        DeValue::String(text) => Content::Text(text.as_ref().into()),
        _ => Content::Text(file.text[value.span()].into()),
    };
    YamlNode { at: at(value.span()), content }
}
