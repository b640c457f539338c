//! What the host looks for in a plugin's file.

use abi_stable::{StableAbi, library::AbiHeader, type_layout::TypeLayout};

use super::HostObject;
use crate::FunctionId;

/// The version of the ABI, which is this crate's.
pub const ABI_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The section of a plugin's file that holds its manifest.
pub const MANIFEST_SECTION: &str = ".swayopt";

/// The symbol of a plugin's [`Root`].
pub const ROOT_SYMBOL: &str = "SWAYOPT_ROOT";

/// Runs the pass at an index of the manifest. Its layout reaches every type that crosses the boundary.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Entry(pub extern "C" fn(u32, &mut HostObject<'_>, FunctionId));

/// What the host looks up in a plugin. Each field says whether the next one can be trusted.
#[repr(C)]
pub struct Root {
    pub header: AbiHeader,
    pub layout: &'static TypeLayout,
    pub entry: Entry,
}

impl Root {
    pub const fn new(run: extern "C" fn(u32, &mut HostObject<'_>, FunctionId)) -> Self {
        // One build makes the host and its bundle, so nothing checks the bundle's layouts, which are slow to relocate.
        #[cfg(feature = "bundled")]
        let layout = <()>::LAYOUT;
        #[cfg(not(feature = "bundled"))]
        let layout = Entry::LAYOUT;
        Self { header: AbiHeader::VALUE, layout, entry: Entry(run) }
    }
}
