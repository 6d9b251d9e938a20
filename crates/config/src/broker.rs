//! The keys of a node, other than the defaults for its topics.

use std::path::PathBuf;

use crate::endpoint::{Address, Endpoint, ProtocolMap, Voter};
use crate::key::{Fallback, declare_keys, key};
use crate::value::{Kind, Value, choice};

const NODE_ID_FALLBACKS: &[Fallback] =
    &[key("broker.id").at_least(0).of::<i32>("Stands in for `node.id`.").times(1)];
const LOG_DIRS_FALLBACKS: &[Fallback] =
    &[key("log.dir").of::<Vec<PathBuf>>("Stands in for `log.dirs`.").times(1)];

declare_keys! {
    /// The settings in force for one node.
    #[derive(Debug, Clone, PartialEq)]
    pub struct BrokerConfig {
        /// This node's number in its cluster. The data directory remembers it.
        node_id: i32 = key("node.id").default("1").at_least(0).or(NODE_ID_FALLBACKS);
        /// The id that a new cluster takes and an existing data directory must have. When not set, a
        /// new cluster picks one at random.
        cluster_id: Option<String> = key("cluster.id")
            .only("at most 64 letters, digits, dots, hyphens and underscores", is_cluster_id);
        /// What this node does: a broker holds partitions and serves clients, and a controller votes
        /// in the metadata quorum.
        process_roles: Vec<Role> = key("process.roles").default("broker,controller");
        /// Where the node accepts connections. An empty host means every interface, and port 0 any
        /// free port. When not set, it is `--host` with the advertised ports, or with 9092 for
        /// clients and 9093 for the quorum.
        listeners: Vec<Endpoint> = key("listeners");
        /// The address that clients are told to use for each listener, where that is not the one it
        /// binds.
        advertised_listeners: Vec<Endpoint> = key("advertised.listeners");
        /// The protocol of each listener that is not named after one.
        listener_security_protocol_map: ProtocolMap = key("listener.security.protocol.map")
            .default("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT");
        /// The listeners for the metadata quorum, which serve no clients. A node without one takes
        /// the quorum's messages on its inter-broker listener.
        controller_listener_names: Vec<String> =
            key("controller.listener.names").default("CONTROLLER");
        /// The listener that followers fetch from. When not set, it is `PLAINTEXT`, or else the first
        /// one for clients.
        inter_broker_listener_name: Option<String> = key("inter.broker.listener.name");
        /// The controllers that found the cluster, once all of them answer that they are blank.
        /// Afterwards it only says where to look for the quorum.
        controller_quorum_voters: Vec<Voter> = key("controller.quorum.voters");
        /// The controllers of a cluster to join. They never found one, unless the list is just this
        /// node's own controller listener.
        controller_quorum_bootstrap_servers: Vec<Address> =
            key("controller.quorum.bootstrap.servers");
        /// The data directory; there can be only one. `--data-dir` overrides it.
        log_dirs: Vec<PathBuf> = key("log.dirs").default("moldau-data").or(LOG_DIRS_FALLBACKS);
        /// The rack or zone of this node, over which a partition's replicas are spread.
        broker_rack: Option<String> = key("broker.rack");
        /// The threads that serve connections.
        num_network_threads: i32 = key("num.network.threads").default_cores().between(1, 1024);

        /// How often a node tells the controller that it is alive.
        broker_heartbeat_interval_ms: i32 =
            key("broker.heartbeat.interval.ms").default("2000").at_least(10);
        /// How long the controller waits for a heartbeat before it fences a node. A process that has
        /// died is noticed at once.
        broker_session_timeout_ms: i32 =
            key("broker.session.timeout.ms").default("9000").at_least(100);
        /// Whether a broker that is told to stop first hands its partitions over.
        controlled_shutdown_enable: bool = key("controlled.shutdown.enable").default("true");
        /// Whether the controller gives partitions back to their preferred leaders.
        auto_leader_rebalance_enable: bool = key("auto.leader.rebalance.enable").default("true");
        /// How often it does so.
        leader_imbalance_check_interval_seconds: i64 =
            key("leader.imbalance.check.interval.seconds").default("300").at_least(1);
        /// How long a follower may be behind before it leaves the in-sync set.
        replica_lag_time_max_ms: i64 = key("replica.lag.time.max.ms").default("30000").at_least(100);
        /// The most bytes of one partition in a reply to a follower, though one batch always goes.
        replica_fetch_max_bytes: i32 = key("replica.fetch.max.bytes").default("1048576").at_least(1);
        /// The most bytes in a reply to a follower.
        replica_fetch_response_max_bytes: i32 =
            key("replica.fetch.response.max.bytes").default("10485760").at_least(1);
        /// No producer gets a lower id. `moldau migrate` raises it above those of the cluster that it copies.
        producer_id_floor: i64 = key("producer.id.floor").default("0").between(0, 1 << 62).dynamic();
        /// The bytes a second that this broker sends to out-of-sync followers of the replicas in
        /// `leader.replication.throttled.replicas`.
        leader_replication_throttled_rate: i64 = key("leader.replication.throttled.rate")
            .default("9223372036854775807").at_least(1).dynamic();
        /// The bytes a second that this broker fetches for those of its replicas that are out of sync
        /// and in `follower.replication.throttled.replicas`.
        follower_replication_throttled_rate: i64 = key("follower.replication.throttled.rate")
            .default("9223372036854775807").at_least(1).dynamic();
        /// Kafka's `org.apache.kafka.common.replica.RackAwareReplicaSelector` sends a consumer with a
        /// `client.rack` to an in-sync replica in its rack. When not set, consumers read from leaders.
        replica_selector_class: Option<String> = key("replica.selector.class")
            .only("org.apache.kafka.common.replica.RackAwareReplicaSelector", is_rack_selector);

        /// The partitions of a topic that is created without a number.
        num_partitions: i32 = key("num.partitions").default("1").at_least(1);
        /// The replicas of a topic that is created without a number. When not set it is the number of
        /// brokers, up to 3.
        default_replication_factor: Option<i32> =
            key("default.replication.factor").default("1").between(1, 32_767);
        /// Whether a client that asks about a missing topic may create it by doing so.
        auto_create_topics_enable: bool = key("auto.create.topics.enable").default("true");
        /// Whether topics may be deleted.
        delete_topic_enable: bool = key("delete.topic.enable").default("true");

        /// The largest request; a connection that sends more is closed.
        socket_request_max_bytes: i32 =
            key("socket.request.max.bytes").default("104857600").at_least(1);
        /// The most record bytes in one fetch reply, though its first batch is always sent whole.
        fetch_max_bytes: i32 = key("fetch.max.bytes").default("57671680").at_least(1024);
        /// The fetch sessions that are remembered; further consumers list all their partitions in
        /// every fetch.
        max_incremental_fetch_session_cache_slots: i32 =
            key("max.incremental.fetch.session.cache.slots").default("1000").at_least(0);
        /// The most partitions on one page of DescribeTopicPartitions.
        max_request_partition_size_limit: i32 =
            key("max.request.partition.size.limit").default("2000").at_least(1);

        /// How often segments are checked against retention.
        log_retention_check_interval_ms: i64 =
            key("log.retention.check.interval.ms").default("300000").at_least(1);
        /// How often each log records how far it is synced, which bounds what is reread after a crash.
        log_flush_offset_checkpoint_interval_ms: i32 =
            key("log.flush.offset.checkpoint.interval.ms").default("60000").at_least(0);
        /// How long compaction rests when no partition is due.
        log_cleaner_backoff_ms: i64 =
            key("log.cleaner.backoff.ms").default("15000").at_least(0).dynamic();
        /// The most memory that compaction uses to remember keys; with less it takes more passes.
        log_cleaner_dedupe_buffer_size: i64 =
            key("log.cleaner.dedupe.buffer.size").default("134217728").at_least(1024).dynamic();
        /// The disk space that is set aside for when the disk fills, at most a sixteenth of it.
        /// Producers are refused once less than as much again is free.
        log_reserve_bytes: i64 = key("log.reserve.bytes").default("67108864").at_least(0).dynamic();
        /// How fast stored batches are read back to check their checksums; 0 for never.
        log_scrub_bytes_per_second: i64 =
            key("log.scrub.bytes.per.second").default("8388608").at_least(0).dynamic();
        /// How long that check rests after it has been through all partitions.
        log_scrub_backoff_ms: i64 =
            key("log.scrub.backoff.ms").default("86400000").at_least(0).dynamic();
        /// How long a partition remembers an idempotent producer that has stopped writing.
        producer_id_expiration_ms: i32 =
            key("producer.id.expiration.ms").default("86400000").at_least(1).dynamic();

        /// The partitions that `__consumer_offsets` is created with.
        offsets_topic_num_partitions: i32 =
            key("offsets.topic.num.partitions").default("50").at_least(1);
        /// The replicas that `__consumer_offsets` is created with. When not set it is the number of
        /// brokers, up to 3.
        offsets_topic_replication_factor: Option<i16> =
            key("offsets.topic.replication.factor").default("1").at_least(1);
        /// The `segment.bytes` that `__consumer_offsets` is created with.
        offsets_topic_segment_bytes: i32 =
            key("offsets.topic.segment.bytes").default("104857600").at_least(1_048_576);
        /// How long committed offsets are kept once nobody in their group uses them.
        offsets_retention_minutes: i32 =
            key("offsets.retention.minutes").default("10080").at_least(1);
        /// How often committed offsets are checked for expiry.
        offsets_retention_check_interval_ms: i64 =
            key("offsets.retention.check.interval.ms").default("600000").at_least(1);
        /// How long a write of either coordinator, such as an offset commit, may wait to become durable before it fails.
        offsets_commit_timeout_ms: i32 =
            key("offsets.commit.timeout.ms").default("5000").at_least(1);
        /// The longest text that a client may store with a committed offset.
        offset_metadata_max_bytes: i32 = key("offset.metadata.max.bytes").default("4096").at_least(0);
        /// How long an empty group waits for more members before it first assigns partitions.
        group_initial_rebalance_delay_ms: i32 =
            key("group.initial.rebalance.delay.ms").default("3000").at_least(0);
        /// The shortest session timeout that a group member may ask for.
        group_min_session_timeout_ms: i32 =
            key("group.min.session.timeout.ms").default("6000").at_least(0);
        /// The longest session timeout that a group member may ask for.
        group_max_session_timeout_ms: i32 =
            key("group.max.session.timeout.ms").default("1800000").at_least(1);
        /// The most members in one classic group.
        group_max_size: i32 = key("group.max.size").default("2147483647").at_least(1);

        /// How long a member with `group.protocol=consumer` may be silent before it is removed.
        group_consumer_session_timeout_ms: i32 =
            key("group.consumer.session.timeout.ms").default("45000").at_least(1);
        /// The shortest session timeout that such a group may be given.
        group_consumer_min_session_timeout_ms: i32 =
            key("group.consumer.min.session.timeout.ms").default("45000").at_least(1);
        /// The longest session timeout that such a group may be given.
        group_consumer_max_session_timeout_ms: i32 =
            key("group.consumer.max.session.timeout.ms").default("60000").at_least(1);
        /// How often members with `group.protocol=consumer` are told to send a heartbeat.
        group_consumer_heartbeat_interval_ms: i32 =
            key("group.consumer.heartbeat.interval.ms").default("5000").at_least(1);
        /// The shortest heartbeat interval that such a group may be given.
        group_consumer_min_heartbeat_interval_ms: i32 =
            key("group.consumer.min.heartbeat.interval.ms").default("5000").at_least(1);
        /// The longest heartbeat interval that such a group may be given.
        group_consumer_max_heartbeat_interval_ms: i32 =
            key("group.consumer.max.heartbeat.interval.ms").default("15000").at_least(1);
        /// The least time between two assignments of a group with `group.protocol=consumer`.
        group_consumer_assignment_interval_ms: i32 =
            key("group.consumer.assignment.interval.ms").default("1000").at_least(0).dynamic();
        /// The shortest assignment interval that such a group may be given.
        group_consumer_min_assignment_interval_ms: i32 =
            key("group.consumer.min.assignment.interval.ms").default("0").at_least(0);
        /// The longest assignment interval that such a group may be given.
        group_consumer_max_assignment_interval_ms: i32 =
            key("group.consumer.max.assignment.interval.ms").default("15000").at_least(0);
        /// The most members in one group with `group.protocol=consumer`.
        group_consumer_max_size: i32 =
            key("group.consumer.max.size").default("2147483647").at_least(1);
        /// The assignors that members may name in `group.remote.assignor`. The first is for groups
        /// that name none.
        group_consumer_assignors: Vec<String> = key("group.consumer.assignors")
            .default("uniform,range").only("uniform, range or both, with a comma between", are_assignors);

        /// The partitions that `__transaction_state` is created with.
        transaction_state_log_num_partitions: i32 =
            key("transaction.state.log.num.partitions").default("50").at_least(1);
        /// The replicas that `__transaction_state` is created with. When not set it is the number of
        /// brokers, up to 3.
        transaction_state_log_replication_factor: Option<i16> =
            key("transaction.state.log.replication.factor").default("1").at_least(1);
        /// The `min.insync.replicas` that `__transaction_state` is created with. When not set it
        /// is as for any topic.
        transaction_state_log_min_isr: Option<i32> =
            key("transaction.state.log.min.isr").default("1").at_least(1);
        /// The `segment.bytes` that `__transaction_state` is created with.
        transaction_state_log_segment_bytes: i32 =
            key("transaction.state.log.segment.bytes").default("104857600").at_least(1_048_576);
        /// The longest `transaction.timeout.ms` that a producer may ask for.
        transaction_max_timeout_ms: i32 =
            key("transaction.max.timeout.ms").default("900000").at_least(1);
        /// How long a transactional id is remembered after its last transaction.
        transactional_id_expiration_ms: i32 =
            key("transactional.id.expiration.ms").default("604800000").at_least(1);
    }
}

impl BrokerConfig {
    /// Whether the listener of this name is meant for controllers and not for clients.
    pub fn is_controller_listener(&self, name: &str) -> bool {
        self.controller_listener_names.iter().any(|other| other.eq_ignore_ascii_case(name))
    }
}

choice! {
    /// A part that a node plays in its cluster.
    pub enum Role {
        Broker = "broker",
        Controller = "controller",
    }
}

impl Value for PathBuf {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "paths";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

fn is_rack_selector(text: &str) -> bool {
    text == "org.apache.kafka.common.replica.RackAwareReplicaSelector"
}

fn are_assignors(text: &str) -> bool {
    text.split(',').all(|name| matches!(name, "uniform" | "range"))
}

fn is_cluster_id(text: &str) -> bool {
    text.len() <= 64
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
