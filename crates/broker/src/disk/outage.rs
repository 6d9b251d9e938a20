//! Bringing back a partition that is offline: by opening it again, after a repair if need be, or by
//! setting it aside and copying it from its leader.
//!
//! One whose sync has failed is not brought back: only a reboot shows what its files hold.

use std::path::PathBuf;
use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_log::{LogError, Scrub};
use moldau_metadata::Partition as State;
use moldau_replica::{Identity, may_refill};
use moldau_wire::messages::PartitionId;

use crate::clock::now_ms;
use crate::node::Node;
use crate::partition::Partition;
use crate::view::View;

const REOPEN_PAUSE_MS: i64 = 1000;

/// Of a partition whose files nothing uses.
#[derive(Debug, Clone)]
pub(crate) struct Outage {
    /// See [`may_refill`].
    last_epoch: i32,
    cause: Cause,
}

#[derive(Debug, Clone)]
enum Cause {
    Damaged {
        /// The next run will know of it too.
        is_marked: bool,
        /// The log has said that a second copy would not fit.
        lacks_room: bool,
    },
    Unopened {
        at: i64,
        /// Logged only when it changes.
        message: String,
        is_shortage: bool,
    },
}

/// A damaged copy that is kept until its replacement is whole.
pub(super) struct Refill {
    id: PartitionId,
    name: String,
    aside: PathBuf,
    /// While it leads without a break, it is known to hold all that is committed.
    leader: i32,
    leader_epoch: i32,
    /// A leader that was elected uncleanly may lack records that the copy has.
    may_be_unclean: bool,
}

enum Remedy {
    Reopen,
    Refill,
}

pub(crate) fn is_damaged(partition: &Partition) -> bool {
    matches!(*partition.outage.lock(), Some(Outage { cause: Cause::Damaged { .. }, .. }))
}

/// Whether the next run would find it offline by itself, so that this one may stop cleanly.
pub(crate) fn is_on_record(partition: &Partition) -> bool {
    let outage = partition.outage.lock();
    matches!(*outage, Some(Outage { cause: Cause::Damaged { is_marked: true, .. }, .. }))
}

/// Whether the controller must be asked to let the replica go, before it can be refilled.
pub(crate) fn awaits_release(node: &Node, partition: &Partition, state: &State) -> bool {
    partition.outage.lock().as_ref().is_some_and(|outage| {
        matches!(outage.cause, Cause::Damaged { .. })
            && state.replicas.len() > 1
            && !may_refill(state, node.id, outage.last_epoch)
    })
}

/// Takes a partition offline for what a scrub has found. Waits for the disk.
pub(super) fn condemn(node: &Node, partition: &Arc<Partition>, scrub: &Scrub, error: &LogError) {
    let condemned = partition.change(now_ms(), |replica| {
        replica.condemn(scrub).map(|last_checkpoint| (last_checkpoint, replica.leader_epoch()))
    });
    let Ok(Ok((last_checkpoint, last_epoch))) = condemned else { return };
    node.disk.revisit.notify_one();
    // Without it, a repair works the end of the log out from the files.
    _ = last_checkpoint.map(|job| job.run());
    // Under the lock, so that the directory cannot be another topic's by now.
    let Ok(mut replica) = partition.lock() else { return };
    if replica.abandon() {
        let cause = note_damage(node, replica.log().name(), replica.state(), error);
        *partition.outage.lock() = Some(Outage { last_epoch, cause });
        node.disk.revisit.notify_one();
    }
}

/// For a partition that could not be opened, perhaps not for the first time.
pub(crate) fn after_failed_open(
    node: &Node,
    name: &str,
    state: &State,
    error: &LogError,
    earlier: Option<Outage>,
) -> Outage {
    let (last_epoch, earlier) = earlier.map_or((-1, None), |it| (it.last_epoch, Some(it.cause)));
    if matches!(error, LogError::Damaged { .. }) {
        return Outage { last_epoch, cause: note_damage(node, name, state, error) };
    }
    let message = error.to_string();
    if !matches!(earlier, Some(Cause::Unopened { message: logged, .. }) if logged == message) {
        tracing::error!("partition {name} is offline: {message}");
    }
    // A sync that is tried again may succeed without having written anything.
    let at = if matches!(error, LogError::Failed { .. }) { i64::MAX } else { now_ms() };
    Outage { last_epoch, cause: Cause::Unopened { at, message, is_shortage: error.is_shortage() } }
}

fn note_damage(node: &Node, name: &str, state: &State, error: &LogError) -> Cause {
    let repair = format!("`moldau log repair {}`", node.storage.root().join(name).display());
    let cure = match state.replicas.len() {
        1 => format!("it has no other replica, so run {repair}"),
        _ => format!("it will be copied anew from its leader; if it gets none, run {repair}"),
    };
    tracing::error!("partition {name} is offline: {error}; {cure}");
    let LogError::Damaged { path, .. } = error else {
        return Cause::Damaged { is_marked: false, lacks_room: false };
    };
    let marked = node.storage.mark_damaged(name, path);
    if let Err(error) = &marked {
        tracing::warn!("partition {name} can be repaired only while the node is stopped: {error}");
    }
    Cause::Damaged { is_marked: marked.is_ok(), lacks_room: false }
}

