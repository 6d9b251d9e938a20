//! Moldau's HTTP services: in a node, or on their own beside Apache Kafka.

use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::poll;
use crate::command::{Process, tail};
use crate::http::Api;
use crate::server::{Program, Server, free_address};

pub(crate) struct Services {
    pub(crate) registry: Api,
    pub(crate) rest: Api,
    pub(crate) broker: Server,
    alone: Option<Process>,
}

impl Services {
    pub(crate) fn in_a_node(moldau: &Program, settings: &[(&str, &str)]) -> Result<Self> {
        Self::start(|listeners| Ok((Server::start(moldau, &[listeners, settings].concat())?, None)))
    }

    pub(crate) fn beside_kafka(moldau: &Program) -> Result<Self> {
        Self::start(|listeners| {
            let kafka =
                Server::start(&Program::Kafka, &[("group.initial.rebalance.delay.ms", "0")])?;
            let alone = Process::spawn(&mut moldau.services_for(kafka.address(), listeners)?)?;
            Ok((kafka, Some(alone)))
        })
    }

    fn start(
        launch: impl FnOnce(&[(&str, &str)]) -> Result<(Server, Option<Process>)>,
    ) -> Result<Self> {
        let at = || Api::at(free_address()?);
        let (registry, rest) = (at()?, at()?);
        let (broker, alone) =
            launch(&[("registry.listeners", &registry.url), ("rest.listeners", &rest.url)])?;
        let services = Self { registry, rest, broker, alone };
        services.explaining(|it| poll(|| it.rest.get("/topics")))?;
        Ok(services)
    }

    /// Adds the services' log to the error of `work`.
    pub(crate) fn explaining<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        work(self).map_err(|error| match &self.alone {
            Some(alone) => error.context(tail(&alone.stderr())),
            None => self.broker.add_log_to(error),
        })
    }

    /// The path of the REST Proxy's only cluster.
    pub(crate) fn cluster(&self) -> Result<String> {
        let id = &self.rest.get("/v3/clusters")?["data"][0]["cluster_id"];
        Ok(format!("/v3/clusters/{}", id.as_str().unwrap_or_default()))
    }

    /// A new consumer in the REST Proxy, at the start of `topic`, and the path of its records.
    pub(crate) fn reader(&self, topic: &str, format: &str) -> Result<(Api, String)> {
        let api = self.rest.in_format(format);
        let settings = json!({"format": format, "auto.offset.reset": "earliest", "auto.commit.enable": "false"});
        let created = api.post(&format!("/consumers/{topic}-{format}"), &settings)?;
        let base = created["base_uri"].as_str().unwrap_or_default().replace(&api.url, "");
        api.post(&format!("{base}/subscription"), &json!({"topics": [topic]}))?;
        Ok((api, format!("{base}/records")))
    }
}

pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
