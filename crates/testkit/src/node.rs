use std::path::Path;

use crate::instance::Instance;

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
    instance: Instance,
    address: String,
}

impl TestNode {
    /// Starts a node that is quick and not durable: replies wait for no sync, and a new group for
    /// no further members.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Like [`start`](Self::start), with broker settings such as `("num.partitions", "3")`.
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        let mut node = Self { instance: Instance::new(), address: String::new() };
        node.instance.configure(&[("listeners", "PLAINTEXT://127.0.0.1:0")]);
        node.instance.configure(settings);
        node.restart();
        node
    }

    /// `HOST:PORT`, for any Kafka client. It stays the same over a restart.
    pub fn bootstrap_servers(&self) -> &str {
        &self.address
    }

    /// Where a service such as `registry` listens. A node runs those that it is given a listener
    /// for, as with `("registry.listeners", "http://127.0.0.1:0")`.
    pub fn service_url(&self, service: &str) -> &str {
        self.instance.service_url(service)
    }

    /// Where the node keeps its files, until it is dropped.
    pub fn data_dir(&self) -> &Path {
        self.instance.data_dir()
    }

    /// Stops the node cleanly and keeps its data, until [`restart`](Self::restart).
    pub fn stop(&mut self) {
        self.instance.stop();
    }

    /// Stops the node if it is running, and starts it again with the same data and address.
    pub fn restart(&mut self) {
        let started = self.instance.launch().and_then(|()| self.instance.until_ready());
        started.unwrap_or_else(|error| panic!("the test node did not start: {error}"));
        let listening = self.instance.listening();
        let bound: Vec<_> = listening.iter().map(|each| each.bound.to_string()).collect();
        self.address = listening[0].advertised.address.to_string();
        self.instance.configure(&[("listeners", &bound.join(","))]);
    }
}
