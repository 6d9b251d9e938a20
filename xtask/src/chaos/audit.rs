//! Judges the workload's journal, whose lines `interop/chaos/Workload.java` describes.
//!
//! A partition has one producer, which numbers its records from 0 and never gives one up. So
//! record `n` belongs at offset `n`, and any loss, duplicate or reordering shifts one from there.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

pub(super) struct Audit {
    partitions: BTreeMap<String, Partition>,
    commits: usize,
    /// The one-off commits that were acknowledged, and have not been read back yet.
    unconfirmed_markers: BTreeSet<usize>,
    markers: usize,
}

/// Each count is that of an unbroken run of records from offset 0.
#[derive(Default)]
struct Partition {
    acknowledged: usize,
    /// Acknowledged ahead of records whose requests timed out, and were sent again.
    acknowledged_early: BTreeSet<usize>,
    seen: usize,
    read_back: usize,
    /// The highest offset that the group was told it had committed.
    committed: usize,
    /// The group's offset as it was read back.
    stored: usize,
}

impl Partition {
    fn acknowledge(&mut self, offset: usize) -> Result<()> {
        let is_new = offset >= self.acknowledged && self.acknowledged_early.insert(offset);
        ensure!(is_new, "it was acknowledged before");
        while self.acknowledged_early.remove(&self.acknowledged) {
            self.acknowledged += 1;
        }
        Ok(())
    }
}

/// How far the workload had come at some time.
pub(super) struct Mark {
    acknowledged: Vec<usize>,
    markers: usize,
}

impl Audit {
    pub(super) fn new(partitions: impl IntoIterator<Item = String>) -> Self {
        let partitions = partitions.into_iter().map(|name| (name, Partition::default())).collect();
        Self { partitions, commits: 0, unconfirmed_markers: BTreeSet::new(), markers: 0 }
    }

    pub(super) fn note(&mut self, line: &str) -> Result<()> {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [event @ ("acked" | "saw" | "kept"), name, offset, number] => {
                let (offset, number): (usize, usize) = (offset.parse()?, number.parse()?);
                ensure!(
                    offset == number,
                    "record {number} of {name} is at offset {offset}: one was lost, duplicated or \
                     reordered"
                );
                let partition = self.partition(name)?;
                let (count, may_repeat) = match event {
                    "acked" => return partition.acknowledge(offset),
                    // After a rebalance the group goes back to its last commit.
                    "saw" => (&mut partition.seen, true),
                    _ => (&mut partition.read_back, false),
                };
                let is_next = offset == *count;
                ensure!(is_next || may_repeat && offset < *count, "offset {count} was due");
                *count += usize::from(is_next);
            }
            ["committed", name, offset] => {
                let partition = self.partition(name)?;
                partition.committed = partition.committed.max(offset.parse()?);
                self.commits += 1;
            }
            ["stored", name, offset] => self.partition(name)?.stored = offset.parse()?,
            ["marked", number] => {
                self.unconfirmed_markers.insert(number.parse()?);
                self.markers += 1;
            }
            ["found", number, offset] => {
                ensure!(number == offset, "the group marker-{number} has the offset {offset}");
                self.unconfirmed_markers.remove(&number.parse()?);
            }
            _ => bail!("no such event"),
        }
        Ok(())
    }

    pub(super) fn mark(&self) -> Mark {
        let acknowledged = self.partitions.values().map(|it| it.acknowledged).collect();
        Mark { acknowledged, markers: self.markers }
    }

    /// Names something that has not moved beyond `mark`.
    pub(super) fn stalled_since(&self, mark: &Mark) -> Option<String> {
        for ((name, now), &then) in self.partitions.iter().zip(&mark.acknowledged) {
            let steps = [
                ("acknowledged", now.acknowledged),
                ("read", now.seen),
                ("committed", now.committed),
            ];
            if let Some((step, _)) = steps.iter().find(|(_, reached)| *reached <= then) {
                return Some(format!("offset {then} of {name} has not been {step}"));
            }
        }
        (self.markers == mark.markers).then(|| "no marker group could commit".into())
    }

    /// Holds what was read back at the end against all that went before.
    pub(super) fn conclude(&self) -> Result<Vec<(&'static str, usize)>> {
        for (name, partition) in &self.partitions {
            let &Partition { acknowledged, seen, read_back, committed, stored, .. } = partition;
            ensure!(
                read_back == acknowledged
                    && seen == acknowledged
                    && partition.acknowledged_early.is_empty(),
                "{name} holds {read_back} records, but {acknowledged} were acknowledged and the \
                 group saw {seen}"
            );
            ensure!(stored >= committed, "{name} was committed at {committed}, but is at {stored}");
        }
        if let Some(number) = self.unconfirmed_markers.first() {
            bail!("the acknowledged commit of the group marker-{number} is lost");
        }
        Ok(vec![
            ("acknowledged records", self.partitions.values().map(|it| it.acknowledged).sum()),
            ("acknowledged commits of the group", self.commits),
            ("acknowledged commits of marker groups", self.markers),
        ])
    }

    fn partition(&mut self, name: &str) -> Result<&mut Partition> {
        self.partitions.get_mut(name).context("no such partition")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "acked t 0 0,saw t 0 0,acked t 1 1,saw t 0 0,saw t 1 1,committed t 2,\
                         marked 0,kept t 0 0,kept t 1 1,stored t 2,found 0 0";

    fn audit(journal: &str) -> Result<Audit> {
        let mut audit = Audit::new(["t".to_owned()]);
        journal.split(',').try_for_each(|line| audit.note(line))?;
        Ok(audit)
    }

    #[test]
    fn each_violation_is_caught() {
        assert_eq!(audit(SOUND).unwrap().conclude().unwrap()[0], ("acknowledged records", 2));
        assert_eq!(audit("acked t 1 1,acked t 0 0").unwrap().mark().acknowledged, [2]);
        for (sound, spoilt, complaint) in [
            ("kept t 1 1,", "", "holds 1 records"),
            ("kept t 1 1", "kept t 1 0", "record 0 of t is at offset 1"),
            ("kept t 0 0,", "", "offset 0 was due"),
            ("acked t 1 1", "acked t 0 1", "record 1 of t is at offset 0"),
            ("saw t 1 1", "saw t 1 1,saw t 2 2", "the group saw 3"),
            ("saw t 0 0,", "", "offset 0 was due"),
            ("acked t 1 1", "acked t 1 1,acked t 1 1", "acknowledged before"),
            ("acked t 1 1", "acked t 1 1,acked t 3 3", "holds 2 records"),
            ("stored t 2", "stored t 1", "committed at 2, but is at 1"),
            (",found 0 0", "", "marker-0 is lost"),
        ] {
            let outcome = audit(&SOUND.replace(sound, spoilt)).and_then(|it| it.conclude());
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn progress_takes_a_new_record_all_the_way_to_a_commit() {
        let mut audit = audit("acked t 0 0").unwrap();
        let mark = audit.mark();
        for line in ["saw t 0 0", "acked t 1 1", "saw t 1 1", "committed t 2", "marked 0"] {
            assert!(audit.stalled_since(&mark).is_some(), "before {line}");
            audit.note(line).unwrap();
        }
        assert_eq!(audit.stalled_since(&mark), None);
    }
}
