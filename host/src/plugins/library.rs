//! The host's side of the boundary: opening a plugin as code, and calling it.

#![allow(unsafe_code)]

mod allocator;
pub mod last_words;
pub mod process;

use std::{cell::Cell, mem::ManuallyDrop, path::Path};

use abi_stable::{StableAbi, abi_stability::abi_checking::check_layout_compatibility, library::AbiHeader};
use swayopt_plugin::{
    FunctionId,
    abi::{Entry, Host, ROOT_SYMBOL, Root, host_object},
};

use super::Refusal;

thread_local! {
    static LABEL: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// The pass that this thread is in, as "`NAME` of plugin PLUGIN". A signal handler may call this.
pub fn running_pass() -> Option<&'static str> {
    LABEL.get()
}

/// An open shared library. It is never closed, since its code and data stay reachable from what it returned.
pub(super) struct Library(ManuallyDrop<libloading::Library>);

/// The way into one plugin of an open library.
#[derive(Clone, Copy)]
pub(super) struct Door(Entry);

fn unopenable(error: libloading::Error) -> Refusal {
    Refusal::Unopenable(error.to_string())
}

impl Library {
    /// `path` must be absolute, or the system would search for it, and its manifest must have been accepted.
    pub fn open(path: &Path) -> Result<Self, Refusal> {
        // SAFETY: a plugin is native code that the user chose to trust, its constructors included.
        Ok(Self(ManuallyDrop::new(unsafe { libloading::Library::new(path) }.map_err(unopenable)?)))
    }

    /// The plugin that this library is, if its layouts are the host's.
    pub fn plugin(&self) -> Result<Door, Refusal> {
        let root = self.root(ROOT_SYMBOL)?;
        // The plugin's layout is the interface: the host's table may have grown since.
        check_layout_compatibility(root.layout, Entry::LAYOUT).map_err(|_| Refusal::OtherLayout)?;
        Ok(Door(root.entry))
    }

    /// One of the plugins of the library that was built with this host, and so has its layouts.
    pub fn bundled_plugin(&self, name: &str) -> Result<Door, Refusal> {
        Ok(Door(self.root(&format!("{ROOT_SYMBOL}_{}", name.replace('-', "_")))?.entry))
    }

    fn root(&self, symbol: &str) -> Result<&'static Root, Refusal> {
        // SAFETY: the symbol's value is its address.
        let root = *unsafe { self.0.get::<*const Root>(symbol.as_bytes()) }.map_err(unopenable)?;
        // SAFETY: the root of every version starts with this header.
        if !unsafe { &*root.cast::<AbiHeader>() }.is_valid() {
            return Err(Refusal::OtherLayout);
        }
        // SAFETY: the manifest's version and the header fix the root's fields, and the library stays mapped.
        Ok(unsafe { &*root })
    }
}

impl Door {
    /// Runs the pass at `index` of the manifest.
    #[inline]
    pub fn run(self, index: u32, label: &'static str, host: &mut impl Host, function: FunctionId) {
        let outer = LABEL.replace(Some(label));
        (self.0.0)(index, &mut host_object(host), function);
        LABEL.set(outer);
    }
}
