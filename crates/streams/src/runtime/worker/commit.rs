//! A thread's commit, and the memory that it frees.

use std::time::Instant;

use moldau_client::TopicPartition;
use moldau_client::admin::Admin;
use moldau_client::consumer::Commit;

use super::{Setback, Worker};
use crate::runtime::following;
use crate::runtime::holding::Holding;
use crate::topology::Topic;
use crate::{Error, Result};

impl Worker {
    /// The changelogs get each changed row once. Only after the brokers have committed do the rows go
    /// into the stores, each store's in one batch with its changelog's offset.
    pub(super) fn commit(&mut self) -> Result<(), Setback> {
        self.last_commit = Instant::now();
        self.follower.apply_all()?;
        let (mut offsets, mut logged, mut has_advanced) = (Vec::new(), Vec::new(), false);
        let mut stores = Vec::new();
        for (&id, task) in &mut self.tasks {
            let Some(running) = task.running() else { continue };
            running.flush().map_err(|error| Setback::OfTask(id, error.into()))?;
            offsets.extend(running.offsets());
            has_advanced |= running.has_advanced();
            stores.extend(&task.stores);
        }
        if stores.iter().any(|it| it.cache.borrow().has_changes()) {
            self.writer.secure_outputs()?;
        }
        for store in stores {
            logged.push((store, self.writer.log(&store.changelog, &mut store.cache.borrow_mut())?));
        }
        if has_advanced || self.writer.is_open() {
            self.writer.commit(&offsets, &self.consumer)?;
            self.counts.commits += 1;
        }
        for (store, last) in logged {
            let ack =
                last.map(|it| self.instance.io.block_on(it)).transpose().map_err(Error::from)?;
            let mut cache = store.cache.borrow_mut();
            cache
                .checkpoint
                .offsets
                .extend(ack.filter(|it| it.offset >= 0).map(|it| (it.partition, it.offset + 1)));
            following::apply(&mut cache, false)?;
        }
        for running in self.tasks.values_mut().filter_map(Holding::running) {
            running.note_commit();
            running.take_unreported().into_iter().for_each(|error| self.instance.board.fail(error));
        }
        self.purge(offsets);
        Ok(())
    }

    /// Half of the cache may be changes, and what is read competes for the rest.
    pub(super) fn keep_within_memory(&mut self) -> Result<(), Setback> {
        let (meter, limit) = (self.environment.meter.clone(), self.instance.cache_bytes());
        if meter.get() <= limit {
            return Ok(());
        }
        self.follower.apply_all()?;
        for attempt in 0..3 {
            let caches =
                || self.tasks.values().flat_map(|it| &it.stores).map(|it| it.cache.borrow_mut());
            if meter.get() <= limit / 4 * 3 {
                break;
            } else if attempt == 2
                || caches().map(|it| it.changed_bytes()).sum::<usize>() > limit / 4
            {
                self.commit()?;
            }
            if meter.get() > limit / 4 * 3 {
                self.tasks
                    .values()
                    .flat_map(|it| &it.stores)
                    .for_each(|it| it.cache.borrow_mut().evict());
            }
        }
        Ok(())
    }

    fn purge(&mut self, mut committed: Vec<(TopicPartition, Commit)>) {
        let (config, admin) = (&self.instance.config, Admin::new(&self.instance.client));
        if self.last_purge.elapsed() < config.purge_interval || committed == self.purged {
            return;
        }
        (self.last_purge, self.purged) = (Instant::now(), committed.clone());
        let inputs = self.instance.topology.parts().iter().flat_map(|it| &it.inputs);
        let own = Vec::from_iter(
            inputs
                .filter(|it| matches!(it, Topic::Repartition(_)))
                .map(|it| it.name(&config.application_id)),
        );
        committed.retain(|it| own.iter().any(|name| *name == *it.0.topic));
        self.instance.io.spawn(async move {
            for (partition, Commit { offset, .. }) in committed {
                if let Err(error) = admin.delete_records(&partition, offset).await {
                    tracing::warn!("{partition} keeps its processed records for now: {error}");
                }
            }
        });
    }
}
