//! What Linux knows about a broker: its CPU time, its memory, its reads from disk.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result};

use super::brokers::Brokers;
use crate::server::Server;

/// Runs `work`, and returns the CPU time of all nodes meanwhile with its result.
pub(super) fn cpu_during<T>(
    brokers: &impl Brokers,
    work: impl FnOnce() -> Result<T>,
) -> Result<(Duration, T)> {
    let total =
        || brokers.nodes().into_iter().map(|it| cpu_time(it.pid())).sum::<Result<Duration>>();
    let before = total()?;
    let result = work()?;
    Ok((total()? - before, result))
}

/// User and system time of all its threads, ended ones included. Unlike the ticks of
/// `/proc/PID/stat`, this clock counts nanoseconds.
#[cfg(target_os = "linux")]
pub(super) fn cpu_time(pid: u32) -> Result<Duration> {
    let pid = nix::unistd::Pid::from_raw(pid.try_into()?);
    let now = nix::time::clock_getcpuclockid(pid).and_then(nix::time::clock_gettime);
    Ok(now.context("cannot read a process's CPU clock")?.into())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cpu_time(_: u32) -> Result<Duration> {
    anyhow::bail!("the benchmarks need Linux")
}

#[cfg(target_os = "linux")]
pub(super) fn allowed_cores() -> Result<Vec<usize>> {
    let allowed = rustix::thread::sched_getaffinity(None)?;
    Ok((0..rustix::thread::CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect())
}

/// For this thread, and what it starts from now on.
#[cfg(target_os = "linux")]
pub(super) fn keep_to_core(core: usize) -> Result<()> {
    let mut cores = rustix::thread::CpuSet::new();
    cores.set(core);
    Ok(rustix::thread::sched_setaffinity(None, &cores)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn allowed_cores() -> Result<Vec<usize>> {
    anyhow::bail!("the benchmarks need Linux")
}

#[cfg(not(target_os = "linux"))]
pub(super) fn keep_to_core(_: usize) -> Result<()> {
    anyhow::bail!("the benchmarks need Linux")
}

pub(crate) fn resident_mib(server: &Server) -> Result<f64> {
    Ok(proc_field(server.pid(), "status", "VmRSS:")? as f64 / 1024.0)
}

pub(super) fn peak_resident_mib(pid: u32) -> Result<f64> {
    Ok(proc_field(pid, "status", "VmHWM:")? as f64 / 1024.0)
}

/// How much it has read that the page cache did not hold.
pub(super) fn bytes_read_from_disk(server: &Server) -> Result<u64> {
    proc_field(server.pid(), "io", "read_bytes:")
}

/// Drops a file from the page cache. Only clean pages can go, so it is synced first.
pub(super) fn evict(file: &File) -> Result<()> {
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

fn proc_field(pid: u32, file: &str, label: &str) -> Result<u64> {
    let path = format!("/proc/{pid}/{file}");
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    text.lines()
        .find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
        .with_context(|| format!("{path} has no `{label}`"))
}
