//! Moldau beside a server that only copies, which shows how much of its cost is the kernel's.
//!
//! That server is one thread of this process. It parses and checks nothing: it appends each request to a
//! file and sends a constant reply, or answers each with the next MiB of a cached file.
//!
//! Either server has one core and the load another. Left to the scheduler, a server that happens to share
//! the load's core wakes nobody, and costs half as much.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{ClockId, clock_gettime};

use super::brokers::Brokers;
use super::fetch;
use super::kernel::{allowed_cores, keep_to_core};
use super::load::{Load, MAX_BYTES};
use super::produce::{CPU_PER_REQUEST, SMALL_REQUESTS, cpu_per_request, pipelined};
use super::records::{BATCH_16_KIB, BATCH_500_KIB};
use super::report::{Figure, TABLE_HEAD, Target, micros, quantile};
use crate::connection::Connection;
use crate::server::{Program, Server};
use crate::topic::Topic;

const TARGET: Target = Target::AtMostTimes(1.3);
const LOADS: [(&str, Load); 3] = [
    ("One record a request", SMALL_REQUESTS),
    ("16 KiB batches", pipelined(BATCH_16_KIB)),
    ("500 KiB batches", pipelined(BATCH_500_KIB)),
];
/// About as long as Moldau's reply to a Produce.
const REPLY_BYTES: usize = 56;
const FETCH_BYTES: usize = 1 << 20;

