//! The Kafka Streams application in `interop/streams`: a join, a repartition and a windowed count.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::{await_committed, has_aborted_records, while_feeding};
use crate::cluster::Cluster;
use crate::command::Process;
use crate::interop::client::{Client, Content, same_per_key};
use crate::interop::cluster::crash_each_node;
use crate::interop::kcat::{self, Isolation};
use crate::interop::setup;
use crate::interop::target::Target;
use crate::topic::timestamp_now;

const ITEMS: usize = 7;
const MS_BETWEEN_ORDERS: usize = 50;
const WINDOW_MS: usize = 10_000;
const MOST_KILLS: usize = 10;

/// Each sale and each step of each count is committed once, through kills of both instances and
/// of every node.
pub(in crate::interop) fn exact_through_kills(cluster: &mut Cluster) -> Result<()> {
    for topic in ["orders", "payments", "sales", "counts"] {
        cluster.create_topic(topic, 2, &[])?;
    }
    let counts = cluster.aim_at("counts");
    let shop = Shop { opened_at: timestamp_now().try_into()? };
    let mut orders = Client::ConfluentKafka.start_producer(&cluster.aim_at("orders"))?;
    let mut payments = Client::ConfluentKafka.start_producer(&cluster.aim_at("payments"))?;

    let (bootstrap, replicas) = (cluster.bootstrap(), cluster.ids().count());
    let dirs = [tempfile::tempdir()?, tempfile::tempdir()?];
    let start = |place: usize| start_instance(&bootstrap, dirs[place].path(), replicas);
    let mut instances = [start(0)?, start(1)?];
    let catch_up = |fed: &AtomicUsize, instances: &mut [Process]| {
        await_committed(&counts, fed.load(Ordering::Relaxed) + 1, instances)
    };

    let feed = |n| orders.send(&[shop.order(n)]).and_then(|()| payments.send(&[shop.payment(n)]));
    let sold = while_feeding(feed, |fed| {
        catch_up(fed, &mut instances).context("at the start")?;
        // A kill that found no transaction open has shown too little.
        let mut kills = 0;
        while kills < 2 || !has_aborted_records(&counts)? {
            ensure!(kills < MOST_KILLS, "{kills} kills have aborted no transaction");
            let victim = kills % 2;
            instances[victim].signal(Signal::KILL)?;
            catch_up(fed, &mut instances[1 - victim..][..1]).context("with one instance killed")?;
            instances[victim] = start(victim)?;
            kills += 1;
        }
        crash_each_node(cluster, || catch_up(fed, &mut instances))
    })?;
    orders.close()?;
    payments.close()?;
    await_committed(&counts, sold, &mut instances)?;
    await_committed(&cluster.aim_at("sales"), sold, &mut instances)?;

    let sales = kcat::read(&cluster.aim_at("sales"), Isolation::Committed)?;
    same_per_key(&sales, &Vec::from_iter((0..sold).map(Shop::sale)))?;
    same_per_key(&kcat::read(&counts, Isolation::Committed)?, &shop.counts(sold))
}

fn start_instance(bootstrap: &str, dir: &Path, replicas: usize) -> Result<Process> {
    let mut java = setup::streams_program("Sales")?;
    // RocksDB unpacks its library there, and a killed JVM would leave it behind.
    java.env("ROCKSDB_SHAREDLIB_DIR", dir);
    Process::spawn(java.arg(bootstrap).arg(dir).arg(replicas.to_string()))
}

/// The input, and what the application has to make of it.
struct Shop {
    /// The present, because the brokers would expire the changelogs of old windows.
    opened_at: usize,
}

impl Shop {
    fn time_of(&self, n: usize) -> usize {
        self.opened_at + n * MS_BETWEEN_ORDERS
    }

    fn order(&self, n: usize) -> Content {
        Content::new(n, format!("{} item-{}", self.time_of(n), n % ITEMS))
    }

    fn payment(&self, n: usize) -> Content {
        Content::new(n, format!("{} {}", self.time_of(n), n * 3))
    }

    fn sale(n: usize) -> Content {
        Content::new(n, format!("item-{} {}", n % ITEMS, n * 3))
    }

    fn counts(&self, sold: usize) -> Vec<Content> {
        let mut counts = BTreeMap::<String, usize>::new();
        let step = |n| {
            let key = format!("item-{}@{}", n % ITEMS, self.time_of(n) / WINDOW_MS * WINDOW_MS);
            let count = counts.entry(key.clone()).or_default();
            *count += 1;
            Content::new(key, *count)
        };
        (0..sold).map(step).collect()
    }
}
