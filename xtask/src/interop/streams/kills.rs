//! Three instances count exactly once, whatever is killed, wiped, frozen or redeployed.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use crate::cargo;
use crate::cluster::Cluster;
use crate::command::Process;
use crate::interop::check::{PATIENCE, same, same_items};
use crate::interop::client::{Client, Content};
use crate::interop::cluster::crash_each_node;
use crate::interop::exactly_once::{await_committed, has_aborted_records, while_feeding};
use crate::interop::kcat::{self, Isolation};
use crate::interop::target::Target;

const WORDS: usize = 23;
const RECORDS_A_FEED: usize = 10;
const MOST_KILLS: usize = 12;

pub(super) fn leave_exact_counts(cluster: &mut Cluster) -> Result<()> {
    let (program, bootstrap) = (cargo::example("streams-jobs")?, cluster.bootstrap());
    for topic in ["words", "tally-out"] {
        cluster.create_topic(topic, 6, &[])?;
    }
    let (mut words, counts) = (
        Client::ConfluentKafka.start_producer(&cluster.aim_at("words"))?,
        cluster.aim_at("tally-out"),
    );
    let root = tempfile::tempdir()?;
    let directory = |place: usize| root.path().join(place.to_string());
    let start = |place| {
        Process::spawn(
            Command::new(&program)
                .args(["tally", &bootstrap, "tally", "words", "0"])
                .arg(directory(place)),
        )
    };
    let mut instances = vec![start(0)?, start(1)?, start(2)?];
    let catch_up = |fed: &AtomicUsize, instances: &mut [Process]| {
        await_committed(&counts, (fed.load(Ordering::Relaxed) + 1) * RECORDS_A_FEED, instances)
    };

    let word = |number: usize| Content::new(number, format!("word-{}", number % WORDS));
    let feed = |round: usize| {
        words.send(&Vec::from_iter((round * RECORDS_A_FEED..).take(RECORDS_A_FEED).map(word)))
    };
    let rounds = while_feeding(feed, |fed| {
        catch_up(fed, &mut instances).context("at the start")?;
        // A kill that found no transaction open has shown too little.
        let mut kills = 0;
        while kills < 3 || !has_aborted_records(&counts)? {
            ensure!(kills < MOST_KILLS, "{kills} kills have aborted no transaction");
            drop(instances.remove(kills % 3));
            match kills {
                0 => fs::remove_dir_all(directory(0))?,
                1 => catch_up(fed, &mut instances).context("without one instance")?,
                _ => {}
            }
            instances.insert(kills % 3, start(kills % 3)?);
            catch_up(fed, &mut instances).context("after a kill")?;
            kills += 1;
        }
        instances[0].signal(Signal::STOP)?;
        catch_up(fed, &mut instances).context("with one instance frozen")?;
        instances[0].signal(Signal::CONT)?;
        crash_each_node(cluster, || catch_up(fed, &mut instances))?;
        (0..instances.len()).try_for_each(|place| {
            instances[place].signal(Signal::TERM)?;
            instances.remove(place).finish(PATIENCE)?;
            instances.insert(place, start(place)?);
            catch_up(fed, &mut instances).context("while redeploying")
        })
    })?;
    words.close()?;

    let total = rounds * RECORDS_A_FEED;
    await_committed(&counts, total, &mut instances)?;
    let mut steps = BTreeMap::<String, Vec<usize>>::new();
    for record in kcat::read(&counts, Isolation::Committed)? {
        steps.entry(record.content.key).or_default().push(record.content.value.parse()?);
    }
    same(steps.len(), WORDS)?;
    for number in 0..WORDS {
        let expected = Vec::from_iter(1..=(number..total).step_by(WORDS).count());
        same_items(&steps[&format!("word-{number}")], &expected)
            .with_context(|| format!("word-{number}"))?;
    }
    print!("{total} records; ");
    Ok(())
}
