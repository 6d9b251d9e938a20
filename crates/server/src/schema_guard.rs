//! Tells the broker whether a record's schema is registered for its topic, by asking the registry.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use moldau_broker::{Judgement, LookupError, SchemaGuard};
use moldau_config::{NameStrategy, TopicConfig, ValidationDepth};
use moldau_formats::registry::Registry;
use moldau_formats::serializers::{Part, SubjectStrategy};
use moldau_formats::{ErrorKind, Schema, frame};
use parking_lot::RwLock;
use tokio::time::timeout;

/// For so long a schema is still accepted after it is deleted, and for longer while the registry
/// does not answer. A refusal is never remembered, since the schema may just have been registered.
const FRESH_FOR: Duration = Duration::from_secs(30);
/// How long the registry has to confirm what is known already.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
const MAX_KNOWN: usize = 10_000;

#[derive(Debug, Clone)]
pub(crate) struct RegistryGuard {
    registry: Option<Registry>,
    known: Arc<RwLock<HashMap<i32, Arc<Known>>>>,
}

#[derive(Debug)]
struct Known {
    schema: Schema,
    subjects: HashSet<String>,
    since: Instant,
}

/// What a key or a value claims.
#[derive(Clone, Copy)]
struct Claim<'a> {
    topic: &'a str,
    part: Part,
    strategy: SubjectStrategy,
    id: i32,
    /// What follows the id.
    rest: &'a [u8],
}

impl RegistryGuard {
    pub(crate) fn new(registry: Option<Registry>) -> Self {
        Self { registry, known: Arc::default() }
    }

    async fn learn(&self, claim: Claim<'_>) -> Result<(), LookupError> {
        let Claim { id, part, .. } = claim;
        let registry = self.registry.as_ref().ok_or_else(|| {
            LookupError::Unsound("the topic validates schemas, and this broker has no registry; set `schema.registry.url`".into())
        })?;
        let fetched = async {
            let subjects = registry.uses_of(id).await?.into_iter().map(|it| it.0).collect();
            Ok::<_, moldau_formats::Error>((registry.schema(id).await?, subjects))
        };
        let stale = self.known.read().get(&id).cloned().filter(|it| claim.open(it).is_ok());
        let fetched = match &stale {
            Some(it) => (timeout(SHORT_PATIENCE, fetched).await)
                .unwrap_or_else(|_| Ok((it.schema.clone(), it.subjects.clone()))),
            None => fetched.await,
        };
        let (schema, subjects) = match (fetched, stale) {
            (Ok(fetched), _) => fetched,
            (Err(error), _) if error.kind() == ErrorKind::Refused(40403) => {
                self.known.write().remove(&id);
                return Err(LookupError::Unsound(format!(
                    "the {} names schema {id}, which is not registered",
                    part.name()
                )));
            }
            (Err(error), Some(stale)) if is_no_verdict(error.kind()) => {
                (stale.schema.clone(), stale.subjects.clone())
            }
            (Err(error), _) if is_no_verdict(error.kind()) => {
                return Err(LookupError::Unavailable(error.to_string()));
            }
            (Err(error), _) => {
                return Err(LookupError::Unsound(format!(
                    "the broker cannot use schema {id}: {error}"
                )));
            }
        };
        let (known, mut all) =
            (Arc::new(Known { schema, subjects, since: Instant::now() }), self.known.write());
        if all.len() >= MAX_KNOWN {
            all.clear();
        }
        all.insert(id, Arc::clone(&known));
        claim.open(&known).map(drop).map_err(LookupError::Unsound)
    }
}

/// The fault is the registry's or the broker's, so the producer should keep its records.
fn is_no_verdict(kind: ErrorKind) -> bool {
    match kind {
        ErrorKind::Refused(code) => {
            [401, 403, 408, 429].contains(&if code > 999 { code / 100 } else { code })
        }
        _ => kind == ErrorKind::Unavailable,
    }
}

impl<'a> Claim<'a> {
    /// The schema and the payload, if the schema is one of the subject's.
    fn open(self, known: &Known) -> Result<(Schema, &'a [u8]), String> {
        let Self { topic, part, strategy, id, rest } = self;
        let about = |error| format!("the {}: {error}", part.name());
        let (schema, payload) = frame::open(&known.schema, rest).map_err(about)?;
        let subject = strategy.subject(topic, part, Some(&schema)).map_err(about)?;
        match known.subjects.contains(&subject) {
            true => Ok((schema, payload)),
            false => Err(format!(
                "the {} names schema {id}, which is not registered under {subject:?}",
                part.name()
            )),
        }
    }
}

impl SchemaGuard for RegistryGuard {
    fn judge(&self, topic: &str, config: &TopicConfig, is_key: bool, payload: &[u8]) -> Judgement {
        let (part, strategy) = match is_key {
            true => (Part::Key, config.key_subject_name_strategy),
            false => (Part::Value, config.value_subject_name_strategy),
        };
        let strategy = match strategy {
            NameStrategy::Record => SubjectStrategy::Record,
            NameStrategy::TopicRecord => SubjectStrategy::TopicRecord,
            NameStrategy::Topic => SubjectStrategy::Topic,
        };
        let (id, rest) = match frame::split(payload) {
            Ok(split) => split,
            Err(error) => return Judgement::Unsound(format!("the {}: {error}", part.name())),
        };
        let known = self.known.read().get(&id).cloned().filter(|it| it.since.elapsed() < FRESH_FOR);
        match known.and_then(|known| Claim { topic, part, strategy, id, rest }.open(&known).ok()) {
            Some(_) if config.schema_validation_depth == ValidationDepth::Id => Judgement::Sound,
            Some((schema, payload)) => match schema.check(payload) {
                Ok(()) => Judgement::Sound,
                Err(error) => Judgement::Unsound(format!(
                    "the {} does not fit schema {id}: {error}",
                    part.name()
                )),
            },
            None => {
                let (guard, topic, rest) = (self.clone(), topic.to_owned(), rest.to_vec());
                Judgement::Unknown(
                    async move {
                        guard.learn(Claim { topic: &topic, part, strategy, id, rest: &rest }).await
                    }
                    .boxed(),
                )
            }
        }
    }
}
