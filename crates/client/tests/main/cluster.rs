//! The broker that a test talks to.

use moldau_client::Client;
use moldau_testkit::TestNode;

pub(crate) struct Cluster {
    pub(crate) client: Client,
    _node: Option<TestNode>,
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        let external = std::env::var("TEST_BOOTSTRAP_SERVERS").ok();
        let node = external.is_none().then(TestNode::start);
        let address = node.as_ref().map(TestNode::bootstrap_servers).or(external.as_deref());
        Self { client: Client::connect(address.unwrap()).await.unwrap(), _node: node }
    }
}

/// A name for a topic or a group, since tests may share a broker.
pub(crate) fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", fastrand::u64(..))
}
