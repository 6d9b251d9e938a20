//! Each client logs in with each mechanism, and is refused with credentials that are not good.

mod stores;
pub(super) mod venue;

use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use moldau_client::ClientConfig;
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_testkit::Authority;

use self::venue::{PASSWORD, TOPIC, USER, Venue};
use super::Suite;
use super::check::{PATIENCE, same};
use super::client::Client;
use super::target::OtherTopic;
use crate::command::Run;
use crate::kafka;
use crate::server::Program;

const CLIENTS: [Client; 6] = [
    Client::Java(kafka::VERSION),
    Client::Java("2.8.2"),
    Client::ConfluentKafka,
    Client::Kcat,
    Client::KafkaPython,
    Client::FranzGo,
];

/// A refusal has one of these in its message, in any case. A timeout has none.
const ABOUT_LOGINS: &[&str] = &["authentication", "invalid_token", "refused the login"];
const ABOUT_TLS: &[&str] = &["certificate", "unknown ca", "ssl handshake failed"];

pub(super) fn add(suite: &mut Suite, program: &Program, quick: bool) {
    let kept = |client: &Client| !quick || [CLIENTS[0], Client::Kcat].contains(client);
    for client in CLIENTS.into_iter().filter(kept) {
        let program = program.clone();
        suite.add_standalone(&format!("logins::{client}"), move || {
            let has = |login: &Login| can_show(client, login, &program);
            run(&program, has, |_, login| drive(client, login))
        });
    }
    let subject = program.clone();
    suite.add_standalone("logins::rust", move || {
        run(&subject, |_| true, |venue, login| venue.runtime.block_on(use_our_client(login)))
    });
    if let Program::Moldau(_) = program {
        let program = program.clone();
        suite.add_standalone("logins::jks", move || stores::jks_converts_as_told(&program));
    }
}

/// One way to connect. It writes its name to the topic, and reads it back.
#[derive(Clone, Default)]
struct Login {
    name: String,
    bootstrap: String,
    protocol: &'static str,
    authority: String,
    /// From [`stores::issue`].
    key: String,
    mechanism: &'static str,
    /// A password or a token.
    secret: String,
    /// The words to expect if it must be refused.
    refusal: Option<&'static [&'static str]>,
}

fn logins(venue: &Venue, stranger: &Authority) -> Result<Vec<Login>> {
    let over = |protocol, name: &str| Login {
        name: name.into(),
        bootstrap: venue.address(protocol),
        protocol,
        authority: venue.authority.truststore(),
        ..Login::default()
    };
    let with = |mechanism, name: &str, secret: &str| Login {
        mechanism,
        secret: secret.into(),
        ..over("SASL_SSL", &format!("{mechanism} {name}"))
    };
    let refused = |words, login| Login { refusal: Some(words), ..login };
    let token = venue.issuer.token(USER);
    let expired = venue.issuer.token_until(USER, SystemTime::now() - Duration::from_secs(600));
    let claims = token.split('.').nth(1).unwrap_or_default();
    // The header says {"alg":"none"}.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{claims}.");

    let mut logins = vec![
        Login { key: stores::issue(&venue.authority, USER)?, ..over("SSL", "certificate") },
        with("OAUTHBEARER", "token", &token),
        Login {
            mechanism: "SCRAM-SHA-256",
            secret: PASSWORD.into(),
            ..over("SASL_PLAINTEXT", "SCRAM-SHA-256 without TLS")
        },
        refused(ABOUT_LOGINS, with("OAUTHBEARER", "expired", &expired)),
        refused(ABOUT_LOGINS, with("OAUTHBEARER", "unsigned", &unsigned)),
        refused(
            ABOUT_TLS,
            Login { key: stores::issue(stranger, USER)?, ..over("SSL", "untrusted client") },
        ),
        refused(
            ABOUT_TLS,
            Login { authority: stranger.truststore(), ..with("PLAIN", "untrusted node", PASSWORD) },
        ),
    ];
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        logins.push(refused(ABOUT_LOGINS, with(mechanism, "wrong password", "guess")));
        logins.push(with(mechanism, "password", PASSWORD));
    }
    Ok(logins)
}

