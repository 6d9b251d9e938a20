//! The jobs of `cargo xtask bench streams`, and `tally`, which the interop tests kill.
//!
//! `JOB BOOTSTRAP APPLICATION INPUT RECORDS STATE_DIR` runs until SIGTERM, and writes to the topic
//! `APPLICATION-out`. It prints `running SECONDS` once its tasks run. After a third of `RECORDS`, and
//! after all, it prints `mark CPU_SECONDS SECONDS`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use moldau_streams::dsl::JoinWindow;
use moldau_streams::{Builder, Config, Guarantee, Stream, Streams, TaskState, Windows};
use rustix::time::{ClockId, clock_gettime};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [job, bootstrap, application, input, records, directory] = &arguments[..] else {
        bail!("usage: JOB BOOTSTRAP APPLICATION INPUT RECORDS STATE_DIR");
    };
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing_subscriber::filter::LevelFilter::WARN)
        .init();
    let (builder, output, began) = (Builder::new(), format!("{application}-out"), Instant::now());
    let (seen, records) = (Arc::new(AtomicU64::new(0)), records.parse::<u64>()?);
    let read = |topic: &str| -> Stream<String, String> {
        let seen = Arc::clone(&seen);
        builder.stream(topic).peek(move |_, _| {
            if [records / 3, records].contains(&(seen.fetch_add(1, Ordering::Relaxed) + 1)) {
                let cpu = clock_gettime(ClockId::ProcessCPUTime);
                println!(
                    "mark {}.{:09} {}",
                    cpu.tv_sec,
                    cpu.tv_nsec,
                    began.elapsed().as_secs_f64()
                );
            }
        })
    };
    let mut config = Config::new(application, bootstrap);
    (config.state_dir, config.memory, config.coalesce_updates) = (directory.into(), 32 << 20, true);
    config.producer.linger = Duration::from_millis(100);
    let minutes = Windows::tumbling(Duration::from_secs(60));
    match &**job {
        "map" => read(input).map_values(|it| it.to_uppercase()).to(&output),
        "count" => {
            read(input).group_by_key().count().updates().map_values(|it| it.to_string()).to(&output)
        }
        "latest" => _ = read(input).group_by_key().reduce(|_, later| later),
        "window" => (read(input).group_by_key().windowed_by(minutes))
            .aggregate("0".to_owned(), |_, value, sum| {
                *sum = (sum.parse().unwrap_or(0) + value.len()).to_string()
            })
            .updates()
            .map(|at, sum| (format!("{}@{}", at.key, at.window.start), sum))
            .to(&output),
        "join" => {
            let second = JoinWindow::within(Duration::from_secs(1));
            read(input)
                .join(&read(&format!("{input}-too")), second, |left, right| left + &right)
                .to(&output);
        }
        "tally" => {
            read(input)
                .group_by(|_, value| value.clone())
                .count()
                .updates()
                .map_values(|it| it.to_string())
                .to(&output);
            (config.guarantee, config.coalesce_updates) = (Guarantee::ExactlyOnce, false);
            (config.threads, config.standby_replicas) = (2, 1);
            // Records that wait for the commit would leave a kill hardly any transaction to abort.
            config.producer.linger = Duration::ZERO;
            config.consumer.session_timeout = Duration::from_secs(6);
        }
        _ => bail!("there is no job named {job}"),
    }
    let streams = Streams::start(&builder.build()?, config)?;
    let is_running = |it: &Streams| {
        it.tasks().into_values().map(|it| it != TaskState::Restoring).min() == Some(true)
    };
    while job != "tally" && !is_running(&streams) && streams.failure().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    println!("running {}", began.elapsed().as_secs_f64());
    streams.wait_for_signal();
    Ok(streams.close()?)
}
