//! Lines of text, from and to local files.

mod rotation;
mod sink;
mod source;

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use moldau_connect::{Error, Result, Roots};
use rustix::fs::OFlags;

pub(crate) use self::sink::FileSink;
pub(crate) use self::source::FileSource;

/// `None` if there is no such file. It neither follows a link that has just appeared, nor waits for a pipe.
fn open(roots: &Roots, path: &Path, options: &mut OpenOptions) -> Result<Option<File>> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    match options.custom_flags(flags).open(roots.resolve(path)?) {
        Ok(file) if file.metadata()?.is_file() => Ok(Some(file)),
        Ok(_) => Err(Error::new(format!("{} is not a regular file", path.display()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::new(format!("cannot open {}: {error}", path.display()))),
    }
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}
