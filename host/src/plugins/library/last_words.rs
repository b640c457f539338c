//! Makes a process that dies by a signal first say which pass it was in.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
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
    IS_INSTALLED.store(true, Relaxed);
    prepare_thread();
    #[cfg(unix)]
    for (signal, _) in SIGNALS {
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only signal-safe calls.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = speak as extern "C" fn(i32) as usize;
            // The alternate stack lets it run after a stack overflow.
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Gives this thread a stack for the handlers, if they are installed and Rust's runtime has given it none.
pub(crate) fn prepare_thread() {
    #[cfg(unix)]
    // SAFETY: all zeros is a valid `stack_t`, and the new stack is never freed.
    unsafe {
        const BYTES: usize = 64 << 10;
        let mut stack: libc::stack_t = std::mem::zeroed();
        if IS_INSTALLED.load(Relaxed)
            && libc::sigaltstack(std::ptr::null(), &mut stack) == 0
            && stack.ss_flags & libc::SS_DISABLE != 0
        {
            (stack.ss_sp, stack.ss_size, stack.ss_flags) =
                (Box::leak(Box::<[u8]>::new_uninit_slice(BYTES)).as_mut_ptr().cast(), BYTES, 0);
            libc::sigaltstack(&stack, std::ptr::null_mut());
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
    static IS_SPEAKING: AtomicBool = AtomicBool::new(false);
    // A pass often fails on several threads at once. The first ends the process when it has spoken.
    while IS_SPEAKING.swap(true, Relaxed) {
        // SAFETY: it only waits.
        unsafe { libc::pause() };
    }
    let mut digits = itoa::Buffer::new();
    let who = super::running_pass().map_or(["the optimiser", ""], |pass| ["pass ", pass]);
    let what = SIGNALS.iter().find(|(known, _)| *known == signal).map_or("", |(_, what)| what);
    let seed =
        if HAS_SEED.load(Relaxed) { [" on the program of seed ", digits.format(SEED.load(Relaxed))] } else { [""; 2] };
    for part in ["error: ", who[0], who[1], " ", what, seed[0], seed[1], "\n"] {
        // SAFETY: `part` is readable for its length.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
    // SAFETY: with the default action back, this ends the process as the signal would have.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
