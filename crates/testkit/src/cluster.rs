use std::fs;
use std::path::Path;

use crate::instance::Instance;
use crate::ports::Ports;

const VOTERS: &str = "controller.quorum.voters";

/// Nodes that form a cluster, and that a test can stop, crash and start. Their ids count from 1.
///
/// Each is quick and not durable like a [`TestNode`](crate::TestNode), and keeps its address over
/// restarts. The cluster sets `node.id` and `listeners`, and tells each node where the controllers
/// are. Dropping it stops them and removes their data. Its methods panic when they fail.
///
/// ```
/// let mut cluster = moldau_testkit::TestCluster::start(3);
/// cluster.kill(2);
/// assert!(std::net::TcpStream::connect(cluster.address(2)).is_err());
/// cluster.restart(2);
/// assert!(std::net::TcpStream::connect(cluster.address(2)).is_ok());
/// ```
pub struct TestCluster {
    members: Vec<Member>,
    shared_settings: Vec<(String, String)>,
}

struct Member {
    instance: Instance,
    ports: Ports,
    address: String,
}

impl TestCluster {
    /// Starts nodes that are both brokers and controllers, and waits until all of them serve.
    pub fn start(nodes: usize) -> Self {
        Self::start_with(nodes, &[])
    }

    /// Like [`start`](Self::start), with broker settings for every node, later ones too.
    pub fn start_with(nodes: usize, settings: &[(&str, &str)]) -> Self {
        let mut cluster = Self::stopped(nodes, settings);
        cluster.restart_all(&cluster.ids());
        cluster
    }

    /// A cluster that has yet to start, so that a test can first [`configure`](Self::configure)
    /// single nodes or fill their directories. Those with the controller role will found it.
    pub fn stopped(nodes: usize, settings: &[(&str, &str)]) -> Self {
        let shared = settings.iter().map(|&(key, value)| (key.into(), value.into()));
        let mut cluster = Self { members: Vec::new(), shared_settings: shared.collect() };
        (0..nodes).for_each(|_| _ = cluster.add_member());
        cluster
    }

    /// Starts a further node with settings of its own, such as `broker.rack` or `process.roles`,
    /// and waits until it serves. It joins by `controller.quorum.bootstrap.servers`.
    pub fn add_node(&mut self, settings: &[(&str, &str)]) -> i32 {
        let id = self.add_stopped_node(settings);
        self.restart(id);
        id
    }

    /// Like [`add_node`](Self::add_node), but leaves starting it to the test.
    pub fn add_stopped_node(&mut self, settings: &[(&str, &str)]) -> i32 {
        let servers: Vec<_> =
            self.controllers().map(|(_, it)| it.ports.quorum.to_string()).collect();
        let id = self.add_member();
        self.configure(
            id,
            &[(VOTERS, ""), ("controller.quorum.bootstrap.servers", &servers.join(","))],
        );
        self.configure(id, settings);
        id
    }

    /// Changes a node's settings from its next start on.
    pub fn configure(&mut self, id: i32, settings: &[(&str, &str)]) {
        self.instance(id).configure(settings);
    }

    /// Every node's id, whether it runs or not.
    pub fn ids(&self) -> Vec<i32> {
        (1..).take(self.members.len()).collect()
    }

    /// The addresses of all brokers, whether they run or not, separated by commas.
    pub fn bootstrap_servers(&self) -> String {
        let brokers = self.members.iter().filter(|it| it.has_role("broker"));
        brokers.map(|it| it.address.as_str()).collect::<Vec<_>>().join(",")
    }

    /// `HOST:PORT` at which a broker serves clients.
    pub fn address(&self, id: i32) -> &str {
        &self.members[self.index(id)].address
    }

    /// Like [`TestNode::service_url`](crate::TestNode::service_url), once the node has started.
    pub fn service_url(&self, id: i32, service: &str) -> &str {
        self.members[self.index(id)].instance.service_url(service)
    }

