//! What the records of `_schemas` add up to, with an index for each question that is asked often.

use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};
use moldau_client::consumer::ConsumedRecord;
use moldau_formats::Schema;
use moldau_formats::registry::Reference;
use moldau_service::Rows;
use serde_json::Value;

use crate::content::{Content, Digest};
use crate::record::{HIGHEST_ID, Key, StoredSchema};
use crate::settings::{Config, Mode};
use crate::subject::Subject;

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub(crate) subjects: OrdMap<Subject, History>,
    pub(crate) contexts: OrdMap<String, Context>,
    pub(crate) configs: OrdMap<Subject, Config>,
    pub(crate) modes: OrdMap<Subject, Mode>,
    /// By the version that they refer to.
    referrers: OrdMap<(Subject, i32), Vec<Arc<Entry>>>,
    guids: OrdMap<Digest, Vec<Arc<Entry>>>,
}

/// A subject's versions. It has at least one, which may be soft-deleted.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub(crate) versions: OrdMap<i32, Arc<Entry>>,
    pub(crate) live: OrdSet<i32>,
    digests: OrdSet<(Digest, i32)>,
}

#[derive(Clone, Default)]
pub(crate) struct Context {
    /// Of all that it has ever had.
    pub(crate) highest_id: i32,
    ids: OrdMap<i32, Vec<Arc<Entry>>>,
    digests: OrdMap<Digest, Vec<Arc<Entry>>>,
}

/// One version of a subject.
pub(crate) struct Entry {
    pub(crate) subject: Subject,
    pub(crate) stored: StoredSchema,
    pub(crate) timestamp: i64,
    digest: Digest,
    /// Its digests if we had printed it, plainly and normalized. Another registry may have stored it.
    respelt: OnceLock<Option<[Digest; 2]>>,
}

impl Entry {
    pub(crate) fn guid(&self) -> Digest {
        self.stored.guid.as_deref().and_then(Digest::parse).unwrap_or(self.digest)
    }

    fn targets(&self) -> impl Iterator<Item = (Subject, i32)> {
        let references = self.stored.content.definition.references.iter();
        references.map(|it| (Subject::within(self.subject.context(), &it.subject), it.version))
    }
}

impl History {
    pub(crate) fn latest(&self) -> Option<&Arc<Entry>> {
        self.versions.get(self.live.get_max()?)
    }

    /// The newest first.
    pub(crate) fn live_entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.live.iter().rev().filter_map(|version| self.versions.get(version))
    }

    /// The versions that are stored with exactly this content, the newest first.
    pub(crate) fn holding<'a>(
        &'a self,
        content: &'a Content,
    ) -> impl Iterator<Item = &'a Arc<Entry>> {
        let digest = content.digest();
        let versions = self.digests.range((digest, i32::MIN)..=(digest, i32::MAX)).rev();
        versions
            .filter_map(|(_, version)| self.versions.get(version))
            .filter(move |it| it.stored.content == *content)
    }
}

impl Catalog {
    /// The versions that have this id. There is at least one.
    pub(crate) fn with_id(&self, context: &str, id: i32) -> Option<&[Arc<Entry>]> {
        self.contexts.get(context)?.ids.get(&id).map(Vec::as_slice)
    }

    pub(crate) fn with_guid(&self, guid: &str) -> Option<&[Arc<Entry>]> {
        self.guids.get(&Digest::parse(guid)?).map(Vec::as_slice)
    }

    pub(crate) fn id_of(&self, context: &str, content: &Content) -> Option<i32> {
        let candidates = self.contexts.get(context)?.digests.get(&content.digest())?;
        candidates.iter().find(|it| it.stored.content == *content).map(|it| it.stored.id)
    }

    pub(crate) fn referrers(&self, entry: &Entry) -> &[Arc<Entry>] {
        self.referrers
            .get(&(entry.subject.clone(), entry.stored.version))
            .map_or(&[], Vec::as_slice)
    }

    pub(crate) fn entry(&self, subject: &Subject, version: i32) -> Option<&Arc<Entry>> {
        self.subjects.get(subject)?.versions.get(&version)
    }

    pub(crate) fn compile(
        &self,
        context: &str,
        content: &Content,
    ) -> moldau_formats::Result<Schema> {
        content.definition.compile(|Reference { subject, version, .. }| {
            let found = self.entry(&Subject::within(context, subject), *version);
            found.map(|it| &it.stored.content.definition).ok_or_else(|| {
                let cause = format!(
                    "it refers to version {version} of subject {subject:?}; register that first"
                );
                moldau_formats::Error::new(moldau_formats::ErrorKind::Schema, cause)
            })
        })
    }

    /// The newest version that is `content`, which we have printed. One that was stored in another
    /// spelling is found too, by a search that compiles each version once.
    pub(crate) fn find(
        &self,
        subject: &Subject,
        content: &Content,
        is_normal: bool,
        deleted: bool,
    ) -> Option<Arc<Entry>> {
        let history = self.subjects.get(subject)?;
        let counts = |entry: &&Arc<Entry>| deleted || !entry.stored.deleted;
        let exact = history.holding(content).filter(counts).min_by_key(|it| it.stored.deleted);
        let digest = content.digest();
        let is_same = |entry: &&Arc<Entry>| {
            entry.stored.content.definition.kind == content.definition.kind
                && self.respelt(entry).is_some_and(|it| it[usize::from(is_normal)] == digest)
        };
        exact.or_else(|| history.versions.values().rev().filter(counts).find(is_same)).cloned()
    }

