//! What reading a cached log costs the broker when it has to encrypt it.

use std::net::SocketAddr;
use std::sync::LazyLock;

use anyhow::Result;
use moldau_testkit::Authority;

use super::fetch::{FullLog, cpu_per_gigabyte};
use super::report::{Figure, Target};
use super::scratch::{prompt_deletion, with_topic};
use super::{Benchmark, Start};
use crate::connection::Connection;
use crate::server::{Program, Server, free_address};

const WARM_UP_ROUNDS: usize = 5;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::new);
/// Kafka's, and Moldau's.
static ADDRESSES: LazyLock<[SocketAddr; 2]> =
    LazyLock::new(|| [(); 2].map(|()| free_address().expect("a free port")));

pub(super) const FETCH: Benchmark = Benchmark {
    name: "fetch-tls",
    figures: &[Figure::new("The same over TLS", "s CPU a GB", Target::TimesLess(2.0))],
    start: Start::Apart {
        settings,
        warm_up: |server| (0..WARM_UP_ROUNDS).try_for_each(|_| measure(server).map(drop)),
    },
    rounds: 5,
    measure: |server| measure(server),
};

fn address(program: &Program) -> SocketAddr {
    ADDRESSES[usize::from(*program != Program::Kafka)]
}

fn settings(program: &Program) -> &'static [(&'static str, &'static str)] {
    let mut settings = prompt_deletion(program).to_vec();
    settings.extend([
        ("listeners", &*format!(",SSL://{}", address(program)).leak()),
        ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"),
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", AUTHORITY.issue("broker", &["127.0.0.1"]).leak()),
    ]);
    settings.leak()
}

fn measure(server: &Server) -> Result<Vec<f64>> {
    with_topic(server, 1, &[], |topic| {
        let reader = Connection::open_with_tls(address(server.program()), &AUTHORITY.truststore())?;
        cpu_per_gigabyte(server, FullLog::write(server, topic)?.read_by(reader))
    })
}
