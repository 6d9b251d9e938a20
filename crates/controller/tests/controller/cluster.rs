//! What the broker does around the controller, without the quorum.

use fastrand::Rng;
use moldau_config::Settings;
use moldau_controller::{self as controller, Proposal, Registration};
use moldau_metadata::{Broker, Configs, Endpoint, Image, MetadataRecord};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Uuid};

pub(crate) struct Cluster {
    pub(crate) image: Image,
    pub(crate) settings: Settings,
    /// Every batch that was committed, encoded.
    pub(crate) log: Vec<Vec<u8>>,
    pub(crate) rng: Rng,
}

impl Cluster {
    /// Brokers 1 to `count`.
    pub(crate) fn of(count: i32) -> Self {
        let (image, settings) = Default::default();
        let mut cluster = Self { image, settings, log: Vec::new(), rng: Rng::with_seed(1) };
        for id in 1..=count {
            cluster.start(id);
        }
        cluster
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

    pub(crate) fn start(&mut self, id: i32) -> i64 {
        self.commit(controller::register_broker(&self.image, registration(id)).unwrap())
    }

    pub(crate) fn fence(&mut self, id: i32) {
        let broker = Broker { fenced: true, ..self.image.broker(id).unwrap().clone() };
        self.commit(Proposal { records: vec![MetadataRecord::Broker(broker)], reply: () });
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
        let reply = self.commit(controller::incremental_alter_configs(&self.image, &request));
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

pub(crate) fn registration(id: i32) -> Registration {
    let endpoint = Endpoint { listener: "PLAINTEXT".into(), host: format!("b{id}"), port: 9092 };
    let directory_id = Uuid::from_u128(id as u128);
    Registration { id, directory_id, rack: None, endpoints: vec![endpoint] }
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
