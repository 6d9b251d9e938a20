//! `TransactionalMessageCopier`, which Kafka's own system tests use.

use anyhow::{Result, ensure};

use super::{await_committed, has_aborted_records};
use crate::cluster::Cluster;
use crate::command::Process;
use crate::interop::check::PATIENCE;
use crate::interop::client::{Client, Content, same_per_key};
use crate::interop::cluster::crash;
use crate::interop::kcat::{self, Isolation};
use crate::interop::setup;
use crate::interop::target::Target;
use crate::kafka;

/// The copier ends when it has copied what there was, so each fault gets input of its own.
const RECORDS_PER_FAULT: usize = 1000;

/// The copier reads a partition that it was given.
pub(in crate::interop) fn standalone(cluster: &mut Cluster) -> Result<()> {
    copies_exactly(cluster, &[])
}

/// The copier is a member of a group, whose generation fences its commits.
pub(in crate::interop) fn in_a_group(cluster: &mut Cluster) -> Result<()> {
    copies_exactly(cluster, &["--group-mode", "--use-group-metadata"])
}

/// The copy equals the original, through random aborts and kills of the copier and of every node.
fn copies_exactly(cluster: &mut Cluster, mode: &[&str]) -> Result<()> {
    cluster.create_topic("original", 1, &[])?;
    cluster.create_topic("copy", 1, &[])?;
    let (original, copy) = (cluster.aim_at("original"), cluster.aim_at("copy"));
    let mut sent = Vec::new();
    let mut begin_to_copy_more = || {
        let copied = sent.len();
        sent.extend((copied..copied + RECORDS_PER_FAULT).map(|n| Content::new("key", n)));
        Client::ConfluentKafka.produce(&original, "none", &sent[copied..])?;
        let mut copier = [start(&copy, mode)?];
        await_committed(&copy, copied + 1, &mut copier)?;
        let [copier] = copier;
        anyhow::Ok(copier)
    };

    drop(begin_to_copy_more()?);
    start(&copy, mode)?.finish(PATIENCE)?;
    for id in cluster.ids() {
        let copier = begin_to_copy_more()?;
        crash(cluster, id)?;
        copier.finish(PATIENCE)?;
    }

    await_committed(&copy, sent.len(), &mut [])?;
    same_per_key(&kcat::read(&copy, Isolation::Committed)?, &sent)?;
    ensure!(has_aborted_records(&copy)?, "the copier aborted no transaction");
    Ok(())
}

fn start(copy: &impl Target, mode: &[&str]) -> Result<Process> {
    const ARGUMENTS: &str = "--input-topic original --input-partition 0 --consumer-group copiers \
        --transactional-id copier --transaction-size 10 --enable-random-aborts";
    let mut java = kafka::java(&kafka::classpath()?);
    setup::start_jvm_quickly(&mut java);
    java.arg("org.apache.kafka.tools.TransactionalMessageCopier");
    java.args(["--broker-list", &copy.bootstrap(), "--output-topic", copy.topic()]);
    Process::spawn(java.args(ARGUMENTS.split_whitespace()).args(mode))
}
