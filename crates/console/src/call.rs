//! One request, and what a page or an action makes of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt, stream};
use maud::Markup;
use moldau_client::admin::{Admin, Operation, ResourceType};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_formats::registry::Registry;
use moldau_service::Person;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::fields::Fields;
use crate::neighbours::Neighbours;
use crate::problem::{Problem, Result, down};
use crate::watch::Snapshot;
use crate::{MAX_SCANS, Site};

/// For a part of a page. The others are shown without it.
const PATIENCE: Duration = Duration::from_secs(4);
const MAX_SCANS_OF_A_LOGIN: usize = 8;
const RIGHTS_LAST: Duration = Duration::from_secs(60);
const ASKED_AT_ONCE: usize = 16;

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
    scans: OnceLock<Arc<Semaphore>>,
    /// By group: whether it may be described, and when that was asked.
    group_rights: Mutex<HashMap<String, (bool, Instant)>>,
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
        Neighbours { site: &self.site, authorization: self.person.authorization(), is_node: false }
    }

    fn shares_the_registrys_login(&self) -> bool {
        let settings = &self.site.options.settings;
        settings.services().schema_registry_url.is_some() && !settings.console().registry_as_caller
    }

    /// A registry that does not know who calls cannot judge a change, so that is for administrators.
    pub(crate) async fn registry_to_change(&self) -> Result<&Registry> {
        let is_unchecked = self.person.name().is_some() && self.shares_the_registrys_login();
        if is_unchecked && !self.may(Operation::Alter, ResourceType::Cluster, "").await? {
            let message = "this needs Alter on the cluster, since the registry does not learn who you are; \
                see console.registry.as.caller";
            return Err(Problem::Refused(StatusCode::FORBIDDEN, message.into()));
        }
        self.registry()
    }

    async fn may(&self, operation: Operation, kind: ResourceType, name: &str) -> Result<bool> {
        Ok(self.admin().authorized_operations(kind, name).await?.contains(&operation))
    }

    pub(crate) fn registry(&self) -> Result<&Registry> {
        let options = &self.site.options;
        let shared = options.registry.as_ref().ok_or_else(|| down("this node knows no Schema Registry; set schema.registry.url, or add registry to --services"))?;
        let header = self.person.authorization().filter(|_| !self.shares_the_registrys_login());
        Ok(header.map_or(shared, |it| {
            self.person.keep(Own::default).registry.get_or_init(|| shared.with_authorization(it))
        }))
    }

    /// One among all, and one among those of this login.
    pub(crate) fn places_for_a_scan(&self) -> Result<Vec<OwnedSemaphorePermit>> {
        let take = |(places, whose): (&Arc<Semaphore>, String)| {
            let busy = |_| down(format!("{whose} searches are under way; stop one, or try again"));
            Arc::clone(places).try_acquire_owned().map_err(busy)
        };
        let own = self.person.name().map(|_| {
            let places = &self.person.keep(Own::default).scans;
            let places = places.get_or_init(|| Semaphore::new(MAX_SCANS_OF_A_LOGIN).into());
            (places, format!("{MAX_SCANS_OF_A_LOGIN} of your"))
        });
        own.into_iter().chain([(&self.site.scans, MAX_SCANS.to_string())]).map(take).collect()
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
            tokio::try_join!(soon(admin.list_topics()), soon(self.describable_groups()))?;
        Ok(whole
            .only(
                &BTreeSet::from_iter(topics.iter().map(|it| &*it.name)),
                &BTreeSet::from_iter(groups.iter().map(String::as_str)),
            )
            .into())
    }

    /// One who may describe the cluster is told the names of all groups, but not their offsets.
    async fn describable_groups(&self) -> Result<Vec<String>> {
        let mut names =
            Vec::from_iter(self.admin().list_groups().await?.into_iter().map(|it| it.name));
        if !self.may(Operation::Describe, ResourceType::Cluster, "").await? {
            return Ok(names);
        }
        let rights = &self.person.keep(Own::default).group_rights;
        rights.lock().retain(|_, it| it.1.elapsed() < RIGHTS_LAST);
        let unknown = names.iter().filter(|it| !rights.lock().contains_key(*it)).cloned();
        let asked = unknown.map(async |name| {
            let is_allowed = self.may(Operation::Describe, ResourceType::Group, &name).await?;
            rights.lock().insert(name, (is_allowed, Instant::now()));
            Result::<()>::Ok(())
        });
        let asked = stream::iter(Vec::from_iter(asked));
        asked.buffer_unordered(ASKED_AT_ONCE).try_collect::<()>().await?;
        names.retain(|name| rights.lock().get(name).is_some_and(|it| it.0));
        Ok(names)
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
