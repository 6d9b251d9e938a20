//! The real topics and the real registry.

use std::sync::{Arc, OnceLock};

use moldau_client::admin::{Admin, NewTopic, Operation, ResourceType};
use moldau_client::producer::{Delivery, Producer, Record, RecordHeader};
use moldau_client::{Client, ErrorCode};
use moldau_formats::registry::{Definition, Registry, block_on};
use moldau_formats::{ErrorKind, Schema};
use moldau_service::Person;
use tokio::runtime::Handle;

use crate::error::{Kind, Result};
use crate::world::{Layout, RawRecord, Schemas, SharedSchemas, World};

const NO_SUBJECT: ErrorKind = ErrorKind::Refused(40401);
const SUBJECT_DELETED: ErrorKind = ErrorKind::Refused(40404);

pub(crate) struct Brokers {
    pub(super) client: Client,
    schemas: SharedSchemas,
    runtime: Handle,
    /// Whether somebody has logged in, and so may have fewer rights than the service.
    is_personal: bool,
    producer: OnceLock<Producer>,
}

pub(crate) struct RegistrySchemas(pub(crate) Option<Registry>);

impl Brokers {
    pub(crate) fn new(client: &Client, schemas: SharedSchemas, runtime: &Handle) -> Self {
        Self {
            client: client.clone(),
            schemas,
            runtime: runtime.clone(),
            is_personal: false,
            producer: OnceLock::new(),
        }
    }

    /// Only the node's own registry is shown a caller's login.
    pub(super) fn of(person: &Person, node: &super::Node) -> Arc<Self> {
        Arc::clone(person.keep(|| {
            let schemas = match (
                &node.options.registry,
                person
                    .authorization()
                    .filter(|_| node.options.settings.services().schema_registry_url.is_none()),
            ) {
                (Some(registry), Some(header)) => {
                    Arc::new(RegistrySchemas(Some(registry.with_authorization(header))))
                }
                _ => Arc::clone(&node.schemas),
            };
            Arc::new(Self {
                is_personal: person.name().is_some(),
                ..Self::new(person.client(), schemas, &Handle::current())
            })
        }))
    }

    /// Not for a thread of the runtime.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub(super) fn admin(&self) -> Admin {
        Admin::new(&self.client)
    }

    pub(super) async fn send(&self, topic: &str, record: RawRecord) -> Result<Delivery> {
        let producer = match self.producer.get() {
            Some(known) => known,
            None => Producer::new(&self.client, Default::default())
                .map(|it| self.producer.get_or_init(|| it))?,
        };
        let mut out = Record::to(topic);
        (out.key, out.value, out.timestamp) = (
            record.key.map(Into::into),
            record.value.map(Into::into),
            Some(record.timestamp).filter(|it| *it >= 0),
        );
        out.headers.extend(
            record.headers.into_iter().map(|(name, value)| RecordHeader {
                name: name.into(),
                value: value.map(Into::into),
            }),
        );
        Ok(producer.send(out).await?)
    }

    fn demand_on(&self, operation: Operation, kind: ResourceType, name: &str) -> Result<()> {
        if self.is_personal
            && !self.wait(self.admin().authorized_operations(kind, name))?.contains(&operation)
        {
            return Err(Kind::Denied.error(format!(
                "this needs {operation} on {kind} {name:?}; `moldau acl` can allow it"
            )));
        }
        Ok(())
    }
}

impl World for Brokers {
    fn schemas(&self) -> SharedSchemas {
        Arc::clone(&self.schemas)
    }

    fn topic(&self, name: &str) -> Result<Option<Layout>> {
        match self.wait(self.admin().describe_topic(name)) {
            Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Ok(None),
            topic => Ok(Some(topic.map(|it| Layout {
                partitions: it.partitions.len() as i32,
                replicas: Some(it.replication_factor() as i16),
            })?)),
        }
    }

    fn create_topic(&self, name: &str, layout: Layout, settings: &[(&str, String)]) -> Result<()> {
        let topic = layout
            .replicas
            .into_iter()
            .fold(NewTopic::new(name).partitions(layout.partitions), NewTopic::replication_factor);
        match self.wait(
            self.admin()
                .create_topic(settings.iter().fold(topic, |topic, it| topic.config(it.0, &it.1))),
        ) {
            Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    fn delete_topic(&self, name: &str) -> Result<()> {
        match self.wait(self.admin().delete_topic(name)) {
            Err(error) if error.code() != Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    fn produce(&self, topic: &str, record: RawRecord) -> Result<()> {
        self.wait(async { Ok(self.send(topic, record).await?.await.map(drop)?) })
    }

    fn demand(&self, operation: Operation, topic: &str) -> Result<()> {
        self.demand_on(operation, ResourceType::Topic, topic)
    }

    fn demand_control(&self) -> Result<()> {
        self.demand_on(Operation::Alter, ResourceType::Cluster, "kafka-cluster")
    }
}

impl RegistrySchemas {
    fn ask<T: Send + 'static, F>(&self, question: impl FnOnce(Registry) -> F) -> Result<T>
    where
        F: Future<Output = moldau_formats::Result<T>> + Send + 'static,
    {
        let registry = self.0.clone().ok_or_else(|| Kind::NoRegistry.error("this format needs a Schema Registry; set `schema.registry.url`, or add registry to --services"))?;
        Ok(block_on(question(registry))?)
    }
}

impl Schemas for RegistrySchemas {
    fn by_id(&self, id: i32) -> Result<Schema> {
        self.0
            .as_ref()
            .and_then(|it| it.cached_schema(id))
            .map_or_else(|| self.ask(|it| async move { it.schema(id).await }), Ok)
    }

    fn latest(&self, subject: &str) -> Result<Option<(i32, Schema)>> {
        let subject = subject.to_owned();
        self.ask(|registry| async move {
            // By its number, since the latest one is remembered for a while.
            let version = match registry.versions(&subject, false).await {
                Err(error) if error.kind() == NO_SUBJECT => return Ok(None),
                versions => registry.version(&subject, versions?.pop()).await?,
            };
            Ok(Some((version.id, registry.schema(version.id).await?)))
        })
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32> {
        let (subject, definition) =
            (subject.to_owned(), Definition::new(schema.kind(), schema.to_string()));
        self.ask(|it| async move { it.register(&subject, &definition, false).await })
    }

    fn adopt(&self, subject: &str, id: i32) -> Result<()> {
        let subject = subject.to_owned();
        self.ask(|it| async move {
            it.register(&subject, &it.definition(id).await?, false).await.map(drop)
        })
    }

    fn delete(&self, subject: &str) -> Result<()> {
        let subject = subject.to_owned();
        self.ask(|registry| async move {
            match registry.delete(&subject, None, false).await {
                Err(error) if ![NO_SUBJECT, SUBJECT_DELETED].contains(&error.kind()) => Err(error),
                _ => Ok(()),
            }
        })
    }
}
