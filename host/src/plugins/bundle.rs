//! The bundled plugins: a shared library that the build script embeds as bytes, or the prebuilt ones given to it.

use std::{
    io::{self, Write},
    path::Path,
    sync::OnceLock,
};

use super::{
    Refusal,
    library::{Door, Library},
};

/// Headers are read in place, so they must be aligned as in a mapped file.
#[repr(C, align(16))]
struct Aligned<Bytes: ?Sized>(Bytes);

pub(super) struct Embedded {
    pub name: &'static str,
    content: &'static Aligned<[u8]>,
    /// Libraries are never closed, so all optimisers of a process share one copy.
    opened: OnceLock<Library>,
}

#[allow(unused_macros, reason = "the bundle may be empty")]
macro_rules! embed {
    ($name:literal) => {
        Embedded {
            name: $name,
            content: &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name))),
            opened: OnceLock::new(),
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

pub(super) fn files() -> &'static [Embedded] {
    &FILES
}

impl Embedded {
    pub fn bytes(&self) -> &'static [u8] {
        &self.content.0
    }

    /// Opens the plugin `name`, which is one of this file's.
    pub fn open(&self, name: &str) -> Result<Door, Refusal> {
        let library = match self.opened.get() {
            Some(library) => library,
            None => {
                let library = self.as_private_file(Library::open)??;
                self.opened.get_or_init(|| library)
            }
        };
        if BUILT_WITH_HOST { library.bundled_plugin(name) } else { library.plugin() }
    }

    /// A sealed file in memory: it needs no writable folder, and nobody can swap it.
    #[cfg(target_os = "linux")]
    fn as_private_file<T>(&self, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
        use std::os::fd::IntoRawFd;

        use memfd::{FileSeal, MemfdOptions};

        let file = MemfdOptions::new().allow_sealing(true).create(self.name).map_err(io::Error::other)?;
        super::process::ask_for_huge_pages(file.as_file(), self.bytes().len());
        file.as_file().write_all(self.bytes())?;
        file.add_seals(&[FileSeal::SealWrite, FileSeal::SealGrow, FileSeal::SealShrink]).map_err(io::Error::other)?;
        // It stays open: the loader knows a library by its path, and the next file would get this one.
        Ok(open(Path::new(&format!("/proc/self/fd/{}", file.into_raw_fd()))))
    }

    /// A new file that only this user can write.
    #[cfg(not(target_os = "linux"))]
    fn as_private_file<T>(&self, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
        let mut file = tempfile::Builder::new().suffix(self.name).tempfile()?;
        file.write_all(self.bytes())?;
        Ok(open(&file.into_temp_path()))
    }
}
