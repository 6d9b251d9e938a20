//! A network namespace for each node, joined by a bridge in one more, where the clients run.
//!
//! Nothing leads out of them, and the machine's own interfaces and routes are never touched.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{self, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::command::Run;
use crate::server::Seat;

pub(super) const SECURE_PORT: u16 = 9091;
const CLIENT_PORT: u16 = 9092;
const QUORUM_PORT: u16 = 9093;
const HUB: i32 = 100;
/// A gateway that does not exist. Unlike a blackhole route, it gives the sender no error.
const VOID: i32 = 200;
/// The routing table that leads to [`VOID`], and the priority of the rules that choose it.
const VOID_TABLE: i32 = 100;

/// What a cut from one node to another drops.
#[derive(Clone, Copy, Debug)]
pub(super) enum Loss {
    Packets,
    /// Only what it sends on connections that it opens, so the other's calls still work.
    Calls,
}

/// Dropping it removes the namespaces, and with them all that is in them.
pub(super) struct Network {
    nodes: i32,
    namespaces: Vec<String>,
}

impl Network {
    pub(super) fn check_privileges() -> Result<()> {
        ensure!(
            cfg!(target_os = "linux") && rustix::process::geteuid().is_root(),
            "the chaos test makes network namespaces, so it needs Linux and root: \
             build it, then run `sudo target/debug/xtask chaos --binary target/debug/moldau`"
        );
        ip("-V").context("the chaos test needs iproute2 (Debian: apt-get install iproute2)")
    }

    /// Afterwards this thread, and all that it starts, can reach the nodes and nothing else.
    pub(super) fn create_and_enter(nodes: i32) -> Result<Self> {
        let mut network = Self { nodes, namespaces: Vec::new() };
        let hub = network.add_namespace(HUB)?;
        ip(&format!("-n {hub} link add name hub type bridge"))?;
        // A bridge otherwise borrows a port's hardware address, which changes as ports come.
        ip(&format!("-n {hub} link set dev hub address 02:00:00:00:00:01 up"))?;
        ip(&format!("-n {hub} address add {}/24 dev hub", address(HUB)))?;
        let void = address(VOID);
        for id in 1..=nodes {
            let node = network.add_namespace(id)?;
            ip(&format!("-n {hub} link add name node{id} type veth peer name eth0 netns {node}"))?;
            ip(&format!("-n {hub} link set dev node{id} master hub up"))?;
            ip(&format!("-n {node} address add {}/24 dev eth0", address(id)))?;
            ip(&format!("-n {node} link set dev eth0 up"))?;
            ip(&format!("-n {node} neigh add {void} lladdr 02:00:00:00:00:02 dev eth0"))?;
            ip(&format!("-n {node} route add default via {void} table {VOID_TABLE}"))?;
        }
        enter(&File::open(format!("/run/netns/{hub}"))?)?;
        Ok(network)
    }

    pub(super) fn seats(&self) -> Vec<Seat> {
        Vec::from_iter((1..=self.nodes).map(|id| Seat {
            id,
            address: SocketAddr::from((address(id), CLIENT_PORT)),
            quorum_address: SocketAddr::from((address(id), QUORUM_PORT)),
            namespace: Some(namespace(id)),
        }))
    }

    /// Runs `meanwhile` with each link `(from, to)` cut. The clients still reach every node.
    pub(super) fn with_cuts(
        &self,
        links: &[(i32, i32)],
        loss: Loss,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let only = match loss {
            Loss::Packets => String::new(),
            Loss::Calls => format!("ipproto tcp dport {SECURE_PORT}-{QUORUM_PORT}"),
        };
        let rules = |verb: &str| {
            links.iter().try_for_each(|&(from, to)| {
                let (from, to) = (namespace(from), address(to));
                ip(&format!(
                    "-n {from} rule {verb} priority {VOID_TABLE} to {to} {only} table {VOID_TABLE}"
                ))
            })
        };
        rules("add")?;
        meanwhile()?;
        rules("delete")
    }

    fn add_namespace(&mut self, id: i32) -> Result<String> {
        let name = namespace(id);
        ip(&format!("netns add {name}"))?;
        self.namespaces.push(name.clone());
        ip(&format!("-n {name} link set dev lo up"))?;
        Ok(name)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for name in &self.namespaces {
            if let Err(error) = ip(&format!("netns delete {name}")) {
                eprintln!("{error:#}");
            }
        }
    }
}

fn namespace(id: i32) -> String {
    format!("moldau-chaos-{}-{id}", process::id())
}

/// A value for `listeners` on any node, with a third one named SECURE.
pub(super) fn listeners_with_secure() -> String {
    let ports = [("PLAINTEXT", CLIENT_PORT), ("SECURE", SECURE_PORT), ("CONTROLLER", QUORUM_PORT)];
    ports.map(|(name, port)| format!("{name}://10.0.0.{{id}}:{port}")).join(",")
}

pub(super) fn address(id: i32) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, id as u8)
}

fn ip(arguments: &str) -> Result<()> {
    Command::new("ip").args(arguments.split_whitespace()).run(Duration::from_secs(60)).map(drop)
}

#[cfg(target_os = "linux")]
fn enter(namespace: &File) -> Result<()> {
    use std::os::fd::AsFd;

    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))
        .context("cannot enter the clients' network namespace")
}

#[cfg(not(target_os = "linux"))]
fn enter(_: &File) -> Result<()> {
    anyhow::bail!("only Linux has network namespaces")
}
