//! `cargo xtask soak`: the whole platform on three nodes for a long time, to see whether anything grows.
//!
//! Nodes 2 and 3 are restarted in turns. Node 1 never is, so its figures decide.

mod workload;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::workload::{SERVICES, Workload};
use crate::bench::{quantile, resident_mib, three_digits};
use crate::cluster::Cluster;
use crate::server::{Program, Server, free_address};

const PERIODS: u32 = 6;
const RESTARTS_A_PERIOD: u32 = 2;
const BETWEEN_SAMPLES: Duration = Duration::from_secs(1);
const MEASURES: [&str; 3] = ["Memory, MiB", "Descriptors", "Disk, MiB"];
/// The last period against the greatest of the first half, in which caches and logs fill.
const ALLOWED_GROWTH: f64 = 1.15;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long it runs
    #[arg(long, value_name = "N", default_value = "30", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    minutes: u32,
    /// Run this binary instead of making a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (moldau, files) = (Program::release(args.binary.as_deref())?, tempfile::tempdir()?);
    let ports = SERVICES.iter().map(|_| Ok(free_address()?.port())).collect::<Result<Vec<_>>>()?;
    let listener =
        |(name, port)| (format!("{name}.listeners"), format!("http://127.0.0.{{id}}:{port}"));
    let listeners = Vec::from_iter(SERVICES.iter().zip(&ports).map(listener));
    let (roots, services) =
        (files.path().to_string_lossy(), format!("broker,{}", SERVICES.join(",")));
    let mut settings = Vec::from_iter(listeners.iter().map(|it| (&*it.0, &*it.1)));
    settings.extend([
        ("--services", &*services),
        ("connect.file.roots", &roots),
        ("log.retention.ms", "60000"),
        ("log.roll.ms", "20000"),
        ("log.retention.check.interval.ms", "5000"),
        ("log.cleaner.backoff.ms", "5000"),
        ("offsets.topic.num.partitions", "6"),
        ("transaction.state.log.num.partitions", "6"),
    ]);
    let mut cluster = Cluster::start(&moldau, 3, &settings)?;
    let period = Duration::from_secs(60) * args.minutes / PERIODS;
    let outcome = Workload::start(&cluster, &ports, files.path())
        .and_then(|workload| watch(&mut cluster, workload, period));
    outcome.map_err(|it| cluster.add_logs_to(it))
}

fn watch(cluster: &mut Cluster, mut workload: Workload, period: Duration) -> Result<()> {
    println!("| Until minute | {} |\n|--:|--:|--:|--:|", MEASURES.join(" | "));
    let mut medians = Vec::new();
    for number in 0..PERIODS {
        let mut samples = Vec::new();
        for turn in 0..RESTARTS_A_PERIOD {
            let began = Instant::now();
            let victim = cluster.node_mut(2 + (turn % 2) as i32);
            if (number + turn) % 2 == 1 {
                victim.kill()?;
            }
            victim.restart()?;
            while began.elapsed() < period / RESTARTS_A_PERIOD {
                workload.run_for(BETWEEN_SAMPLES)?;
                samples.push(measure(cluster.node(1))?);
            }
            cluster.wait_until_in_sync()?;
        }
        let median =
            |at: usize| quantile(&mut Vec::from_iter(samples.iter().map(|it| it[at])), 0.5);
        let (row, minute) = ([0, 1, 2].map(median), (period * (number + 1)).as_secs_f64() / 60.0);
        println!("| {minute:.1} | {} |", row.map(three_digits).join(" | "));
        medians.push(row);
    }
    println!("\n{}", workload.finish()?);
    let (early, late) = medians.split_at(medians.len() / 2);
    // The disk is only shown, since internal topics have segments that outlast the run.
    for (index, name) in MEASURES.iter().enumerate().take(2) {
        let before = early.iter().map(|it| it[index]).fold(0.0, f64::max);
        let after = late[late.len() - 1][index];
        ensure!(after <= before * ALLOWED_GROWTH, "{name}: from {before:.0} to {after:.0}");
    }
    Ok(())
}

fn measure(node: &Server) -> Result<[f64; 3]> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", node.pid()))?.count();
    let sizes = node.files()?.into_iter().filter_map(|it| it.metadata().ok()).map(|it| it.len());
    Ok([resident_mib(node)?, descriptors as f64, sizes.sum::<u64>() as f64 / f64::from(1 << 20)])
}
