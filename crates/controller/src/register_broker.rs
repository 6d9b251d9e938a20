//! A broker joining the cluster, or returning to it.

use moldau_metadata::{Broker, Endpoint, Image, MetadataRecord, Partition};
use moldau_wire::Uuid;

use crate::refusal::refuse;
use crate::{Proposal, Refusal};

/// What a broker says about itself when it starts.
#[derive(Clone, Debug)]
pub struct Registration {
    pub id: i32,
    pub directory_id: Uuid,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
}

/// Registers the broker as unfenced, and replies with its new epoch.
///
/// A data directory is locked by the process that uses it, so a broker that comes from the same
/// directory proves its earlier run dead, and supersedes it at once.
pub fn register_broker(
    image: &Image,
    registration: Registration,
) -> Result<Proposal<i64>, Refusal> {
    let Registration { id, directory_id, rack, endpoints } = registration;
    let epoch = match image.broker(id) {
        None => 1,
        Some(earlier) if earlier.directory_id == directory_id => earlier.epoch + 1,
        Some(earlier) => refuse!(
            DUPLICATE_BROKER_REGISTRATION,
            "broker {id} is registered with the data directory {}, and this one is {directory_id}; \
             start it from that directory, or choose another node.id",
            earlier.directory_id
        ),
    };
    let broker = Broker { id, epoch, directory_id, rack, endpoints, fenced: false };
    let mut records = vec![MetadataRecord::Broker(broker)];
    records.extend(new_leader_epochs(image, id));
    Ok(Proposal { records, reply: epoch })
}

/// A restart can lose the unsynced end of a log, whose offsets are then used again. Under a new
/// leader epoch, a consumer that read the lost records can tell.
fn new_leader_epochs(image: &Image, leader: i32) -> impl Iterator<Item = MetadataRecord> {
    image.topics().flat_map(move |topic| {
        let led = topic.indexed_partitions().filter(move |(_, state)| state.leader == leader);
        led.map(|(index, state)| MetadataRecord::Partition {
            topic_id: topic.id,
            index,
            state: Partition {
                leader_epoch: state.leader_epoch + 1,
                partition_epoch: state.partition_epoch + 1,
                ..state.clone()
            },
        })
    })
}
