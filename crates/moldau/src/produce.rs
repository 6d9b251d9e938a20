//! `moldau produce`: one record for each line of input.

mod encoding;
mod lines;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use crate::connect::Connect;
use encoding::{Encoding, SchemaArgs};
use lines::Lines;

/// How soon a failed delivery ends the command while its input is still open.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The topic to write to
    topic: String,
    /// Read this file instead of standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Give every record this key
    #[arg(short, long, conflicts_with = "key_separator")]
    key: Option<String>,
    /// Cut each line at the first SEPARATOR into key and value; \t is a tab
    #[arg(short = 'K', long, value_name = "SEPARATOR", value_parser = parse_separator)]
    key_separator: Option<String>,
    /// Give every record this header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = parse_header)]
    headers: Vec<(String, String)>,
    /// Write to this partition, whatever the key
    #[arg(short, long, value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Send the bytes between line feeds as they are, instead of reading UTF-8 text
    #[arg(long)]
    raw: bool,
    /// Stop at a line that is longer than this
    #[arg(long, value_name = "BYTES", default_value_t = 1_000_000)]
    max_line_bytes: u32,
    #[command(flatten)]
    schemas: SchemaArgs,

    #[arg(skip)]
    encoding: Encoding,

    #[command(flatten)]
    connect: Connect,
}

fn parse_separator(text: &str) -> anyhow::Result<String> {
    ensure!(!text.is_empty(), "a separator needs at least one character");
    Ok(text.replace("\\t", "\t"))
}

fn parse_header(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub(crate) async fn run(mut args: Args) -> anyhow::Result<()> {
    let (input, size) = args.open()?;
    let mut config = ProducerConfig::default();
    let set = |key: &str, value: &str| config.set(key, value);
    let client = args.connect.client_with(ProducerConfig::KEYS, set).await?;
    let producer = Producer::new(&client, config)?;
    args.encoding = args.schemas.prepare(&args.topic, || args.connect.registry()).await?;

    let progress = if args.is_typed() {
        writeln!(io::stderr(), "Type one record on each line, and Ctrl-D to end.")?;
        ProgressBar::hidden()
    } else {
        progress_bar(size)?
    };
    let lines = Lines::new(progress.wrap_read(input), args.raw, args.max_line_bytes);
    let mut sent = Sent::default();
    let outcome = send_all(&args, &producer, read_in_background(lines)?, &mut sent).await;
    // Also after a bad line, so that the user knows where to go on from.
    let closed = producer.close().await;
    progress.finish_and_clear();
    match (outcome?, closed?) {
        (Ok(()), ()) if io::stderr().is_terminal() => {
            Ok(writeln!(io::stderr(), "Records written to {}: {}", args.topic, sent.records)?)
        }
        (Ok(()), ()) => Ok(()),
        (Err(error), ()) => bail!("{error:#} (lines sent before it: {})", sent.lines),
    }
}

impl Args {
    fn is_typed(&self) -> bool {
        self.file.is_none() && io::stdin().is_terminal()
    }

    /// The input, and its size if that is known.
    fn open(&self) -> anyhow::Result<(Box<dyn Read + Send>, Option<u64>)> {
        let Some(path) = &self.file else { return Ok((Box::new(io::stdin()), None)) };
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "{} is a directory; name a file", path.display());
        Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
    }

    fn record<'a>(&'a self, line: &'a [u8]) -> anyhow::Result<Record<'a>> {
        let mut record = Record::to(&self.topic).value(line);
        if let Some(key) = &self.key {
            record = record.key(key);
        }
        if let Some(separator) = &self.key_separator {
            let at = line.windows(separator.len()).position(|bytes| bytes == separator.as_bytes());
            let at = at.with_context(|| format!("it has no {separator:?} to end its key"))?;
            record = record.key(&line[..at]).value(&line[at + separator.len()..]);
        }
        if let Some(partition) = self.partition {
            record = record.partition(partition);
        }
        self.encoding.apply(&mut record)?;
        Ok(self.headers.iter().fold(record, |record, (name, value)| record.header(name, value)))
    }
}

/// Draws only on a terminal.
fn progress_bar(size: Option<u64>) -> anyhow::Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes} of {total_bytes}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template)?;
    Ok(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}

#[derive(Default)]
struct Sent {
    lines: u64,
    records: u64,
}

type Input = mpsc::Receiver<anyhow::Result<Vec<Vec<u8>>>>;

/// On a thread of its own, since the runtime would wait at exit for a read that may never return.
fn read_in_background(mut reader: Lines<impl Read + Send + 'static>) -> io::Result<Input> {
    let (sender, input) = mpsc::channel(4);
    std::thread::Builder::new().name("input".into()).spawn(move || {
        loop {
            let mut lines = Vec::new();
            let outcome = reader.read_some(&mut lines);
            let is_last = lines.is_empty() || sender.blocking_send(Ok(lines)).is_err();
            if let Err(error) = outcome {
                // Nobody listens if sending has failed first.
                let _ = sender.blocking_send(Err(error));
                return;
            }
            if is_last {
                return;
            }
        }
    })?;
    Ok(input)
}

/// The outer error is a failed delivery. The inner one stopped the input after `sent` lines.
async fn send_all(
    args: &Args,
    producer: &Producer,
    mut input: Input,
    sent: &mut Sent,
) -> anyhow::Result<anyhow::Result<()>> {
    let mut interrupted = crate::interrupt::catch()?;
    let mut check = interval(CHECK_INTERVAL);
    check.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = check.tick() => producer.flush().await?,
            _ = &mut interrupted => {
                return Ok(if args.is_typed() { Ok(()) } else { Err(anyhow::anyhow!("interrupted")) });
            }
            lines = input.recv() => {
                let Some(lines) = lines else { return Ok(Ok(())) };
                if let Err(error) = send_lines(args, producer, lines, sent).await {
                    return Ok(Err(error));
                }
            }
        }
    }
}

async fn send_lines(
    args: &Args,
    producer: &Producer,
    lines: anyhow::Result<Vec<Vec<u8>>>,
    sent: &mut Sent,
) -> anyhow::Result<()> {
    for line in lines? {
        let place = || format!("line {}", sent.lines + 1);
        if !args.encoding.skips(&line) {
            let record = args.record(&line).with_context(place)?;
            // A failed delivery shows in the next flush.
            drop(producer.send(record).await.with_context(place)?);
            sent.records += 1;
        }
        sent.lines += 1;
    }
    Ok(())
}
