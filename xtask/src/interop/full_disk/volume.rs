//! A small file system under a node's data directory. Mounting it takes root.

use std::fs::{self, File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::command::Run;
use crate::connection::PATIENCE;
use crate::server::Server;

const BYTES: u64 = 64 << 20;
const FILLER: &str = "filler";

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Tmpfs,
    /// In a file, through a loop device.
    Ext4,
}

/// Unmounted when dropped.
pub(super) struct Volume {
    path: PathBuf,
    _scratch: TempDir,
}

impl Volume {
    /// Moves the node's data onto a new file system, and starts the node on that.
    pub(super) fn under(server: &mut Server, kind: Kind) -> Result<Self> {
        server.stop()?;
        let (path, scratch) = (server.data_dir(), TempDir::new()?);
        let (saved, image) = (scratch.path().join("saved"), scratch.path().join("image"));
        fs::remove_file(path.join("reserve"))?;
        fs::rename(&path, &saved)?;
        fs::create_dir(&path)?;
        let mut mount = Command::new("mount");
        match kind {
            Kind::Tmpfs => mount.args(["-t", "tmpfs", "-o", &format!("size={BYTES}"), "tmpfs"]),
            Kind::Ext4 => {
                File::create(&image)?.set_len(BYTES)?;
                // The node may run as root, for whom no blocks are to be kept.
                let options = ["-q", "-m", "0", "-b", "4096"];
                Command::new("mkfs.ext4").args(options).arg(&image).run(PATIENCE)?;
                mount.args(["-o", "loop"]).arg(&image)
            }
        };
        mount.arg(&path).run(PATIENCE).context("this test needs root, to mount a file system")?;
        let volume = Self { path, _scratch: scratch };
        Command::new("cp").arg("-a").arg(saved.join(".")).arg(&volume.path).run(PATIENCE)?;
        server.restart()?;
        Ok(volume)
    }

    /// Takes every byte that is free, as another program might.
    pub(super) fn fill(&self) -> Result<()> {
        let mut filler =
            OpenOptions::new().create(true).append(true).open(self.path.join(FILLER))?;
        // Last in single blocks, since a file system may refuse a large write with some left.
        for chunk in [vec![1; 256 << 10], vec![1; 4096]] {
            let mut writes = (0..=BYTES / chunk.len() as u64).map(|_| filler.write_all(&chunk));
            match writes.find_map(Result::err) {
                Some(error) if error.kind() == ErrorKind::StorageFull => {}
                Some(error) => return Err(error.into()),
                None => bail!("{} takes more than its size", self.path.display()),
            }
        }
        Ok(())
    }

    pub(super) fn free(&self) -> Result<()> {
        Ok(fs::remove_file(self.path.join(FILLER))?)
    }

    /// Leaves the node as it would be after spending its whole reserve. It must be stopped.
    pub(super) fn take_reserve(&self) -> Result<()> {
        File::create(self.path.join("reserve"))?.sync_all()?;
        self.fill()
    }

    pub(super) fn reserved_bytes(&self) -> Result<u64> {
        Ok(fs::metadata(self.path.join("reserve"))?.len())
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        // Lazily, since the node may still have files open.
        if let Err(error) = Command::new("umount").arg("--lazy").arg(&self.path).run(PATIENCE) {
            eprintln!("{error:#}");
        }
    }
}
