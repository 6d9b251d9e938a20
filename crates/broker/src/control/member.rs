//! A node's life in its cluster: it registers, follows the metadata, sends heartbeats, and hands
//! over before it stops.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use moldau_auth::sasl::ScramCredential;
use moldau_config::Role;
use moldau_controller::{Refusal, offer_initial_user};
use moldau_metadata::{FEATURE_LEVELS, Image, Status};
use moldau_quorum::Quorum;
use moldau_wire::messages::{
    DamagedReplica, NamedAddress, NodeHeartbeatRequest, PartitionId, RegisterNodeRequest,
    RegisterNodeResponse,
};
use moldau_wire::{ErrorCode, Uuid};
use tokio::time::{Instant, sleep, timeout};

use super::{Committed, ask, discovery, isr, office};
use crate::clock::millis;
use crate::disk::outage;
use crate::node::Node;
use crate::partition::new_waiter_id;
use crate::view::View;
use crate::{Event, StartError, api, reconcile};

const REGISTER_PATIENCE: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// A stop goes ahead after this even if nothing has been handed over.
const HAND_OVER_LIMIT: Duration = Duration::from_secs(10);
/// It goes ahead sooner if there is no controller, as when a whole cluster is stopped at once.
const ELECTION_LIMIT: Duration = Duration::from_secs(2);

const DEPOSED_LINGERS: Duration = Duration::from_secs(5);

/// What a node says of itself when it registers.
#[derive(Debug, Clone)]
pub(crate) struct Profile {
    pub(crate) directory_id: Uuid,
    pub(crate) listeners: Vec<NamedAddress>,
    pub(crate) quorum_address: String,
    pub(crate) cleanly_stopped_epoch: i64,
}

/// Runs until the node can be part of its cluster no longer, and returns why.
pub(crate) async fn take_part(node: Arc<Node>, profile: Profile) -> StartError {
    let as_member = async {
        // If its own copy of the metadata is gone, the cluster's may not know all that it holds.
        let had_metadata = !node.control.quorum.is_blank();
        discovery::found_if_first(&node, &profile).await?;
        let address = profile.quorum_address.clone();
        let epoch = register(&node, profile).await?;
        tokio::select! {
            ended = follow_metadata(&node, epoch, had_metadata) => ended,
            ended = send_heartbeats(&node, epoch) => ended,
            never = isr::send_changes(&node, epoch) => match never {},
            never = open_to_clients(&node, &address) => match never {},
        }
    };
    tokio::select! {
        Err(error) = as_member => error,
        Err(error) = discovery::check_cluster(&node) => error,
        stopped = node.control.quorum.stopped() => StartError::Quorum(stopped),
        never = office::attend(&node) => match never {},
    }
}

/// Returns the node's new epoch.
async fn register(node: &Arc<Node>, profile: Profile) -> Result<i64, StartError> {
    let settings = node.view.load().settings.clone();
    let config = settings.broker();
    let request = RegisterNodeRequest {
        node_id: node.id,
        incarnation_id: Uuid::from_random(fastrand::u128(..)),
        directory_id: profile.directory_id,
        voter_id: node.control.quorum.id().directory_id,
        has_metadata: !node.control.quorum.is_blank(),
        cleanly_stopped_epoch: profile.cleanly_stopped_epoch,
        is_broker: config.process_roles.contains(&Role::Broker),
        is_controller: config.process_roles.contains(&Role::Controller),
        rack: config.broker_rack.clone(),
        listeners: profile.listeners,
        quorum_address: profile.quorum_address,
        release: env!("CARGO_PKG_VERSION").to_owned(),
        min_feature_level: *FEATURE_LEVELS.start(),
        max_feature_level: *FEATURE_LEVELS.end(),
        initial_user: offer_initial_user(&settings, ScramCredential::random_salt),
    };
    let (mut reminder, mut taken_since) = (Reminder::default(), None);
    loop {
        let Refusal { code, message } = match ask(node, &request, REGISTER_PATIENCE).await {
            Ok(RegisterNodeResponse { error_code: ErrorCode::NONE, cluster_id, epoch, .. }) => {
                node.note_registration(cluster_id, epoch)?;
                return Ok(epoch);
            }
            Ok(reply) => Refusal::new(reply.error_code, reply.error_message.unwrap_or_default()),
            Err(refusal) => refusal,
        };
        match code {
            ErrorCode::REQUEST_TIMED_OUT => reminder.say(format_args!(
                "waiting for a controller: a majority of the quorum's voters must be running"
            )),
            // If the other is this node's last run, its session is about to end.
            ErrorCode::DUPLICATE_BROKER_REGISTRATION
                if taken_since.get_or_insert_with(Instant::now).elapsed()
                    < millis(config.broker_session_timeout_ms) + REGISTER_PATIENCE =>
            {
                reminder.say(format_args!("{message}"));
                sleep(RETRY_PAUSE).await;
            }
            _ => return Err(StartError::Refused(message)),
        }
    }
}

