//! Judges transactions by the journal's lines that `interop/chaos/Transactions.java` describes.
//!
//! One that was aborted, or whose commit was never asked for, must stay invisible. One whose commit
//! was acknowledged must be whole. Otherwise either may hold, but for its records and offset alike.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::Figures;

pub(super) struct Ledger {
    writers: BTreeMap<String, Writer>,
    /// How many transactions ran into each error.
    errors: BTreeMap<String, usize>,
    /// A coordinator that is cut off answers until it hears that it is deposed, and may lack an offset.
    has_old_coordinators: bool,
}

struct Writer {
    transactions: Vec<Transaction>,
    /// The last transaction and record in each partition, for the live reader and the final one.
    positions: [Vec<Option<(usize, usize)>>; 2],
    endings: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Transaction {
    records: usize,
    commit: Commit,
    /// Its records that the live reader and the final one got.
    read: [usize; 2],
    has_offset: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Commit {
    /// Or given up for an abort that was acknowledged.
    #[default]
    NotAsked,
    Asked,
    Acknowledged,
}

/// How many transactions each writer had begun at some time.
pub(super) struct Mark(Vec<usize>);

impl Ledger {
    pub(super) fn new<'a>(writers: impl IntoIterator<Item = &'a str>, partitions: usize) -> Self {
        let writer = || Writer {
            transactions: Vec::new(),
            positions: [vec![None; partitions], vec![None; partitions]],
            endings: BTreeMap::new(),
        };
        let writers = writers.into_iter().map(|name| (name.into(), writer())).collect();
        Self { writers, errors: BTreeMap::new(), has_old_coordinators: false }
    }

    /// On several nodes, an offset is lost only if it is still missing at the end.
    pub(super) fn on_nodes(self, nodes: usize) -> Self {
        Self { has_old_coordinators: nodes > 1, ..self }
    }

    pub(super) fn note(&mut self, words: &[&str]) -> Result<()> {
        let (event, name, number, details) = match words {
            ["hanging", what @ ..] => bail!("a hanging transaction holds {}", what.join(" ")),
            [event, name, number, details @ ..] => {
                (*event, *name, number.parse::<usize>()?, details)
            }
            _ => bail!("no such event"),
        };
        let writer = self.writers.get_mut(name).context("no such writer")?;
        if let ("began", [records]) = (event, details) {
            ensure!(number == writer.transactions.len(), "it is not the next transaction");
            let records = records.parse()?;
            writer.transactions.push(Transaction { records, ..Default::default() });
            return Ok(());
        }
        let transaction = writer.transactions.get_mut(number).context("it never began")?;
        match (event, details) {
            ("committing", []) => transaction.commit = Commit::Asked,
            ("committed" | "aborted" | "fenced" | "abandoned", []) => {
                if event == "committed" {
                    ensure!(transaction.commit == Commit::Asked, "a fenced producer committed");
                    transaction.commit = Commit::Acknowledged;
                } else {
                    ensure!(transaction.read == [0, 0], "an aborted one was read");
                    transaction.commit = Commit::NotAsked;
                }
                *writer.endings.entry(event.into()).or_default() += 1;
            }
            ("failed", [error]) => *self.errors.entry((*error).into()).or_default() += 1,
            ("read" | "reread", [record, partition]) => {
                ensure!(transaction.commit != Commit::NotAsked, "an aborted or open one was read");
                let reader = usize::from(event == "reread");
                let last = writer.positions[reader].get_mut(partition.parse::<usize>()?);
                let (last, this) = (last.context("no such partition")?, (number, record.parse()?));
                ensure!(last.replace(this) < Some(this), "a record is duplicated or reordered");
                transaction.read[reader] += 1;
            }
            ("offset", [is_there]) => {
                let is_there: bool = is_there.parse()?;
                match transaction.commit {
                    Commit::NotAsked => ensure!(!is_there, "an aborted one's offset was read"),
                    Commit::Acknowledged if !is_there => {
                        ensure!(self.has_old_coordinators, "a committed one's offset is lost");
                        println!("{:9}a coordinator lacked the offset of {name} {number}", "");
                    }
                    Commit::Acknowledged | Commit::Asked => {}
                }
                transaction.has_offset = Some(is_there);
            }
            _ => bail!("no such event"),
        }
        Ok(())
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.writers.values().map(|writer| writer.transactions.len()).collect())
    }

    /// Names a partition in which a writer's transactions since `mark` cannot be read yet.
    pub(super) fn stalled_since(&self, mark: &Mark) -> Option<String> {
        self.writers.iter().zip(&mark.0).find_map(|((name, writer), &next)| {
            let index = writer.positions[0].iter().position(|last| *last < Some((next, 0)))?;
            let commits = writer.transactions[next..].iter();
            Some(match commits.filter(|it| it.commit == Commit::Acknowledged).count() {
                0 => format!("{name} has committed no transaction from {next} on"),
                commits => format!(
                    "{name} has committed {commits} more transactions, but none can be read in \
                     partition {index}: one may be hanging"
                ),
            })
        })
    }

