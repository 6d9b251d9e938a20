//! Key stores as OpenSSL and Java's keytool make them. They lie beside the authority's files.

use std::process::Command;

use anyhow::{Context, Result};
use moldau_client::{Client, ClientConfig};
use moldau_testkit::Authority;
use tokio::runtime::Runtime;

use crate::command::Run;
use crate::interop::check::PATIENCE;
use crate::server::{Program, Server, free_address};

pub(super) const STORE_PASSWORD: &str = "changeit";

/// A PEM file with a key and its certificate. With `.p12` added, it names the same as PKCS#12.
pub(super) fn issue(authority: &Authority, name: &str) -> Result<String> {
    let pem = authority.issue(name, &["127.0.0.1"]);
    let mut openssl = Command::new("openssl");
    openssl.args(["pkcs12", "-export", "-in", &pem, "-out", &format!("{pem}.p12")]);
    openssl.args(["-passout", &format!("pass:{STORE_PASSWORD}")]).run(PATIENCE)?;
    Ok(pem)
}

pub(super) fn keystore(authority: &Authority) -> Result<String> {
    Ok(issue(authority, "node")? + ".p12")
}

pub(super) fn truststore(authority: &Authority) -> Result<String> {
    let pem = authority.truststore();
    let store = format!("{pem}.p12");
    let mut keytool = Command::new("keytool");
    keytool.args(["-importcert", "-noprompt", "-file", &pem, "-keystore", &store]);
    keytool.args(["-storepass", STORE_PASSWORD]).run(PATIENCE)?;
    Ok(store)
}

/// A JKS store stops the start, and the command in the error makes one that works.
pub(super) fn jks_converts_as_told(program: &Program) -> Result<()> {
    let (authority, address) = (Authority::new(), free_address()?);
    let source = keystore(&authority)?;
    let stem = format!("{source} the node's");
    let mut keytool = Command::new("keytool");
    keytool.args(["-importkeystore", "-srckeystore", &source, "-srcstorepass", STORE_PASSWORD]);
    keytool.args(["-destkeystore", &format!("{stem}.jks"), "-deststoretype", "jks"]);
    keytool.args(["-deststorepass", STORE_PASSWORD]).run(PATIENCE)?;
    let start = |extension: &str| {
        let settings = [
            ("listeners", &*format!(",SSL://{address}")),
            ("ssl.keystore.location", &format!("{stem}.{extension}")),
            ("ssl.keystore.password", STORE_PASSWORD),
        ];
        Server::start(program, &settings)
    };

    let error = start("jks").err().context("it started with a JKS store")?.to_string();
    let command = error.lines().find_map(|line| line.find("keytool -").map(|at| &line[at..]));
    let command = command.with_context(|| format!("no command in: {error}"))?;
    let answers = format!("{STORE_PASSWORD}\n").repeat(3);
    Command::new("sh").args(["-c", command]).run_with_input(answers.as_bytes(), PATIENCE)?;

    let _server = start("converted.p12")?;
    let config = ClientConfig::new(address.to_string()).with_truststore(authority.truststore());
    Ok(Runtime::new()?.block_on(Client::connect_with(config)).map(drop)?)
}
