//! `moldau consume`: prints the records of a topic.

mod decoding;
mod format;
mod offset;

use std::io::{self, Write};
use std::pin::pin;

use anyhow::{Context, bail, ensure};
use moldau_client::admin::Admin;
use moldau_client::consumer::{Consumer, ConsumerConfig, Position, Rebalance};
use moldau_client::{Client, ErrorCode, TopicPartition};
use tokio::sync::watch;
use tracing::warn;

use crate::connect::Connect;
use decoding::Decoding;
use format::Format;
use offset::Offset;

const RECORDS_PER_POLL: usize = 10_000;
/// In 1973. Smaller numbers are seconds, or dates such as 20260131.
const EARLIEST_LIKELY_MILLIS: i64 = 100_000_000_000;

/// Another member has, or is about to have, our partitions, and prints again what we could not commit.
const REBALANCED: &[ErrorCode] = &[
    ErrorCode::REBALANCE_IN_PROGRESS,
    ErrorCode::ILLEGAL_GENERATION,
    ErrorCode::UNKNOWN_MEMBER_ID,
    ErrorCode::STALE_MEMBER_EPOCH,
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The topic to read
    topic: String,
    /// Start at the oldest record instead of the next new one; in a group, where nothing is committed
    #[arg(long, group = "start")]
    from_beginning: bool,
    /// Start at this offset, at `beginning` or `end`, or with -N at each partition's last N offsets
    #[arg(short, long, group = "start", allow_negative_numbers = true)]
    offset: Option<Offset>,
    /// Start at this time: 2026-01-31T09:00:00Z, or milliseconds since 1970
    #[arg(long, group = "start", value_parser = parse_time)]
    time: Option<i64>,
    /// Read only this partition; may be repeated
    #[arg(short, long = "partition", value_name = "PARTITION")]
    partitions: Vec<i32>,
    /// Read as a member of this group, and commit what has been printed
    #[arg(short, long, conflicts_with_all = ["offset", "time", "partitions"])]
    group: Option<String>,
    /// Exit after this many records
    #[arg(short = 'n', long, value_name = "N", alias = "max-messages")]
    count: Option<usize>,
    /// Exit at the end of the topic instead of waiting for more
    #[arg(short, long)]
    exit_at_end: bool,
    /// Leave out aborted records, and stop at a transaction that is still open
    #[arg(long)]
    read_committed: bool,
    #[arg(short, long, default_value = "%s\\n", help = format::HELP)]
    format: Format,
    /// Print one JSON object for each record; bytes that are not UTF-8 become {"base64": ...}
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Print keys and values that name a schema in the registry as JSON
    #[arg(short, long)]
    decode: bool,

    #[command(flatten)]
    connect: Connect,
}

/// Milliseconds since 1970. A time without a zone is refused, since any guess could be hours out.
pub(crate) fn parse_time(text: &str) -> anyhow::Result<i64> {
    if let Ok(number @ 1..EARLIEST_LIKELY_MILLIS) = text.parse() {
        bail!(
            "{number} milliseconds is in the early 1970s; if it is seconds or a date, write it as in 2026-01-31T09:00:00Z"
        );
    }
    let millis = text.parse().or_else(|_| text.parse().map(jiff::Timestamp::as_millisecond));
    millis.ok().filter(|&millis| millis >= 0).context(
        "write a time with its zone, such as 2026-01-31T09:00:00Z, or milliseconds since 1970",
    )
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let (client, config) = args.configure().await?;
    let admin = Admin::new(&client);
    let partition_count = admin.partition_count(&args.topic).await?;
    let mut consumer = Consumer::new(&client, config.clone())?;
    let left_out = left_out(&mut consumer, &config);
    if args.group.is_some() {
        consumer.subscribe(&[&args.topic])?;
    } else {
        consumer.assign(args.assignment(&admin, partition_count).await?)?;
    }
    let outcome = print_records(&args, &mut consumer, left_out).await;
    // Also after a failure, so that the group need not wait for our session to expire.
    let closed = consumer.close().await;
    outcome?;
    Ok(closed?)
}

