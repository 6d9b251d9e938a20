//! Consume, transform, produce: each record is copied once, whatever dies meanwhile.

use moldau_client::Result;
use moldau_client::admin::Admin;
use moldau_client::consumer::{Consumer, Position};
use moldau_client::producer::{Producer, Record};
use tokio::task::JoinHandle;

use super::{COMMITTED, producer};
use crate::cluster::{Cluster, Trio};
use crate::consumer::{Topic, read, until};
use crate::consumer_groups::under_both_protocols;

under_both_protocols!(while_a_second_copier_joins, while_brokers_die);

/// Records in each partition, in each round of a test.
const ROUND: i64 = 20;

struct Job<'a> {
    protocol: (&'a str, &'a str),
    input: Topic,
    output: Topic,
    written: i64,
}

impl<'a> Job<'a> {
    async fn new(client: &moldau_client::Client, protocol: (&'a str, &'a str)) -> Self {
        let input = Topic::create(client, "input", 2).await;
        Self { protocol, input, output: Topic::create(client, "output", 2).await, written: 0 }
    }

    /// Its name is also its version of transactions. It runs until the task is aborted.
    fn start_copier(&self, name: &str) -> JoinHandle<()> {
        let settings = [self.protocol, COMMITTED, ("enable.auto.commit", "false")];
        let mut consumer = self.input.subscribed(&settings);
        let id = format!("{}-{name}", self.input.name);
        let producer = producer(&self.input, name, &[("transactional.id", &id)]);
        let output = self.output.name.clone();
        tokio::spawn(async move {
            for count in 1.. {
                let outcome = copy(&mut consumer, &producer, &output, count % 4 != 0).await;
                if outcome.inspect_err(|error| assert!(error.needs_abort(), "{error}")) != Ok(true)
                {
                    producer.abort_transaction().await.unwrap();
                    for partition in consumer.assignment() {
                        consumer.seek(&partition, Position::Committed).unwrap();
                    }
                }
            }
        })
    }

    async fn feed(&mut self) {
        for partition in 0..2 {
            self.input.write(partition, self.written..self.written + ROUND).await;
        }
        self.written += ROUND;
    }

    async fn is_shared(&self) -> bool {
        let group = Admin::new(&self.input.client).describe_group(&self.input.group).await.unwrap();
        group.members.iter().filter(|member| member.partitions.len() == 1).count() == 2
    }

    /// Waits until each partition has this many copies, and checks them.
    async fn expect(&self, count: i64) {
        for partition in 0..2 {
            let config = self.output.config(&[COMMITTED]);
            let mut reader = Consumer::new(&self.output.client, config).unwrap();
            reader.assign([(self.output.partition(partition), Position::Earliest)]).unwrap();
            assert_eq!(read(&mut reader, count as usize).await, Vec::from_iter(0..count));
        }
    }
}

/// Says whether it has committed.
async fn copy(from: &mut Consumer, to: &Producer, topic: &str, may_commit: bool) -> Result<bool> {
    let records = from.poll(3).await?;
    if records.is_empty() {
        return Ok(true);
    }
    to.begin_transaction().await?;
    for record in records.iter() {
        let copy = Record::to(topic).partition(record.partition());
        to.send(copy.value(record.value().unwrap())).await?;
    }
    to.send_offsets_to_transaction(&from.positions(), &from.group_metadata()?).await?;
    if may_commit {
        to.commit_transaction().await?;
    }
    Ok(may_commit)
}

async fn stop(copier: JoinHandle<()>) {
    copier.abort();
    assert!(copier.await.unwrap_err().is_cancelled());
}

async fn while_a_second_copier_joins(protocol: (&str, &str)) {
    let cluster = Cluster::start().await;
    let mut job = Job::new(&cluster.client, protocol).await;
    let first = job.start_copier("1");
    job.feed().await;
    job.expect(1).await;
    let second = job.start_copier("2");
    until(async || {
        job.feed().await;
        job.expect(job.written - ROUND + 1).await;
        job.is_shared().await
    })
    .await;
    job.feed().await;
    job.expect(job.written).await;
    stop(first).await;
    stop(second).await;
}

async fn while_brokers_die(protocol: (&str, &str)) {
    let mut trio = Trio::start().await;
    let mut job = Job::new(&trio.client, protocol).await;
    let copiers = [job.start_copier("1"), job.start_copier("2")];
    for topic in ["__transaction_state", "__consumer_offsets", &job.output.name.clone()] {
        job.feed().await;
        job.expect(job.written - ROUND + 1).await;
        let victim = trio.kill_leader_of(topic).await;
        job.feed().await;
        job.expect(job.written).await;
        trio.nodes.restart(victim);
    }
    for copier in copiers {
        stop(copier).await;
    }
}