fn can_show(client: Client, login: &Login, program: &Program) -> bool {
    // kcat has only unsigned tokens, and Kafka 4 refuses its old SCRAM.
    let is_signed = login.mechanism == "OAUTHBEARER" && !login.name.ends_with("unsigned");
    let is_scram_on_kafka = *program == Program::Kafka && login.mechanism.starts_with("SCRAM");
    client != Client::Kcat || !(is_signed || is_scram_on_kafka)
}

/// `attempt` returns the values of the topic, from its start to the one that it wrote.
fn run(
    program: &Program,
    is_tried: impl Fn(&Login) -> bool,
    attempt: impl Fn(&Venue, &Attempt) -> Result<Vec<String>>,
) -> Result<()> {
    let (venue, stranger) = (Venue::open(program)?, Authority::new());
    let mut accepted = Vec::new();
    let mut check = |login: &Login| {
        let outcome = attempt(&venue, &Attempt { login, count: accepted.len() + 1 });
        match (outcome, login.refusal) {
            (outcome, None) => {
                accepted.push(login.name.clone());
                same(&outcome?, &accepted)
            }
            (Ok(_), Some(_)) => bail!("it was let in"),
            (Err(error), Some(words)) => {
                let text = format!("{error:#}").to_lowercase();
                ensure!(words.iter().any(|it| text.contains(it)), "another failure: {error:#}");
                Ok(())
            }
        }
    };
    let mut tried = logins(&venue, &stranger)?.into_iter().filter(is_tried);
    let outcome = tried.try_for_each(|login| check(&login).with_context(|| login.name.clone()));
    outcome.map_err(|error| venue.server.add_log_to(error))
}

struct Attempt<'a> {
    login: &'a Login,
    /// How many records the topic has once this one is in.
    count: usize,
}

fn drive(client: Client, &Attempt { login, count }: &Attempt) -> Result<Vec<String>> {
    let target = OtherTopic { bootstrap: login.bootstrap.clone(), topic: TOPIC };
    let driver = |command| -> Result<Command> {
        let mut driver = client.driver(command, &target)?;
        driver.envs([
            ("LOGIN_PROTOCOL", login.protocol),
            ("LOGIN_AUTHORITY", &login.authority),
            ("LOGIN_KEY", &login.key),
            ("LOGIN_MECHANISM", login.mechanism),
            ("LOGIN_USER", USER),
            ("LOGIN_SECRET", &login.secret),
        ]);
        Ok(driver)
    };
    let line = format!("key\t{}\n", login.name);
    driver("produce")?.arg("none").run_with_input(line.as_bytes(), PATIENCE)?;
    let output =
        driver("consume")?.args([format!("group-{count}"), count.to_string()]).run(PATIENCE)?;
    output.lines().map(|line| Ok(super::client::Record::parse(line)?.content.value)).collect()
}

async fn use_our_client(&Attempt { login, count }: &Attempt<'_>) -> Result<Vec<String>> {
    let mut config = ClientConfig::new(&login.bootstrap);
    config.set("security.protocol", login.protocol)?;
    config.set("ssl.truststore.location", &login.authority)?;
    config.set("ssl.keystore.location", &login.key)?;
    config = match login.mechanism {
        "" => config,
        "OAUTHBEARER" => config.with_token(&login.secret),
        name => config.with_password(USER, &login.secret).with_mechanism(name.parse()?),
    };
    let client = moldau_client::Client::connect_with(config).await?;
    let producer = Producer::new(&client, ProducerConfig::default())?;
    producer.send(Record::to(TOPIC).value(&login.name)).await?.await?;

    let mut config = ConsumerConfig::default();
    config.set("group.id", &format!("group-{count}"))?;
    config.set("auto.offset.reset", "earliest")?;
    let mut consumer = Consumer::new(&client, config)?;
    consumer.subscribe(&[TOPIC])?;
    let mut values = Vec::new();
    while values.len() < count {
        for record in tokio::time::timeout(PATIENCE, consumer.poll(count)).await??.iter() {
            values.push(String::from_utf8_lossy(record.value().unwrap_or_default()).into());
        }
    }
    consumer.close().await?;
    Ok(values)
}
