//! What the broker does around the controller, without the quorum.

use fastrand::Rng;
use moldau_config::Settings;
use moldau_controller::{self as controller, Controller, Facts, Proposal, TICK_MS};
use moldau_metadata::{Configs, Image, MetadataRecord, Node, Partition};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Uuid};

pub(crate) struct Cluster {
    pub(crate) image: Image,
    pub(crate) settings: Settings,
    /// Every batch that was committed, encoded.
    pub(crate) log: Vec<Vec<u8>>,
    pub(crate) rng: Rng,
    pub(crate) controller: Controller,
    pub(crate) now: i64,
    /// The one node that the quorum knows before it has registered.
    pub(crate) founder: Option<i32>,
}

impl Cluster {
    /// Brokers 1 to `count`.
    pub(crate) fn of(count: i32) -> Self {
        Self::in_racks(&vec![None; count as usize])
    }

    pub(crate) fn in_racks(racks: &[Option<&str>]) -> Self {
        let (image, settings, log) = Default::default();
        let (rng, controller) = (Rng::with_seed(1), Controller::new(0, 1));
        let mut cluster = Self { image, settings, log, rng, controller, now: 0, founder: None };
        for (id, rack) in (1..).zip(racks) {
            cluster.join(RegisterNodeRequest { rack: rack.map(Into::into), ..cluster.run_of(id) });
        }
        cluster
    }

    /// Adds the topic `t`, with one partition on these brokers.
    pub(crate) fn with_topic_on(mut self, replicas: &[i32]) -> Self {
        let assignments = vec![ReplicaAssignment { index: 0, broker_ids: replicas.to_vec() }];
        assert_eq!(
            self.create(&[NewTopic { assignments, ..topic("t", -1, -1) }]),
            [ErrorCode::NONE]
        );
        self
    }

    pub(crate) fn with(mut self, settings: &[(&str, &str)]) -> Self {
        self.settings = Settings::new(&map(settings)).unwrap();
        self
    }

    pub(crate) fn commit<R>(&mut self, Proposal { records, reply }: Proposal<R>) -> R {
        if !records.is_empty() {
            self.log.push(MetadataRecord::encode_batch(&records).into());
        }
        for record in records {
            self.image.replay(record).unwrap();
        }
        reply
    }

