//! A client of the Schema Registry, ours or Confluent's. Start at [`Registry`].

mod cache;
mod definition;
mod http;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use self::cache::Cache;
pub use self::definition::{Definition, Reference, SubjectVersion};
use self::http::Http;
pub use self::http::RegistryConfig;
pub use self::http::block_on;
use crate::limits::IMPORTS;
use crate::{Error, ErrorKind, Result, Schema};

/// A subject can be deleted and filled anew, so what is known of it holds only so long.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// An import can give the id of a schema that is deleted for good to another.
const SCHEMA_FRESH_FOR: Duration = Duration::from_secs(300);

/// Clones share their connections and what they have cached.
///
/// A compiled schema is remembered for five minutes, and what a subject holds for five
/// seconds; both for longer while the registry does not answer. Its calls work on any runtime.
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    http: Http,
    schemas: Cache<(i32, String), Schema>,
    ids: Cache<(String, Definition, bool), i32>,
    found: Cache<(String, Definition, bool), SubjectVersion>,
    versions: Cache<(String, Option<i32>), SubjectVersion>,
    numbers: Cache<(String, i32), i32>,
}

impl Registry {
    /// `urls` are separated by commas. Nothing is asked yet.
    pub fn new(urls: &str) -> Result<Self> {
        Self::with_config(&RegistryConfig::new(urls))
    }

    /// With a login, or authorities to trust.
    pub fn with_config(config: &RegistryConfig) -> Result<Self> {
        Ok(Self::over(Http::new(config)?))
    }

    /// The same registry and connections, for a caller who sends this `Authorization` header. It
    /// shares no cache with this one, since their rights may differ.
    #[must_use]
    #[doc(hidden)]
    pub fn with_authorization(&self, header: &str) -> Self {
        Self::over(self.0.http.with_authorization(header))
    }

    fn over(http: Http) -> Self {
        Self(Arc::new(Shared {
            http,
            schemas: Cache::new(SCHEMA_FRESH_FOR),
            ids: Cache::new(FRESH_FOR),
            found: Cache::new(FRESH_FOR),
            versions: Cache::new(FRESH_FOR),
            numbers: Cache::new(FRESH_FOR),
        }))
    }

    /// The schema with this id, compiled along with all that it refers to.
    pub async fn schema(&self, id: i32) -> Result<Schema> {
        self.schema_for(id, "").await
    }

    /// The same in the context of `subject`, which counts its ids apart if it is like `:.name:…`.
    pub async fn schema_for(&self, id: i32, subject: &str) -> Result<Schema> {
        let context = context_of(subject);
        let fetch = async {
            let query = in_context(context);
            let definition =
                self.0.http.get(&["schemas", "ids", &id.to_string()], query.as_slice()).await?;
            self.compile_in(&definition, context).await
        };
        self.0.schemas.get_or_fetch((id, context.into()), fetch).await
    }

    /// The schema with this id, as the registry has it.
    pub async fn definition(&self, id: i32) -> Result<Definition> {
        self.0.http.get(&["schemas", "ids", &id.to_string()], &[]).await
    }

    /// What [`schema`](Self::schema) has returned before, if it is still cached.
    #[doc(hidden)]
    pub fn cached_schema(&self, id: i32) -> Option<Schema> {
        self.0.schemas.get(&(id, String::new()))
    }

    /// Fetches what it refers to, and registers nothing.
    pub async fn compile(&self, definition: &Definition) -> Result<Schema> {
        self.compile_in(definition, "").await
    }

    async fn compile_in(&self, definition: &Definition, context: &str) -> Result<Schema> {
        let (mut fetched, mut open) = (HashMap::new(), definition.references.clone());
        while let Some(Reference { subject, version, .. }) =
            open.pop().filter(|_| fetched.len() <= IMPORTS)
        {
            if let Entry::Vacant(slot) = fetched.entry((subject.clone(), version)) {
                let subject =
                    if subject.starts_with(":.") { subject } else { format!("{context}{subject}") };
                let found =
                    self.version(&subject, Some(version).filter(|&it| it > 0)).await?.definition;
                open.extend(found.references.iter().cloned());
                slot.insert(found);
            }
        }
        definition.compile(|it| {
            fetched.get(&(it.subject.clone(), it.version)).ok_or_else(Schema::too_many_imports)
        })
    }

    /// Returns its id. A schema that the subject has already gets no new version.
    pub async fn register(
        &self,
        subject: &str,
        schema: &Definition,
        normalize: bool,
    ) -> Result<i32> {
        #[derive(Deserialize)]
        struct Registered {
            id: i32,
        }
        let fetch = async {
            let (path, query) = (["subjects", subject, "versions"], [flag("normalize", normalize)]);
            self.0.versions.forget(&(subject.into(), None));
            self.0.http.send(Method::POST, &path, &query, schema).await.map(|it: Registered| it.id)
        };
        self.0.ids.get_or_fetch((subject.into(), schema.clone(), normalize), fetch).await
    }

    /// The version of `subject` that is this schema.
    pub async fn look_up(
        &self,
        subject: &str,
        schema: &Definition,
        normalize: bool,
    ) -> Result<SubjectVersion> {
        let (path, query) = (["subjects", subject], [flag("normalize", normalize)]);
        let fetch = self.0.http.send(Method::POST, &path, &query, schema);
        self.0.found.get_or_fetch((subject.into(), schema.clone(), normalize), fetch).await
    }

    /// `None` is the latest. One with a number is found even if it is soft-deleted.
    pub async fn version(&self, subject: &str, version: Option<i32>) -> Result<SubjectVersion> {
        let number = version.map_or("latest".into(), |it| it.to_string());
        let (path, query) =
            (["subjects", subject, "versions", &number], [flag("deleted", version.is_some())]);
        self.0
            .versions
            .get_or_fetch((subject.into(), version), self.0.http.get(&path, &query))
            .await
    }

