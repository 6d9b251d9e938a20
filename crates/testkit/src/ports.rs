//! Addresses that stay a node's own, even while it is stopped.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

/// Below the ports that Linux and macOS give to outgoing connections and to port 0.
const FIRST_PORT: u16 = 20_000;
const BLOCKS: u16 = 4_000;
const ATTEMPTS: usize = 1_000;

/// Three ports in a row. The first is held open, which keeps every other test out of the block.
pub(crate) struct Ports {
    _claim: TcpListener,
    pub(crate) clients: SocketAddr,
    pub(crate) quorum: SocketAddr,
}

impl Ports {
    pub(crate) fn reserve() -> Self {
        // Linux answers at all of 127/8, so there a client that outlives its test meets no other.
        let own_host =
            || Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let attempt = |_| {
            let host = if cfg!(target_os = "linux") { own_host() } else { Ipv4Addr::LOCALHOST };
            let first = FIRST_PORT + 3 * fastrand::u16(..BLOCKS);
            let [claim, clients, quorum] = [0, 1, 2].map(|n| SocketAddr::from((host, first + n)));
            let _claim = TcpListener::bind(claim).ok()?;
            let is_free = [clients, quorum].iter().all(|it| TcpListener::bind(it).is_ok());
            is_free.then_some(Self { _claim, clients, quorum })
        };
        (0..ATTEMPTS).find_map(attempt).expect("free ports on the loopback interface")
    }
}