    fn decide<R>(&mut self, ask: impl FnOnce(&mut Controller, Facts<'_>) -> Proposal<R>) -> R {
        let facts = Facts { image: &self.image, settings: &self.settings, now: self.now };
        let proposal = ask(&mut self.controller, facts);
        self.commit(proposal)
    }

    pub(crate) fn node(&self, id: i32) -> &Node {
        self.image.node(id).unwrap()
    }

    /// The registration of a new run, after an unclean stop.
    pub(crate) fn run_of(&self, id: i32) -> RegisterNodeRequest {
        RegisterNodeRequest {
            node_id: id,
            incarnation_id: Uuid::from_u128(self.log.len() as u128 + 1),
            directory_id: Uuid::from_u128(id as u128),
            voter_id: Uuid::from_u128(id as u128),
            is_broker: true,
            is_controller: true,
            quorum_address: format!("b{id}:9093"),
            min_feature_level: 1,
            max_feature_level: 1,
            ..Default::default()
        }
    }

    pub(crate) fn register(&mut self, request: &RegisterNodeRequest) -> ErrorCode {
        let is_member = self.founder == Some(request.node_id);
        self.decide(|controller, facts| controller.register(facts, request, is_member, "c"))
            .error_code
    }

    pub(crate) fn join(&mut self, request: RegisterNodeRequest) {
        assert_eq!(self.register(&request), ErrorCode::NONE);
        self.beat(request.node_id, |_| {});
    }

    /// For the first time, or after an unclean stop.
    pub(crate) fn start(&mut self, id: i32) {
        self.join(self.run_of(id));
    }

    pub(crate) fn start_cleanly(&mut self, id: i32) {
        let cleanly_stopped_epoch = self.node(id).epoch;
        self.join(RegisterNodeRequest { cleanly_stopped_epoch, ..self.run_of(id) });
    }

    pub(crate) fn start_wiped(&mut self, id: i32) {
        self.join(RegisterNodeRequest { directory_id: Uuid::from_u128(99), ..self.run_of(id) });
    }

    pub(crate) fn beat(
        &mut self,
        id: i32,
        adjust: impl FnOnce(&mut NodeHeartbeatRequest),
    ) -> ErrorCode {
        let &Node { epoch, revision, .. } = self.node(id);
        let mut request =
            NodeHeartbeatRequest { node_id: id, epoch, revision, ..Default::default() };
        adjust(&mut request);
        self.decide(|controller, facts| controller.heartbeat(facts, &request)).error_code
    }

    pub(crate) fn fence(&mut self, id: i32) {
        let epoch = self.node(id).epoch;
        self.decide(|controller, facts| controller.node_died(facts, id, epoch));
    }

    pub(crate) fn tick(&mut self) {
        self.decide(Controller::tick);
    }

    /// Lets time pass, in which only the `alive` are heard.
    pub(crate) fn wait(&mut self, ms: i64, alive: &[i32]) {
        for _ in 0..ms / TICK_MS {
            self.now += TICK_MS;
            for &id in alive {
                self.controller.note_alive(id, self.node(id).epoch, self.now);
            }
            self.tick();
        }
    }

    pub(crate) fn alter_node(&mut self, node_id: i32, action: i8) -> ErrorCode {
        let request = AlterNodeRequest { node_id, action };
        self.commit(controller::alter_node(&self.image, &request)).error_code
    }

    /// Partition 0 of `t`, as in the methods below.
    pub(crate) fn state(&self) -> &Partition {
        &self.image.topic("t").unwrap().partitions[0]
    }

    pub(crate) fn partition_id(&self) -> PartitionId {
        PartitionId { topic_id: self.image.topic("t").unwrap().id, index: 0 }
    }

    /// As in "1 leads [1, 2] eligible [3] suspect [4]".
    #[track_caller]
    pub(crate) fn expect(&self, expected: &str) {
        let Partition { leader, isr, eligible, suspect, .. } = self.state();
        let mut text = format!("{leader} leads {isr:?}").replace("-1", "nobody");
        for (name, list) in [("eligible", eligible), ("suspect", suspect)] {
            if !list.is_empty() {
                text += &format!(" {name} {list:?}");
            }
        }
        assert_eq!(text, expected);
    }

    /// As the leader asks for it, with a `min.insync.replicas` of 1.
    pub(crate) fn change_isr(&mut self, isr: &[i32], adjust: impl FnOnce(&mut IsrChange)) {
        let &Partition { leader, partition_epoch, .. } = self.state();
        let isr = isr.iter().map(|&id| ReplicaId { node_id: id, epoch: self.node(id).epoch });
        let (partition, isr) = (self.partition_id(), isr.collect());
        let mut change =
            IsrChange { partition, partition_epoch, isr, min_isr: 1, is_synced: false };
        adjust(&mut change);
        let request = ChangeIsrRequest {
            node_id: leader,
            epoch: self.node(leader).epoch,
            changes: vec![change],
        };
        self.commit(controller::change_isr(&self.image, &self.settings, &request));
    }

    pub(crate) fn reassign(&mut self, name: &str, index: i32, to: Option<&[i32]>) -> ErrorCode {
        let partitions = vec![PartitionToReassign { index, replicas: to.map(Into::into) }];
        let topics = vec![TopicToReassign { name: name.into(), partitions }];
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        let proposal = controller::alter_reassignments(&self.image, &self.settings, &request);
        self.commit(proposal).topics[0].partitions[0].error_code
    }

    /// Every replica of every partition comes into sync.
    pub(crate) fn catch_up(&mut self) {
        let image = self.image.clone();
        let replica =
            |&node_id: &i32| ReplicaId { node_id, epoch: image.node(node_id).unwrap().epoch };
        for &Node { id, epoch, .. } in image.active_brokers() {
            let changes = image.topics().flat_map(|topic| {
                let led = topic.indexed_partitions().filter(|(_, state)| state.leader == id);
                led.map(|(index, state)| IsrChange {
                    partition: PartitionId { topic_id: topic.id, index },
                    partition_epoch: state.partition_epoch,
                    isr: state.replicas.iter().map(replica).collect(),
                    min_isr: 1,
                    is_synced: true,
                })
            });
            let request = ChangeIsrRequest { node_id: id, epoch, changes: changes.collect() };
            self.commit(controller::change_isr(&self.image, &self.settings, &request));
        }
    }

    pub(crate) fn send_create(&mut self, request: &CreateTopicsRequest) -> Vec<CreatedTopic> {
        let proposal =
            controller::create_topics(&self.image, &self.settings, &mut self.rng, request);
        self.commit(proposal).topics
    }

    pub(crate) fn create(&mut self, topics: &[NewTopic]) -> Vec<ErrorCode> {
        let request = CreateTopicsRequest { topics: topics.to_vec(), ..Default::default() };
        self.send_create(&request).iter().map(|topic| topic.error_code).collect()
    }

    pub(crate) fn send_grow(&mut self, request: &CreatePartitionsRequest) -> Vec<ErrorCode> {
        let reply = self.commit(controller::create_partitions(&self.image, request));
        reply.results.iter().map(|topic| topic.error_code).collect()
    }

    pub(crate) fn grow(&mut self, topics: &[TopicToGrow]) -> Vec<ErrorCode> {
        let topics = topics.to_vec();
        self.send_grow(&CreatePartitionsRequest { topics, timeout_ms: 1, validate_only: false })
    }

    pub(crate) fn delete(&mut self, targets: &[(Option<&str>, Uuid)]) -> Vec<DeletedTopic> {
        let topics = targets
            .iter()
            .map(|&(name, topic_id)| TopicToDelete { name: name.map(Into::into), topic_id })
            .collect();
        let request = DeleteTopicsRequest { topics, timeout_ms: 1, ..Default::default() };
        self.commit(controller::delete_topics(&self.image, &self.settings, 6, &request)).topics
    }

    pub(crate) fn alter(&mut self, resources: &[ResourceToChange]) -> Vec<ErrorCode> {
        let request =
            IncrementalAlterConfigsRequest { resources: resources.to_vec(), validate_only: false };
        let reply = self.commit(controller::incremental_alter_configs(
            &self.image,
            &self.settings,
            &request,
        ));
        reply.results.iter().map(|resource| resource.error_code).collect()
    }

    pub(crate) fn replicas(&self, topic: &str) -> Vec<Vec<i32>> {
        let partitions = &self.image.topic(topic).unwrap().partitions;
        partitions.iter().map(|partition| partition.replicas.to_vec()).collect()
    }
}

pub(crate) fn map(pairs: &[(&str, &str)]) -> Configs {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

pub(crate) fn topic(name: &str, num_partitions: i32, replication_factor: i16) -> NewTopic {
    NewTopic { name: name.into(), num_partitions, replication_factor, ..Default::default() }
}

pub(crate) fn growth(name: &str, count: i32) -> TopicToGrow {
    TopicToGrow { name: name.into(), count, assignments: None }
}

pub(crate) type Change<'a> = (&'a str, i8, Option<&'a str>);

pub(crate) fn resource(resource_type: i8, name: &str, changes: &[Change<'_>]) -> ResourceToChange {
    let configs = changes.iter().map(|&(name, operation, value)| ConfigChange {
        name: name.into(),
        operation,
        value: value.map(Into::into),
    });
    ResourceToChange { resource_type, resource_name: name.into(), configs: configs.collect() }
}
