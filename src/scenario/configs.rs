//! Policies that come from a proxy's configuration.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use super::decode::decode;
use super::tree::Node;
use crate::import::{CONFIG_FORMATS, ConfigFormat, ConfiguredPolicy, ProxyConfig, ReadOptions};
use crate::model::{Error, FileSystem};

type ReadConfigs = IndexMap<(&'static str, PathBuf, ReadOptions), Arc<ProxyConfig>>;

/// The configurations that a draft and its copies have read, so that a sweep parses each once.
#[derive(Clone, Debug)]
pub struct ConfigCache {
    files: Arc<dyn FileSystem>,
    read: Arc<Mutex<ReadConfigs>>,
}

impl ConfigCache {
    pub fn new(files: Arc<dyn FileSystem>) -> Self {
        Self { files, read: Arc::default() }
    }

    /// The configuration that a policy's table names, if it names one.
    pub fn get(&self, policy: &Node) -> Result<Option<Arc<ProxyConfig>>, Error> {
        let mut named = config_paths(policy);
        let Some((format, path)) = named.next() else { return Ok(None) };
        if let Some((_, second)) = named.next() {
            let error = Error::new("a policy takes its limits from one configuration");
            return Err(second.blame(error.help("give each configuration a policy of its own")));
        }
        let options = ReadOptions::SETTINGS.map(|key| Some((key, policy.get(key)?.clone())));
        let options = decode(&policy.origin.table(options.into_iter().flatten()))?;
        let (key, mut read) = ((format.name, path.file(), options), self.lock());
        if !read.contains_key(&key) {
            let config = (format.read)(&key.1, &key.2, &*self.files);
            read.insert(key.clone(), Arc::new(config.map_err(|error| path.blame(error))?));
        }
        Ok(Some(read[&key].clone()))
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, ReadConfigs> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The settings of a policy's table that name a configuration.
pub fn config_paths(policy: &Node) -> impl Iterator<Item = (&'static ConfigFormat, &Node)> {
    CONFIG_FORMATS.iter().filter_map(|format| Some((format, policy.get(format.name)?)))
}

/// Each configuration that these policies use, once.
pub fn distinct<'a>(policies: impl Iterator<Item = &'a ConfiguredPolicy>) -> Vec<&'a ProxyConfig> {
    let mut configs: Vec<&ProxyConfig> = Vec::new();
    for policy in policies {
        if !configs.iter().any(|known| std::ptr::eq(*known, &*policy.config)) {
            configs.push(&policy.config);
        }
    }
    configs
}
