//! Shares the type-checked standard library between the packages of one process.
//!
//! The standard library is the first thing that a build compiles, so the compiler's state after it
//! is the same for every package that uses it. `Engines` clones deeply: starting from a clone of
//! that state is the same as having compiled the library again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use sway_core::Engines;
use sway_core::namespace::Package;

type Snapshot = (Engines, Package);

#[derive(Default)]
pub struct SharedLibraries {
    snapshots: Mutex<HashMap<String, Arc<Mutex<Option<Snapshot>>>>>,
}

impl SharedLibraries {
    /// The state after `compile` has run on fresh engines. `key` names all that it depends on.
    pub fn start_from(&self, key: String, compile: impl FnOnce(&Engines) -> Result<Package>) -> Result<Snapshot> {
        let mut snapshots = self.snapshots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(snapshots.entry(key).or_default());
        drop(snapshots);

        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(snapshot) = &*slot {
            return Ok(snapshot.clone());
        }
        let engines = Engines::default();
        let namespace = compile(&engines)?;
        Ok(slot.insert((engines, namespace)).clone())
    }
}
