//! DescribeHealth: what is wrong with the cluster, and what is weaker than the defaults.

use std::collections::{BTreeMap, BTreeSet};

use moldau_config::{FlushPolicy, Settings, TopicConfig};
use moldau_metadata::{Endpoint, Image, NO_LEADER, Partition, Status, Topic};
use moldau_wire::messages::{DescribeHealthResponse, NamedAddress, NodeHealth};

use crate::findings::{Findings, partitions_where};
use crate::layout::Layout;
use crate::natural_replication;

pub fn describe_health(
    image: &Image,
    settings: &Settings,
    controller_id: Option<i32>,
    voters: &[i32],
) -> DescribeHealthResponse {
    let mut findings = Findings::default();
    check_nodes(&mut findings, image, controller_id, voters);
    let (layout, natural_factor) = (Layout::new(image, 0), natural_replication::factor(image));
    for topic in image.topics() {
        let config = settings.topic(&topic.configs);
        check_leaders(&mut findings, topic);
        check_in_sync(&mut findings, topic, &config);
        check_placement(&mut findings, topic, &layout, natural_factor);
        check_settings(&mut findings, topic, &config);
    }
    let cluster = image.cluster();
    DescribeHealthResponse {
        error_code: moldau_wire::ErrorCode::NONE,
        cluster_id: cluster.map(|cluster| cluster.id.clone()).unwrap_or_default(),
        feature_level: cluster.map_or(0, |cluster| cluster.feature_level),
        controller_id: controller_id.unwrap_or(-1),
        nodes: describe_nodes(image, voters),
        findings: findings.into_list(),
    }
}

fn describe_nodes(image: &Image, voters: &[i32]) -> Vec<NodeHealth> {
    let mut counts = BTreeMap::<i32, (i32, i32)>::new();
    for state in image.topics().flat_map(|topic| &topic.partitions) {
        for &id in state.replicas.iter() {
            let (replicas, leaders) = counts.entry(id).or_default();
            *replicas += 1;
            *leaders += i32::from(id == state.leader);
        }
    }
    let address = |Endpoint { listener, host, port }| NamedAddress { name: listener, host, port };
    let nodes = image.nodes().map(|node| {
        let (replicas, leaders) = counts.get(&node.id).copied().unwrap_or_default();
        let status = match node.status {
            Status::Active => "active",
            Status::Stopping => "stopping",
            Status::Fenced | Status::Retired => "fenced",
        };
        NodeHealth {
            node_id: node.id,
            rack: node.rack.clone(),
            listeners: node.endpoints.iter().cloned().map(address).collect(),
            is_broker: node.is_broker,
            is_voter: voters.contains(&node.id),
            status: status.into(),
            is_cordoned: node.is_cordoned,
            release: node.release.clone(),
            max_feature_level: node.max_feature_level,
            replicas,
            leaders,
        }
    });
    nodes.collect()
}

fn check_nodes(findings: &mut Findings, image: &Image, controller: Option<i32>, voters: &[i32]) {
    if controller.is_none() {
        let message = format!(
            "the quorum has no leader, so nothing can be changed and the rest of this report may \
             be out of date; start a majority of the voters {voters:?} or, if they are lost, run \
             `moldau cluster recover`"
        );
        findings.fault("no-controller", "", message);
    }
    let ids: BTreeSet<_> =
        image.nodes().map(|node| node.id).chain(voters.iter().copied()).collect();
    for id in ids {
        if image.node(id).is_none_or(|node| node.status == Status::Fenced) {
            let role = if voters.contains(&id) { "voter" } else { "node" };
            let message = format!(
                "{role} {id} is down, cut off or still starting; start it or, if it is gone for \
                 good, run `moldau cluster decommission {id}`"
            );
            findings.fault("fenced", id, message);
        } else if image.node(id).is_some_and(|node| node.should_vote) && !voters.contains(&id) {
            let message =
                format!("node {id} does not vote yet; wait until it has copied the metadata");
            findings.fault("not-voting", id, message);
        }
    }
    if voters.len() == 2 {
        let message = "a quorum of two voters stops when either does; add a third controller";
        findings.weakness("two-voters", "", message.into());
    }
}

