//! A real Moldau node inside a test, with no Docker and no other process. Start at [`TestNode`].

#![warn(missing_docs)]

use std::path::Path;

use moldau_config::{ConfigMap, Settings};
use moldau_server::{Node, Options, Storage};
use tempfile::TempDir;

/// A node on a free port and in a temporary directory. Dropping it stops it and removes its data.
///
/// It runs on threads of its own, so it serves plain and async tests alike. Its methods panic when
/// they fail, as a test wants.
///
/// ```
/// let node = moldau_testkit::TestNode::start();
/// assert!(std::net::TcpStream::connect(node.bootstrap_servers()).is_ok());
/// ```
pub struct TestNode {
    // Before the directory, so that it ends first.
    node: Option<Node>,
    settings: ConfigMap,
    address: String,
    directory: TempDir,
}

impl TestNode {
    /// Starts a node that is quick and not durable: replies wait for no sync, and a new group for
    /// no further members.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Like [`start`](Self::start), with broker settings such as `("num.partitions", "3")`.
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        let defaults = [
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("num.network.threads", "2"),
            ("log.flush.policy", "background"),
            ("group.initial.rebalance.delay.ms", "0"),
        ];
        let settings = defaults.iter().chain(settings);
        let mut node = Self {
            node: None,
            settings: settings.map(|&(key, value)| (key.into(), value.into())).collect(),
            address: String::new(),
            directory: TempDir::with_prefix("moldau-test-").expect("a temporary directory"),
        };
        node.restart();
        node
    }

    /// `HOST:PORT`, for any Kafka client. It stays the same over a restart.
    pub fn bootstrap_servers(&self) -> &str {
        &self.address
    }

    /// Where the node keeps its files, until it is dropped.
    pub fn data_dir(&self) -> &Path {
        self.directory.path()
    }

    /// Stops the node cleanly and keeps its data, until [`restart`](Self::restart).
    pub fn stop(&mut self) {
        if let Some(node) = self.node.take() {
            outside_any_runtime(|| node.stop())
                .unwrap_or_else(|error| panic!("the test node did not stop cleanly: {error}"));
        }
    }

    /// Stops the node if it is running, and starts it again with the same data and address.
    pub fn restart(&mut self) {
        self.stop();
        let options = Options {
            settings: Settings::new(&self.settings).unwrap_or_else(|error| panic!("{error}")),
            storage: Storage::Directory(self.data_dir().into()),
            host: None,
        };
        let node = outside_any_runtime(|| Node::start(&options))
            .unwrap_or_else(|error| panic!("the test node did not start: {error}"));
        let bound: Vec<_> = node.listening().iter().map(|each| each.bound.to_string()).collect();
        self.settings.insert("listeners".into(), bound.join(","));
        self.address = node.listening()[0].advertised.address.to_string();
        self.node = Some(node);
    }
}

impl Drop for TestNode {
    /// Syncs nothing, since the data goes anyway.
    fn drop(&mut self) {
        let node = self.node.take();
        outside_any_runtime(|| drop(node));
    }
}

/// A node starts and ends runtimes of its own, which tokio forbids on a thread that runs another.
fn outside_any_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
