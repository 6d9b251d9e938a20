//! Finds the input topics, and makes the internal ones.

use std::collections::BTreeMap;

use moldau_client::admin::{Admin, NewTopic, Topic as Described};
use moldau_client::{Client, ErrorCode};

use crate::topology::Topic;
use crate::{Config, Error, Result, Topology};

const REPLICAS: i16 = 3;
/// The cleaner and the purge leave the segment alone that is being written.
const SEGMENT_BYTES: usize = 50 << 20;

pub(super) struct Topics {
    /// The inputs and changelogs, by name.
    pub(super) described: BTreeMap<String, Described>,
    /// By sub-topology.
    pub(super) task_counts: Vec<i32>,
}

/// A missing input is a retriable error.
pub(super) async fn prepare(
    topology: &Topology,
    config: &Config,
    client: &Client,
) -> Result<Topics> {
    let (admin, application, mut described) =
        (Admin::new(client), &config.application_id, BTreeMap::new());
    let globals = topology.globals().iter().map(|it| it.topic(application));
    for name in Vec::from_iter(topology.external_inputs().map(String::from).chain(globals)) {
        described.insert(name.clone(), admin.describe_topic(&name).await?);
    }
    let plan = topology.plan(
        &described.iter().map(|(name, it)| (name.clone(), it.partitions.len() as i32)).collect(),
    )?;

    let repartitions = plan.partitions.iter().filter(|it| matches!(it.0, Topic::Repartition(_)));
    let mut internal = Vec::from_iter(
        repartitions.map(|(topic, &count)| (topic.name(application), count, "delete")),
    );
    for (part, &count) in topology.parts().iter().zip(&plan.tasks) {
        internal.extend(part.stores.iter().map(|it| (it.topic(application), count, "compact")));
    }
    for (name, count, policy) in internal {
        let topic = match admin.describe_topic(&name).await {
            Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                create(
                    &admin,
                    config,
                    NewTopic::new(&*name).partitions(count).config("cleanup.policy", policy),
                )
                .await?;
                admin.describe_topic(&name).await?
            }
            found => found?,
        };
        if topic.partitions.len() != count as usize {
            return Err(Error::invalid(format!(
                "{name} has {} partitions, and the inputs now call for {count}; run `moldau streams reset \
                 {application}`, or use a new application id",
                topic.partitions.len()
            )));
        }
        described.insert(name, topic);
    }
    Ok(Topics { described, task_counts: plan.tasks })
}

async fn create(admin: &Admin, config: &Config, topic: NewTopic) -> Result<()> {
    // Records carry event time, which may lie far from the broker's clock.
    let mut topic = (topic
        .config("retention.ms", "-1")
        .config("message.timestamp.type", "CreateTime"))
    .config("message.timestamp.after.max.ms", i64::MAX.to_string())
    .config("segment.bytes", SEGMENT_BYTES.max(2 * config.producer.max_request_size).to_string())
    .config(
        "max.message.bytes",
        config.producer.max_request_size.max(config.producer.batch_size).to_string(),
    );
    // Left unset, Moldau raises it as brokers join. Kafka's default would be one replica.
    let usual =
        (admin.describe_cluster().await?.brokers.len() >= REPLICAS as usize).then_some(REPLICAS);
    if let Some(factor) = config.replication_factor.or(usual) {
        topic = topic.replication_factor(factor);
    }
    match admin.create_topic(topic).await {
        Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => Err(error.into()),
        _ => Ok(()),
    }
}
