//! The phases of a run, and what must hold once the faults have stopped.

use moldau_metadata::NO_LEADER;
use moldau_replica::Replica;

use crate::Breach;
use crate::history::Verdict;
use crate::plan::TopicNo;
use crate::quorum::describe;
use crate::world::{Phase, World, note};

const FAULTS_MS: i64 = 15_000;
/// For each phase. It includes the time for which the last faults go on.
const LIMIT_MS: i64 = 30_000;
const LOOK_AGAIN_MS: i64 = 100;

impl World {
    /// The present phase began at `since`.
    pub(crate) fn watch_phases(&mut self, since: i64) {
        match (self.awaited(since).err(), self.phase) {
            (Some((breach, detail)), _) if self.now > since + LIMIT_MS => self.fail(breach, detail),
            (Some(_), _) => self.after(LOOK_AGAIN_MS, move |world| world.watch_phases(since)),
            (None, Phase::Founding) => self.create_topics(|world| {
                world.begin(Phase::Faults);
                world.start_clients();
                world.within(0..=1000, Self::inject_faults);
            }),
            (None, Phase::Faults) => self.begin(Phase::Recovery),
            (None, Phase::Recovery) => self.begin(Phase::Draining),
            (None, Phase::Draining | Phase::Done) => {
                (0..self.plan.topics.len()).for_each(|topic| self.read_back(topic));
                self.uphold(self.ledger.check_whole());
                self.phase = Phase::Done;
            }
        }
    }

    /// What keeps the phase from ending, and the breach that it is if it lasts.
    fn awaited(&mut self, since: i64) -> Verdict {
        let unless = |breach, found: Option<String>| found.map_or(Ok(()), |it| Err((breach, it)));
        match self.phase {
            Phase::Founding => unless(Breach::Stuck, self.absent_node()),
            Phase::Faults => {
                unless(Breach::Stuck, (self.now < since + FAULTS_MS).then(String::new))
            }
            Phase::Recovery => {
                unless(Breach::Stuck, self.unhealthy())?;
                unless(Breach::Hanging, self.open_transaction_from_before(since))?;
                unless(Breach::Stuck, self.starved_client(since))?;
                unless(Breach::Unsettled, self.unsettled())
            }
            Phase::Draining | Phase::Done => {
                unless(Breach::Stuck, self.unhealthy().or_else(|| self.uneven()))?;
                unless(Breach::Hanging, self.open_transaction_from_before(i64::MAX))?;
                unless(Breach::Hanging, self.unstable_replica())?;
                unless(Breach::Unsettled, self.unsettled())
            }
        }
    }

    fn open_transaction_from_before(&self, time: i64) -> Option<String> {
        self.plan.topics.iter().zip(&self.histories).find_map(|(plan, history)| {
            let serial = history.open_transactions().find(|&it| self.ledger.begun_at(it) < time)?;
            Some(format!("transaction {serial} has no marker in {}", plan.name))
        })
    }

    fn unstable_replica(&self) -> Option<String> {
        self.plan.topics.iter().enumerate().find_map(|(topic, plan)| {
            self.state(topic).replicas.iter().find_map(|&node| {
                let replica = self.replica_on(node, topic);
                let (stable, end) = (replica.last_stable_offset(), replica.high_watermark());
                let name = plan.name;
                (stable < end)
                    .then(|| format!("{name} on node {node} is stable to {stable} of {end}"))
            })
        })
    }

    fn replica_on(&self, node: i32, topic: TopicNo) -> &Replica {
        &self.running(node).expect("every node is active").held[&topic].replica
    }

    fn begin(&mut self, phase: Phase) {
        note!(self, "PHASE {phase:?}");
        self.phase = phase;
        let since = self.now;
        // Long enough for the writes that are under way to arrive.
        self.after(2 * LOOK_AGAIN_MS, move |world| world.watch_phases(since));
    }

    fn absent_node(&self) -> Option<String> {
        let is_present = |&id: &i32| {
            self.quorum.image.active_brokers().any(|node| node.id == id)
                && self
                    .running(id)
                    .is_some_and(|process| process.is_serving && !process.is_stopping)
        };
        self.node_ids().find(|id| !is_present(id)).map(|id| format!("node {id} is not active"))
    }

    fn unhealthy(&self) -> Option<String> {
        self.absent_node().or_else(|| {
            self.plan.topics.iter().enumerate().find_map(|(topic, plan)| {
                let state = self.state(topic);
                let is_healthy = state.leader != NO_LEADER
                    && state.isr.len() == state.replicas.len()
                    && !state.has_standbys()
                    && state.reassignment.is_none();
                (!is_healthy).then(|| format!("{}: {}", plan.name, describe(state)))
            })
        })
    }

    /// Every replica must end, and be committed, exactly where the history ends.
    fn uneven(&self) -> Option<String> {
        self.plan.topics.iter().enumerate().find_map(|(topic, plan)| {
            let end = self.histories[topic].end();
            self.state(topic).replicas.iter().find_map(|&node| {
                let replica = self.running(node).and_then(|process| process.held.get(&topic));
                let reached =
                    replica.map(|it| (it.replica.high_watermark(), it.replica.log().end_offset()));
                (reached != Some((end, end))).then(|| {
                    format!(
                        "{} ends at {end}; node {node} is committed to and ends at {reached:?}",
                        plan.name
                    )
                })
            })
        })
    }

    fn read_back(&mut self, topic: TopicNo) {
        for &node in self.state(topic).replicas.clone().iter() {
            let process = self.machines[node as usize - 1].process.as_ref();
            let log = process.expect("every node is active").held[&topic].replica.log();
            let verdict = self.histories[topic].audit(log, 0..log.end_offset());
            self.judge(topic, node, verdict);
            self.read_all_committed(node, topic);
            self.judge(topic, node, self.compare_producers(node, topic));
        }
    }

    /// Whichever replica leads next must fence the same epochs, and expect the same sequences.
    fn compare_producers(&self, node: i32, topic: TopicNo) -> Verdict {
        let [own, leaders] = [node, self.state(topic).leader].map(|node| {
            let producers = self.replica_on(node, topic).active_producers().into_iter();
            producers
                .map(|it| (it.producer_id, it.producer_epoch, it.last_sequence))
                .collect::<Vec<_>>()
        });
        if own == leaders || self.plan.topics[topic].kind.is_trimmed() {
            return Ok(());
        }
        Err((Breach::Diverged, format!("knows the producers {own:?}, and its leader {leaders:?}")))
    }
}
