//! How `opt` starts. Most runs last a millisecond or two, so what every start costs is a large share of them.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};

use swayopt::plugins::process;

#[global_allocator]
static ALLOCATOR: process::Allocator = process::Allocator;

/// Stands in for Rust's runtime, which reads a file to find the stack and so wakes the C allocator.
#[unsafe(no_mangle)]
extern "C" fn main(count: c_int, args: *const *const c_char) -> c_int {
    // SAFETY: the system passes `count` strings, which last as long as the process.
    let arg = |index| unsafe { OsStr::from_encoded_bytes_unchecked(CStr::from_ptr(*args.add(index)).to_bytes()) };
    let args: Vec<OsString> = if cfg!(unix) {
        (0..count as usize).map(|index| arg(index).into()).collect()
    } else {
        std::env::args_os().collect()
    };
    process::prepare();
    process::exit(std::panic::catch_unwind(|| crate::main(args)).unwrap_or(101))
}

/// All that we need of the system's maths library, which then need not be loaded.
#[cfg(target_os = "linux")]
mod maths {
    macro_rules! provide {
        ($($name:ident($($arg:ident),*)),*) => {$(
            #[unsafe(no_mangle)]
            extern "C" fn $name($($arg: f64),*) -> f64 {
                libm::$name($($arg),*)
            }
        )*};
    }

    provide!(exp(x), log(x), log10(x), pow(x, y));
}
