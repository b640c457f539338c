//! Files kept between runs, named by a hash of everything that they were computed from.
//!
//! The layout is `ROOT/SLOT/CONTENT/FILE`. A slot is one package under one set of options. It holds
//! the entry for the latest sources only, so editing a package does not grow the cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Results of our own builds differ with every pipeline; this many of the latest are kept.
const KEPT_RESULTS: usize = 32;
const RESULT_PREFIX: &str = "result-";

#[derive(Clone, Default)]
pub struct Key(Sha256);

impl Key {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..16])
    }
}

pub struct Entry {
    dir: PathBuf,
}

impl Entry {
    pub fn open(root: &Path, slot: &str, content: &str) -> Result<Self> {
        let slot = root.join(slot);
        let dir = slot.join(content);
        if !dir.is_dir() {
            // What is left of older sources is only wasted space, so failing to remove it is fine.
            for stale in fs::read_dir(&slot).into_iter().flatten().flatten() {
                if stale.file_name() != content {
                    let _ = fs::remove_dir_all(stale.path());
                }
            }
            fs::create_dir_all(&dir).with_context(|| format!("cannot create the cache at {}", dir.display()))?;
        }
        Ok(Self { dir })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Other processes see the whole file or none of it.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        crate::files::replace(&self.path(name), bytes)
    }

    /// `None` if the file is missing or damaged.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &serde_json::to_vec(value)?)
    }

    /// The result stored under `key`, or else that of `compute`, which is then stored.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        key: Key,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let name = format!("{RESULT_PREFIX}{}.json", key.finish());
        if let Some(result) = self.read_json(&name) {
            let file = fs::File::open(self.path(&name));
            let _ = file.and_then(|file| file.set_modified(std::time::SystemTime::now()));
            return Ok(result);
        }
        let result = compute()?;
        self.write_json(&name, &result)?;
        self.forget_least_recently_used();
        Ok(result)
    }

    fn forget_least_recently_used(&self) {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut results: Vec<_> = files
            .filter(|file| file.file_name().to_string_lossy().starts_with(RESULT_PREFIX))
            .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())))
            .collect();
        results.sort();
        for (_, path) in results.iter().rev().skip(KEPT_RESULTS) {
            let _ = fs::remove_file(path);
        }
    }
}
