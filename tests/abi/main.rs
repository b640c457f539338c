//! Plugins and hosts of different versions, each really built from its own copy of the API.

mod record;
#[path = "../support/mod.rs"]
mod support;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use semver::Version;
use serde_json::json;
use support::{OPT, Sandbox, assert_has, library_name, plugin, plugin_target, run, succeed, workspace};
use swayopt::plugins::{ABI_VERSION, HOST_VERSION};

/// A copy of the sources, to be edited. Its crates have versions of their own, so that it can share a
/// target directory without cargo taking them for the real ones.
struct Fork {
    root: PathBuf,
    plugin: String,
}

impl Fork {
    fn new(name: &str, abi: &Version) -> Self {
        let fork = Self { root: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), plugin: format!("foreign-{name}") };
        let _ = fs::remove_dir_all(&fork.root);
        for part in ["Cargo.toml", "Cargo.lock", "plugin-api", "host", "plugins", "tests"] {
            copy(&workspace().join(part), &fork.root.join(part));
        }
        fork.edit("tests/plugins/foreign/Cargo.toml", "\"foreign\"", &format!("{:?}", fork.plugin));
        let line = |version: &str| format!("\nversion = \"{version}\"");
        fork.edit("plugin-api/Cargo.toml", &line(ABI_VERSION), &line(&format!("{abi}+{name}")));
        fork.edit("Cargo.toml", &line(HOST_VERSION), &line(&format!("{HOST_VERSION}+{name}")));
        fork
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.root.join(file)).unwrap();
        assert!(text.contains(old), "{file} no longer has {old:?}");
        fs::write(self.root.join(file), text.replacen(old, new, 1)).unwrap();
    }

    /// What a minor version may do: one more request at the end of the host's table.
    fn grow_table(&self) {
        let method = "\n    fn new_request(&self) -> u64 { 1 }\n}\n\n/// The host as it crosses";
        self.edit("plugin-api/src/abi.rs", "\n}\n\n/// The host as it crosses", method);
    }

    fn cargo(&self, cargo: &Path, target: &Path) -> Command {
        let mut command = Command::new(cargo);
        command.current_dir(&self.root).args(["build", "--offline", "--target-dir"]).arg(target);
        command
    }

    fn build_plugin(&self) -> PathBuf {
        succeed(self.cargo(env!("CARGO").as_ref(), &plugin_target()).args(["-p", &self.plugin]));
        plugin_target().join("debug").join(library_name(&self.plugin))
    }

    fn build_host(&self) -> PathBuf {
        fs::rename(self.root.join("host/src/bin/opt"), self.root.join("host/src/bin/later-opt")).unwrap();
        self.edit("host/Cargo.toml", "name = \"opt\"", "name = \"later-opt\"");
        fs::create_dir(self.root.join("no-plugins")).unwrap();
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = self.cargo(env!("CARGO").as_ref(), target);
        succeed(cargo.env("SWAYOPT_PREBUILT_BUNDLE", self.root.join("no-plugins")).args(["--bin", "later-opt"]));
        target.join("debug/later-opt")
    }
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::read_dir(from)
            .unwrap()
            .map(|it| it.unwrap().file_name())
            .for_each(|it| copy(&from.join(&it), &to.join(&it)));
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

fn run_foreign(host: impl AsRef<Path>, library: &Path) -> support::Outcome {
    run(Sandbox::new().command(host.as_ref()).arg("--load").arg(library).args(["-foreign", "in.ir"]))
}

fn current() -> Version {
    ABI_VERSION.parse().unwrap()
}

#[test]
fn a_plugin_runs_in_a_later_host_whose_table_has_grown() {
    let Version { major, minor, pre, .. } = current();
    let fork = Fork::new("later-host", &if pre.is_empty() { Version::new(major, minor + 1, 0) } else { current() });
    fork.grow_table();
    assert_has(&run_foreign(fork.build_host(), &plugin("foreign")).ok().out, &["fn copy_of_2_instructions"]);
}

#[test]
fn a_later_plugin_is_refused_unopened_and_by_its_layout_if_it_lies() {
    let Version { major, minor, .. } = current();
    for version in [Version::new(major, minor + 1, 0), Version::new(major + 1, 0, 0)] {
        let fork = Fork::new("later-plugin", &version);
        fork.grow_table();
        let library = fork.build_plugin();
        run_foreign(OPT, &library).refused(&[&version.to_string(), ABI_VERSION, "update swayopt"]);

        let sandbox = Sandbox::new();
        sandbox.variant("liar.so", &library, |manifest| {
            (manifest["abi"], manifest["needs"]) = (json!(ABI_VERSION), json!([]));
        });
        let outcome = sandbox.opt("--load liar.so -foreign in.ir");
        assert_eq!(outcome.code, Some(1));
        assert_has(&outcome.err, &["liar.so", "not laid out as"]);
    }
}

#[test]
fn a_plugin_with_the_right_version_and_another_record_is_refused() {
    let fork = Fork::new("other-record", &current());
    fork.edit("plugin-api/src/ir/body.rs", "pub struct UseData {", "pub struct UseData {\n    pub extra: u32,");
    let outcome = run_foreign(OPT, &fork.build_plugin());
    assert_eq!(outcome.code, Some(1));
    assert_has(&outcome.err, &["not laid out as"]);
}

/// The other compiler is the `cargo` in `SWAYOPT_TEST_OTHER_CARGO`, or else a later one that rustup has.
#[test]
fn a_plugin_from_another_rust_version_runs() {
    let version = |cargo: &Path| run(Command::new(cargo).arg("--version")).out;
    let from_rustup = || {
        let toolchains = Path::new(env!("CARGO")).ancestors().nth(3).filter(|it| it.ends_with("toolchains"))?;
        let mut cargos = fs::read_dir(toolchains).ok()?.flatten().map(|toolchain| toolchain.path().join("bin/cargo"));
        cargos.find(|cargo| version(cargo) > version(env!("CARGO").as_ref()))
    };
    let Some(cargo) = std::env::var_os("SWAYOPT_TEST_OTHER_CARGO").map(PathBuf::from).or_else(from_rustup) else {
        return eprintln!("no second toolchain is installed, so there is nothing to try");
    };
    println!("building with {}", version(&cargo));
    let fork = Fork::new("other-rust", &current());
    let target = fork.root.with_extension("target");
    let mut build = fork.cargo(&cargo, &target);
    succeed(build.env("RUSTC", cargo.with_file_name("rustc")).args(["--ignore-rust-version", "-p", &fork.plugin]));
    let library = target.join("debug").join(library_name(&fork.plugin));
    assert_has(&run_foreign(OPT, &library).ok().out, &["fn copy_of_2_instructions"]);
}
