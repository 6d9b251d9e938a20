//! Carrying out a plan of moves, a wave at a time. The cluster holds all the state, so a run that
//! was interrupted is finished by another.

pub(crate) mod factor;
mod throttle;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use moldau_client::admin::{Admin, Election, Move, Reassignment, Resource};
use moldau_client::{ErrorCode, TopicPartition};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tracing::warn;

use crate::output::{counted, printable, table};
use throttle::Throttle;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) type UnderWay = BTreeMap<TopicPartition, Reassignment>;

#[derive(clap::Args)]
pub(crate) struct Pace {
    /// Let each broker copy at most this many bytes a second, such as 500K or 50M
    #[arg(long, value_name = "RATE", value_parser = crate::rate::parse)]
    throttle: Option<i64>,
    /// Move at most this many partitions at a time
    #[arg(long, value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    wave: u16,
}

pub(crate) fn rows(plan: &[Move]) -> Value {
    let row = |Move { partition: at, from, to, .. }: &Move| json!({ "topic": &*at.topic, "partition": at.partition, "from": from, "to": to });
    plan.iter().map(row).collect()
}

/// Empty for an empty plan.
pub(crate) fn plan_table(rows: &Value) -> String {
    if *rows == json!([]) {
        String::new()
    } else {
        table(rows, &["topic", "partition", "from", "to"])
    }
}

pub(crate) struct Mover<'a> {
    admin: &'a Admin,
    pace: &'a Pace,
    interrupted: oneshot::Receiver<()>,
}

/// How far a run has come.
struct Run {
    throttle: Option<Throttle>,
    /// Those of this wave that were started here, and not found under way.
    started: Vec<TopicPartition>,
    finished: usize,
    total: usize,
}

impl<'a> Mover<'a> {
    pub(crate) fn new(admin: &'a Admin, pace: &'a Pace) -> anyhow::Result<Self> {
        Ok(Self { admin, pace, interrupted: crate::interrupt::catch()? })
    }

    /// Also sees those `under_way` to their end, as the first wave.
    pub(crate) async fn carry_out(
        &mut self,
        plan: &[Move],
        under_way: &UnderWay,
    ) -> anyhow::Result<()> {
        self.check_leaders(plan).await?;
        let (replacing, fresh): (Vec<_>, Vec<_>) =
            plan.iter().cloned().partition(|it| under_way.contains_key(&it.partition));
        let mut run = Run {
            throttle: Throttle::new(self.admin, self.pace.throttle).await?,
            started: Vec::new(),
            finished: 0,
            total: under_way.len() + fresh.len(),
        };
        let all_waves = async {
            self.wave(&mut run, &replacing, under_way).await?;
            for wave in fresh.chunks(self.pace.wave.into()) {
                self.wave(&mut run, wave, &UnderWay::new()).await?;
            }
            anyhow::Ok(())
        };
        let outcome = all_waves.await;
        let Some(throttle) = run.throttle else { return outcome };
        let lift = async {
            // Left to themselves, they would go on at full speed.
            if outcome.is_err() {
                unless_deleted(self.admin.cancel_reassignments(&run.started).await)?;
            }
            throttle.lift(self.admin).await
        };
        let lifted = lift.await.context("the throttle is still on; run this again with --throttle");
        if let (Err(error), Err(_)) = (&lifted, &outcome) {
            warn!("{error:#}");
        }
        outcome.and(lifted)
    }

    /// Returns how many partitions changed their leader.
    pub(crate) async fn elect_preferred_leaders(&self) -> anyhow::Result<usize> {
        let outcomes = self.admin.elect_leaders(Election::Preferred, None).await?;
        let failures = Vec::from_iter(outcomes.values().filter_map(|it| it.as_ref().err()));
        if let Some(first) = failures.first() {
            warn!("{} kept another leader, such as: {first}", counted(failures.len(), "partition"));
        }
        Ok(outcomes.len() - failures.len())
    }

    /// Without a leader there is nothing to copy from, and the move would wait without end.
    async fn check_leaders(&self, plan: &[Move]) -> anyhow::Result<()> {
        const UNCLEAN: &str = "unclean.leader.election.enable";
        let planned = BTreeSet::from_iter(plan.iter().map(|it| &it.partition));
        for topic in self.admin.list_topics().await? {
            let mut partitions = topic.partitions.iter().zip(topic.topic_partitions());
            let offline = partitions.find(|(it, at)| it.leader.is_none() && planned.contains(at));
            let Some((partition, at)) = offline else { continue };
            let configs = self.admin.describe_configs(Resource::Topic(&topic.name)).await?;
            if !configs.iter().any(|it| it.key == UNCLEAN && it.value.as_deref() == Some("true")) {
                bail!(
                    "{at} has no leader to copy from; start brokers {:?}, or give up its records \
                     by deleting the topic or by setting {UNCLEAN}=true on it",
                    partition.replicas
                );
            }
        }
        Ok(())
    }

    async fn wave(
        &mut self,
        run: &mut Run,
        moves: &[Move],
        found: &UnderWay,
    ) -> anyhow::Result<()> {
        self.check_interrupt(run)?;
        let planned = moves.iter().map(|it| &it.partition);
        let wave = BTreeSet::from_iter(planned.clone().chain(found.keys()));
        if wave.is_empty() {
            return Ok(());
        }
        if let Some(throttle) = &mut run.throttle {
            throttle.cover(self.admin, wave.iter().map(|at| &*at.topic)).await?;
        }
        run.started = planned.cloned().collect();
        let targets = Vec::from_iter(moves.iter().map(|it| (it.partition.clone(), it.to.clone())));
        unless_deleted(self.admin.reassign(&targets).await)?;

        let (mut left, mut reported_at) = (wave.len(), Instant::now());
        loop {
            let mut moving = self.admin.reassignments().await?;
            moving.retain(|at, _| wave.contains(at));
            let has_advanced = moving.len() < left;
            if has_advanced || reported_at.elapsed() >= REPORT_INTERVAL {
                run.finished += left.saturating_sub(moving.len());
                (left, reported_at) = (left.min(moving.len()), Instant::now());
                report(run, moving.first_key_value().filter(|_| !has_advanced));
            }
            if moving.is_empty() {
                run.started.clear();
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            self.check_interrupt(run)?;
        }
    }

    /// Only between requests, so that none is still on its way when the throttle is lifted.
    fn check_interrupt(&mut self, run: &Run) -> anyhow::Result<()> {
        let Run { finished, total, throttle, .. } = run;
        let fate = if throttle.is_some() { "are cancelled" } else { "go on" };
        self.interrupted.try_recv().map_or(Ok(()), |()| {
            Err(anyhow!(
                "interrupted after {finished} of {total} moves; those just started {fate}, and \
                 the same command does the rest"
            ))
        })
    }
}

fn report(run: &Run, awaited: Option<(&TopicPartition, &Reassignment)>) {
    let awaited = awaited.map(|(at, Reassignment { replicas, .. })| {
        printable(&format!("; waiting for {at} to be in sync on brokers {replicas:?}"))
    });
    // The moves matter more than that somebody reads this.
    _ = writeln!(
        io::stderr(),
        "{} of {} moves done{}",
        run.finished,
        run.total,
        awaited.unwrap_or_default()
    );
}

/// A topic may be deleted at any time, and then has nothing to move.
fn unless_deleted(outcome: moldau_client::Result<()>) -> moldau_client::Result<()> {
    match outcome {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Ok(()),
        outcome => outcome,
    }
}
