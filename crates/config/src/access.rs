//! The keys that say who may do what, and how nodes prove themselves to each other.

use crate::endpoint::SecurityProtocol;
use crate::key::{declare_keys, key};
use crate::security::Password;

declare_keys! {
    /// A node's rules of access, whichever listener a request comes by.
    #[derive(Debug, Clone, PartialEq)]
    pub struct AccessConfig {
        /// Switches ACLs on: `standard`, or Kafka's
        /// `org.apache.kafka.metadata.authorizer.StandardAuthorizer`.
        authorizer: Option<String> = key("authorizer.class.name")
            .only("standard, or Kafka's StandardAuthorizer or AclAuthorizer", is_standard);
        /// The principals that no ACL binds, with semicolons between: `User:admin;User:CN=n1,O=shop`.
        super_users: String = key("super.users").only("principals such as User:admin", are_principals);
        /// Whether a resource that no ACL names is open to all.
        allow_everyone_if_no_acl_found: bool = key("allow.everyone.if.no.acl.found").default("false");
        /// A user that is created when the cluster is founded, or at any start while there is none.
        initial_user: Option<String> = key("initial.user");
        /// That user's password.
        initial_password: Option<Password> = key("initial.password");
        /// Names the inter-broker listener, where that is named after its protocol.
        security_inter_broker_protocol: Option<SecurityProtocol> =
            key("security.inter.broker.protocol");
        /// How this node logs in to other brokers. When not set, with the first mechanism that its
        /// inter-broker listener offers.
        sasl_mechanism_inter_broker_protocol: Option<String> =
            key("sasl.mechanism.inter.broker.protocol");
        /// How this node logs in to controllers. When not set, with the first mechanism that the
        /// controller listener offers.
        sasl_mechanism_controller_protocol: Option<String> =
            key("sasl.mechanism.controller.protocol");
        /// How long the answer to a failed login is held back.
        connection_failed_authentication_delay_ms: i32 =
            key("connection.failed.authentication.delay.ms").default("100").between(0, 60_000);
    }
}

impl AccessConfig {
    pub fn super_users(&self) -> impl Iterator<Item = &str> {
        principals(&self.super_users)
    }
}

fn principals(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').map(str::trim).filter(|principal| !principal.is_empty())
}

fn are_principals(text: &str) -> bool {
    principals(text).all(|principal| principal.starts_with("User:"))
}

fn is_standard(class: &str) -> bool {
    let kafkas = [
        "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "kafka.security.authorizer.AclAuthorizer",
    ];
    class.is_empty() || class.eq_ignore_ascii_case("standard") || kafkas.contains(&class)
}
