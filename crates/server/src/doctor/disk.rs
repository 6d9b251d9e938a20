//! Whether the data directory is this node's, has room, and holds damage.

use std::path::{Path, PathBuf};

use super::{Level, Notes};
use crate::data_dir::{DataDir, Inspection};
use crate::node::{Options, data_dir_path};

/// Below this share of free space or of free inodes, there is a warning.
const LOW_PERCENT: u64 = 10;
/// As `log.reserve.bytes` says.
const LARGEST_RESERVE_SHARE: u64 = 16;
const MIB: u64 = 1 << 20;

/// `None` if a node could not use it.
pub(super) fn check(notes: &mut Notes<'_>, options: &Options) -> Option<Inspection> {
    let config = options.settings.broker();
    let path = data_dir_path(&options.storage, config).map_err(|error| notes.fault(error)).ok()?;
    let unused = || std::env::temp_dir().join("moldau-XXXXXX");
    let path = path.map_or_else(unused, Path::to_owned);
    let home = DataDir::inspect(&path, config).map_err(|error| notes.fault(error)).ok()?;
    let (path, id) = (home.path.display(), config.node_id);
    notes.ok(match (home.is_blank, home.is_locked) {
        (true, _) => format!("no node has run in {path}, and one can"),
        (false, true) => format!("node {id} is running in {path}"),
        (false, false) => format!("{path} holds the data of node {id}"),
    });
    check_partitions(notes, &home.path);
    let existing = home.path.ancestors().find(|ancestor| ancestor.exists())?;
    match rustix::fs::statvfs(existing) {
        Ok(disk) => {
            let (free, all) = (disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize);
            let (level, message) = judge_space(free, all, config.log_reserve_bytes as u64);
            notes.add(level, message);
            if is_low(disk.f_favail, disk.f_files) {
                notes.add(
                    if disk.f_favail == 0 { Level::Fault } else { Level::Warning },
                    format!(
                        "the disk has room for only {} more files; delete some, or raise \
                         `segment.bytes`",
                        disk.f_favail
                    ),
                );
            }
        }
        Err(cause) => {
            notes.fault(format!("cannot ask for the free space: {cause}; check the disk"))
        }
    }
    Some(home)
}

/// A running node has noted what it found; reading every record is for `moldau log verify`.
fn check_partitions(notes: &mut Notes<'_>, data_dir: &Path) {
    let entries = |path: &Path| path.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let is_mark = |file: PathBuf| file.extension().is_some_and(|it| it == "damaged");
    let mut damaged = Vec::from_iter(entries(data_dir).filter(|it| entries(it).any(is_mark)));
    damaged.sort();
    for partition in damaged.iter().map(|path| path.display()) {
        notes.fault(format!(
            "{partition} is damaged and offline; unless a replica refills it, run `moldau log \
             repair {partition}`"
        ));
    }
}

/// Producers are refused while less is free than the reserve holds.
fn judge_space(free: u64, all: u64, reserve: u64) -> (Level, String) {
    const CURE: &str = "delete topics, lower their retention, or enlarge the disk";
    let facts = format!("{} of {} MiB are free", free / MIB, all / MIB);
    if free < reserve.min(all / LARGEST_RESERVE_SHARE) {
        (Level::Fault, format!("only {facts}, so producers are refused; {CURE}"))
    } else if is_low(free, all) {
        (Level::Warning, format!("only {facts}; {CURE}"))
    } else {
        (Level::Ok, facts)
    }
}

/// A file system that does not count has 0 of 0.
fn is_low(free: u64, all: u64) -> bool {
    free < all / 100 * LOW_PERCENT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_low_under_a_tenth_and_full_under_the_reserve() {
        let level = |free| judge_space(free * MIB, 1000 * MIB, 50 * MIB).0;
        let expected = [Level::Fault, Level::Warning, Level::Warning, Level::Ok];
        assert_eq!([49, 50, 99, 100].map(level), expected);
        assert_eq!(judge_space(63, 1000, 500).0, Level::Warning);
        assert!(!is_low(0, 0));
    }
}
