//! A scenario as written, which arguments and programs can still change.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::configs::{ConfigCache, config_paths};
use super::expectation::split_name;
use super::schema::takes_only_text;
use super::secrets::{hashed, hide_secrets};
use super::tree::{Node, Origin, Value};
use super::{one_line, path};
use crate::model::{Disk, Error, FileSystem};

/// A scenario that can still be changed. Nothing but syntax is checked until [`Draft::build`].
///
/// ```
/// use ratesim::{Draft, Metric};
///
/// let mut draft = Draft::new();
/// draft.traffic("app", r#"arrivals = { kind = "script", at = ["0s"], count = 8 }"#)?;
/// draft.policy("bucket: token-bucket 1/s")?.set("burst", 5)?;
/// let results = draft.build()?.run()?;
/// assert_eq!(results.rows()[0].value(&Metric::Rejected), Some(3.0));
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) root: Node,
    pub(super) file: Option<PathBuf>,
    /// Where the logs and configurations that it names are read from.
    pub(crate) files: Arc<dyn FileSystem>,
    pub(super) configs: ConfigCache,
    /// Policies named by their own text, as they first were.
    unnamed: Vec<(String, Node)>,
}

impl Default for Draft {
    fn default() -> Self {
        Self::new()
    }
}

impl Draft {
    /// No traffic and no policies.
    pub fn new() -> Self {
        Self::around(Origin::argument("scenario", "").table([]))
    }

