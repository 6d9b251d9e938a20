//! The active controller's own state, and what it does unasked.

use moldau_config::{Settings, TopicConfig};
use moldau_metadata::{Cluster, Configs, Image, MetadataRecord, Node, Status};

use crate::draft::Draft;
use crate::in_sync::Log;
use crate::sessions::Sessions;
use crate::{Proposal, natural_replication};

/// How often [`Controller::tick`] is to be called.
pub const TICK_MS: i64 = 250;

/// The most leaders that one tick gives back, so that clients look up a few at a time.
const MAX_PREFERRED_ELECTIONS: usize = 1000;

/// What a decision rests on.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub image: &'a Image,
    pub settings: &'a Settings,
    /// Monotonic, in milliseconds.
    pub now: i64,
}

impl Facts<'_> {
    pub(crate) fn session_timeout_ms(&self) -> i64 {
        self.settings.broker().broker_session_timeout_ms.into()
    }
}

/// Disposable: a node makes a new one whenever it takes the lead.
#[derive(Debug)]
pub struct Controller {
    pub(crate) sessions: Sessions,
    seed: u64,
    /// By the sessions' clock.
    leaders_balanced_at: i64,
    /// The last metadata, and topic defaults, in which no partition needed anything.
    settled: Option<(Image, TopicConfig)>,
}

impl Controller {
    /// `seed` breaks ties between brokers that are equally good for a replica.
    pub fn new(now: i64, seed: u64) -> Self {
        Self { sessions: Sessions::new(now), seed, leaders_balanced_at: 0, settled: None }
    }

    /// To be called as a heartbeat arrives, so that its wait for its turn fences nobody.
    pub fn note_alive(&mut self, node_id: i32, epoch: i64, now: i64) {
        self.sessions.advance(now);
        self.sessions.renew(node_id, epoch);
    }

    /// Fences this run of the node without waiting for its session to end.
    pub fn node_died(&mut self, facts: Facts<'_>, node_id: i32, epoch: i64) -> Proposal<()> {
        self.sessions.advance(facts.now);
        let node = facts.image.node(node_id).filter(|node| node.epoch == epoch);
        if let Some(node) = node {
            self.sessions.of(node).has_died = true;
        }
        let mut draft = Draft::new(facts.image, facts.settings).with_sessions(&self.sessions);
        fence(&mut draft, node.filter(|node| node.is_running()).as_slice());
        draft.finish(())
    }

    /// To be called every [`TICK_MS`], and after each change.
    pub fn tick(&mut self, facts: Facts<'_>) -> Proposal<()> {
        let Facts { image, settings, now } = facts;
        self.sessions.advance(now);
        let expired = self.expired(facts);
        let mut draft = Draft::new(image, settings).with_sessions(&self.sessions);
        fence(&mut draft, &expired);

        let defaults = settings.topic(&Configs::new());
        let is_settled = self.settled.as_ref().is_some_and(|(seen, seen_defaults)| {
            seen.shares_topics(image) && seen.has_same_nodes(image) && *seen_defaults == defaults
        });
        if !is_settled {
            draft.settle();
            // Raising reads the image, so it waits for a tick that has left that as it is.
            if draft.is_empty() {
                natural_replication::raise(&mut draft, image, self.seed);
            }
            self.settled = draft.is_empty().then(|| (image.clone(), defaults));
        }

        let config = settings.broker();
        let interval_ms = config.leader_imbalance_check_interval_seconds.saturating_mul(1000);
        let is_due = self.sessions.clock() - self.leaders_balanced_at >= interval_ms;
        if config.auto_leader_rebalance_enable && is_due && elect_preferred_leaders(&mut draft) {
            self.leaders_balanced_at = self.sessions.clock();
        }
        raise_feature_level(&mut draft, image);
        draft.finish(())
    }

    /// The longest silent first.
    fn expired<'a>(&mut self, facts: Facts<'a>) -> Vec<&'a Node> {
        let mut expired: Vec<_> = facts.image.nodes().collect();
        expired.retain(|node| {
            self.sessions.silence_ms(node) >= facts.session_timeout_ms() && node.is_running()
        });
        expired.sort_by_key(|node| -self.sessions.silence_ms(node));
        expired
    }
}

/// They leave each in-sync set one at a time, but none of them is elected in between.
fn fence(draft: &mut Draft<'_>, nodes: &[&Node]) {
    if nodes.is_empty() {
        return;
    }
    for &node in nodes {
        draft.revise(Node { status: Status::Fenced, ..node.clone() });
    }
    draft.edit_where(
        |state| nodes.iter().any(|node| state.isr.contains(&node.id)),
        |edit| nodes.iter().for_each(|node| edit.take_out(node.id, Log::Intact)),
    );
}

/// Returns whether it got through all partitions.
fn elect_preferred_leaders(draft: &mut Draft<'_>) -> bool {
    let mut elected = 0;
    draft.edit_where(
        |state| state.leader != state.replicas[0] && state.isr.contains(&state.replicas[0]),
        |edit| elected += usize::from(elected < MAX_PREFERRED_ELECTIONS && edit.elect_preferred()),
    );
    elected < MAX_PREFERRED_ELECTIONS
}

/// Fenced nodes count, or they could not return.
fn raise_feature_level(draft: &mut Draft<'_>, image: &Image) {
    if let Some(cluster) = image.cluster()
        && let Some(feature_level) = image.nodes().map(|node| node.max_feature_level).min()
        && feature_level > cluster.feature_level
    {
        draft.push(MetadataRecord::Cluster(Cluster { feature_level, ..cluster.clone() }));
    }
}
