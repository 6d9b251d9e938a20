//! A file of whole lines that only its owner reads, and that is rotated by size.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

const OWNER_ONLY: u32 = 0o600;

pub(super) struct AuditFile {
    path: PathBuf,
    /// Kept open, so that lines are written while the process is out of file descriptors.
    file: File,
    max_bytes: u64,
    backups: u32,
    is_failing: bool,
}

impl AuditFile {
    pub(super) fn open(path: &Path, max_bytes: u64, backups: u32) -> io::Result<Self> {
        let file = open(path)?;
        // Rotation renames the file itself, and never a link to it.
        Ok(Self { path: path.canonicalize()?, file, max_bytes, backups, is_failing: false })
    }

    /// Whether the last line was refused.
    pub(super) fn is_failing(&self) -> bool {
        self.is_failing
    }

    /// Writes all of the line or nothing.
    pub(super) fn append(&mut self, line: &str) -> io::Result<()> {
        let outcome = self.make_room(line.len() as u64).and_then(|length| {
            // A full disk takes part of a line, which would spoil the next one.
            self.file.write_all(line.as_bytes()).inspect_err(|_| _ = self.file.set_len(length))
        });
        self.is_failing = outcome.is_err();
        outcome
    }

    /// Returns the length of the file that is then current.
    fn make_room(&mut self, bytes: u64) -> io::Result<u64> {
        let own = self.file.metadata()?;
        // Somebody may have moved or deleted it, to make space or to keep it.
        if !fs::metadata(&self.path).is_ok_and(|named| named.ino() == own.ino()) {
            self.file = open(&self.path)?;
        } else if own.len() > 0 && own.len() + bytes > self.max_bytes {
            self.rotate()?;
            self.file = open(&self.path)?;
        }
        Ok(self.file.metadata()?.len())
    }

    /// Shifts only up to the first gap, so that repeating a rotation that failed drops no more.
    fn rotate(&self) -> io::Result<()> {
        let name = |number| match number {
            0 => self.path.clone(),
            _ => self.path.with_added_extension(format!("{number}")),
        };
        let last = (1..self.backups).find(|&number| !name(number).exists()).unwrap_or(self.backups);
        (0..last).rev().try_for_each(|number| fs::rename(name(number), name(number + 1)))
    }
}

/// Whether the file could be written to, or else created.
pub(super) fn check(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let written = match fs::metadata(&path) {
        Ok(existing) if existing.is_file() => &path,
        Ok(_) => return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")),
        Err(error) if error.kind() == ErrorKind::NotFound => path.parent().unwrap_or(&path),
        Err(error) => return Err(error),
    };
    Ok(rustix::fs::access(written, Access::WRITE_OK)?)
}

fn open(path: &Path) -> io::Result<File> {
    check(path)?;
    let file = File::options().create(true).append(true).mode(OWNER_ONLY).open(path)?;
    if file.metadata()?.mode() & 0o777 != OWNER_ONLY {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file's name and text, after checking its mode.
    fn files(directory: &Path) -> Vec<String> {
        let show = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.unwrap();
            assert_eq!(entry.metadata().unwrap().mode() & 0o777, 0o600);
            format!("{} {}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap())
        };
        let mut files = Vec::from_iter(fs::read_dir(directory).unwrap().map(show));
        files.sort();
        files
    }

    #[test]
    fn it_goes_on_in_an_earlier_file_and_keeps_only_the_newest_backups() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.log");
        fs::write(&path, "0;").unwrap();
        let mut file = AuditFile::open(&path, 4, 2).unwrap();
        file.append("1;").unwrap();
        assert_eq!(files(directory.path()), ["a.log 0;1;"]);
        (2..=6).for_each(|number| file.append(&format!("{number};")).unwrap());
        assert_eq!(files(directory.path()), ["a.log 6;", "a.log.1 4;5;", "a.log.2 2;3;"]);
    }

    #[test]
    fn a_file_that_was_moved_away_is_begun_again() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a");
        let mut file = AuditFile::open(&path, 100, 1).unwrap();
        file.append("1;").unwrap();
        fs::rename(&path, directory.path().join("b")).unwrap();
        file.append("2;").unwrap();
        assert_eq!(files(directory.path()), ["a 2;", "b 1;"]);
    }
}
