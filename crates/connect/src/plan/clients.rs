//! The settings of a task's producer and consumer.

use std::time::Duration;

use moldau_client::consumer::{ConsumerConfig, IsolationLevel, OffsetReset};
use moldau_client::producer::ProducerConfig;

use super::Reviewer;
use crate::{Error, Setting};

const OVERRIDE: Setting = Setting::text("", "A setting of the task's client.");
/// Another address would get the worker's login, and the runtime's promises rest on the others.
const RESERVED: [&str; 4] =
    ["bootstrap.servers", "transactional.id", "enable.auto.commit", "group.instance.id"];

impl Reviewer<'_> {
    pub(super) fn producer(&mut self) -> ProducerConfig {
        let mut config = ProducerConfig::default();
        (config.buffer_memory, config.batch_size) = (4 << 20, 128 << 10);
        self.overrides("producer.override.", ProducerConfig::KEYS, |key, value| {
            config.set(key, value)
        });
        config.buffer_memory = config.buffer_memory.max(2 * config.max_request_size);
        config
    }

    pub(super) fn consumer(&mut self) -> ConsumerConfig {
        let mut config = ConsumerConfig::default();
        (config.auto_offset_reset, config.isolation_level) =
            (OffsetReset::Earliest, IsolationLevel::ReadCommitted);
        (config.enable_auto_commit, config.fetch_max_bytes) = (false, 4 << 20);
        config.heartbeat_interval = Duration::from_secs(1);
        self.overrides("consumer.override.", ConsumerConfig::KEYS, |key, value| {
            config.set(key, value)
        });
        config
    }

    fn overrides(
        &mut self,
        prefix: &str,
        known: &[&str],
        mut set: impl FnMut(&str, &str) -> moldau_client::Result<()>,
    ) {
        for (key, value) in &self.values {
            let Some(own) = key.strip_prefix(prefix) else { continue };
            let is_of_login = ["security.", "ssl.", "sasl."].iter().any(|it| own.starts_with(it));
            if is_of_login || RESERVED.contains(&own) {
                self.problems.push(Error::setting(
                    key,
                    "the worker chooses this for all its tasks; leave it out",
                ));
            } else if known.contains(&own) {
                self.declared.push((key.clone(), OVERRIDE));
                self.problems
                    .extend(set(own, value.trim()).err().map(|it| Error::setting(key, it)));
            }
        }
    }
}
