//! Reads off what the passes of the `probes` plugin did.

use std::fs;

use serde_json::Value;

use crate::support::{Outcome, Sandbox, plugin};

impl Sandbox {
    /// A sandbox that also holds `probes.so`.
    pub fn with_probes() -> Self {
        let sandbox = Self::new();
        fs::copy(plugin("probes"), sandbox.path("probes.so")).unwrap();
        sandbox
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs `opt` on `in.ir` with the probes loaded, and without the bundle, so that cost is the instruction count.
    pub fn probe(&self, args: &str) -> Outcome {
        self.opt(&format!("--no-bundled-plugins --load probes.so in.ir {args}"))
    }

    /// How often `pass` ran under `args`.
    pub fn runs(&self, args: &str, pass: &str) -> u64 {
        self.probe(&format!("{args} --time-passes --as-json=times.json")).ok();
        let json: Value = serde_json::from_str(&self.read("times.json")).unwrap();
        let totals = json["times"]["passes"].as_array().unwrap().iter().find(|totals| totals["pass"] == pass);
        totals.map_or(0, |totals| totals["runs"].as_u64().unwrap())
    }
}

impl Outcome {
    /// The number of `nop`s in each function of the output.
    #[track_caller]
    pub fn nops(self) -> Vec<usize> {
        self.ok().out.split("fn ").skip(1).map(|function| function.matches(" nop").count()).collect()
    }
}

/// Cuts `manifest` down to its first passes, one for each of `changes`, whose fields replace theirs.
pub fn keep_passes(manifest: &mut Value, changes: Value) {
    let (passes, changes) = (manifest["passes"].as_array_mut().unwrap(), changes.as_array().unwrap());
    passes.truncate(changes.len());
    for (pass, change) in passes.iter_mut().zip(changes) {
        pass.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    }
}
