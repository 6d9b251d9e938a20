//! Judges the workload's journal, whose lines `interop/chaos/Workload.java` describes.
//!
//! A partition has one producer, which numbers its records from 0 and never gives one up. So
//! record `n` belongs at offset `n`, and any loss, duplicate or reordering shifts one from there.
//! [`Owners`] judges who owned it, and [`Ledger`] the lines about transactions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::Figures;
use super::ledger::{self, Ledger};
use super::owners::Owners;

/// Each is named after its protocol, and reads every partition.
const GROUPS: [&str; 2] = ["classic", "consumer"];

pub(super) struct Audit {
    partitions: BTreeMap<String, Partition>,
    ledger: Ledger,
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
    read_back: usize,
    groups: [Reading; GROUPS.len()],
}

/// What one group did with a partition.
#[derive(Default)]
struct Reading {
    owners: Owners,
    seen: usize,
    commits: usize,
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
    ledger: ledger::Mark,
    markers: usize,
}

impl Audit {
    pub(super) fn new(partitions: impl IntoIterator<Item = String>, ledger: Ledger) -> Self {
        let partitions = partitions.into_iter().map(|name| (name, Partition::default())).collect();
        Self { partitions, ledger, unconfirmed_markers: BTreeSet::new(), markers: 0 }
    }

    pub(super) fn note(&mut self, line: &str) -> Result<()> {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["txn", ref words @ ..] => self.ledger.note(words)?,
            ["acked", name, offset, number] => {
                self.partition(name)?.acknowledge(in_its_place(name, offset, number)?)?;
            }
            ["saw", group, name, offset, number] => {
                let offset = in_its_place(name, offset, number)?;
                let seen = &mut self.reading(group, name)?.seen;
                // After a rebalance the group goes back to its last commit.
                ensure!(offset <= *seen, "offset {seen} was due");
                *seen += usize::from(offset == *seen);
            }
            ["kept", name, offset, number] => {
                let offset = in_its_place(name, offset, number)?;
                let read_back = &mut self.partition(name)?.read_back;
                ensure!(offset == *read_back, "offset {read_back} was due");
                *read_back += 1;
            }
            ["assigned", group, member, name] => self.reading(group, name)?.owners.assign(member),
            ["released", group, member, name] => self.reading(group, name)?.owners.release(member),
            ["committed", group, member, name, offset] => {
                let reading = self.reading(group, name)?;
                reading.committed = reading.committed.max(offset.parse()?);
                reading.commits += 1;
                reading.owners.acknowledge_commit(member)?;
            }
            ["stored", group, name, offset] => {
                self.reading(group, name)?.stored = offset.parse()?
            }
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
        Mark { acknowledged, ledger: self.ledger.mark(), markers: self.markers }
    }

    /// Names something that has not moved beyond `mark`.
    pub(super) fn stalled_since(&self, mark: &Mark) -> Option<String> {
        for ((name, now), &then) in self.partitions.iter().zip(&mark.acknowledged) {
            if now.acknowledged <= then {
                return Some(format!("offset {then} of {name} has not been acknowledged"));
            }
            for (group, reading) in GROUPS.iter().zip(&now.groups) {
                let steps = [("read", reading.seen), ("committed", reading.committed)];
                if let Some((step, _)) = steps.iter().find(|(_, reached)| *reached <= then) {
                    return Some(format!("the group {group} has not {step} {name} beyond {then}"));
                }
            }
        }
        if self.markers == mark.markers {
            return Some("no marker group could commit".into());
        }
        self.ledger.stalled_since(&mark.ledger)
    }

