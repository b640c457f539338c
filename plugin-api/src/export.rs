//! How a `cdylib` offers its passes to the host.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use crate::{FunctionId, Pass, abi::HostObject};

/// Makes this `cdylib` a plugin that offers these passes. Use it once, at the crate's root.
///
/// After `; needs` come semver ranges of other plugins, by package name. `swayopt` is the host.
///
/// ```
/// use swayopt_plugin::{Function, Pass};
///
/// const PASS: Pass = Pass::function("idle", "Do nothing", |_: &mut Function| ());
///
/// swayopt_plugin::export_passes![PASS; needs "swayopt" = ">=0.1", "swayopt-analyses" = "0.1"];
/// ```
#[macro_export]
macro_rules! export_passes {
    ($($pass:expr),* $(,)? $(; needs $($needed:literal = $range:literal),+ $(,)?)?) => {
        const _: () = {
            #[cfg(panic = "abort")]
            compile_error!("a plugin needs `panic = \"unwind\"`, so that a failing pass does not end the host");

            const DESCRIPTION: $crate::Manifest = $crate::Manifest {
                name: env!("CARGO_PKG_NAME"),
                version: env!("CARGO_PKG_VERSION"),
                needs: &[$($(($needed, $range)),+)?],
                passes: &[$($pass),*],
            };

            #[unsafe(export_name = $crate::symbol!("SWAYOPT_MANIFEST"))]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__TEXT,.swayopt"))]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".swayopt"))]
            static SWAYOPT_MANIFEST: [u8; DESCRIPTION.byte_count()] = DESCRIPTION.bytes();

            #[unsafe(export_name = $crate::symbol!("SWAYOPT_ROOT"))]
            static SWAYOPT_ROOT: $crate::abi::Root = $crate::abi::Root::new(swayopt_run_pass);

            extern "C" fn swayopt_run_pass(
                index: u32,
                host: &mut $crate::abi::HostObject<'_>,
                function: $crate::FunctionId,
            ) {
                $crate::run_caught(DESCRIPTION.passes, index, host, function)
            }
        };
    };
}

/// The name under which a plugin exports an item.
#[cfg(not(feature = "bundled"))]
#[doc(hidden)]
#[macro_export]
macro_rules! symbol {
    ($name:literal) => {
        $name
    };
}

/// The plugins of the bundle share a library, so each adds the name of its crate.
#[cfg(feature = "bundled")]
#[doc(hidden)]
#[macro_export]
macro_rules! symbol {
    ($name:literal) => {
        concat!($name, "_", env!("CARGO_CRATE_NAME"))
    };
}

thread_local! {
    static PANIC_MESSAGE: Cell<String> = const { Cell::new(String::new()) };
}

/// Runs one pass. A panic must not cross the boundary, so its message does instead.
#[doc(hidden)]
pub fn run_caught(passes: &[Pass], index: u32, host: &mut HostObject<'_>, function: FunctionId) {
    static HOOK: Once = Once::new();
    HOOK.call_once(keep_panic_messages);
    if panic::catch_unwind(AssertUnwindSafe(|| passes[index as usize].run(host, function))).is_err() {
        host.panicked(function, PANIC_MESSAGE.take().as_str().into());
    }
}

/// A plugin has its own copy of the standard library, so this hook sees only the plugin's panics.
fn keep_panic_messages() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
        PANIC_MESSAGE.set(format!("{}{place}", panic.payload_as_str().unwrap_or("no message")));
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting != "0") {
            print(panic);
        }
    }));
}
