//! Runs the real `opt` on real plugin files.

use std::{
    collections::BTreeMap,
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use serde_json::Value;
use tempfile::TempDir;

pub const OPT: &str = env!("CARGO_BIN_EXE_opt");

/// `main` calls `middle_2`, which calls `leaf_1`.
pub const CALLS: &str = "script {
    fn leaf_1(a: u64) -> bool {
        entry(a: u64):
        v0 = const u64 2
        v1 = cmp gt a v0
        ret bool v1
    }

    fn middle_2(a: u64) -> bool {
        entry(a: u64):
        v0 = call leaf_1(a)
        ret bool v0
    }

    entry fn main() -> bool {
        entry():
        v0 = const u64 5
        v1 = call middle_2(v0)
        ret bool v1
    }
}
";

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn library_name(package: &str) -> String {
    format!("{DLL_PREFIX}{}{DLL_SUFFIX}", package.replace('-', "_"))
}

/// Where the bundled plugins were built, so that the API and its dependencies are already there.
pub fn plugin_target() -> PathBuf {
    Path::new(OPT).with_file_name("bundle")
}

pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// The file of a plugin of the workspace. `cargo test` builds no `cdylib`, so this does.
pub fn plugin(package: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let build = || {
        let mut cargo = Command::new(env!("CARGO"));
        succeed(cargo.current_dir(workspace()).args(["build", "-p", package, "--target-dir"]).arg(plugin_target()));
        plugin_target().join("debug").join(library_name(package))
    };
    BUILT.lock().unwrap().entry(package.into()).or_insert_with(build).clone()
}

/// An empty folder with `in.ir` in it, which is also the user's home.
pub struct Sandbox(TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("in.ir", CALLS);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Copies the plugin at `source` to `name`, with its manifest edited in place. It cannot grow.
    pub fn variant(&self, name: &str, source: &Path, edit: impl FnOnce(&mut Value)) {
        use object::{Object, ObjectSection};

        let mut bytes = fs::read(source).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let (start, size) = file.section_by_name(".swayopt").unwrap().file_range().unwrap();
        let section = &mut bytes[start as usize..][..size as usize];
        let mut manifest = serde_json::from_slice(section).unwrap();
        edit(&mut manifest);
        section.copy_from_slice(format!("{:<1$}", manifest.to_string(), size as usize).as_bytes());
        self.write(name, bytes);
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().env("HOME", self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs `opt` with these arguments, which hold no spaces.
    pub fn opt(&self, args: &str) -> Outcome {
        run(self.command(OPT).args(args.split_whitespace()))
    }
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in:\n{text}"));
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self
    }

    /// It failed without a crash and without output, and its one line of error has all these parts.
    #[track_caller]
    pub fn refused(&self, parts: &[&str]) {
        assert_eq!((self.code, &*self.out, self.err.lines().count()), (Some(1), "", 1), "{}", self.err);
        assert_has(&self.err, parts);
    }
}
