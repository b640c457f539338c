//! The host's side of the boundary: opening a plugin as code, and calling it.

#![allow(unsafe_code)]

use std::{cell::Cell, mem, path::Path};

use abi_stable::{StableAbi, abi_stability::abi_checking::check_layout_compatibility, library::AbiHeader};
use swayopt_plugin::{
    Facts, FunctionId,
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

/// An open plugin. It is never closed, since its code and data stay reachable from what it returned.
#[derive(Clone, Copy)]
pub(super) struct Library(Entry);

impl Library {
    /// `path` must be absolute, or the system would search for it, and its manifest must have been accepted.
    pub fn open(path: &Path, checks_layout: bool) -> Result<Self, Refusal> {
        let unopenable = |error: libloading::Error| Refusal::Unopenable(error.to_string());
        // SAFETY: a plugin is native code that the user chose to trust, its constructors included.
        let library = unsafe { libloading::Library::new(path) }.map_err(unopenable)?;
        // SAFETY: the symbol's value is its address.
        let root = *unsafe { library.get::<*const Root>(ROOT_SYMBOL) }.map_err(unopenable)?;
        mem::forget(library);

        // SAFETY: the root of every version starts with this header.
        if !unsafe { &*root.cast::<AbiHeader>() }.is_valid() {
            return Err(Refusal::OtherLayout);
        }
        // SAFETY: the manifest's version and the header fix the root's fields, and the library stays mapped.
        let root = unsafe { &*root };
        // The plugin's layout is the interface: the host's table may have grown since.
        if checks_layout && check_layout_compatibility(root.layout, Entry::LAYOUT).is_err() {
            return Err(Refusal::OtherLayout);
        }
        Ok(Self(root.entry))
    }

    /// Runs the pass at `index` of the manifest. The error is the message of its panic.
    pub fn run(
        self,
        index: u32,
        label: &'static str,
        host: &mut impl Host,
        function: FunctionId,
    ) -> Result<Facts, String> {
        let outer = LABEL.replace(Some(label));
        let outcome = (self.0.0)(index, &mut host_object(host), function);
        LABEL.set(outer);
        outcome.into_result().map_err(String::from)
    }
}
