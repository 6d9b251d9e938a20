//! One request, and what a page or an action makes of it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use maud::Markup;
use moldau_client::admin::Admin;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_formats::registry::Registry;
use moldau_service::Person;

use crate::Site;
use crate::fields::Fields;
use crate::neighbours::Neighbours;
use crate::problem::{Problem, Result, down};
use crate::watch::Snapshot;

/// For a part of a page. The others are shown without it.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) site: Arc<Site>,
    pub(crate) person: Person,
    pub(crate) path: String,
    pub(crate) query: Fields,
    /// Empty unless it is a POST.
    pub(crate) form: Fields,
}

pub(crate) struct Page {
    pub(crate) title: String,
    /// Beside the title.
    pub(crate) tools: Markup,
    /// Each element with an id and `data-live` is renewed while the page is open.
    pub(crate) body: Markup,
}

/// Where an action leads, and what is said there.
pub(crate) struct Done(pub(crate) String, pub(crate) String);

/// What is kept with a login.
#[derive(Default)]
struct Own {
    producer: OnceLock<Producer>,
    registry: OnceLock<Registry>,
}

pub(crate) async fn soon<T, E: Into<Problem>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .map_err(|_| down(format!("there was no answer within {PATIENCE:?}")))?
        .map_err(Into::into)
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, tools: Markup, body: Markup) -> Result<Self> {
        Ok(Self { title: title.into(), tools, body })
    }
}

impl Call {
    pub(crate) fn admin(&self) -> Admin {
        Admin::new(self.person.client())
    }

    pub(crate) fn neighbours(&self) -> Neighbours<'_> {
        Neighbours { site: &self.site, authorization: self.person.authorization() }
    }

    /// Only the node's own is shown a caller's login.
    pub(crate) fn registry(&self) -> Result<&Registry> {
        let options = &self.site.options;
        let shared = options.registry.as_ref().ok_or_else(|| down("this node knows no Schema Registry; set schema.registry.url, or add registry to --services"))?;
        let header = self
            .person
            .authorization()
            .filter(|_| options.settings.services().schema_registry_url.is_none());
        Ok(header.map_or(shared, |it| {
            self.person.keep(Own::default).registry.get_or_init(|| shared.with_authorization(it))
        }))
    }

    /// Returns its partition and its offset.
    pub(crate) async fn produce(&self, record: Record<'_>) -> Result<(i32, i64)> {
        let (kept, mut config) =
            (&self.person.keep(Own::default).producer, ProducerConfig::default());
        config.max_request_size = 16 << 20;
        let producer = kept.get().map_or_else(
            || Producer::new(self.person.client(), config).map(|it| kept.get_or_init(|| it)),
            Ok,
        )?;
        Ok(producer.send(record).await?.await.map(|it| (it.partition, it.offset))?)
    }

    /// What the watch has seen of the topics and the groups that this person may know of.
    pub(crate) async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let whole = soon(self.site.watch.latest()).await?;
        if self.person.name().is_none() {
            return Ok(whole);
        }
        let admin = self.admin();
        let (topics, groups) =
            tokio::try_join!(soon(admin.list_topics()), soon(admin.list_groups()))?;
        Ok(whole
            .only(
                &BTreeSet::from_iter(topics.iter().map(|it| &*it.name)),
                &BTreeSet::from_iter(groups.iter().map(|it| &*it.name)),
            )
            .into())
    }

    /// Fails until the person has seen `what` and has pressed the button with these `words`.
    pub(crate) fn confirm(&self, words: &'static str, what: Markup) -> Result<()> {
        if self.form.get("confirmed") == "yes" {
            Ok(())
        } else {
            Err(Problem::Unconfirmed(words, what))
        }
    }

    pub(crate) fn here(&self) -> String {
        self.query.url_with(&self.path, &[])
    }

    /// Stays on the page.
    pub(crate) fn done(&self, message: impl Into<String>) -> Result<Done> {
        Ok(Done(self.here(), message.into()))
    }
}
