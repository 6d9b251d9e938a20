//! What an operation asks the broker to do.

use moldau_wire::messages::{
    ConsumerGroupHeartbeatResponse, DeletedGroup, DescribeRebalancesResponse,
    DescribedConsumerGroup, DescribedGroup, GroupOffsets, HeartbeatResponse, JoinGroupResponse,
    LeaveGroupResponse, ListGroupsResponse, OffsetCommitResponse, OffsetDeleteResponse,
    SyncGroupResponse,
};

use crate::Record;

/// Records to append, and replies to send once those and all earlier records are committed.
#[derive(Debug)]
#[must_use = "the shard has already applied these records, and the waiters get no other reply"]
pub struct Effects<W> {
    /// To be appended as one batch.
    ///
    /// What a commit writes fits [`Config::max_batch_bytes`](crate::Config). Other operations may
    /// write more; the log may end after any of their records, so those may be split over several
    /// batches, in order.
    pub records: Vec<Record>,
    /// Often for other waiters than the caller's: one join can complete everybody's.
    pub replies: Vec<(W, Reply)>,
}

impl<W> Default for Effects<W> {
    fn default() -> Self {
        Self { records: Vec::new(), replies: Vec::new() }
    }
}

impl<W> Effects<W> {
    /// The effects of a read.
    pub(crate) fn reply(waiter: W, reply: impl Into<Reply>) -> Self {
        Self { records: Vec::new(), replies: vec![(waiter, reply.into())] }
    }
}

macro_rules! replies {
    ($($variant:ident($response:ty),)*) => {
        /// The answer to one request. A waiter always gets the variant of the operation that it
        /// was passed to, and `try_into` unwraps it.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Reply {
            $($variant($response),)*
        }

        $(
            impl From<$response> for Reply {
                fn from(response: $response) -> Self {
                    Self::$variant(response)
                }
            }

            impl TryFrom<Reply> for $response {
                type Error = Reply;

                fn try_from(reply: Reply) -> Result<Self, Reply> {
                    match reply {
                        Reply::$variant(response) => Ok(response),
                        other => Err(other),
                    }
                }
            }
        )*
    };
}

replies! {
    JoinGroup(JoinGroupResponse),
    SyncGroup(SyncGroupResponse),
    Heartbeat(HeartbeatResponse),
    LeaveGroup(LeaveGroupResponse),
    ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    OffsetCommit(OffsetCommitResponse),
    OffsetFetch(GroupOffsets),
    OffsetDelete(OffsetDeleteResponse),
    DescribeGroup(DescribedGroup),
    DescribeConsumerGroup(DescribedConsumerGroup),
    DescribeRebalances(DescribeRebalancesResponse),
    ListGroups(ListGroupsResponse),
    DeleteGroup(DeletedGroup),
}
