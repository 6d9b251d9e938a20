//! Nodes on a network in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fs, io};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use moldau_quorum::{
    Member, OpenError, Options, ProposeError, Quorum, RaftQuorum, StateMachine, Transport,
};
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

const PATIENCE: Duration = Duration::from_secs(30);

/// Joins its records into one text, and refuses the record `poison`.
#[derive(Clone, Default)]
pub(crate) struct Text {
    bytes: Arc<Mutex<Vec<u8>>>,
    pub(crate) restored_at: Arc<Mutex<Option<u64>>>,
}

impl StateMachine for Text {
    type Error = &'static str;

    fn apply(&mut self, _: u64, record: Bytes) -> Result<(), Self::Error> {
        if record == "poison" {
            return Err("it is poison");
        }
        self.bytes.lock().extend_from_slice(&record);
        Ok(())
    }

    fn snapshot(&self) -> Bytes {
        self.bytes.lock().clone().into()
    }

    fn restore(&mut self, index: u64, snapshot: Bytes) -> Result<(), Self::Error> {
        *self.bytes.lock() = snapshot.into();
        *self.restored_at.lock() = Some(index);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Wires {
    pub(crate) listeners: BTreeMap<String, Weak<RaftQuorum<Text>>>,
    /// Whatever goes from the first node to the second is lost, be it a request or a reply.
    pub(crate) cut: BTreeSet<(i32, i32)>,
    /// Every request, with the node that it was meant for.
    pub(crate) sent: Vec<(i32, Bytes)>,
}

#[derive(Clone, Default)]
pub(crate) struct Net(Arc<Mutex<Wires>>);

impl Net {
    pub(crate) fn wires(&self) -> MutexGuard<'_, Wires> {
        self.0.lock()
    }

    async fn pass(&self, from: i32, to: i32) {
        if self.wires().cut.contains(&(from, to)) {
            std::future::pending().await
        }
    }
}

struct Link {
    net: Net,
    from: i32,
}

impl Transport for Link {
    fn call(&self, to: &Member, message: Bytes) -> BoxFuture<'static, io::Result<Bytes>> {
        let (net, from, to) = (self.net.clone(), self.from, to.clone());
        Box::pin(async move {
            net.wires().sent.push((to.id.node_id, message.clone()));
            net.pass(from, to.id.node_id).await;
            let peer = net.wires().listeners.get(&to.address).and_then(Weak::upgrade);
            let reply = peer.ok_or(io::ErrorKind::ConnectionRefused)?.handle(message).await;
            net.pass(to.id.node_id, from).await;
            Ok(reply)
        })
    }
}

pub(crate) struct Node {
    pub(crate) quorum: Arc<RaftQuorum<Text>>,
    pub(crate) state: Text,
}

impl Node {
    pub(crate) async fn open(options: Options, net: &Net) -> Result<Self, OpenError> {
        let (state, link) = (Text::default(), Link { net: net.clone(), from: options.node_id });
        let quorum = Arc::new(RaftQuorum::open(options, state.clone(), Arc::new(link)).await?);
        let node = Self { quorum, state };
        net.wires().listeners.insert(node.member().address, Arc::downgrade(&node.quorum));
        Ok(node)
    }

    pub(crate) fn member(&self) -> Member {
        let id = self.quorum.id();
        Member { id, address: format!("node{}:9093", id.node_id) }
    }

    pub(crate) fn leads(&self) -> bool {
        self.quorum.leadership().leader == Some(self.quorum.id().node_id)
    }

    pub(crate) async fn write(&self, record: &str) -> Result<u64, ProposeError> {
        self.quorum.propose(self.quorum.leadership().epoch, record.to_owned().into()).await
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.state.snapshot().into()).unwrap()
    }

    pub(crate) fn voters(&self) -> Vec<i32> {
        let voters = self.quorum.status().members.into_iter().filter(|state| state.is_voter);
        voters.map(|state| state.member.id.node_id).collect()
    }
}

pub(crate) struct Cluster {
    pub(crate) net: Net,
    nodes: BTreeMap<i32, Node>,
    root: TempDir,
}

impl std::ops::Index<i32> for Cluster {
    type Output = Node;

    fn index(&self, id: i32) -> &Node {
        &self.nodes[&id]
    }
}

impl Cluster {
    /// Voters 1 to `size`, founded and led by the first.
    pub(crate) async fn found(size: i32) -> Self {
        let root = TempDir::new().unwrap();
        let mut cluster = Self { net: Net::default(), nodes: BTreeMap::new(), root };
        for id in 1..=size {
            cluster.start(id).await;
        }
        cluster[1].quorum.found(cluster.nodes.values().map(Node::member).collect()).await.unwrap();
        assert_eq!(cluster.leader().await, 1);
        cluster
    }

    pub(crate) fn dir(&self, id: i32) -> PathBuf {
        self.root.path().join(id.to_string())
    }

    pub(crate) async fn start(&mut self, id: i32) {
        let options = Options { snapshot_after_entries: 50, ..Options::new(self.dir(id), id) };
        self.nodes.insert(id, Node::open(options, &self.net).await.unwrap());
    }

    /// To the others this is a crash: closing tells them nothing.
    pub(crate) async fn stop(&mut self, id: i32) {
        self.nodes.remove(&id).unwrap().quorum.close().await.unwrap();
    }

    pub(crate) async fn wipe(&mut self, id: i32) {
        self.stop(id).await;
        fs::remove_dir_all(self.dir(id)).unwrap();
        self.start(id).await;
    }

    pub(crate) async fn leader(&self) -> i32 {
        let leader = || self.nodes.iter().find(|(_, node)| node.leads()).map(|(id, _)| *id);
        until("a leader", || leader().is_some()).await;
        leader().unwrap()
    }

    pub(crate) async fn write(&self, record: &str) {
        self[self.leader().await].write(record).await.unwrap();
    }

    pub(crate) async fn all_hold(&self, text: &str) {
        until("the same text", || self.nodes.values().all(|node| node.text() == text)).await;
    }

    pub(crate) fn wish(&self, voters: &[i32], learners: &[i32]) -> Vec<(Member, bool)> {
        let all = voters.iter().chain(learners);
        all.map(|id| (self[*id].member(), voters.contains(id))).collect()
    }

    /// Steers whichever node leads, and returns whether it got there in time.
    pub(crate) async fn steer(&self, wanted: &[(Member, bool)]) -> bool {
        let deadline = Instant::now() + Duration::from_secs(10);
        while Instant::now() < deadline {
            if self[self.leader().await].quorum.steer(wanted).await == Ok(true) {
                return true;
            }
            sleep(Duration::from_millis(100)).await;
        }
        false
    }
}

pub(crate) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

/// Lets enough time pass for any timeout to fire.
pub(crate) async fn settle() {
    sleep(Duration::from_secs(5)).await;
}