    /// Holds what was read back at the end against all that went before.
    pub(super) fn conclude(&self) -> Result<Figures> {
        for (name, partition) in &self.partitions {
            let &Partition { acknowledged, read_back, .. } = partition;
            ensure!(
                read_back == acknowledged && partition.acknowledged_early.is_empty(),
                "{name} holds {read_back} records, but {acknowledged} were acknowledged"
            );
            for (group, reading) in GROUPS.iter().zip(&partition.groups) {
                let &Reading { seen, committed, stored, .. } = reading;
                ensure!(seen == read_back, "{name} has {read_back}, but {group} saw {seen}");
                ensure!(
                    stored >= committed,
                    "the group {group} committed {name} at {committed}, but is at {stored}"
                );
            }
        }
        if let Some(number) = self.unconfirmed_markers.first() {
            bail!("the acknowledged commit of the group marker-{number} is lost");
        }
        let mut figures = vec![
            (
                "acknowledged records".into(),
                self.partitions.values().map(|it| it.acknowledged).sum(),
            ),
            ("acknowledged commits of marker groups".into(), self.markers),
        ];
        for (index, group) in GROUPS.iter().enumerate() {
            let readings = || self.partitions.values().map(|it| &it.groups[index]);
            let commits = readings().map(|it| it.commits).sum();
            let handovers = readings().map(|it| it.owners.handovers()).sum();
            figures.push((format!("acknowledged commits under the {group} protocol"), commits));
            figures.push((format!("partitions handed over under the {group} protocol"), handovers));
        }
        figures.extend(self.ledger.conclude()?);
        Ok(figures)
    }

    fn partition(&mut self, name: &str) -> Result<&mut Partition> {
        self.partitions.get_mut(name).context("no such partition")
    }

    fn reading(&mut self, group: &str, name: &str) -> Result<&mut Reading> {
        let index = GROUPS.iter().position(|it| *it == group).context("no such group")?;
        Ok(&mut self.partition(name)?.groups[index])
    }
}

/// The offset of a record, which must be its number.
fn in_its_place(name: &str, offset: &str, number: &str) -> Result<usize> {
    ensure!(
        offset == number,
        "record {number} of {name} is at offset {offset}: one was lost, duplicated or reordered"
    );
    Ok(offset.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "acked t 0 0,saw classic t 0 0,acked t 1 1,saw classic t 0 0,\
        saw classic t 1 1,committed classic a t 2,saw consumer t 0 0,saw consumer t 1 1,marked 0,\
        kept t 0 0,kept t 1 1,stored classic t 2,found 0 0";

    fn audit(journal: &str) -> Result<Audit> {
        let mut audit = Audit::new(["t".to_owned()], Ledger::new(["w"], 1));
        journal.split(',').try_for_each(|line| audit.note(line))?;
        Ok(audit)
    }

    #[test]
    fn each_violation_is_caught() {
        assert_eq!(audit(SOUND).unwrap().conclude().unwrap()[0].1, 2);
        assert_eq!(audit("acked t 1 1,acked t 0 0").unwrap().mark().acknowledged, [2]);
        let commits = "committed consumer a t 0,committed consumer b t 0,".repeat(4);
        let two_owners = format!("assigned consumer a t,assigned consumer b t,{commits}");
        for (sound, spoilt, complaint) in [
            ("kept t 1 1,", "", "holds 1 records"),
            ("kept t 1 1", "kept t 1 0", "record 0 of t is at offset 1"),
            ("kept t 0 0,", "", "offset 0 was due"),
            ("acked t 1 1", "acked t 0 1", "record 1 of t is at offset 0"),
            ("marked 0", "saw classic t 2 2", "classic saw 3"),
            ("saw consumer t 1 1,", "", "consumer saw 1"),
            ("saw classic t 0 0,", "", "offset 0 was due"),
            ("acked t 1 1", "acked t 1 1,acked t 1 1", "acknowledged before"),
            ("acked t 1 1", "acked t 1 1,acked t 3 3", "holds 2 records"),
            ("stored classic t 2", "stored classic t 1", "committed t at 2, but is at 1"),
            (",found 0 0", "", "marker-0 is lost"),
            ("marked 0,", &two_owners, "two owners"),
            ("marked 0", "txn began w 0 1", "transaction 0 of w"),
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
        let steps = "saw classic t 0 0,acked t 1 1,saw classic t 1 1,committed classic a t 2,\
            saw consumer t 0 0,saw consumer t 1 1,committed consumer a t 2,marked 0,\
            txn began w 0 1,txn committing w 0,txn read w 0 0 0";
        for line in steps.split(',') {
            assert!(audit.stalled_since(&mark).is_some(), "before {line}");
            audit.note(line).unwrap();
        }
        assert_eq!(audit.stalled_since(&mark), None);
    }
}