/// Applies each committed image to this node, skipping those that it is too slow for. What came
/// before its registration is about an earlier run.
async fn follow_metadata(
    node: &Arc<Node>,
    epoch: i64,
    had_metadata: bool,
) -> Result<Infallible, StartError> {
    let mut committed = node.control.committed.clone();
    let (mut is_first, mut is_revisit) = (true, false);
    loop {
        let Committed { index, image } = committed.borrow_and_update().clone();
        if is_about_this_run(&image, node.id, epoch)? {
            let is_retired = image.node(node.id).is_some_and(|own| own.status == Status::Retired);
            let (own, is_first) = (Arc::clone(node), std::mem::take(&mut is_first));
            let applied = tokio::task::spawn_blocking(move || {
                if is_first {
                    reconcile::clear_out_unassigned(&own, &image, had_metadata)?;
                }
                reconcile::reconcile(&own, image, is_revisit);
                Ok::<_, StartError>(())
            });
            applied.await.map_err(std::io::Error::other)??;
            node.control.visible.send_replace(index);
            if is_retired {
                return Err(retire(node).await);
            }
        }
        is_revisit = tokio::select! {
            () = node.disk.revisit.notified() => true,
            changed = committed.changed() => match changed {
                Ok(()) => false,
                Err(_) => return Err(StartError::Quorum(node.control.quorum.stopped().await)),
            },
        };
    }
}

fn is_about_this_run(image: &Image, node_id: i32, epoch: i64) -> Result<bool, StartError> {
    match image.node(node_id).filter(|own| own.epoch >= epoch) {
        Some(own) if own.epoch > epoch => Err(StartError::Superseded(node_id)),
        own => Ok(own.is_some()),
    }
}

/// Stays until the node has no vote, since the change that takes it away may need that vote.
async fn retire(node: &Node) -> StartError {
    let (quorum, deadline) = (&node.control.quorum, Instant::now() + HAND_OVER_LIMIT);
    let votes =
        || quorum.status().members.iter().any(|it| it.is_voter && it.member.id == quorum.id());
    while votes() && Instant::now() < deadline {
        sleep(RETRY_PAUSE).await;
    }
    StartError::Decommissioned(node.id)
}

async fn open_to_clients(node: &Arc<Node>, quorum_address: &str) -> Infallible {
    let mut reminder = Reminder::default();
    while timeout(REGISTER_PATIENCE, until_status(node, |it| it == Status::Active)).await.is_err() {
        let image = node.control.committed().image;
        if image.node(node.id).is_none_or(|own| Some(&own.epoch) < node.epoch.get()) {
            reminder.say(format_args!(
                "registered, but the controller has not reached this node at {quorum_address}; \
                 check --host, the listeners and any firewall"
            ));
        }
    }
    // Readers must not see the high watermark lower than it was before a crash.
    let (view, waiter) = (node.view.load_full(), new_waiter_id());
    for partition in view.partitions() {
        _ = partition.settled(waiter).await;
    }
    node.is_serving.send_replace(true);
    _ = node.events.send(Event::Ready);
    if view.image.nodes().count() > 1 && !node.inter_broker_listener.is_empty() {
        api::stock_producer_ids(node).await;
    }
    drop(view);
    if node.control.peers.listed_voters.is_empty() && node.bootstrap_controllers.is_empty() {
        _ = node.control.views().wait_for(|_| node.view.load().image.nodes().count() > 1).await;
        tracing::warn!(
            "this node's settings name no other, so with an empty disk it would found a second \
             cluster; add the other controllers to its controller.quorum.bootstrap.servers"
        );
    }
    std::future::pending().await
}

async fn until_status(node: &Node, is_reached: impl Fn(Status) -> bool) {
    let has_it =
        |_: &u64| node.view.load().image.node(node.id).is_some_and(|own| is_reached(own.status));
    _ = node.control.views().wait_for(has_it).await;
}

