//! A private copy of the test packages, and ways to run both compilers on it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use forc_pkg::{BuildOpts, PkgOpts};
use tempfile::TempDir;

pub struct Sandbox(TempDir);

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    /// Both streams, without colours.
    pub text: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (path, bytes) in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/packages")) {
            sandbox.write(&path, bytes);
        }
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> Vec<u8> {
        fs::read(self.path(relative)).unwrap()
    }

    pub fn json(&self, relative: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(relative)).unwrap()
    }

    pub fn edit(&self, relative: &str, old: &str, new: &str) {
        let text = String::from_utf8(self.read(relative)).unwrap();
        assert!(text.contains(old), "{relative} has no `{old}`");
        self.write(relative, text.replacen(old, new, 1));
    }

    pub fn append(&self, relative: &str, text: &str) {
        self.write(relative, [self.read(relative), text.into()].concat());
    }

    /// Adds a package of one file.
    pub fn package(&self, name: &str, source: &str) {
        self.write(&format!("{name}/Forc.toml"), self.read("allowances/Forc.toml"));
        self.edit(&format!("{name}/Forc.toml"), "allowances", name);
        self.write(&format!("{name}/src/main.sw"), source);
    }

    /// Runs `forc-opt` with these words as its arguments.
    pub fn run(&self, words: &str) -> Output {
        let output = Command::new(env!("CARGO_BIN_EXE_forc-opt"))
            .args(words.split_whitespace())
            .current_dir(self.path(""))
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path(""))
            .env_remove("FORC_OPT_CACHE")
            .output()
            .unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let both = stdout.clone() + &String::from_utf8(output.stderr).unwrap();
        let colour = forc_util::Regex::new("\x1b\\[[0-9;]*m").unwrap();
        Output { code: output.status.code(), text: colour.replace_all(&both, "").into(), stdout }
    }

    #[track_caller]
    pub fn succeeds(&self, words: &str) -> Output {
        let output = self.run(words);
        assert_eq!(output.code, Some(0), "{words}:\n{}", output.text);
        output
    }

    #[track_caller]
    pub fn fails(&self, words: &str, message: &str) -> Output {
        let output = self.run(words);
        assert!(output.code.is_some_and(|code| code != 0), "{words}:\n{}", output.text);
        output.says(message);
        output
    }

    /// What `forc build --release` would be given.
    pub fn stock_options(&self, package: &str) -> BuildOpts {
        BuildOpts {
            pkg: PkgOpts { path: Some(self.path(package).display().to_string()), offline: true, ..PkgOpts::default() },
            release: true,
            ..BuildOpts::default()
        }
    }
}

impl Output {
    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "expected `{part}` in:\n{}", self.text);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn files_in(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(dir).into_iter().map(|file| file.unwrap().into_path());
    let named = |path: PathBuf| (path.strip_prefix(dir).unwrap().display().to_string(), fs::read(path).unwrap());
    files.filter(|path| path.is_file()).map(named).collect()
}
