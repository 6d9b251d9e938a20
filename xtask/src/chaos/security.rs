//! The settings of `--secure`. The nodes among themselves and all the workload's clients use TLS,
//! SCRAM and ACLs. Only this program's own questions still go to a plaintext listener.

use anyhow::Result;
use moldau_client::admin::{Operation, PatternType, Permission, ResourceType};
use moldau_testkit::Authority;
use moldau_wire::messages::{AclCreation, CreateAclsRequest};

use super::network::{self, SECURE_PORT};
use crate::cluster::Cluster;
use crate::connection::{Frame, check};

const USER: &str = "workload";
const PASSWORD: &str = "the workload's password";

pub(super) struct Security {
    authority: Authority,
    nodes: i32,
}

impl Security {
    pub(super) fn new(nodes: i32) -> Self {
        Self { authority: Authority::new(), nodes }
    }

    pub(super) fn node_settings(&self) -> Vec<(&'static str, String)> {
        let hosts = Vec::from_iter((1..=self.nodes).map(|id| network::address(id).to_string()));
        let fixed = [
            ("listener.security.protocol.map", "SECURE:SASL_SSL,CONTROLLER:SASL_SSL"),
            ("inter.broker.listener.name", "SECURE"),
            ("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
            ("sasl.username", "node"),
            ("sasl.password", "the nodes' password"),
            ("connections.max.reauth.ms", "20000"),
            ("initial.user", USER),
            ("initial.password", PASSWORD),
            ("authorizer.class.name", "standard"),
            ("super.users", "User:ANONYMOUS"),
        ];
        let own = [
            ("listeners", network::listeners_with_secure()),
            (
                "ssl.keystore.location",
                self.authority.issue("node", &Vec::from_iter(hosts.iter().map(String::as_str))),
            ),
            ("ssl.truststore.location", self.authority.truststore()),
        ];
        fixed.map(|(key, value)| (key, value.to_owned())).into_iter().chain(own).collect()
    }

    /// Gives the workload its rights, and returns its clients' settings, one to a line.
    pub(super) fn admit_workload(&self, cluster: &Cluster) -> Result<String> {
        let rights = [
            (ResourceType::Topic, Operation::Read),
            (ResourceType::Topic, Operation::Write),
            (ResourceType::Group, Operation::Read),
            (ResourceType::TransactionalId, Operation::Write),
        ];
        let creations = rights.map(|(kind, operation)| AclCreation {
            resource_type: kind as i8,
            resource_name: "*".into(),
            pattern_type: PatternType::Literal as i8,
            principal: format!("User:{USER}"),
            host: "*".into(),
            operation: operation as i8,
            permission: Permission::Allow as i8,
        });
        let request = Frame::new(&CreateAclsRequest { creations: creations.into() }, 3);
        cluster
            .connect()?
            .call(&request)?
            .results
            .iter()
            .try_for_each(|it| check(it.error_code))?;

        let servers = (1..=self.nodes).map(|id| format!("{}:{SECURE_PORT}", network::address(id)));
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        Ok([
            format!("bootstrap.servers={}", Vec::from_iter(servers).join(",")),
            "security.protocol=SASL_SSL".into(),
            "sasl.mechanism=SCRAM-SHA-512".into(),
            format!(
                r#"sasl.jaas.config={module} required username="{USER}" password="{PASSWORD}";"#
            ),
            "ssl.truststore.type=PEM".into(),
            format!("ssl.truststore.location={}", self.authority.truststore()),
        ]
        .join("\n"))
    }
}
