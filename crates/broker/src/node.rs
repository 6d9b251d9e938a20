use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwap;
use moldau_log::Storage;

use crate::api::FetchSessions;
use crate::control::Control;
use crate::coordinator::Coordinator;
use crate::pool::Pools;
use crate::view::View;
use crate::worker::Alarm;

/// What all the broker's threads share.
pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) cluster_id: String,
    pub(crate) view: ArcSwap<View>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) pools: Pools,
    pub(crate) control: Control,
    pub(crate) groups: Coordinator,
    pub(crate) fetch_sessions: FetchSessions,
    /// What is left of the block that the controller gave this broker.
    pub(crate) producer_ids: tokio::sync::Mutex<Range<i64>>,
    pub(crate) housekeeping: Arc<Alarm>,
    pub(crate) cleaning: Arc<Alarm>,
}
