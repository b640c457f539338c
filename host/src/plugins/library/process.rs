//! What we ask of the system for the sake of a short run's time and a long run's memory.

pub use super::allocator::Allocator;

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Ends the process without the allocator's exit handler, which would hand its memory back piece by piece.
pub fn exit(status: i32) -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: a null stream means all that C code may have opened, and nothing runs after `_exit`.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// `mi_option_purge_delay`, which the bindings leave out.
const PURGE_DELAY: std::ffi::c_int = 15;

unsafe extern "C" {
    fn mi_option_set(option: std::ffi::c_int, value: std::ffi::c_long);
}

/// Readies a program that starts without Rust's runtime.
pub fn prepare() {
    // SAFETY: these calls touch no memory of ours.
    #[cfg(unix)]
    unsafe {
        // A closed standard stream must not lend its number to a file, which messages would then be written to.
        for _ in (0..3).filter(|&stream| libc::fcntl(stream, libc::F_GETFD) == -1) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    super::last_words::install();
    // What the allocator hands back comes again in small pages, which slow every pass over a large module.
    // SAFETY: it only sets a number that the allocator reads.
    unsafe { mi_option_set(PURGE_DELAY, -1) }
}

/// Gives this process only small pages from now on. Huge ones are faster, but each thread leaves megabytes of them unused.
pub fn avoid_huge_pages() {
    super::allocator::stop_packing();
    #[cfg(target_os = "linux")]
    // SAFETY: it only sets a flag of the process.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize)
    };
}

/// Asks that the empty memory file `file` hold its next `length` bytes in huge pages, which halves the time to fill,
/// map and free it. It may grow by zeros. It is only advice: a kernel before 6.1, or short of memory, declines.
#[cfg(target_os = "linux")]
pub(crate) fn ask_for_huge_pages(file: &std::fs::File, length: usize) {
    use std::os::{fd::AsRawFd, unix::fs::FileExt};

    const MADV_COLLAPSE: i32 = 25;

    // A huge page costs about as much as a quarter of it in small ones.
    let length = (length + HUGE_PAGE * 3 / 4) / HUGE_PAGE * HUGE_PAGE;
    // The kernel collapses only ranges that have a page already.
    if length == 0 || (1..=length / HUGE_PAGE).any(|count| file.write_at(&[0], (count * HUGE_PAGE - 1) as u64).is_err())
    {
        return;
    }
    // SAFETY: these calls touch only addresses that the first one reserved, and nothing reads or writes them.
    unsafe {
        let (room, none, private) = (length + HUGE_PAGE, libc::PROT_NONE, libc::MAP_PRIVATE);
        let reserved = libc::mmap(std::ptr::null_mut(), room, none, private | libc::MAP_ANONYMOUS, -1, 0);
        if reserved != libc::MAP_FAILED {
            let aligned = reserved.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
            if libc::mmap(aligned, length, libc::PROT_READ, private | libc::MAP_FIXED, file.as_raw_fd(), 0) == aligned {
                libc::madvise(aligned, length, MADV_COLLAPSE);
            }
            libc::munmap(reserved, room);
        }
    }
}

#[test]
fn the_option_is_the_one_whose_default_is_ten_milliseconds() {
    unsafe extern "C" {
        fn mi_option_get(option: std::ffi::c_int) -> std::ffi::c_long;
    }
    // SAFETY: it only reads a number.
    assert_eq!(
        unsafe { [PURGE_DELAY - 1, PURGE_DELAY, PURGE_DELAY + 1].map(|option| mi_option_get(option)) },
        [1, 10, 0]
    );
}
