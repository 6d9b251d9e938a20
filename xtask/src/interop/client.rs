//! The clients, each behind the one command line that `interop/README.md` describes.

use std::fmt;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::check::PATIENCE;
use super::live::Live;
use super::setup;
use super::target::Target;
use crate::command::Run;
use crate::kafka;

/// In the order of their numbers in a batch's attributes.
pub(super) const CODECS: &[&str] = &["none", "gzip", "snappy", "lz4", "zstd"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Client {
    Java(&'static str),
    ConfluentKafka,
    Kcat,
    KafkaPython,
    Aiokafka,
    FranzGo,
    Sarama,
    KafkaJs,
}

impl Client {
    pub(super) const ALL: [Self; 10] = [
        Self::Java(kafka::VERSION),
        Self::Java("3.9.1"),
        Self::Java("2.8.2"),
        Self::ConfluentKafka,
        Self::Kcat,
        Self::KafkaPython,
        Self::Aiokafka,
        Self::FranzGo,
        Self::Sarama,
        Self::KafkaJs,
    ];

    /// Those whose drivers have the `member` command.
    pub(super) const WITH_MEMBER: [Self; 2] = [Self::Java(kafka::VERSION), Self::ConfluentKafka];

    /// Those whose drivers have the `transact` command. Only the first speaks version 2.
    pub(super) const WITH_TRANSACTIONS: [Self; 4] = [
        Self::Java(kafka::VERSION),
        Self::Java("3.9.1"),
        Self::Java("2.8.2"),
        Self::ConfluentKafka,
    ];

    pub(super) fn codecs(self) -> &'static [&'static str] {
        if self == Self::KafkaJs { &["none", "gzip"] } else { CODECS }
    }

    /// Whether its driver produces idempotently. The others may write a record twice.
    pub(super) fn is_idempotent(self) -> bool {
        !matches!(self, Self::Kcat | Self::Sarama | Self::KafkaJs)
    }

    /// Writes to the test's topic, and returns once everything is acknowledged.
    pub(super) fn produce(
        self,
        target: &impl Target,
        codec: &str,
        records: &[Content],
    ) -> Result<()> {
        let mut driver = self.driver("produce", target)?;
        // A driver gives all its records the same headers.
        driver
            .arg(codec)
            .args(records.first().iter().flat_map(|r| r.headers.split_terminator(',')));
        let input: String = records.iter().map(|record| record.input_line() + "\n").collect();
        driver.run_with_input(input.as_bytes(), PATIENCE).map(drop)
    }

    /// Reads `count` records in the test's group, commits and leaves.
    pub(super) fn consume(self, target: &impl Target, count: usize) -> Result<Vec<Record>> {
        let mut driver = self.driver("consume", target)?;
        let output = driver.args([target.topic(), &count.to_string()]).run(PATIENCE)?;
        // KafkaJS logs to its standard output.
        output.lines().filter(|line| line.starts_with("record\t")).map(Record::parse).collect()
    }

    /// A producer that sends each line it is given, until it is closed.
    pub(super) fn start_producer(self, target: &impl Target) -> Result<Live> {
        Live::start(self.driver("produce", target)?.arg("none"))
    }

    /// A producer whose transactional id is the name of the test's topic.
    pub(super) fn start_transactor(self, target: &impl Target) -> Result<Live> {
        Live::start(self.driver("transact", target)?.arg(target.topic()))
    }

    /// A member of the test's group that runs until it is closed, static if it has an `instance`.
    pub(super) fn start_member(self, target: &impl Target, instance: Option<&str>) -> Result<Live> {
        self.start_member_of(Protocol::Classic, target, instance)
    }

    /// Like [`Client::start_member`], with a choice of protocol.
    pub(super) fn start_member_of(
        self,
        protocol: Protocol,
        target: &impl Target,
        instance: Option<&str>,
    ) -> Result<Live> {
        let mut driver = self.driver("member", target)?;
        Live::start(driver.args([target.topic(), protocol.name()]).args(instance))
    }

    /// A member of the test's group that reads until it is dropped.
    pub(super) fn start_consumer(self, target: &impl Target) -> Result<Live> {
        Live::start(self.driver("consume", target)?.args([target.topic(), &i32::MAX.to_string()]))
    }

    pub(super) fn driver(self, command: &str, target: &impl Target) -> Result<Command> {
        let mut driver = match self {
            Self::Java(version) => setup::java_driver(version),
            Self::ConfluentKafka => setup::python_driver("python/drive_confluent_kafka.py"),
            Self::Kcat => setup::kcat_driver(),
            Self::KafkaPython => setup::python_driver("python/drive_kafka_python.py"),
            Self::Aiokafka => setup::python_driver("python/drive_aiokafka.py"),
            Self::FranzGo | Self::Sarama => setup::go_driver(&self.to_string()),
            Self::KafkaJs => setup::node_program("driver.js"),
        }?;
        driver.args([command, &target.bootstrap(), target.topic()]);
        Ok(driver)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Java(version) => return write!(f, "java-{version}"),
            Self::ConfluentKafka => "confluent-kafka",
            Self::Kcat => "kcat",
            Self::KafkaPython => "kafka-python",
            Self::Aiokafka => "aiokafka",
            Self::FranzGo => "franz-go",
            Self::Sarama => "sarama",
            Self::KafkaJs => "kafkajs",
        })
    }
}

/// A value of `group.protocol`.
#[derive(Clone, Copy)]
pub(super) enum Protocol {
    Classic,
    Consumer,
}

impl Protocol {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
        }
    }
}

/// What a producer puts in a record. None of it may hold a tab or a line break.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Content {
    pub(super) key: String,
    pub(super) value: String,
    /// `NAME=VALUE`, joined by commas.
    pub(super) headers: String,
}

impl Content {
    pub(super) fn new(key: impl ToString, value: impl ToString) -> Self {
        Self { key: key.to_string(), value: value.to_string(), headers: String::new() }
    }

    pub(super) fn input_line(&self) -> String {
        format!("{}\t{}", self.key, self.value)
    }
}

/// A record as a consumer saw it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record {
    pub(super) partition: u32,
    pub(super) offset: i64,
    pub(super) content: Content,
}

impl Record {
    pub(super) fn parse(line: &str) -> Result<Self> {
        let fields: Vec<_> = line.split('\t').collect();
        let ["record", partition, offset, key, value, headers] = fields[..] else {
            bail!("a driver printed {line:?} where a record was expected");
        };
        Ok(Self {
            partition: partition.parse().with_context(|| line.to_owned())?,
            offset: offset.parse().with_context(|| line.to_owned())?,
            content: Content { headers: headers.into(), ..Content::new(key, value) },
        })
    }
}

/// Checks that `received` is `sent` exactly once, and that each key's records kept their order.
#[track_caller]
pub(super) fn same_per_key(received: &[Record], sent: &[Content]) -> Result<()> {
    let mut received: Vec<_> = received.iter().map(|record| &record.content).collect();
    let mut sent: Vec<_> = sent.iter().collect();
    // These sorts are stable.
    received.sort_by_key(|content| &content.key);
    sent.sort_by_key(|content| &content.key);
    super::check::same_items(&received, &sent)
}