fn check_leaders(findings: &mut Findings, topic: &Topic) {
    const UNCLEAN: &str = "accept the loss of records with an unclean election \
                           (unclean.leader.election.enable=true)";
    let is_offline = |state: &Partition| state.leader == NO_LEADER;
    let Some(partitions) = partitions_where(topic, is_offline) else { return };
    let (mut any_of, mut all_of, mut has_lost_all) = (BTreeSet::new(), BTreeSet::new(), false);
    for state in topic.partitions.iter().filter(|state| is_offline(state)) {
        if state.isr.is_empty() && state.eligible.is_empty() {
            all_of.extend(state.suspect.iter().copied());
            has_lost_all |= state.suspect.is_empty();
        } else {
            any_of.extend(state.isr.iter().chain(state.eligible.iter()).copied());
        }
    }
    let mut causes = Vec::new();
    if !any_of.is_empty() {
        causes.push(format!("waiting for one that was last in sync, among brokers {any_of:?}"));
    }
    if !all_of.is_empty() {
        causes.push(format!(
            "waiting to compare the logs of brokers {all_of:?}, which stopped uncleanly or failed"
        ));
    }
    let cure = if causes.is_empty() { "" } else { "start them with working disks, or " };
    if has_lost_all {
        causes.push("every replica that was in sync has been wiped".into());
    }
    let message = format!("no leader for {partitions}: {}; {cure}{UNCLEAN}", causes.join(", and "));
    findings.fault("offline", &topic.name, message);
}

fn check_in_sync(findings: &mut Findings, topic: &Topic, config: &TopicConfig) {
    let is_below_min = |state: &Partition| {
        state.leader != NO_LEADER
            && state.isr.len() < config.effective_min_insync_replicas(state.replication_factor())
    };
    let is_under_replicated = |state: &Partition| {
        state.leader != NO_LEADER
            && !is_below_min(state)
            && state.reassignment.is_none()
            && state.isr.len() < state.replicas.len()
    };
    let missing = |matches: &dyn Fn(&Partition) -> bool| -> BTreeSet<i32> {
        let states = topic.partitions.iter().filter(|state| matches(state));
        states
            .flat_map(|it| it.replicas.iter().filter(|id| !it.isr.contains(id)))
            .copied()
            .collect()
    };
    if let Some(partitions) = partitions_where(topic, is_below_min) {
        let message = format!(
            "fewer replicas than min.insync.replicas are in sync for {partitions}, so acks=all \
             writes are refused; start brokers {:?}, or let them catch up",
            missing(&is_below_min)
        );
        findings.fault("below-min-isr", &topic.name, message);
    }
    if let Some(partitions) = partitions_where(topic, is_under_replicated) {
        let message = format!(
            "replicas of {partitions} are out of sync; start brokers {:?}, or let them catch up",
            missing(&is_under_replicated)
        );
        findings.fault("under-replicated", &topic.name, message);
    }
}

fn check_placement(findings: &mut Findings, topic: &Topic, layout: &Layout, natural: usize) {
    if let Some(partitions) = partitions_where(topic, |state| state.target().len() < natural) {
        let cure = if topic.has_natural_replication {
            "the controller adds more once the brokers are running"
        } else {
            "add replicas with a reassignment"
        };
        let message = format!("there are fewer than {natural} replicas of {partitions}; {cure}");
        findings.weakness("few-replicas", &topic.name, message);
    }
    if let Some(partitions) = partitions_where(topic, |it| layout.breaks_rack_rule(it.target())) {
        let message = format!(
            "two replicas of {partitions} share a rack while another rack has none; run \
             `moldau cluster rebalance`"
        );
        findings.weakness("rack", &topic.name, message);
    }
}

fn check_settings(findings: &mut Findings, topic: &Topic, config: &TopicConfig) {
    let name = &topic.name;
    let is_lax = |state: &Partition| {
        let factor = state.replication_factor();
        factor >= 3 && config.effective_min_insync_replicas(factor) < 2
    };
    if topic.partitions.iter().any(is_lax) {
        let message = format!(
            "`{name}` has min.insync.replicas=1, so a write may be acknowledged with a single \
             copy; set it to 2"
        );
        findings.weakness("low-min-isr", name, message);
    }
    if config.effective_flush_policy() == FlushPolicy::Background {
        let message = format!(
            "`{name}` has flush.policy=background, so an acknowledged write may be lost when one \
             machine loses power; set it to auto"
        );
        findings.weakness("background-flush", name, message);
    }
    if config.unclean_leader_election_enable {
        let message = format!(
            "`{name}` has unclean.leader.election.enable=true, so an election may lose \
             acknowledged records; set it to false"
        );
        findings.weakness("unclean-election", name, message);
    }
}
