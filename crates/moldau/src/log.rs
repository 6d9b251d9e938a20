//! `moldau log`: works on segment files without a broker. Only `repair` changes them.

mod repair;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use moldau_wire::batch::{Batch, BatchHeader, HEADER_LEN, Record};
use moldau_wire::compression::Decompressor;
use serde_json::{Value, json};

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each batch and its records
    Dump(Target),
    /// Check every checksum, record and offset, and fail if any is damaged
    Verify(Target),
    /// Show what a damaged partition would lose, and bring it back without that
    Repair(repair::Args),
}

#[derive(clap::Args)]
struct Target {
    /// Segment files, partition directories or a data directory
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Print one line of JSON for each record (dump) or file (verify)
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let target = match &args.action {
        Action::Dump(target) | Action::Verify(target) => target,
        Action::Repair(args) => return repair::run(args),
    };
    let mut segments = Vec::new();
    for path in &target.paths {
        find_segments(path, 2, &mut segments)?;
    }
    ensure!(!segments.is_empty(), "found no .log files; a partition has some once it is written");
    let mut out = BufWriter::new(io::stdout().lock());
    if matches!(args.action, Action::Dump(_)) {
        segments.iter().try_for_each(|path| dump(path, target.json, &mut out))?;
    } else {
        verify(&segments, target.json, &mut out)?;
    }
    Ok(out.flush()?)
}

fn find_segments(path: &Path, depth: u32, found: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if !path.is_dir() {
        // Any other file would be reported as a damaged segment.
        ensure!(
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(".log")),
            "{} is neither a directory nor a segment, whose name ends in .log",
            path.display()
        );
        found.push(path.into());
        return Ok(());
    }
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<_> = entries.with_context(|| format!("cannot list {}", path.display()))?;
    entries.sort();
    for entry in entries {
        if entry.is_dir() && depth > 1 {
            find_segments(&entry, depth - 1, found)?;
        } else if entry.is_file() && entry.extension().is_some_and(|suffix| suffix == "log") {
            found.push(entry);
        }
    }
    Ok(())
}

fn dump(path: &Path, as_json: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let (file, mut last_batch) = (path.to_string_lossy(), None);
    let dumped = for_each_record(path, |batch, record| {
        let (key, value) = (output::bytes(record.key), output::bytes(record.value));
        let Record { offset, timestamp, .. } = *record;
        let header =
            |key, value| json!({ "key": output::bytes(Some(key)), "value": output::bytes(value) });
        let headers: Value = record.headers.iter().map(|h| header(h.key, h.value)).collect();
        if as_json {
            let line = json!({
                "offset": offset, "timestamp": timestamp, "key": key, "value": value,
                "headers": headers, "producer_id": batch.producer_id,
                "leader_epoch": batch.leader_epoch, "file": file,
            });
            return Ok(writeln!(out, "{}", output::json(&line))?);
        }
        if last_batch.is_none() {
            writeln!(out, "{}", output::printable(&file))?;
        }
        if last_batch.replace(batch.base_offset) != Some(batch.base_offset) {
            let BatchHeader { base_offset, size, leader_epoch, producer_id, .. } = batch;
            let (last, codec) = (batch.last_offset(), batch.attributes.codec()?);
            writeln!(
                out,
                "batch {base_offset}..={last}: {size} bytes, codec {codec:?}, \
                 leader epoch {leader_epoch}, producer {producer_id}"
            )?;
        }
        let [key, value, headers] = [key, value, headers].map(|part| output::json(&part));
        Ok(writeln!(out, "  {offset} at {timestamp}: key {key}, value {value}, headers {headers}")?)
    });
    dumped.map(drop).with_context(|| format!("cannot read {}", path.display()))
}

fn verify(segments: &[PathBuf], as_json: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let mut damaged = 0;
    for path in segments {
        let mut records = 0u64;
        let outcome = for_each_record(path, |_, _| {
            records += 1;
            Ok(())
        });
        let problem = match outcome {
            Ok(0) => None,
            Ok(zeros) => Some(format!(
                "{zeros} zeros, which are damage unless the node is running or has crashed"
            )),
            Err(error) => Some(format!("{error:#}")),
        };
        damaged += usize::from(problem.is_some());
        let file = path.to_string_lossy();
        match problem {
            _ if as_json => {
                writeln!(out, "{}", json!({"file": file, "records": records, "problem": problem}))
            }
            None => writeln!(out, "{file}: {records} records, sound"),
            Some(problem) => writeln!(out, "{file}: {records} records, then {problem}"),
        }?;
    }
    if damaged > 0 {
        out.flush()?;
        bail!(
            "{damaged} of {} segments are damaged; if a node is writing to them, stop it and try again",
            segments.len()
        );
    }
    Ok(())
}

/// Stops at the first damage, and says at which byte. Returns how many zeros follow the batches:
/// a node writes those ahead of a busy log.
fn for_each_record(
    path: &Path,
    mut visit: impl FnMut(&BatchHeader, &Record<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    let mut file = BufReader::new(File::open(path)?);
    let (mut bytes, mut decompressor) = (Vec::new(), Decompressor::default());
    let (mut position, mut next_offset) = (0, 0);
    loop {
        bytes.clear();
        file.by_ref().take(HEADER_LEN as u64).read_to_end(&mut bytes)?;
        if are_zeros(&bytes)
            && let Some(more) = count_zeros_to_end(&mut file)?
        {
            return Ok(bytes.len() + more);
        }
        let at = || format!("at byte {position}");
        let size = BatchHeader::parse(&bytes).with_context(at)?.size;
        file.by_ref().take((size - HEADER_LEN) as u64).read_to_end(&mut bytes)?;
        let batch = Batch::parse(&bytes).with_context(at)?;
        batch.verify_checksum().with_context(at)?;
        ensure!(batch.header.base_offset >= next_offset, "{}: the offsets go backwards", at());
        for record in batch.records(&mut decompressor).with_context(at)? {
            visit(&batch.header, &record.with_context(at)?)?;
        }
        (position, next_offset) = (position + size, batch.header.next_offset());
    }
}

fn are_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// `None` if there is anything else.
fn count_zeros_to_end(file: &mut impl BufRead) -> io::Result<Option<usize>> {
    let mut count = 0;
    loop {
        let more = match file.fill_buf()? {
            [] => return Ok(Some(count)),
            bytes if are_zeros(bytes) => bytes.len(),
            _ => return Ok(None),
        };
        file.consume(more);
        count += more;
    }
}