fn remedy(node: &Node, name: &str, partition: &Partition, state: &State) -> Option<Remedy> {
    let Outage { last_epoch, cause } = partition.outage.lock().clone()?;
    match cause {
        Cause::Unopened { at, is_shortage, .. } => {
            let is_due = at < i64::MAX && now_ms().abs_diff(at) >= REOPEN_PAUSE_MS as u64;
            // Whoever has moved the directory away to mend it does not want an empty log.
            let is_there = || is_shortage || node.storage.root().join(name).exists();
            (is_due && is_there()).then_some(Remedy::Reopen)
        }
        Cause::Damaged { .. } if may_refill(state, node.id, last_epoch) => {
            has_room_to_refill(node, name, partition).then_some(Remedy::Refill)
        }
        Cause::Damaged { is_marked, .. } => {
            (is_marked && node.storage.was_repaired(name)).then_some(Remedy::Reopen)
        }
    }
}

/// A copy that fills the disk would stop the node's other partitions too.
fn has_room_to_refill(node: &Node, name: &str, partition: &Partition) -> bool {
    let directory = node.storage.root().join(name);
    let files = std::fs::read_dir(&directory).into_iter().flatten();
    let bytes: u64 = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
    let fits = bytes <= node.storage.space().headroom();
    if let Some(Outage { cause: Cause::Damaged { lacks_room, .. }, .. }) =
        &mut *partition.outage.lock()
        && !fits
        && !std::mem::replace(lacks_room, true)
    {
        tracing::error!(
            "partition {name} stays offline, because the disk has no room for a second copy of its \
             {bytes} bytes; make room, or remove {}, all of which its leader has",
            directory.display()
        );
    }
    fits
}

/// Does what must come before an offline partition is opened anew. Returns whether it is time.
pub(crate) fn prepare_reopening(
    node: &Node,
    identity: Identity<'_>,
    partition: &Partition,
    state: &State,
    config: &TopicConfig,
) -> bool {
    if partition.outage.lock().is_none() {
        return false;
    }
    let name = identity.directory_name();
    match remedy(node, &name, partition, state) {
        None => false,
        Some(Remedy::Reopen) => true,
        Some(Remedy::Refill) => match node.storage.set_aside(&name) {
            Ok(aside) => {
                tracing::warn!(
                    "copying partition {name} anew from broker {}; meanwhile the damaged copy is \
                     in {}",
                    state.leader,
                    aside.display()
                );
                let id = PartitionId { topic_id: identity.topic_id, index: identity.index };
                node.disk.refills.lock().push(Refill {
                    id,
                    name,
                    aside,
                    leader: state.leader,
                    leader_epoch: state.leader_epoch,
                    may_be_unclean: config.unclean_leader_election_enable,
                });
                true
            }
            // Somebody has removed it.
            Err(_) if node.storage.root().join(&name).try_exists().is_ok_and(|is| !is) => true,
            Err(error) => {
                tracing::error!("cannot copy partition {name} anew: {error}");
                false
            }
        },
    }
}

/// For housekeeping, while some partition is offline.
pub(crate) fn tend(node: &Node, view: &View) {
    for topic in view.topics() {
        for (index, state, partition) in topic.held() {
            if partition.inspect(|_| ()).is_ok() {
                continue;
            }
            if let Ok(mut replica) = partition.lock()
                && replica.is_interrupted()
                && replica.abandon()
            {
                let cause = Cause::Unopened { at: 0, message: String::new(), is_shortage: true };
                *partition.outage.lock() =
                    Some(Outage { last_epoch: replica.leader_epoch(), cause });
            }
            let name = format!("{}-{index}", topic.metadata.name);
            if remedy(node, &name, partition, state).is_some() {
                node.disk.revisit.notify_one();
            }
        }
    }
}

/// Removes the damaged copies of the partitions that are in sync again.
pub(crate) fn finish_refills(node: &Node, view: &View) {
    node.disk.refills.lock().retain(|refill| {
        let Refill { id, name, aside, leader, leader_epoch, may_be_unclean } = refill;
        let topic = view.image.topic_by_id(id.topic_id);
        let state = topic.and_then(|topic| topic.partition(id.index));
        let is_spare = match state {
            // The view may be from before the refill began.
            Some(state) if state.leader_epoch < *leader_epoch => return true,
            Some(state) if state.isr.contains(&node.id) => {
                tracing::info!("partition {name} has been copied anew, and is in sync");
                // A late release of this replica raises the epoch once. A break takes two.
                state.leader == *leader && state.leader_epoch <= leader_epoch + 1 && !may_be_unclean
            }
            Some(state) if state.replicas.contains(&node.id) => return true,
            _ => true,
        };
        if !is_spare || node.storage.discard_stray(aside).is_err() {
            let aside = aside.display();
            tracing::warn!("the damaged copy of partition {name} stays in {aside}; remove it");
        }
        false
    });
}