    /// Reads a scenario file. Paths in it are relative to the file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(Self {
            file: Some(path.to_owned()),
            ..Self::from_text_of(path, &Disk.read_text(path)?)?
        })
    }

    /// Parses a scenario's text. Paths in it are relative to the current folder.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::from_text_of(Path::new("scenario"), text)
    }

    /// One traffic group called `log` that replays these files.
    pub fn from_logs<P: AsRef<Path>>(files: impl IntoIterator<Item = P>) -> Self {
        let files: Vec<_> =
            files.into_iter().map(|file| file.as_ref().display().to_string()).collect();
        let at = Origin::argument("input", &files.join(" "));
        let files = at.node(Value::List(files.iter().map(|file| at.text(file)).collect()));
        let arrivals = at.table([("kind", at.text("log")), ("files", files)]);
        Self::around(
            at.table([("traffic", at.table([("log", at.table([("arrivals", arrivals)]))]))]),
        )
    }

    /// Reads logs and configurations from `files`, in place of the disk.
    pub fn with_files(self, files: Arc<dyn FileSystem>) -> Self {
        Self { configs: ConfigCache::new(files.clone()), files, ..self }
    }

    /// Parses a scenario's text as if it were the file at `path`.
    pub fn from_text_of(path: &Path, text: &str) -> Result<Self, Error> {
        Origin::file(path, text).parse_toml().map(Self::around)
    }

    fn around(root: Node) -> Self {
        let configs = ConfigCache::new(Arc::new(Disk));
        Self { root, file: None, files: Arc::new(Disk), configs, unnamed: Vec::new() }
    }

    /// Adds a traffic group, from the lines that would follow `[traffic.NAME]`.
    pub fn traffic(&mut self, name: &str, settings: &str) -> Result<&mut Self, Error> {
        self.add("traffic", name, Origin::argument(name, settings).parse_toml()?)
    }

    /// Adds a one-line policy, such as `api: token-bucket 10/s burst=20`.
    pub fn policy(&mut self, line: &str) -> Result<&mut Self, Error> {
        let (name, policy) = one_line::parse(line)?;
        let name = name.unwrap_or_else(|| {
            self.unnamed.push((line.trim().to_owned(), policy.clone()));
            line.trim().to_owned()
        });
        self.add("policy", &name, policy)
    }

    /// Changes a setting, by a path such as `burst` or `traffic.bots.clients`.
    pub fn set(&mut self, path: &str, value: impl Display) -> Result<&mut Self, Error> {
        self.set_from("set", path, &value.to_string()).map(|()| self)
    }

    /// The same as [`set`](Self::set), with errors that blame the argument of this name.
    pub fn set_from(&mut self, argument: &str, path: &str, value: &str) -> Result<(), Error> {
        let at = Origin::argument(argument, &format!("{path}={value}"));
        let value = at.typed_unless_text(value, || {
            let addresses = path::resolve(&self.root, &self.configs, path).unwrap_or_default();
            addresses.first().is_some_and(|address| takes_only_text(address))
        })?;
        path::set(&mut self.root, &self.configs, path, &value).map(drop)
    }

    /// A copy with each path set to its value.
    pub fn varied<'a>(
        &self,
        settings: impl Iterator<Item = (&'a str, String)>,
    ) -> Result<Self, Error> {
        let mut draft = self.clone();
        for (path, value) in settings {
            draft.set_from("vary", path, &value)?;
        }
        Ok(draft)
    }

    /// One policy, with a client to whom all its limits apply, and whether that took any filter off.
    pub(crate) fn for_one_client(line: &str) -> Result<(Self, bool), Error> {
        let mut draft = Self::from_toml(
            "backend = {}\ntraffic.client.arrivals = { kind = 'script', at = '0s' }",
        )?;
        draft.policy(line)?;
        let named = draft
            .section("policy")
            .map(|(name, policy)| (draft.shown_name(name, policy), policy.clone()));
        let policies = named.collect();
        *draft.root.entries_mut()["policy"].entries_mut() = policies;
        draft.unnamed.clear();
        let mut had_filters = false;
        for (_, policy) in draft.root.get_mut("policy").into_iter().flat_map(Node::entries_mut) {
            for limit in policy.get_mut("limits").into_iter().flat_map(Node::items_mut) {
                if let Some(reserve) = limit.get("reserve") {
                    let error = Error::new("`reserve` needs traffic and a backend to act on");
                    return Err(reserve.blame(error.help("remove it here, or use `ratesim run`")));
                }
                // The one client's plain cost stands for whichever named cost the limit counts.
                if limit
                    .get("counts")
                    .is_some_and(|counts| !["cost", "requests"].contains(&&*counts.spelled()))
                {
                    limit.entries_mut()["counts"] = limit.origin.text("cost");
                }
                for filter in ["only", "except"] {
                    had_filters |= limit.entries_mut().shift_remove(filter).is_some();
                }
            }
        }
        Ok((draft, had_filters))
    }

    /// Changes a setting in the `arrivals` of every log group.
    pub fn set_for_logs(&mut self, key: &[&str], value: &str) -> Result<(), Error> {
        let setting = key.first().copied().unwrap_or_default();
        let at = Origin::argument(setting, value);
        let is_text = key.len() > 1 || ["log_format", "join"].contains(&setting);
        let value = if is_text { at.text(value) } else { at.typed(value)? };
        for mut address in
            path::in_every_log(&self.root, setting).map_err(|error| error.at(at.place()))?
        {
            address.extend(key.iter().skip(1).map(|key| (*key).to_owned()));
            path::assign(&mut self.root, &address, value.clone());
        }
        Ok(())
    }

    /// Adds a policy that is read from a configuration. `program` is a name from
    /// [`CONFIG_FORMATS`](crate::CONFIG_FORMATS), and names the policy. Several configurations of
    /// one program are each named by their path.
    pub fn config_policy(
        &mut self,
        program: &str,
        config: impl AsRef<Path>,
    ) -> Result<&mut Self, Error> {
        let text = config.as_ref().display().to_string();
        let at = Origin::argument(program, &text);
        let is_taken = (self.section("policy"))
            .any(|(name, policy)| name == program || policy.get(program).is_some());
        if let Some(policies) = self.root.get_mut("policy").map(Node::entries_mut)
            && let Some((position, _, first)) = policies.get_full(program)
            && let Some(file) = first.get(program).map(Node::spelled).filter(|file| *file != text)
        {
            // If a policy has that name already, this one keeps its own.
            drop(policies.replace_index(position, file));
        }
        let name = if is_taken { &text } else { program };
        self.add("policy", name, at.table([(program, at.text(&text))]))
    }

    /// Changes a setting, such as `["define", "RATE"]`, of every policy that has a configuration.
    pub fn set_for_configs(&mut self, key: &[&str], value: &str) -> Result<(), Error> {
        let setting = key.first().copied().unwrap_or_default();
        let at = Origin::argument(setting, value);
        let value = match setting {
            "static_files" => {
                at.node(Value::List(value.split(',').map(|item| at.text(item.trim())).collect()))
            }
            "server" | "define" => at.text(value),
            _ => at.typed(value)?,
        };
        let address: Vec<_> = key.iter().map(|key| (*key).to_owned()).collect();
        let policies = self.root.get_mut("policy").into_iter().flat_map(Node::entries_mut);
        let configured = policies.filter(|(_, policy)| config_paths(policy).next().is_some());
        if configured.map(|(_, policy)| path::assign(policy, &address, value.clone())).count() == 0
        {
            let problem =
                format!("`{setting}` is for a proxy's configuration, and no policy has one");
            return Err(Error::new(problem).at(at.place()));
        }
        Ok(())
    }

    /// The name and the configuration of the draft's one policy.
    pub(crate) fn only_config(&self) -> Result<(String, Arc<crate::import::ProxyConfig>), Error> {
        let found = match self.section("policy").collect::<Vec<_>>()[..] {
            [(name, policy)] => self.configs.get(policy)?.map(|config| (name.to_owned(), config)),
            _ => None,
        };
        found.ok_or_else(|| Error::new("a review takes one policy, which names a configuration"))
    }

    /// Removes the policies, with the baseline and the expectations that name them.
    pub fn drop_policies(&mut self) {
        self.root.entries_mut().shift_remove("baseline");
        let Some(policies) = self.root.entries_mut().shift_remove("policy") else { return };
        if let Some(expect) = self.root.get_mut("expect") {
            let is_general = |line: &&Node| {
                split_name(line.spelled().trim(), policies.entries().map(|(name, _)| name))
                    .is_none()
            };
            expect.value = Value::List(expect.items().iter().filter(is_general).cloned().collect());
        }
    }

    /// Replaces the expectations.
    pub fn require(&mut self, lines: &[String]) {
        let lines = lines.iter().map(|line| Origin::argument("require", line).text(line)).collect();
        let list = self.root.origin.node(Value::List(lines));
        self.root.entries_mut().insert("expect".to_owned(), list);
    }

    /// Whether two paths mean any of the same settings.
    pub(crate) fn overlap(&self, one: &str, other: &str) -> bool {
        let [one, other] = [one, other]
            .map(|path| path::resolve(&self.root, &self.configs, path).unwrap_or_default());
        one.iter()
            .any(|one| other.iter().any(|other| one.starts_with(other) || other.starts_with(one)))
    }

    /// How many rows of results a run has.
    pub(crate) fn rows(&self) -> u64 {
        (self.section("policy").count()
            * (self.section("traffic").count() + self.section("tier").count() + 1)) as u64
    }

    /// Whether it has any policy.
    pub fn has_policies(&self) -> bool {
        self.section("policy").next().is_some()
    }

    /// Names the policies that were named by their own text, which an edit would make untrue.
    pub(crate) fn renamed_policies(mut self) -> Self {
        let baseline = self.baseline_position();
        let unnamed = std::mem::take(&mut self.unnamed);
        if let Some(policies) = self.root.get_mut("policy").map(Node::entries_mut) {
            let renamed = policies.drain(..).enumerate().map(|(position, (name, policy))| {
                (
                    if unnamed.iter().any(|(text, _)| *text == name) {
                        format!("policy-{}", position + 1)
                    } else {
                        name
                    },
                    policy,
                )
            });
            *policies = renamed.collect();
            if let Some((name, _)) = baseline.and_then(|position| policies.get_index(position)) {
                let name = name.clone();
                self.baseline(&name);
            }
        }
        self
    }

    /// Whether it has any `expect` line.
    pub fn has_expectations(&self) -> bool {
        self.root.get("expect").is_some_and(|lines| !lines.items().is_empty())
    }

    /// A policy as one line, unless it comes from a configuration.
    pub(crate) fn policy_line(&self, position: usize) -> Option<String> {
        one_line::spell(&without_secrets(self.section("policy").nth(position)?.1))
    }

    /// A default name follows the policy's settings.
    pub(super) fn shown_name(&self, name: &str, policy: &Node) -> String {
        let shown = without_secrets(policy);
        let has_changed = self.unnamed.iter().any(|(text, first)| text == name && *first != shown);
        has_changed.then(|| one_line::spell(&shown)).flatten().unwrap_or_else(|| name.to_owned())
    }

    pub(super) fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Node)> {
        self.root.get(name).into_iter().flat_map(Node::entries)
    }

    fn add(&mut self, section: &str, name: &str, node: Node) -> Result<&mut Self, Error> {
        if self.section(section).any(|(taken, _)| taken == name) {
            return Err(node.blame(
                Error::new(format!("there is already a {section} called `{name}`"))
                    .help("start a policy with `NAME:` to name it"),
            ));
        }
        path::assign(&mut self.root, &[section.to_owned(), name.to_owned()], node);
        Ok(self)
    }
}

fn without_secrets(policy: &Node) -> Node {
    let mut policy = policy.clone();
    hide_secrets(&mut policy, &mut hashed);
    policy
}
