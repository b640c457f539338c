//! No mishap with a file or a pipe loses data.

#![cfg(target_os = "linux")]

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use crate::support::{CALLS, OPT, Sandbox, assert_has, run};

fn names(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_output_may_be_the_input_and_keeps_its_mode_and_links() {
    let sandbox = Sandbox::new();
    let expected = sandbox.opt("-inline in.ir").ok().out;
    fs::set_permissions(sandbox.path("in.ir"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("in.ir", sandbox.path("link.ir")).unwrap();
    sandbox.opt("-inline in.ir -o link.ir").ok();
    assert_eq!(sandbox.read("in.ir"), expected);
    assert_eq!(sandbox.path("in.ir").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(sandbox.path("link.ir").is_symlink());
    assert_eq!(names(&sandbox), ["in.ir", "link.ir"]);
}

#[test]
fn files_that_cannot_be_used_are_named() {
    let sandbox = Sandbox::new();
    sandbox.opt("absent.ir").refused(&["cannot read absent.ir"]);
    sandbox.opt("./").refused(&["cannot read ./"]);
    sandbox.opt("in.ir -o absent/out.ir").refused(&["cannot write absent/out.ir"]);
    sandbox.opt("in.ir -o /dev/full").refused(&["No space left"]);
    let full = fs::File::create("/dev/full").unwrap();
    run(sandbox.command(OPT).arg("in.ir").stdout(full)).refused(&["standard output", "No space left"]);
    sandbox.opt("in.ir -dce --report in.ir").refused(&["in.ir", "the input"]);
    sandbox.opt("in.ir --stats --as-json=./in.ir").refused(&["in.ir", "the input"]);
    assert_eq!(sandbox.read("in.ir"), CALLS);
}

/// A limit on the size of files stops a write part of the way, by an error or by a fatal signal.
#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    let opt = |setup: &str| {
        let script = format!("{setup}; ulimit -c 0; ulimit -f 0; exec \"$0\" in.ir -o in.ir");
        run(sandbox.command("/bin/sh").args(["-c", &script, OPT]))
    };
    opt("trap '' XFSZ").refused(&["cannot write in.ir"]);
    assert_eq!(names(&sandbox), ["in.ir"]);
    assert_eq!(opt("true").code, None);
    assert_eq!(sandbox.read("in.ir"), CALLS);
}

#[test]
fn a_closed_pipe_is_no_error_and_costs_no_output() {
    let sandbox = Sandbox::new();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    assert_eq!(run(sandbox.command(OPT).arg("in.ir").stdout(closed())).ok().err, "");
    let args = ["in.ir", "-print", "-inline", "--print-changed", "--stats", "--explain", "-o", "out.ir"];
    run(sandbox.command(OPT).args(args).stdout(closed()).stderr(closed())).ok();
    assert_has(&sandbox.read("out.ir"), &["fn main"]);
}

#[cfg(unix)]
#[test]
fn closed_standard_streams_lend_their_numbers_to_no_file() {
    let sandbox = Sandbox::new();
    run(sandbox.command("sh").args(["-c", "exec \"$0\" in.ir -O2 -print --stats -o out.ir <&- >&- 2>&-", OPT])).ok();
    assert_eq!(sandbox.read("out.ir"), sandbox.opt("in.ir -O2").ok().out);
}

#[test]
fn many_copies_start_at_once_with_nowhere_to_write() {
    let sandbox = Sandbox::new();
    let start = |_| {
        let mut opt = sandbox.command(OPT);
        opt.env("HOME", "/nonexistent").env("TMPDIR", "/nonexistent").args(["-O2", "in.ir"]);
        opt.stdout(Stdio::piped()).spawn().unwrap()
    };
    let copies: Vec<_> = (0..8).map(start).collect();
    let expected = sandbox.opt("-O2 in.ir").ok().out;
    for copy in copies {
        assert_eq!(copy.wait_with_output().unwrap().stdout, expected.as_bytes());
    }
    assert_eq!(names(&sandbox), ["in.ir"]);
}

#[test]
fn bundled_plugins_are_sealed_shared_libraries() {
    swayopt::optimize(&mut swayopt::text::parse_str(CALLS).unwrap(), "O2").unwrap();
    assert_has(&fs::read_to_string("/proc/self/maps").unwrap(), &["memfd:libswayopt_bundle.so"]);
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let is_plugin = |path: &_| fs::read_link(path).is_ok_and(|it| it.to_string_lossy().contains("memfd:libswayopt"));
    let plugins: Vec<_> = descriptors.filter(is_plugin).collect();
    assert!(!plugins.is_empty() && plugins.iter().all(|path| fs::write(path, "swapped").is_err()));
}
