//! File operations that are durable when they return.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use bytes::Bytes;

use crate::OpenError;

/// Runs `work` off the Raft thread, whose timers must not wait for the disk.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Creates `dir` and its parents, as far as they are missing. Only their owner can enter them, since
/// the metadata holds the users' keys.
pub(crate) fn create_dir(dir: &Path) -> io::Result<()> {
    if dir.is_dir() {
        return Ok(());
    }
    create_dir(parent(dir))?;
    fs::DirBuilder::new().mode(0o700).create(dir)?;
    sync_entry(dir)
}

/// The contents of `path`, if it exists.
pub(crate) fn read(path: &Path) -> Result<Option<Bytes>, OpenError> {
    match fs::read(path) {
        Ok(contents) => Ok(Some(contents.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(OpenError::io(path)(error)),
    }
}

/// Replaces `path` atomically, and returns the new file.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<File> {
    let draft = path.with_extension("tmp");
    let mut file = File::create(&draft)?;
    // What a full disk has taken of the draft is of more use to others.
    file.write_all(contents).inspect_err(|_| _ = fs::remove_file(&draft))?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    sync_entry(path)?;
    Ok(file)
}

/// Syncs the directory entry that names `path`.
pub(crate) fn sync_entry(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

/// Adds the file's name to an error that will reach the operator through openraft.
pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