pub(super) fn run(moldau: &Program, rounds: usize) -> Result<()> {
    let [for_load, core] = *allowed_cores()?.first_chunk().context("this needs two cores")?;
    keep_to_core(core)?;
    let server = Server::start_with(moldau, &[])?;
    keep_to_core(for_load)?;
    let topic = server.new_topic("only-copied", 4, &[])?;
    let compare = |figure: Figure, round: &dyn Fn() -> Result<[f64; 2]>| -> Result<()> {
        let all = (0..=rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
        let median =
            |at: usize| quantile(&mut Vec::from_iter(all[1..].iter().map(|it| it[at])), 0.5);
        println!("{}", figure.row(Some(median(0)), Some(median(1))));
        Ok(())
    };
    println!("{}", TABLE_HEAD.replace("Kafka", "Only copying"));
    for (work, load) in LOADS {
        let round = || {
            let floor = touch_free_memory().and_then(|()| produce(core, load, &topic))?;
            touch_free_memory()?;
            Ok([floor, cpu_per_request(&server, load)?[0]])
        };
        compare(Figure::new(work, CPU_PER_REQUEST, TARGET), &round)?;
    }
    let round = || Ok([fetch(core, &topic)?, fetch::cached(&server)?[0]]);
    compare(Figure::new("Fetch, 1 MiB at a time", "s CPU a GB", TARGET), &round)
}

/// A virtual machine gives idle memory back to its host, and whoever touches it next pays for that.
fn touch_free_memory() -> Result<()> {
    let (mut file, piece) = (tempfile::tempfile()?, BATCH_500_KIB.build());
    Ok((0..2 * MAX_BYTES / piece.len()).try_for_each(|_| file.write_all(&piece))?)
}

fn produce(core: usize, load: Load, topic: &Topic) -> Result<f64> {
    let files = (0..load.connections.min(topic.partitions)).map(|_| tempfile::tempfile());
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let mut replies = Vec::new();
    let append = |index: usize, mut socket: &TcpStream, requests: &[u8], count: usize| {
        (&files[index % files.len()]).write_all(requests)?;
        while replies.len() < count * REPLY_BYTES {
            replies.extend((REPLY_BYTES as u32 - 4).to_be_bytes());
            replies.extend([0; REPLY_BYTES - 4]);
        }
        Ok(socket.write_all(&replies[..count * REPLY_BYTES])?)
    };
    let (cpu, requests) =
        beside(core, load.connections, append, |it| load.run_unchecked(it, topic))?;
    Ok(micros(cpu) / requests as f64)
}

fn fetch(core: usize, topic: &Topic) -> Result<f64> {
    let (mut file, piece) = (tempfile::tempfile()?, BATCH_16_KIB.build());
    // In the pieces that Moldau gets, since their size decides how the page cache holds them.
    (0..=MAX_BYTES / piece.len()).try_for_each(|_| file.write_all(&piece))?;
    let (requests, mut offset) = (fetch::PASSES * MAX_BYTES / FETCH_BYTES, 0);
    let send = |_, mut socket: &TcpStream, _: &[u8], _| {
        socket.write_all(&(FETCH_BYTES as u32).to_be_bytes())?;
        send_file(socket, &file, offset as u64)?;
        offset = (offset + FETCH_BYTES) % MAX_BYTES;
        Ok(())
    };
    let request = topic.fetch(0, 0, Duration::ZERO);
    let (cpu, ()) = beside(core, 1, send, |mut connections| {
        let reader = &mut connections[0];
        (0..requests)
            .try_for_each(|_| reader.send(&request).and_then(|()| reader.receive()).map(drop))
    })?;
    Ok(cpu.as_secs_f64() / ((requests * FETCH_BYTES) as f64 / 1e9))
}

#[cfg(target_os = "linux")]
fn send_file(socket: &TcpStream, file: &File, mut offset: u64) -> Result<()> {
    let end = offset + FETCH_BYTES as u64;
    while let left @ 1.. = (end - offset) as usize {
        rustix::fs::sendfile(socket, file, Some(&mut offset), left)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn send_file(_: &TcpStream, _: &File, _: u64) -> Result<()> {
    anyhow::bail!("the benchmarks need Linux")
}

/// Runs `clients` against a server on `core`, and returns that server's CPU time. `answer` gets a connection's
/// number and socket, and the whole requests that have arrived on it, with their count.
fn beside<T>(
    core: usize,
    connections: i32,
    answer: impl FnMut(usize, &TcpStream, &[u8], usize) -> Result<()> + Send,
    clients: impl FnOnce(Vec<Connection>) -> Result<T>,
) -> Result<(Duration, T)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (mut near, mut far) = (Vec::new(), Vec::new());
    for _ in 0..connections {
        near.push(Connection::open(listener.local_addr()?)?);
        let (socket, _) = listener.accept()?;
        socket.set_nodelay(true)?;
        far.push(socket);
    }
    thread::scope(|scope| {
        let server = scope.spawn(move || keep_to_core(core).and_then(|()| serve(&far, answer)));
        let outcome = clients(near);
        Ok((server.join().map_err(|_| anyhow!("the server has panicked"))??, outcome?))
    })
}

/// Until a connection closes.
fn serve(
    sockets: &[TcpStream],
    mut answer: impl FnMut(usize, &TcpStream, &[u8], usize) -> Result<()>,
) -> Result<Duration> {
    let mut polled = Vec::from_iter(sockets.iter().map(|it| PollFd::new(it, PollFlags::IN)));
    let mut inboxes = vec![(vec![0; 512 << 10], 0); sockets.len()];
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
    let before = cpu()?;
    loop {
        poll(&mut polled, None)?;
        for index in (0..sockets.len()).filter(|&it| !polled[it].revents().is_empty()) {
            let (buffer, filled) = &mut inboxes[index];
            match (&sockets[index]).read(&mut buffer[*filled..])? {
                0 => return Ok(cpu()? - before),
                bytes => *filled += bytes,
            }
            let (mut whole, mut count) = (0, 0);
            while let Some((size, rest)) = buffer[whole..*filled].split_first_chunk()
                && let Some(request) = rest.get(..u32::from_be_bytes(*size) as usize)
            {
                (whole, count) = (whole + 4 + request.len(), count + 1);
            }
            if count > 0 {
                answer(index, &sockets[index], &buffer[..whole], count)?;
                buffer.copy_within(whole..*filled, 0);
                *filled -= whole;
            }
        }
    }
}
