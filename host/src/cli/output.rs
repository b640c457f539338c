//! Writes results so that a failure never costs the file that was there.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
};

use anyhow::Context;

/// Writes to the file at `path`, or for `None` and `-` to standard output.
pub fn write_output(path: Option<&Path>, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    if let Some(path) = path.filter(|&path| path != "-") {
        return write_file(path, content);
    }
    let mut out = io::stdout().lock();
    match out.write_all(content.as_ref()).and_then(|()| out.flush()) {
        // The reader has seen all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Replaces the file at `path` in one step: it holds the old content or all of the new.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref()).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = path.metadata().ok();
    // A rename would put a file in the place of a device or a pipe.
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        return fs::write(path, content);
    }
    if existing.as_ref().is_some_and(|it| it.permissions().readonly()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
    }
    // A symbolic link stays one.
    let path = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().prefix(".swayopt").make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file_mut().write_all(content)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