impl Args {
    async fn configure(&self) -> anyhow::Result<(Client, ConsumerConfig)> {
        let mut config = ConsumerConfig::default();
        let set = |key: &str, value: &str| {
            if matches!(key, "group.id" | "enable.auto.commit" | "auto.commit.interval.ms")
                || key == "auto.offset.reset" && self.group.is_none()
            {
                // Not an error, since it may come from a profile.
                warn!("`{key}` is ignored: --group and the options that say where to start decide");
                return Ok(());
            }
            config.set(key, value)
        };
        let client = self.connect.client_with(ConsumerConfig::KEYS, set).await?;
        config.set("enable.auto.commit", "false")?;
        if self.read_committed {
            config.set("isolation.level", "read_committed")?;
        }
        if let Some(group) = &self.group {
            config.set("group.id", group)?;
        }
        if let Some(Offset::At(_)) = self.offset {
            // An offset that is not there is an error, not a reason to start elsewhere.
            config.set("auto.offset.reset", "none")?;
        } else if self.from_beginning || self.group.is_none() {
            config.set("auto.offset.reset", "earliest")?;
        }
        Ok((client, config))
    }

    fn start(&self) -> Position {
        match self.time {
            Some(time) => Position::Time(time),
            _ if self.from_beginning => Position::Earliest,
            _ => Position::Latest,
        }
    }

    async fn assignment(
        &self,
        admin: &Admin,
        count: i32,
    ) -> anyhow::Result<Vec<(TopicPartition, Position)>> {
        let Self { topic, partitions, .. } = self;
        for index in partitions {
            let last = count - 1;
            ensure!(
                (0..count).contains(index),
                "`{topic}` has no partition {index}, only 0 to {last}"
            );
        }
        let chosen = (0..count).filter(|index| partitions.is_empty() || partitions.contains(index));
        let chosen = chosen.map(|index| TopicPartition::new(topic.as_str(), index));
        match self.offset {
            Some(offset) => offset.positions(admin, chosen.collect()).await,
            None => Ok(chosen.map(|at| (at, self.start())).collect()),
        }
    }
}

/// Resolves once the group has given us no partitions.
fn left_out(consumer: &mut Consumer, config: &ConsumerConfig) -> impl Future<Output = ()> + use<> {
    let (tell, mut has_none) = watch::channel(false);
    consumer.on_rebalance(move |event, control| {
        tell.send_replace(
            matches!(event, Rebalance::Assigned(_)) && control.assignment().is_empty(),
        );
        async {}
    });
    // A cooperative group hands partitions over in a second round, of which a heartbeat tells.
    let is_cooperative = config.assignors.iter().any(|assignor| assignor.is_cooperative());
    let patience = config.heartbeat_interval * if is_cooperative { 2 } else { 0 };
    async move {
        while has_none.wait_for(|&none| none).await.is_ok() {
            if tokio::time::timeout(patience, has_none.changed()).await.is_err() {
                return;
            }
        }
    }
}

async fn print_records(
    args: &Args,
    consumer: &mut Consumer,
    left_out: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let mut left_out = pin!(left_out);
    let mut decoding = Decoding::new(args.decode.then(|| args.connect.registry()).transpose()?);
    let mut interrupted = crate::interrupt::catch()?;
    let mut left = args.count.unwrap_or(usize::MAX);
    while left > 0 {
        let records = tokio::select! {
            biased;
            _ = &mut interrupted => break,
            () = &mut left_out, if args.exit_at_end => {
                warn!("there is nothing to read: the group's other members have all the partitions");
                break;
            }
            records = consumer.poll(left.min(RECORDS_PER_POLL)) => records?,
        };
        left -= records.len();
        let mut text = Vec::new();
        let written = async {
            for record in records.iter() {
                let shown = decoding.show(record).await?;
                if args.json {
                    format::write_json(&shown, &mut text)?;
                } else {
                    args.format.write(&shown, &mut text)?;
                }
            }
            anyhow::Ok(())
        };
        // Those before a record that cannot be decoded are still printed.
        let written = written.await;
        print(text).await.context("cannot write to standard output")?;
        written?;
        // Also with no records, so that a new group's next run starts where this one did.
        if args.group.is_some() {
            commit(consumer).await?;
        }
        if args.exit_at_end && consumer.is_at_end() {
            break;
        }
    }
    Ok(())
}

/// Off the runtime's thread, so that heartbeats go on while a pager waits for its reader.
async fn print(text: Vec<u8>) -> io::Result<()> {
    let write = move || io::stdout().write_all(&text).and_then(|()| io::stdout().flush());
    tokio::task::spawn_blocking(write).await?
}

async fn commit(consumer: &mut Consumer) -> moldau_client::Result<()> {
    match consumer.commit().await {
        Err(error) if error.code().is_some_and(|code| REBALANCED.contains(&code)) => {
            warn!("{error}; some records may be printed twice");
            Ok(())
        }
        outcome => outcome,
    }
}