    /// Where a node keeps its files, until the cluster is dropped.
    pub fn data_dir(&self, id: i32) -> &Path {
        self.members[self.index(id)].instance.data_dir()
    }

    /// Stops a node cleanly: it hands over what it leads, and syncs its logs.
    pub fn stop(&mut self, id: i32) {
        self.instance(id).stop();
    }

    /// Ends a node as a crash of its process would.
    pub fn kill(&mut self, id: i32) {
        self.instance(id).kill();
    }

    /// Kills a node if it runs, and empties its data directory.
    pub fn wipe(&mut self, id: i32) {
        self.kill(id);
        let directory = self.data_dir(id);
        let emptied = fs::remove_dir_all(directory).and_then(|()| fs::create_dir(directory));
        emptied.unwrap_or_else(|error| panic!("cannot wipe node {id}: {error}"));
    }

    /// Stops a node if it runs, starts it, and waits until it serves. That takes a majority of the
    /// voters; without one, use [`restart_all`](Self::restart_all).
    pub fn restart(&mut self, id: i32) {
        self.restart_all(&[id]);
    }

    /// Starts all these nodes, and only then waits until each of them serves.
    pub fn restart_all(&mut self, ids: &[i32]) {
        let failed = |id, error| panic!("node {id} did not start: {error}");
        for &id in ids {
            self.launch(id).unwrap_or_else(|error| failed(id, error));
        }
        for &id in ids {
            self.instance(id).until_ready().unwrap_or_else(|error| failed(id, error));
        }
    }

    /// Like [`restart`](Self::restart), but returns the message of a node that refuses to start.
    pub fn try_restart(&mut self, id: i32) -> Result<(), String> {
        self.launch(id)?;
        self.instance(id).until_ready()
    }

    /// Waits until a node ends by itself, as a decommissioned one does, and returns its reason.
    /// Its ports stay open until this is called.
    pub fn wait_for_end(&mut self, id: i32) -> String {
        self.instance(id).until_ready().expect_err("a node is ready only once")
    }

    fn launch(&mut self, id: i32) -> Result<(), String> {
        let voters: Vec<_> =
            self.controllers().map(|(id, it)| format!("{id}@{}", it.ports.quorum)).collect();
        for founder in self.members.iter_mut().filter(|it| it.instance.setting(VOTERS).is_none()) {
            founder.instance.configure(&[(VOTERS, &voters.join(","))]);
        }
        let listeners = self.members[self.index(id)].listeners();
        self.configure(id, &[("listeners", &listeners)]);
        self.instance(id).launch()
    }

    fn add_member(&mut self) -> i32 {
        let (id, ports) = (self.members.len() as i32 + 1, Ports::reserve());
        let mut instance = Instance::new();
        instance.configure(&[("node.id", &id.to_string())]);
        for (key, value) in &self.shared_settings {
            instance.configure(&[(key, value)]);
        }
        self.members.push(Member { instance, address: ports.clients.to_string(), ports });
        id
    }

    fn controllers(&self) -> impl Iterator<Item = (i32, &Member)> {
        (1..).zip(&self.members).filter(|(_, it)| it.has_role("controller"))
    }

    fn instance(&mut self, id: i32) -> &mut Instance {
        let index = self.index(id);
        &mut self.members[index].instance
    }

    fn index(&self, id: i32) -> usize {
        let count = self.members.len();
        assert!((1..=count as i32).contains(&id), "no node {id}: the ids are 1 to {count}");
        id as usize - 1
    }
}

impl Member {
    fn has_role(&self, role: &str) -> bool {
        self.instance.setting("process.roles").is_none_or(|roles| roles.contains(role))
    }

    fn listeners(&self) -> String {
        let for_clients = self.has_role("broker").then(|| format!("PLAINTEXT://{}", self.address));
        let for_quorum =
            self.has_role("controller").then(|| format!("CONTROLLER://{}", self.ports.quorum));
        [for_clients, for_quorum].into_iter().flatten().collect::<Vec<_>>().join(",")
    }
}
