//! What becomes of a record that cannot be converted, transformed or put.

use std::time::{Duration, Instant};

use moldau_client::admin::NewTopic;
use moldau_client::consumer::ConsumedRecord;
use moldau_client::producer::{Producer, ProducerConfig, Record, RecordHeader};
use moldau_formats::serializers::Part;

use super::{Run, create_topic};
use crate::plan::Plan;
use crate::secrets::Secrets;
use crate::{Config, Context, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(300);
const MAX_QUOTED_CHARS: usize = 2000;
/// A dead letter is larger than the largest record, by its headers.
const MAX_LETTER_BYTES: usize = 16 << 20;

/// Where a record has failed, in the words of Kafka's headers.
pub(super) struct Fault {
    stage: &'static str,
    class: String,
    pub(super) error: Error,
}

pub(super) struct Tolerance<'a> {
    run: &'a Run,
    cx: Context,
    secrets: &'a Secrets,
    producer: ProducerConfig,
    dead_letters: Option<Producer>,
    skipped: u64,
}

impl Fault {
    pub(super) fn of_converter(config: &Config, part: Part, error: Error) -> Self {
        let stage = if part == Part::Key { "KEY_CONVERTER" } else { "VALUE_CONVERTER" };
        let class = config.text(&format!("{}.converter", part.name())).into();
        Self { stage, class, error: error.within(format_args!("the {} converter", part.name())) }
    }

    pub(super) fn of_transform(class: &str, error: Error) -> Self {
        Self { stage: "TRANSFORMATION", class: class.into(), error }
    }

    pub(super) fn of_connector(config: &Config, error: Error) -> Self {
        Self { stage: "TASK_PUT", class: config.text("connector.class").into(), error }
    }
}

impl<'a> Tolerance<'a> {
    pub(super) fn new(run: &'a Run, plan: &Plan, cx: &Context, secrets: &'a Secrets) -> Self {
        Self {
            run,
            cx: cx.clone(),
            secrets,
            producer: plan.producer.clone(),
            dead_letters: None,
            skipped: 0,
        }
    }

    pub(super) fn is_tolerant(&self) -> bool {
        self.cx.config.choice("errors.tolerance") == "all"
    }

    /// Whether to try a conversion again that has been failing `since` then. It pauses first.
    pub(super) async fn waits_out(&self, fault: &Fault, since: &mut Option<Instant>) -> bool {
        let (config, waited) = (&self.cx.config, since.get_or_insert_with(Instant::now).elapsed());
        let is_patient = config.number("errors.retry.timeout") == Some(-1)
            || waited < config.millis("errors.retry.timeout");
        if fault.error.is_passing() && is_patient {
            self.run
                .pause(waited.max(FIRST_PAUSE).min(config.millis("errors.retry.delay.max.ms")))
                .await;
        }
        fault.error.is_passing() && is_patient && !self.run.is_stopping()
    }

    /// Skips the record, or fails. An outage is never the record's fault, so it is not tolerated.
    pub(super) async fn excuse(
        &mut self,
        fault: Fault,
        place: String,
        original: Option<ConsumedRecord<'_>>,
    ) -> Result<()> {
        let fault = Fault { error: self.secrets.scrub(fault.error), ..fault };
        if fault.error.is_passing() || !self.is_tolerant() {
            return Err(fault.error.within(place));
        }
        self.skipped += 1;
        if self.skipped <= 10
            || self.skipped.is_power_of_two()
            || self.cx.config.flag("errors.log.enable")
        {
            tracing::warn!(
                "the task {} skips {place}, its number {}: {}",
                self.run.id,
                self.skipped,
                fault.error
            );
        }
        match (self.cx.config.get("errors.deadletterqueue.topic.name").map(String::from), original)
        {
            (Some(topic), Some(original)) => self.send(&topic, original, &fault).await,
            _ => Ok(()),
        }
    }

    /// Before the offsets of skipped records are committed.
    pub(super) async fn flush(&self) -> Result<()> {
        match &self.dead_letters {
            Some(producer) => {
                producer.flush().await.map_err(|it| Error::from(it).within("a dead letter"))
            }
            None => Ok(()),
        }
    }

    async fn send(
        &mut self,
        topic: &str,
        original: ConsumedRecord<'_>,
        fault: &Fault,
    ) -> Result<()> {
        let Context { config, client, name, index, .. } = &self.cx;
        let producer = match &self.dead_letters {
            Some(producer) => producer,
            None => {
                let replicas = config
                    .number("errors.deadletterqueue.topic.replication.factor")
                    .filter(|it| *it > 0);
                let new = NewTopic::new(topic)
                    .partitions(1)
                    .config("max.message.bytes", MAX_LETTER_BYTES.to_string());
                create_topic(client, topic, new, replicas.map(|it| it as i16)).await?;
                (self.producer.max_request_size, self.producer.buffer_memory) =
                    (MAX_LETTER_BYTES, 2 * MAX_LETTER_BYTES);
                self.dead_letters.insert(Producer::new(client, self.producer.clone())?)
            }
        };
        let mut letter = Record::to(topic);
        (letter.key, letter.value) =
            (original.key().map(Into::into), original.value().map(Into::into));
        letter.timestamp = Some(original.timestamp()).filter(|it| *it >= 0);
        let header = |it: moldau_client::consumer::Header<'_>| RecordHeader {
            name: String::from_utf8_lossy(it.key).into_owned().into(),
            value: it.value.map(|it| it.to_vec().into()),
        };
        letter.headers.extend(original.headers().map(header));
        let facts = [
            ("topic", original.topic().into()),
            ("partition", original.partition().to_string()),
            ("offset", original.offset().to_string()),
            ("connector.name", name.clone()),
            ("task.id", index.to_string()),
            ("stage", fault.stage.into()),
            ("class.name", fault.class.clone()),
            ("exception.message", fault.error.to_string().chars().take(MAX_QUOTED_CHARS).collect()),
        ];
        if config.flag("errors.deadletterqueue.context.headers.enable") {
            letter.headers.extend(facts.map(|(name, value): (_, String)| RecordHeader {
                name: format!("__connect.errors.{name}").into(),
                value: Some(value.into_bytes().into()),
            }));
        }
        Ok(producer.send(letter).await.map(drop)?)
    }
}