    /// In order. `deleted` adds the soft-deleted ones.
    pub async fn subjects(&self, deleted: bool) -> Result<Vec<String>> {
        self.0.http.get(&["subjects"], &[flag("deleted", deleted)]).await
    }

    /// In order. `deleted` adds the soft-deleted ones.
    pub async fn versions(&self, subject: &str, deleted: bool) -> Result<Vec<i32>> {
        self.0.http.get(&["subjects", subject, "versions"], &[flag("deleted", deleted)]).await
    }

    /// The subjects that have this schema, with its version in each.
    pub async fn uses_of(&self, id: i32) -> Result<Vec<(String, i32)>> {
        self.uses_in("", id).await
    }

    /// Which version of `subject` this schema is.
    pub async fn version_of(&self, subject: &str, id: i32) -> Result<i32> {
        let fetch = async {
            let uses = self.uses_in(context_of(subject), id).await?.into_iter();
            uses.filter(|it| it.0 == subject).map(|it| it.1).max().ok_or_else(|| {
                Error::new(
                    ErrorKind::Refused(40403),
                    format!("schema {id} is not registered under {subject:?}"),
                )
            })
        };
        self.0.numbers.get_or_fetch((subject.into(), id), fetch).await
    }

    async fn uses_in(&self, context: &str, id: i32) -> Result<Vec<(String, i32)>> {
        #[derive(Deserialize)]
        struct Use {
            subject: String,
            version: i32,
        }
        let path = ["schemas", "ids", &id.to_string(), "versions"];
        let uses: Vec<Use> = self.0.http.get(&path, in_context(context).as_slice()).await?;
        Ok(uses.into_iter().map(|it| (it.subject, it.version)).collect())
    }

    /// Why `subject` would refuse this schema as its next version. Empty if it would take it.
    pub async fn objections(&self, subject: &str, schema: &Definition) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Verdict {
            is_compatible: bool,
            #[serde(default)]
            messages: Vec<String>,
        }
        let path = ["compatibility", "subjects", subject, "versions"];
        let verdict: Verdict =
            self.0.http.send(Method::POST, &path, &[flag("verbose", true)], schema).await?;
        Ok(match verdict {
            Verdict { is_compatible: true, .. } => Vec::new(),
            Verdict { messages, .. } if messages.is_empty() => vec!["it is incompatible".into()],
            Verdict { messages, .. } => messages,
        })
    }

    /// Deletes one version, or all. Only what is soft-deleted can be deleted for good. Returns the
    /// versions that went.
    pub async fn delete(
        &self,
        subject: &str,
        version: Option<i32>,
        permanent: bool,
    ) -> Result<Vec<i32>> {
        let (http, query) = (&self.0.http, [flag("permanent", permanent)]);
        let deleted = match version {
            None => http.delete(&["subjects", subject], &query).await?,
            Some(it) => vec![
                http.delete(&["subjects", subject, "versions", &it.to_string()], &query).await?,
            ],
        };
        self.0.ids.clear();
        self.0.found.clear();
        self.0.versions.clear();
        self.0.numbers.clear();
        Ok(deleted)
    }

    /// The level that holds for a subject, or with `None` the default.
    pub async fn compatibility(&self, subject: Option<&str>) -> Result<String> {
        self.setting("config", "compatibilityLevel", subject).await
    }

    /// Sets a level such as `BACKWARD`, or with `None` goes back to the default.
    pub async fn set_compatibility(
        &self,
        subject: Option<&str>,
        level: Option<&str>,
    ) -> Result<()> {
        self.set("config", subject, level.map(|it| json!({"compatibility": it})), false).await
    }

    /// The mode that holds for a subject, or with `None` the default.
    pub async fn mode(&self, subject: Option<&str>) -> Result<String> {
        self.setting("mode", "mode", subject).await
    }

    /// Sets a mode such as `READONLY`, or with `None` goes back to the default. `force` enters
    /// `IMPORT` although there are subjects.
    pub async fn set_mode(
        &self,
        subject: Option<&str>,
        mode: Option<&str>,
        force: bool,
    ) -> Result<()> {
        self.set("mode", subject, mode.map(|it| json!({"mode": it})), force).await
    }

    async fn setting(&self, route: &str, field: &str, subject: Option<&str>) -> Result<String> {
        let path = Vec::from_iter([route].into_iter().chain(subject));
        let reply: serde_json::Value =
            self.0.http.get(&path, &[flag("defaultToGlobal", true)]).await?;
        Ok(reply[field].as_str().unwrap_or_default().into())
    }

    async fn set(
        &self,
        route: &str,
        subject: Option<&str>,
        body: Option<serde_json::Value>,
        force: bool,
    ) -> Result<()> {
        let path = Vec::from_iter([route].into_iter().chain(subject));
        let _: serde::de::IgnoredAny = match body {
            Some(body) => {
                self.0.http.send(Method::PUT, &path, &[flag("force", force)], &body).await?
            }
            None => self.0.http.delete(&path, &[]).await?,
        };
        Ok(())
    }
}

fn flag(name: &str, is_set: bool) -> (&str, &str) {
    (name, if is_set { "true" } else { "false" })
}

fn in_context(context: &str) -> Option<(&str, &str)> {
    (!context.is_empty()).then_some(("subject", context))
}

/// Such as `:.name:`, or nothing.
fn context_of(subject: &str) -> &str {
    let end = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    end.map_or("", |end| &subject[..end + 3])
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Registry").finish_non_exhaustive()
    }
}
