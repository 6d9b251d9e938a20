//! A node's life in its cluster: it registers, sends heartbeats, and hands over before it stops.

use moldau_metadata::{FEATURE_LEVELS, Image, Status};
use moldau_wire::messages::{NodeHeartbeatRequest, RegisterNodeRequest};
use moldau_wire::{ErrorCode, Uuid};

use super::Pid;
use crate::Bug;
use crate::network::QUORUM;
use crate::world::{World, note};

const REGISTER_AGAIN_MS: i64 = 400;
const HAND_OVER_LIMIT_MS: i64 = 2000;

impl World {
    pub(super) fn register(&mut self, pid: Pid) {
        if self.process(pid).epoch.is_some() {
            return;
        }
        let machine = self.machine(pid.node);
        let request = RegisterNodeRequest {
            node_id: pid.node,
            incarnation_id: Uuid::from_u128(pid.run.into()),
            directory_id: machine.directory_id,
            voter_id: machine.directory_id,
            cleanly_stopped_epoch: machine.cleanly_stopped_epoch,
            is_broker: true,
            quorum_address: format!("node{}:9093", pid.node),
            min_feature_level: *FEATURE_LEVELS.start(),
            max_feature_level: *FEATURE_LEVELS.end(),
            ..RegisterNodeRequest::default()
        };
        self.ask_controller(pid.node, move |world| {
            world.decide(
                move |controller, facts| controller.register(facts, &request, true, "simulated"),
                move |world, reply| {
                    if reply.error_code == ErrorCode::NONE {
                        world.reply(QUORUM, pid, move |world| world.registered(pid, reply.epoch));
                    }
                },
            );
        });
        self.in_process(pid, REGISTER_AGAIN_MS, move |world| world.register(pid));
    }

    fn registered(&mut self, pid: Pid, epoch: i64) {
        if self.process(pid).epoch.is_none() {
            self.process(pid).epoch = Some(epoch);
            self.beat_regularly(pid);
        }
    }

    fn beat_regularly(&mut self, pid: Pid) {
        self.restore_what_is_awaited(pid);
        self.process(pid).last_heartbeat = None;
        self.beat_if_news(pid);
        // The quorum sends again what a node has missed.
        self.publish(pid.node);
        self.in_process(pid, self.plan.session_ms / 4, move |world| world.beat_regularly(pid));
    }

    pub(super) fn beat_if_news(&mut self, pid: Pid) {
        let tells_positions = !self.has_bug(Bug::SilentSuspect);
        let process = self.process(pid);
        let Some(epoch) = process.epoch else { return };
        let positions = process.held.values().filter_map(|it| it.replica.position_for_election());
        let mut request = NodeHeartbeatRequest {
            node_id: pid.node,
            epoch,
            revision: process.image.node(pid.node).map_or(-1, |own| own.revision),
            is_stopping: process.is_stopping,
            positions: positions.filter(|_| tells_positions).collect(),
            ..NodeHeartbeatRequest::default()
        };
        self.tell_of_outages(pid, &mut request);
        if self.process(pid).last_heartbeat.replace(request.clone()).as_ref() != Some(&request) {
            self.ask_controller(pid.node, move |world| {
                world.quorum.note_alive(pid.node, epoch, world.now);
                world.decide(
                    move |controller, facts| controller.heartbeat(facts, &request),
                    |_, _| {},
                );
            });
        }
    }

    /// What came before its registration is about an earlier run.
    pub(crate) fn apply_image(&mut self, pid: Pid, index: u64, image: Image) {
        let process = self.process(pid);
        let (Some(epoch), Some(own)) = (process.epoch, image.node(pid.node)) else { return };
        if index <= process.index || own.epoch < epoch {
            return;
        }
        if own.epoch > epoch {
            note!(self, "node {} is superseded by a late registration", pid.node);
            return self.stop_now(pid);
        }
        let status = own.status;
        self.reconcile(pid, index, image);
        self.beat_if_news(pid);
        let process = self.process(pid);
        process.is_serving |= status == Status::Active;
        if process.is_stopping && status != Status::Active {
            let drain_ms = self.rng.i64(0..100);
            self.in_process(pid, drain_ms, move |world| world.stop_now(pid));
        }
    }

    pub(crate) fn hand_over(&mut self, pid: Pid) {
        if !self.process(pid).is_serving {
            return self.stop_now(pid);
        }
        self.process(pid).is_stopping = true;
        self.beat_if_news(pid);
        self.in_process(pid, HAND_OVER_LIMIT_MS, move |world| world.stop_now(pid));
    }

    fn stop_now(&mut self, pid: Pid) {
        note!(self, "node {} stops cleanly", pid.node);
        let process = self.process(pid);
        for replica in process.held.values_mut().map(|held| &mut held.replica) {
            if replica.log().has_changed_since_checkpoint()
                && let Some(job) = replica.begin_checkpoint().expect("the log is open")
            {
                replica.finish_checkpoint(job.run()).expect("the disk works");
            }
        }
        if let Some(epoch) = process.epoch {
            self.machine(pid.node).cleanly_stopped_epoch = epoch;
        }
        self.kill(pid.node);
    }
}
