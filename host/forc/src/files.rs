//! Writing files so that a failure leaves the earlier ones whole.

use std::path::Path;

use anyhow::{Context, Result};

/// Replaces the file in one step, creating its directory if need be.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(dir) = path.parent() {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    swayopt::cli::write_file(path, bytes)
}