    fn respelt(&self, entry: &Entry) -> Option<[Digest; 2]> {
        *entry.respelt.get_or_init(|| {
            let content = &entry.stored.content;
            let schema = self.compile(entry.subject.context(), content).ok()?;
            Some([false, true].map(|is_normal| content.printed(&schema, is_normal).digest()))
        })
    }

    /// A null value deletes. Unknown kinds of record, and unknown fields, are passed over.
    pub(crate) fn replay(
        &mut self,
        key: &[u8],
        value: Option<&[u8]>,
        timestamp: i64,
    ) -> serde_json::Result<()> {
        let Key { keytype, subject, version } = serde_json::from_slice(key)?;
        let subject = Subject::new(subject.as_deref().unwrap_or_default());
        let value: Option<Value> = value.map(serde_json::from_slice).transpose()?.flatten();
        let number = |name| value.as_ref()?.get(name)?.as_i64()?.try_into().ok();
        match (&*keytype, &value) {
            ("SCHEMA", _) => {
                // Even if the rest cannot be read, so that its id is not given again.
                self.raise_highest_id(&subject, number("id"));
                self.remove(&subject, version.unwrap_or_default());
                if let Some(mut stored) =
                    value.map(serde_json::from_value::<StoredSchema>).transpose()?
                {
                    stored.version = version.unwrap_or(stored.version);
                    self.insert(subject, stored, timestamp);
                }
            }
            ("DELETE_SUBJECT", Some(_)) => {
                self.soft_delete(&subject, number("version").unwrap_or(0))
            }
            ("CLEAR_SUBJECT", Some(_)) => {
                for entry in self.deleted_under(&subject) {
                    self.remove(&entry.subject, entry.stored.version);
                }
            }
            ("CONFIG", Some(value)) => _ = self.configs.insert(subject, Config::stored(value)),
            ("CONFIG", None) => _ = self.configs.remove(&subject),
            ("MODE", Some(value)) => {
                _ = self.modes.insert(subject, serde_json::from_value(value["mode"].clone())?)
            }
            ("MODE", None) => _ = self.modes.remove(&subject),
            ("NOOP", _) if subject.name() == HIGHEST_ID => {
                self.raise_highest_id(&subject, number("id"))
            }
            _ => {}
        }
        Ok(())
    }

    /// The soft-deleted versions of all subjects for which these settings hold.
    pub(crate) fn deleted_under(&self, scope: &Subject) -> Vec<Arc<Entry>> {
        let covered = self.subjects.iter().filter(|(subject, _)| scope.covers(subject));
        covered
            .flat_map(|(_, it)| it.versions.values())
            .filter(|it| it.stored.deleted)
            .cloned()
            .collect()
    }

    fn raise_highest_id(&mut self, subject: &Subject, id: Option<i32>) {
        let highest = &mut self.contexts.entry(subject.context().into()).or_default().highest_id;
        *highest = id.unwrap_or(0).max(*highest);
    }

    fn soft_delete(&mut self, subject: &Subject, last: i32) {
        let live = self.subjects.get(subject).into_iter().flat_map(History::live_entries);
        for entry in Vec::from_iter(live.filter(|it| it.stored.version <= last).cloned()) {
            self.remove(subject, entry.stored.version);
            self.insert(
                subject.clone(),
                StoredSchema { deleted: true, ..entry.stored.clone() },
                entry.timestamp,
            );
        }
    }

    fn insert(&mut self, subject: Subject, stored: StoredSchema, timestamp: i64) {
        let (version, id, digest) = (stored.version, stored.id, stored.content.digest());
        let entry =
            Arc::new(Entry { subject, stored, timestamp, digest, respelt: OnceLock::new() });
        let context = self.contexts.entry(entry.subject.context().into()).or_default();
        link(&mut context.ids, id, &entry);
        link(&mut context.digests, digest, &entry);
        link(&mut self.guids, entry.guid(), &entry);
        entry.targets().for_each(|target| link(&mut self.referrers, target, &entry));
        let history = self.subjects.entry(entry.subject.clone()).or_default();
        history.digests.insert((digest, version));
        history.live.extend((!entry.stored.deleted).then_some(version));
        history.versions.insert(version, entry);
    }

    fn remove(&mut self, subject: &Subject, version: i32) {
        let Some(history) = self.subjects.get_mut(subject) else { return };
        let Some(entry) = history.versions.remove(&version) else { return };
        history.live.remove(&version);
        history.digests.remove(&(entry.digest, version));
        if history.versions.is_empty() {
            self.subjects.remove(subject);
        }
        let context = self.contexts.entry(subject.context().into()).or_default();
        unlink(&mut context.ids, &entry.stored.id, &entry);
        unlink(&mut context.digests, &entry.digest, &entry);
        unlink(&mut self.guids, &entry.guid(), &entry);
        entry.targets().for_each(|target| unlink(&mut self.referrers, &target, &entry));
    }
}

type Index<K> = OrdMap<K, Vec<Arc<Entry>>>;

fn link<K: Ord + Clone>(index: &mut Index<K>, key: K, entry: &Arc<Entry>) {
    index.entry(key).or_default().push(Arc::clone(entry));
}

fn unlink<K: Ord + Clone>(index: &mut Index<K>, key: &K, entry: &Arc<Entry>) {
    let Some(entries) = index.get_mut(key) else { return };
    entries.retain(|it| !Arc::ptr_eq(it, entry));
    if entries.is_empty() {
        index.remove(key);
    }
}

impl Rows for Catalog {
    fn apply(&mut self, record: ConsumedRecord<'_>) {
        if let Err(error) =
            self.replay(record.key().unwrap_or_default(), record.value(), record.timestamp())
        {
            tracing::warn!(
                "the registry passes over the record {record:?}, which it cannot read: {error}"
            );
        }
    }
}
