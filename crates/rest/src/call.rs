//! What every handler starts from: who calls, and what the URL says.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header::HOST;
use axum::http::request::Parts;
use moldau_client::admin::{Admin, Partition, Topic};
use moldau_client::producer::{Producer, ProducerConfig};
use moldau_formats::registry::Registry;
use moldau_service::{Encrypted, Person};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Proxy;
use crate::refusal::{Refusal, Result, refuse};

pub(crate) const MAX_RECORD_BYTES: usize = 8 << 20;
/// A topic that the broker creates on demand appears within this.
const MAX_BLOCK: Duration = Duration::from_secs(5);
/// Short of the time after which a request is given up.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) person: Person,
    /// Such as `http://localhost:8082`, as the caller knows this service.
    pub(crate) origin: String,
    path: HashMap<String, String>,
    query: HashMap<String, String>,
}

/// What one login shares between its requests.
#[derive(Default)]
struct Session {
    producer: OnceLock<Producer>,
    registry: OnceLock<Registry>,
}

impl FromRequestParts<Arc<Proxy>> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, proxy: &Arc<Proxy>) -> Result<Self> {
        let Query(query) =
            Query::try_from_uri(&request.uri).map_err(|it| refuse(400, it.body_text()))?;
        let Path(path) = Path::from_request_parts(request, proxy)
            .await
            .map_err(|it| refuse(400, it.body_text()))?;
        let header = |name: &str| request.headers.get(name).and_then(|it| it.to_str().ok());
        let is_encrypted = request.extensions.get::<Encrypted>().is_some()
            || header("x-forwarded-proto") == Some("https");
        let origin = format!(
            "http{}://{}",
            if is_encrypted { "s" } else { "" },
            header(HOST.as_str()).unwrap_or("localhost")
        );
        let person = request.extensions.remove().expect("every route is guarded");
        Ok(Self { proxy: Arc::clone(proxy), person, origin, path, query })
    }
}

impl Call {
    pub(crate) fn in_path(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub(crate) fn in_query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str).filter(|it| !it.is_empty())
    }

    pub(crate) fn number_in_path(&self, name: &str) -> Result<i32> {
        let text = self.in_path(name);
        text.parse().map_err(|_| refuse(404, format!("{text:?} is no {name}'s number")))
    }

    pub(crate) fn admin(&self) -> Admin {
        Admin::new(self.person.client())
    }

    pub(crate) async fn topic(&self) -> Result<Topic> {
        Ok(self.admin().describe_topic(self.in_path("topic")).await?)
    }

    /// `missing` is the code for a partition that the topic lacks.
    pub(crate) fn partition<'a>(&self, topic: &'a Topic, missing: u32) -> Result<&'a Partition> {
        let index = self.number_in_path("partition")?;
        let found = topic.partitions.iter().find(|it| it.index == index);
        found.ok_or_else(|| {
            refuse(missing, format!("topic {:?} has no partition {index}", topic.name))
        })
    }

    pub(crate) fn producer(&self) -> Result<&Producer> {
        let slot = &self.person.keep(Session::default).producer;
        if let Some(producer) = slot.get() {
            return Ok(producer);
        }
        let mut config = ProducerConfig::default();
        (config.linger, config.max_block, config.delivery_timeout) =
            (Duration::ZERO, MAX_BLOCK, DELIVERY_TIMEOUT);
        config.max_request_size = MAX_RECORD_BYTES;
        let producer = Producer::new(self.person.client(), config)?;
        Ok(slot.get_or_init(|| producer))
    }

    pub(crate) fn registry(&self) -> Result<&Registry> {
        let shared = self.proxy.registry.as_ref().ok_or_else(|| {
            refuse(
                42205,
                "this format needs a Schema Registry; start the proxy with `schema.registry.url`",
            )
        })?;
        Ok(match self.person.authorization().filter(|_| self.proxy.passes_logins_on) {
            Some(header) => self
                .person
                .keep(Session::default)
                .registry
                .get_or_init(|| shared.with_authorization(header)),
            None => shared,
        })
    }
}

/// For a name within a URL.
pub(crate) fn segment(name: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED)
}
