//! Refuses a package whose `fuel-toolchain.toml` pins a compiler other than the one we link.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::FORC_VERSION;

#[derive(Deserialize)]
struct ToolchainFile {
    #[serde(default)]
    components: Components,
}

#[derive(Default, Deserialize)]
struct Components {
    forc: Option<String>,
}

pub fn check(package_dir: &Path) -> Result<()> {
    let mut candidates = package_dir.ancestors().map(|dir| dir.join("fuel-toolchain.toml"));
    let Some(path) = candidates.find(|path| path.is_file()) else {
        return Ok(());
    };
    let unreadable = || format!("cannot read {}", path.display());
    let text = std::fs::read_to_string(&path).with_context(unreadable)?;
    let file: ToolchainFile = toml::from_str(&text).with_context(unreadable)?;
    match file.components.forc {
        Some(pinned) => ensure!(
            pinned == FORC_VERSION,
            "{} names forc {pinned}, but forc-opt contains forc {FORC_VERSION}; \
             pass --ignore-toolchain to build with it anyway",
            path.display()
        ),
        // Which forc a channel stands for is known only to fuelup, online.
        None => forc_tracing::println_warning(&format!(
            "{} pins no forc version; building with forc {FORC_VERSION}",
            path.display()
        )),
    }
    Ok(())
}
