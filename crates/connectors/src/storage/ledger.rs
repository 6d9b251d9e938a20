//! Publishes a partition's files all or none, and knows afterwards which it was.
//!
//! Its one file says what is about to be published. All files but the first are uploaded to a staging
//! directory. Writing the first is the commit, and the others are then moved into place, by the next
//! task if need be. So nothing that a reader has seen is ever taken back, however files are cut.

use moldau_client::TopicPartition;
use moldau_connect::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::partitioner::escaped;
use super::store::Store;

const VERSION: u32 = 1;

pub(super) struct Ledger {
    path: String,
    staging: String,
    entry: Entry,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    version: u32,
    /// A topic that is created anew starts its offsets again.
    topic_id: String,
    /// Drawn by each task that takes the partition, so that an earlier one notices.
    writer: u64,
    /// All before it is published.
    next_offset: i64,
    pending: Option<Pending>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Pending {
    first: String,
    first_bytes: u64,
    /// From the staging directory.
    moves: Vec<(String, String)>,
    next_offset: i64,
}

impl Ledger {
    pub(super) async fn recover(
        store: &Store,
        cx: &Context,
        partition: &TopicPartition,
        topic_id: String,
    ) -> Result<Self> {
        let directory = format!(
            "{}/{}/{}/{}",
            cx.config.text("logs.dir"),
            partition.topic,
            partition.partition,
            escaped(&cx.name)
        );
        let mut ledger = Self {
            path: format!("{directory}/ledger.json"),
            staging: format!("{directory}/staging"),
            entry: Entry::default(),
        };
        let found = ledger.read(store).await?;
        let mut next_offset = found.next_offset;
        if let Some(pending) = &found.pending
            && store.size(&pending.first).await? == Some(pending.first_bytes)
        {
            pending.finish(store).await?;
            next_offset = pending.next_offset;
        }
        if found.topic_id != topic_id && next_offset > 0 {
            return Err(Error::new(format!(
                "{} has been created anew, so its files would replace the old topic's; choose another topics.dir and logs.dir",
                partition.topic
            )));
        }
        ledger.entry = Entry {
            version: VERSION,
            topic_id,
            writer: fastrand::u64(..),
            next_offset,
            pending: None,
        };
        ledger.write(store).await?;
        store.empty(&ledger.staging).await.map(|()| ledger)
    }

    pub(super) fn next_offset(&self) -> i64 {
        self.entry.next_offset
    }

    /// After an error the ledger has to be recovered anew.
    pub(super) async fn publish(
        &mut self,
        store: &Store,
        files: Vec<(String, Vec<u8>)>,
        next_offset: i64,
    ) -> Result<()> {
        let (mut files, mut moves) = (files.into_iter(), Vec::new());
        let Some((first, bytes)) = files.next() else { return Ok(()) };
        for (index, (path, bytes)) in files.enumerate() {
            let staged = format!("{}/{}-{next_offset}-{index}", self.staging, self.entry.writer);
            store.put(&staged, bytes).await?;
            moves.push((staged, path));
        }
        if self.read(store).await?.writer != self.entry.writer {
            return Err(Error::passing(format!("another task has taken over {}", self.path)));
        }
        let pending = Pending { first, first_bytes: bytes.len() as u64, moves, next_offset };
        self.entry.pending = Some(pending.clone());
        self.write(store).await?;
        store.put(&pending.first, bytes).await?;
        pending.finish(store).await?;
        // The next entry says so. Until then, the first file does.
        self.entry.next_offset = next_offset;
        Ok(())
    }

    async fn read(&self, store: &Store) -> Result<Entry> {
        let Some(bytes) = store.get(&self.path).await? else { return Ok(Entry::default()) };
        let entry = serde_json::from_slice::<Entry>(&bytes).ok().filter(|it| it.version == VERSION);
        entry.ok_or_else(|| {
            Error::new(format!("{} is damaged, or a later release has written it", self.path))
        })
    }

    async fn write(&self, store: &Store) -> Result<()> {
        store.put(&self.path, serde_json::to_vec(&self.entry).map_err(Error::new)?).await
    }
}

impl Pending {
    async fn finish(&self, store: &Store) -> Result<()> {
        for (from, to) in &self.moves {
            store.rename(from, to).await?;
        }
        Ok(())
    }
}
