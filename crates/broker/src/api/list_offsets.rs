//! ListOffsets: the start or end of a log, or the first record at or after a time.

use std::time::Duration;

use foldhash::HashMap;
use moldau_auth::acl::Operation;
use moldau_log::{LogError, TimedOffset};
use moldau_replica::Replica;
use moldau_wire::ErrorCode;
use moldau_wire::batch::NO_TIMESTAMP;
use moldau_wire::messages::{
    ListOffsetsPartition as Ask, ListOffsetsRequest, ListOffsetsResponse, ListOffsetsTopic,
    ListedOffset, ListedOffsetsTopic,
};
use tokio::time::timeout;

use super::{Context, Handler, READ_COMMITTED};

const FIRST_TO_KNOW_NOT_AVAILABLE: i16 = 5;
/// After this, the answer is for what is committed.
const MAX_SYNC_WAIT: Duration = Duration::from_secs(5);

impl Handler for ListOffsetsRequest {
    async fn handle(mut self, cx: &mut Context) -> ListOffsetsResponse {
        let denied = self
            .topics
            .extract_if(.., |topic| cx.require_on_topic(Operation::Describe, &topic.name).is_err());
        let mut response =
            ListOffsetsResponse { topics: denied.map(deny).collect(), ..Default::default() };
        let mut mentions = HashMap::<_, u32>::default();
        for topic in &self.topics {
            for ask in &topic.partitions {
                *mentions.entry((&topic.name, ask.index)).or_default() += 1;
            }
        }
        _ = timeout(MAX_SYNC_WAIT, syncs_under_way(cx, &self)).await;
        for topic in &self.topics {
            let mut partitions = Vec::new();
            for ask in &topic.partitions {
                let found = match mentions.remove(&(&topic.name, ask.index)) {
                    Some(1) => {
                        find(cx, &topic.name, ask, self.isolation_level == READ_COMMITTED).await
                    }
                    Some(_) => Err(ErrorCode::INVALID_REQUEST),
                    None => continue,
                };
                let none = ListedOffset { index: ask.index, ..Default::default() };
                partitions.push(match found {
                    Ok(Some(TimedOffset { offset, timestamp, leader_epoch })) => {
                        ListedOffset { offset, timestamp, leader_epoch, ..none }
                    }
                    Ok(None) => none,
                    Err(ErrorCode::OFFSET_NOT_AVAILABLE)
                        if cx.version < FIRST_TO_KNOW_NOT_AVAILABLE =>
                    {
                        ListedOffset { error_code: ErrorCode::LEADER_NOT_AVAILABLE, ..none }
                    }
                    Err(error_code) => ListedOffset { error_code, ..none },
                });
            }
            if !partitions.is_empty() {
                response.topics.push(ListedOffsetsTopic { name: topic.name.clone(), partitions });
            }
        }
        response
    }
}

fn deny(ListOffsetsTopic { name, partitions }: ListOffsetsTopic) -> ListedOffsetsTopic {
    let error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    let deny = |ask: &Ask| ListedOffset { index: ask.index, error_code, ..Default::default() };
    ListedOffsetsTopic { name, partitions: partitions.iter().map(deny).collect() }
}

/// An `acks=1` reply does not wait for its sync, and a client that asks for the end of the log right
/// after one expects its own records to count.
async fn syncs_under_way(cx: &Context, request: &ListOffsetsRequest) {
    let view = cx.node.view.load_full();
    let mut ends = Vec::new();
    for topic in &request.topics {
        let asks = topic.partitions.iter().filter(|ask| ask.timestamp != Ask::EARLIEST);
        for partition in asks.filter_map(|ask| view.partition(&topic.name, ask.index).ok()) {
            ends.extend(partition.end_being_synced().map(|end| (partition, end)));
        }
    }
    for (partition, end) in ends {
        _ = partition.committed(end, cx.waiter).await;
    }
}

async fn find(
    cx: &Context,
    topic: &str,
    ask: &Ask,
    reads_committed: bool,
) -> Result<Option<TimedOffset>, ErrorCode> {
    let partition = cx.node.view.load().partition(topic, ask.index)?.clone();
    if cx.version < first_version_with(ask.timestamp) {
        return Err(ErrorCode::UNSUPPORTED_VERSION);
    }
    let epoch = ask.current_leader_epoch;
    loop {
        let (latest_offset, mut mark) =
            partition.read(epoch, |it| (it.latest_offset(), it.mark(0)))?;
        let search = match ask.timestamp {
            Ask::LATEST => {
                return partition.read(epoch, |it| latest(it, reads_committed))?.map(Some);
            }
            Ask::EARLIEST | Ask::EARLIEST_LOCAL => {
                return partition.read(epoch, earliest).map(Some);
            }
            // Nothing is in remote storage.
            Ask::LATEST_TIERED | Ask::EARLIEST_PENDING_UPLOAD => partition.read(epoch, |_| None)?,
            Ask::MAX_TIMESTAMP => partition.read(epoch, Replica::search_max_timestamp)?,
            timestamp => Some(partition.read(epoch, |replica| replica.search_time(timestamp))?),
        };
        let Some(search) = search else { return Ok(None) };
        match cx.node.pools.cold_reads.run(|| search.run()).await {
            // Retention or compaction replaced a segment under the search.
            Err(LogError::Removed) => {}
            Err(error) => return Err(partition.report(&error)),
            // A match may lie between a new leader's high watermark and its predecessor's.
            Ok(None) => return latest_offset.map(|_| None),
            Ok(Some(found)) => {
                mark.offset = found.offset + 1;
                let committed = partition.committed(mark, cx.waiter);
                let in_time = timeout(MAX_SYNC_WAIT, committed).await.ok().transpose()?;
                let stable = partition.read(epoch, Replica::last_stable_offset)?;
                return Ok(in_time
                    .map(|()| found)
                    .filter(|it| !reads_committed || it.offset < stable));
            }
        }
    }
}

fn first_version_with(timestamp: i64) -> i16 {
    match timestamp {
        Ask::EARLIEST.. => 1,
        Ask::MAX_TIMESTAMP => 7,
        Ask::EARLIEST_LOCAL => 8,
        Ask::LATEST_TIERED => 9,
        Ask::EARLIEST_PENDING_UPLOAD => 11,
        _ => i16::MAX,
    }
}

fn latest(replica: &Replica, reads_committed: bool) -> Result<TimedOffset, ErrorCode> {
    let (committed, leader_epoch) = (replica.latest_offset()?, replica.leader_epoch());
    let offset = if reads_committed { replica.last_stable_offset() } else { committed };
    Ok(TimedOffset { offset, timestamp: NO_TIMESTAMP, leader_epoch })
}

fn earliest(replica: &Replica) -> TimedOffset {
    let offset = replica.log().start_offset();
    let leader_epoch = replica.log().epochs().at(offset).unwrap_or(-1);
    TimedOffset { offset, timestamp: NO_TIMESTAMP, leader_epoch }
}
