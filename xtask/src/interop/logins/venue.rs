//! A node with a listener of each protocol, set up with Kafka's own settings and stores.

use std::net::SocketAddr;

use anyhow::Result;
use moldau_client::Client;
use moldau_client::admin::{Acl, Admin, Operation, ResourcePattern, ResourceType};
use moldau_testkit::{Authority, TokenIssuer};
use tokio::runtime::Runtime;

use super::stores::{self, STORE_PASSWORD};
use crate::connection::Connection;
use crate::interop::check::{eventually, same};
use crate::server::{Program, Seat, Server, free_address};
use crate::topic::Topic;

/// The only one who may use the topic, so a record shows that a login led to this name.
pub(in crate::interop) const USER: &str = "ann";
pub(in crate::interop) const PASSWORD: &str = "open, sesame=1";
pub(in crate::interop) const TOPIC: &str = "visitors";

const PROTOCOLS: [&str; 3] = ["SSL", "SASL_SSL", "SASL_PLAINTEXT"];
const PACKAGE: &str = "org.apache.kafka.common.security";

const SETTINGS: &[(&str, &str)] = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
    (
        "listener.security.protocol.map",
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,\
         SASL_PLAINTEXT:SASL_PLAINTEXT",
    ),
    ("ssl.keystore.type", "PKCS12"),
    ("ssl.keystore.password", STORE_PASSWORD),
    ("ssl.truststore.type", "PKCS12"),
    ("ssl.truststore.password", STORE_PASSWORD),
    ("listener.name.ssl.ssl.client.auth", "required"),
    ("ssl.principal.mapping.rules", "RULE:^CN=([^,]+)$/$1/"),
    ("listener.name.sasl_plaintext.sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"),
];

pub(in crate::interop) struct Venue {
    pub(in crate::interop) server: Server,
    pub(in crate::interop) authority: Authority,
    pub(in crate::interop) issuer: TokenIssuer,
    pub(in crate::interop) runtime: Runtime,
    addresses: [SocketAddr; 3],
}

impl Venue {
    pub(in crate::interop) fn open(program: &Program) -> Result<Self> {
        let (authority, issuer, runtime) = (Authority::new(), TokenIssuer::new(), Runtime::new()?);
        let addresses = [free_address()?, free_address()?, free_address()?];
        let listeners = PROTOCOLS.iter().zip(addresses).map(|(name, at)| format!(",{name}://{at}"));
        let mut own = vec![
            ("listeners".into(), listeners.collect()),
            ("ssl.keystore.location".into(), stores::keystore(&authority)?),
            ("ssl.truststore.location".into(), stores::truststore(&authority)?),
            ("sasl.oauthbearer.jwks.endpoint.url".into(), issuer.jwks_url()),
        ];
        own.extend(jaas_settings());
        // Kafka is only migrated from, and that takes no token.
        if *program == Program::Kafka {
            own.retain(|it| !it.0.contains("oauthbearer"));
            own.push((
                "sasl.enabled.mechanisms".into(),
                "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".into(),
            ));
        }
        let own = own.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let settings = Vec::from_iter(SETTINGS.iter().copied().chain(own));
        let seat = Seat::on_loopback(1)?;
        let mut server = Server::launch(program, &seat, std::slice::from_ref(&seat), &settings)?;
        server.wait_until_ready()?;
        admit_the_user(&server, &runtime)?;
        Ok(Self { server, authority, issuer, runtime, addresses })
    }

    pub(in crate::interop) fn address(&self, protocol: &str) -> String {
        let index = PROTOCOLS.iter().position(|&name| name == protocol);
        self.addresses[index.expect("a protocol with a listener")].to_string()
    }
}

fn jaas_settings() -> Vec<(String, String)> {
    let scram = "scram.ScramLoginModule required;";
    let plain = format!(r#"plain.PlainLoginModule required user_{USER}="{PASSWORD}";"#);
    let settings = [
        ("sasl_plaintext.scram-sha-256.sasl.jaas.config", scram),
        ("sasl_ssl.scram-sha-256.sasl.jaas.config", scram),
        ("sasl_ssl.scram-sha-512.sasl.jaas.config", scram),
        ("sasl_ssl.plain.sasl.jaas.config", &plain),
        ("sasl_ssl.oauthbearer.sasl.jaas.config", "oauthbearer.OAuthBearerLoginModule required;"),
        (
            "sasl_ssl.oauthbearer.sasl.server.callback.handler.class",
            "oauthbearer.OAuthBearerValidatorCallbackHandler",
        ),
    ];
    settings.map(|(key, it)| (format!("listener.name.{key}"), format!("{PACKAGE}.{it}"))).into()
}

fn admit_the_user(server: &Server, runtime: &Runtime) -> Result<()> {
    Topic::create(&mut Connection::open(server.address())?, TOPIC, 1, &[])?;
    let admin = Admin::new(&runtime.block_on(Client::connect(&server.address().to_string()))?);
    let acls = [
        ResourcePattern::literal(ResourceType::Topic, TOPIC),
        ResourcePattern::prefixed(ResourceType::Group, "group-"),
    ];
    let acls = acls.map(|resource| Acl::allow(format!("User:{USER}"), Operation::All, resource));
    runtime.block_on(admin.create_acls(&acls))?;
    runtime.block_on(admin.set_password(USER, PASSWORD))?;
    eventually(|| same(runtime.block_on(admin.list_users())?.len(), 1))
}
