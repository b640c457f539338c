//! The host's side of the boundary: opening a plugin as code, and calling it.

#![allow(unsafe_code)]

mod allocator;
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

/// Makes a process that dies by a signal first say which pass it was in.
pub mod last_words {
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

    static SEED: AtomicU64 = AtomicU64::new(0);
    static HAS_SEED: AtomicBool = AtomicBool::new(false);

    /// Names the generated program that is being optimised, and ends the process if that takes over
    /// `seconds`. With `None` there is no longer one.
    pub fn watch(seed: Option<u64>, seconds: u32) {
        SEED.store(seed.unwrap_or(0), Relaxed);
        HAS_SEED.store(seed.is_some(), Relaxed);
        #[cfg(unix)]
        // SAFETY: it only sets a timer.
        unsafe {
            libc::alarm(seed.map_or(0, |_| seconds))
        };
    }

    /// Installs the handlers. A program calls this, since a library has no business with signals.
    pub fn install() {
        #[cfg(unix)]
        for (signal, _) in SIGNALS {
            // SAFETY: all zeros is a valid `sigaction`, and the handler makes only signal-safe calls.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                action.sa_sigaction = speak as extern "C" fn(i32) as usize;
                // The alternate stack lets it run after a stack overflow.
                action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }

    #[cfg(unix)]
    const SIGNALS: [(i32, &str); 7] = [
        (libc::SIGSEGV, "died by SIGSEGV (a bad address or a stack overflow)"),
        (libc::SIGBUS, "died by SIGBUS"),
        (libc::SIGILL, "died by SIGILL"),
        (libc::SIGFPE, "died by SIGFPE"),
        (libc::SIGTRAP, "died by SIGTRAP"),
        (libc::SIGABRT, "died by SIGABRT"),
        (libc::SIGALRM, "did not finish in time"),
    ];

    #[cfg(unix)]
    extern "C" fn speak(signal: i32) {
        let mut digits = itoa::Buffer::new();
        let who = super::running_pass().map_or(["the optimiser", ""], |pass| ["pass ", pass]);
        let what = SIGNALS.iter().find(|(known, _)| *known == signal).map_or("", |(_, what)| what);
        let seed = if HAS_SEED.load(Relaxed) {
            [" on the program of seed ", digits.format(SEED.load(Relaxed))]
        } else {
            [""; 2]
        };
        for part in ["error: ", who[0], who[1], " ", what, seed[0], seed[1], "\n"] {
            // SAFETY: `part` is readable for its length.
            unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
        }
        // SAFETY: the default action is back, so this ends the process as the signal would have.
        unsafe { libc::raise(signal) };
    }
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