    /// Holds what was read at the end against all that went before.
    pub(super) fn conclude(&self) -> Result<Figures> {
        let mut figures = Figures::new();
        for (name, writer) in &self.writers {
            for (number, transaction) in writer.transactions.iter().enumerate() {
                transaction
                    .conclude()
                    .with_context(|| format!("transaction {number} of {name}"))?;
            }
            for ending in ["committed", "aborted", "fenced", "abandoned"] {
                let count = writer.endings.get(ending).copied().unwrap_or_default();
                figures.push((format!("{ending} transactions of {name}"), count));
            }
        }
        // These need not occur, so none is listed with a zero.
        let all = self.writers.values().flat_map(|writer| &writer.transactions);
        let in_doubt = all.filter(|it| it.commit == Commit::Asked).count();
        figures.extend((in_doubt > 0).then(|| ("commits without an answer".into(), in_doubt)));
        let errors = self.errors.iter();
        figures.extend(errors.map(|(error, &n)| (format!("transactions that met {error}"), n)));
        Ok(figures)
    }
}

impl Transaction {
    fn conclude(&self) -> Result<()> {
        let &Self { records, commit, read: [live, last], has_offset } = self;
        let has_offset = has_offset.context("its offset was not read back")?;
        ensure!(has_offset || commit != Commit::Acknowledged, "its offset is lost");
        let expected = if has_offset { records } else { 0 };
        ensure!(
            live == expected && last == expected,
            "it is {}: of {records} records, {live} were read at once and {last} at the end, and \
             its offset is {}",
            if commit == Commit::Acknowledged { "committed, but lost or torn" } else { "torn" },
            if has_offset { "there" } else { "missing" },
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A commit, an abort, a commit without an answer that took effect, one that did not, a zombie.
    const SOUND: &str = "began w 0 2,committing w 0,read w 0 0 0,committed w 0,read w 0 1 1,\
        began w 1 2,aborted w 1,began w 2 1,committing w 2,failed w 2 Timeout,read w 2 0 0,\
        began w 3 1,committing w 3,failed w 3 Timeout,began w 4 1,fenced w 4,\
        reread w 0 0 0,reread w 2 0 0,reread w 0 1 1,\
        offset w 0 true,offset w 1 false,offset w 2 true,offset w 3 false,offset w 4 false";

    fn ledger(journal: &str) -> Result<Ledger> {
        let mut ledger = Ledger::new(["w"], 2);
        journal.split(',').try_for_each(|line| ledger.note(&Vec::from_iter(line.split(' '))))?;
        Ok(ledger)
    }

    #[test]
    fn a_commit_without_an_answer_may_go_either_way() {
        let figures = ledger(SOUND).unwrap().conclude().unwrap();
        assert_eq!(Vec::from_iter(figures.iter().map(|it| it.1)), [1, 1, 1, 0, 2, 2]);
    }

    #[test]
    fn on_a_cluster_only_the_last_look_at_an_offset_counts() {
        let verdict = |looks: &[&str]| {
            let mut ledger = ledger(SOUND).unwrap().on_nodes(3);
            looks.iter().try_for_each(|look| ledger.note(&["offset", "w", "0", look]))?;
            ledger.conclude()
        };
        assert!(verdict(&["false", "true"]).is_ok());
        assert!(format!("{:#}", verdict(&["false"]).unwrap_err()).contains("offset is lost"));
    }

    #[test]
    fn each_violation_is_caught() {
        for (sound, spoilt, complaint) in [
            ("aborted w 1", "aborted w 1,read w 1 0 0", "aborted or open one was read"),
            ("committing w 0,read w 0 0 0", "read w 0 0 0,committing w 0", "open one was read"),
            ("failed w 2 Timeout", "aborted w 2", "aborted or open one was read"),
            (",read w 2 0 0", ",read w 2 0 0,aborted w 2", "an aborted one was read"),
            ("offset w 1 false", "offset w 1 true", "aborted one's offset"),
            ("fenced w 4", "committed w 4", "a fenced producer committed"),
            ("offset w 0 true", "offset w 0 false", "offset is lost"),
            (",read w 0 1 1", "", "lost or torn: of 2 records, 1 were read at once and 2"),
            (",reread w 0 1 1", "", "lost or torn: of 2 records, 2 were read at once and 1"),
            ("offset w 2 true", "offset w 2 false", "2 of w: it is torn"),
            ("offset w 3 false", "offset w 3 true", "3 of w: it is torn"),
            (",read w 2 0 0", ",read w 2 0 0,read w 2 0 0", "duplicated"),
            ("reread w 0 0 0,reread w 2 0 0", "reread w 2 0 0,reread w 0 0 0", "reordered"),
            (",offset w 4 false", "", "not read back"),
            ("reread w 0 1 1", "hanging t-1 at 0 of 2", "hanging transaction holds t-1 at 0"),
        ] {
            let outcome = ledger(&SOUND.replace(sound, spoilt)).and_then(|it| it.conclude());
            let error = format!("{:#}", outcome.unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn progress_takes_a_new_transaction_to_a_reader_of_every_partition() {
        let mut ledger = ledger("began w 0 2,committing w 0").unwrap();
        let mark = ledger.mark();
        for (line, complaint) in [
            ("read w 0 0 0", "committed no"),
            ("read w 0 1 1", "committed no"),
            ("began w 1 2", "committed no"),
            ("committing w 1", "committed no"),
            ("committed w 1", "committed no"),
            ("read w 1 0 0", "partition 0: one may be hanging"),
            ("read w 1 1 1", "partition 1: one may be hanging"),
        ] {
            assert!(ledger.stalled_since(&mark).unwrap().contains(complaint), "before {line}");
            ledger.note(&Vec::from_iter(line.split(' '))).unwrap();
        }
        assert_eq!(ledger.stalled_since(&mark), None);
    }
}