/// Sends one at each interval, and at once when it has something new to say or a new listener.
async fn send_heartbeats(node: &Arc<Node>, epoch: i64) -> Result<Infallible, StartError> {
    let control = &node.control;
    let interval = millis(node.view.load().settings.broker().broker_heartbeat_interval_ms);
    let (mut views, mut is_stopping) = (control.views(), control.is_stopping.subscribe());
    let (mut last, mut due, began) = (None, Instant::now(), Instant::now());
    loop {
        let leadership = control.quorum.leadership();
        let heartbeat = heartbeat(node, &node.view.load(), epoch);
        let told = Some((leadership, heartbeat.clone()));
        if told != last || Instant::now() >= due {
            (last, due) = (told, Instant::now() + interval);
            let reply = ask(node, &heartbeat, interval.max(REGISTER_PATIENCE)).await;
            match reply.map(|reply| reply.error_code) {
                // A controller that has only just been deposed has not heard of this run.
                _ if heartbeat.revision == -1 && began.elapsed() < DEPOSED_LINGERS => {}
                Ok(ErrorCode::STALE_BROKER_EPOCH) => return Err(StartError::Superseded(node.id)),
                Ok(ErrorCode::BROKER_ID_NOT_REGISTERED) => return Err(retire(node).await),
                _ => {}
            }
        }
        tokio::select! {
            () = tokio::time::sleep_until(due) => {}
            _ = views.changed() => {}
            _ = is_stopping.changed() => {}
            _ = control.quorum.leader_change(leadership) => {}
        }
    }
}

fn heartbeat(node: &Node, view: &View, epoch: i64) -> NodeHeartbeatRequest {
    let mut request = NodeHeartbeatRequest {
        node_id: node.id,
        epoch,
        revision: view.image.node(node.id).map_or(-1, |own| own.revision),
        is_stopping: *node.control.is_stopping.borrow(),
        ..Default::default()
    };
    for topic in view.topics() {
        for (index, state, partition) in topic.held() {
            let id = PartitionId { topic_id: topic.metadata.id, index };
            // A heartbeat waits for no partition: the next one tells what this one has missed.
            match partition.peek(|replica| (replica.position_for_election(), replica.is_full())) {
                Some(Ok((position, is_full))) => {
                    request.positions.extend(position);
                    if is_full && state.isr.len() > 1 && state.isr.contains(&node.id) {
                        request.full.push(id);
                    }
                }
                Some(Err(_)) => {
                    request.failed.extend(state.counts_on(node.id).then_some(id));
                    if outage::awaits_release(node, partition, state) {
                        let leader_epoch = state.leader_epoch;
                        request.damaged.push(DamagedReplica { partition: id, leader_epoch });
                    }
                }
                None => {}
            }
        }
    }
    request
}

/// Gives this node's partitions, and then the lead of the quorum, to others.
pub(crate) async fn hand_over(node: &Node) {
    let (control, view) = (&node.control, node.view.load_full());
    let is_alone = view.image.nodes().all(|other| other.id == node.id || !other.is_running());
    if view.settings.broker().controlled_shutdown_enable && !is_alone {
        control.is_stopping.send_replace(true);
        let no_controller = async {
            let mut seen = control.quorum.leadership();
            while let Ok(next) = match seen.leader {
                Some(_) => Ok(control.quorum.leader_change(seen).await),
                None => timeout(ELECTION_LIMIT, control.quorum.leader_change(seen)).await,
            } {
                seen = next;
            }
        };
        let is_done = tokio::select! {
            () = until_status(node, |status| status != Status::Active) => true,
            () = no_controller => false,
            () = sleep(HAND_OVER_LIMIT) => false,
        };
        if !is_done {
            tracing::warn!("stopping without handing partitions over, as no controller answers");
        }
    }
    control.quorum.hand_over().await;
}

/// Says what a start is waiting for: not at once, since it usually passes, and then now and again.
#[derive(Default)]
pub(super) struct Reminder(Option<Instant>);

impl Reminder {
    pub(super) fn say(&mut self, message: fmt::Arguments<'_>) {
        let now = Instant::now();
        if *self.0.get_or_insert(now + Duration::from_secs(1)) <= now {
            tracing::info!("{message}");
            self.0 = Some(now + Duration::from_secs(10));
        }
    }
}
