//! Runs `interop/compare/secured`: users with different rights ask the same of Kafka and of Moldau.

use anyhow::Result;

use super::{Suite, compare};
use crate::server::{Program, Seat, Server};

const SETTINGS: &[(&str, &str)] = &[
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
    ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    (
        "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config",
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
    ),
    ("process.roles", "broker,controller"),
    ("node.id", "1"),
    ("controller.listener.names", "CONTROLLER"),
    (
        "listener.security.protocol.map",
        "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
    ),
];

pub(super) fn add(suite: &mut Suite, program: &Program) {
    let program = program.clone();
    suite.add_standalone("access", move || {
        let (reference, reference_login) = start(&Program::Kafka)?;
        let (subject, login) = start(&program)?;
        compare::run(&reference, &subject, &["--logins", &reference_login, &login])
    });
}

/// Also returns the address of its listener with SASL.
fn start(program: &Program) -> Result<(Server, String)> {
    let (seat, login) = (Seat::on_loopback(1)?, Seat::on_loopback(1)?.address.to_string());
    let Seat { address, quorum_address, .. } = &seat;
    let listeners =
        format!("PLAINTEXT://{address},SASL_PLAINTEXT://{login},CONTROLLER://{quorum_address}");
    let voters = format!("1@{quorum_address}");
    let own = [("listeners", &*listeners), ("controller.quorum.voters", &*voters)];
    let settings = [compare::SETTINGS, SETTINGS, &own].concat();
    let mut server = Server::launch(program, &seat, std::slice::from_ref(&seat), &settings)?;
    server.wait_until_ready()?;
    Ok((server, login))
}
