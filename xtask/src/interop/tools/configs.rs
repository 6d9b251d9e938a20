//! `kafka-configs.sh`.

use anyhow::{Result, ensure};

use super::{refused, run};
use crate::interop::broker::Broker;
use crate::interop::check::{eventually, same};
use crate::interop::client::{Client, Content};

pub(super) fn of_a_topic(broker: &mut Broker) -> Result<()> {
    const HEADING: &str = "Dynamic configs for topic NAME are:";
    const POLICY: &str = "cleanup.policy=compact,delete sensitive=false synonyms={\
        DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, \
        DEFAULT_CONFIG:log.cleanup.policy=delete}";
    const LIMIT: &str = "max.message.bytes=2000 sensitive=false synonyms={\
        DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000, DEFAULT_CONFIG:message.max.bytes=1048588}";
    let configs = |arguments: &str| run(broker, "configs", &format!("--topic NAME {arguments}"));
    broker.create_topic(1, &[])?;

    let added =
        configs("--alter --add-config cleanup.policy=[compact,delete],max.message.bytes=2000")?;
    same(added, ["Completed updating config for topic NAME."])?;
    eventually(|| same(configs("--describe")?, [HEADING, POLICY, LIMIT]))?;
    large_record_is_refused(broker)?;

    let nonsense = "--topic NAME --alter --add-config retention.ms=soon";
    refused(broker, "configs", nonsense, "InvalidConfigurationException")?;

    configs("--alter --delete-config max.message.bytes")?;
    eventually(|| same(configs("--describe")?, [HEADING, POLICY]))?;
    produce_large_record(broker)
}

pub(super) fn of_a_broker(broker: &mut Broker) -> Result<()> {
    const HEADING: &str = "Dynamic configs for broker 1 are:";
    const LIMIT: &str = "message.max.bytes=2000 sensitive=false synonyms={\
        DYNAMIC_BROKER_CONFIG:message.max.bytes=2000, DEFAULT_CONFIG:message.max.bytes=1048588}";
    const DEFAULT: &str = "message.max.bytes=2500 sensitive=false synonyms={\
        DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2500}";
    let configs = |arguments| run(broker, "configs", arguments);
    broker.create_topic(1, &[])?;

    let added = configs("--broker 1 --alter --add-config message.max.bytes=2000")?;
    same(added, ["Completed updating config for broker 1."])?;
    eventually(|| same(configs("--broker 1 --describe")?, [HEADING, LIMIT]))?;
    large_record_is_refused(broker)?;
    configs("--broker 1 --alter --delete-config message.max.bytes")?;
    eventually(|| same(configs("--broker 1 --describe")?, [HEADING]))?;

    configs("--broker-defaults --alter --add-config message.max.bytes=2500")?;
    eventually(|| {
        // A new Kafka cluster has a default of its own here, for `min.insync.replicas`.
        let defaults = configs("--broker-defaults --describe")?;
        ensure!(defaults.iter().any(|line| line == DEFAULT), "no `{DEFAULT}` in {defaults:?}");
        Ok(())
    })?;
    large_record_is_refused(broker)?;
    configs("--broker-defaults --alter --delete-config message.max.bytes")?;
    eventually(|| produce_large_record(broker))
}

fn produce_large_record(broker: &Broker) -> Result<()> {
    Client::Kcat.produce(broker, "none", &[Content::new("large", "x".repeat(3000))])
}

fn large_record_is_refused(broker: &Broker) -> Result<()> {
    let outcome = produce_large_record(broker).map_err(|error| error.to_string());
    let too_large = outcome.as_ref().is_err_and(|e| e.contains("Broker: Message size too large"));
    ensure!(too_large, "a record above the new limit met {outcome:?}");
    Ok(())
}
