//! Assertions that return errors, so that a failure can be given the broker's log.

use std::fmt::Debug;
use std::panic::Location;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

/// How long anything may take before it counts as hung. No test measures speed.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub(super) fn same<T: PartialEq<U> + Debug, U: Debug>(found: T, expected: U) -> Result<()> {
    let at = Location::caller();
    ensure!(found == expected, "at {at}\n   found: {found:?}\nexpected: {expected:?}");
    Ok(())
}

/// Like [`same`] for long lists: only the first difference is shown.
#[track_caller]
pub(super) fn same_items<T: PartialEq + Debug>(found: &[T], expected: &[T]) -> Result<()> {
    let longest = found.len().max(expected.len());
    let Some(index) = (0..longest).find(|&i| found.get(i) != expected.get(i)) else {
        return Ok(());
    };
    bail!(
        "at {}: found {} items and expected {}; they differ first at item {index}\n   \
         found: {:?}\nexpected: {:?}",
        Location::caller(),
        found.len(),
        expected.len(),
        found.get(index),
        expected.get(index),
    )
}

/// Repeats a check until it passes, for what a broker may do in its own time.
pub(super) fn eventually<T>(mut check: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_differ_in_an_item_or_in_length() {
        assert!(same_items(&[1, 2], &[1, 2]).is_ok());
        for found in [&[1, 3][..], &[1], &[1, 2, 2]] {
            assert!(same_items(found, &[1, 2]).is_err(), "{found:?}");
        }
    }
}
