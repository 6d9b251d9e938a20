//! Finding a place in a file again, after that has been renamed, copied or cut.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use moldau_connect::{Result, Roots};

use super::open;

const SAMPLE_BYTES: u64 = 256;

/// A position, with what recognizes the file that it belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Bookmark {
    pub(super) position: u64,
    /// Of the first bytes, and of the last before the position. `None` fits any file that is long enough.
    pub(super) fingerprint: Option<u32>,
}

impl Bookmark {
    /// `None` if the file is shorter.
    pub(super) fn at(file: &File, position: u64) -> Option<Self> {
        let length = position.min(SAMPLE_BYTES);
        let mut sample = vec![0; 2 * length as usize];
        let (head, tail) = sample.split_at_mut(length as usize);
        file.read_exact_at(head, 0)
            .and_then(|()| file.read_exact_at(tail, position - length))
            .ok()?;
        Some(Self { position, fingerprint: Some(moldau_wire::crc32c(&sample)) })
    }

    pub(super) fn fits(&self, file: &File) -> bool {
        Self::at(file, self.position).is_some_and(|it| self.fingerprint.is_none() || it == *self)
    }
}

/// The earlier files of `path`, such as `app.log.1` and `app.log-20260101`, from the oldest on.
pub(super) fn rotated(roots: &Roots, path: &Path) -> Result<Vec<(SystemTime, File)>> {
    let real = roots.resolve(path)?;
    let (Some(directory), Some(name)) =
        (real.parent(), real.file_name().and_then(|it| it.to_str()))
    else {
        return Ok(Vec::new());
    };
    let is_rotated = |other: &PathBuf| {
        let suffix =
            other.file_name().and_then(|it| it.to_str()?.strip_prefix(name)).unwrap_or_default();
        suffix.starts_with(['.', '-', '_'])
            && suffix.chars().all(|it| it.is_ascii_digit() || ".-_".contains(it))
    };
    let paths = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
        .filter(is_rotated);
    let files = paths.filter_map(|it| open(roots, &it, OpenOptions::new().read(true)).ok()?);
    let mut found =
        Vec::from_iter(files.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it))));
    found.sort_by_key(|it| it.0);
    Ok(found)
}
