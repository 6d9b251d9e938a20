//! Topics and a registry in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use moldau_client::admin::Operation;
use moldau_formats::Schema;
use parking_lot::Mutex;

use crate::error::{Result, invalid};
use crate::world::{Layout, RawRecord, Schemas, SharedSchemas, World};

#[derive(Default)]
pub(super) struct Offline {
    pub(super) topics: RefCell<BTreeMap<String, (Layout, Vec<RawRecord>)>>,
    pub(super) registry: Arc<Registry>,
}

/// It takes any schema, whatever its subject had before.
#[derive(Default)]
pub(super) struct Registry {
    by_id: Mutex<BTreeMap<i32, Schema>>,
    latest: Mutex<BTreeMap<String, i32>>,
}

impl Registry {
    pub(super) fn put(&self, subject: &str, id: Option<i32>, schema: &Schema) -> i32 {
        let mut all = self.by_id.lock();
        let id = id.unwrap_or_else(|| all.last_key_value().map_or(1, |it| it.0.saturating_add(1)));
        all.insert(id, schema.clone());
        self.latest.lock().insert(subject.into(), id);
        id
    }
}

impl Schemas for Registry {
    fn by_id(&self, id: i32) -> Result<Schema> {
        self.by_id
            .lock()
            .get(&id)
            .cloned()
            .ok_or_else(|| invalid(format!("the registry has no schema {id}")))
    }

    fn latest(&self, subject: &str) -> Result<Option<(i32, Schema)>> {
        let id = self.latest.lock().get(subject).copied();
        id.map(|id| Ok((id, self.by_id(id)?))).transpose()
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32> {
        let same = self.latest(subject)?.filter(|it| it.1.to_string() == schema.to_string());
        Ok(self.put(subject, same.map(|it| it.0), schema))
    }

    fn adopt(&self, subject: &str, id: i32) -> Result<()> {
        self.by_id(id).map(|it| _ = self.put(subject, Some(id), &it))
    }

    fn delete(&self, subject: &str) -> Result<()> {
        self.latest.lock().remove(subject);
        Ok(())
    }
}

impl World for Offline {
    fn schemas(&self) -> SharedSchemas {
        self.registry.clone()
    }

    fn topic(&self, name: &str) -> Result<Option<Layout>> {
        Ok(self.topics.borrow().get(name).map(|it| it.0))
    }

    fn create_topic(&self, name: &str, layout: Layout, _: &[(&str, String)]) -> Result<()> {
        self.topics
            .borrow_mut()
            .entry(name.into())
            .or_insert((Layout { replicas: layout.replicas.or(Some(1)), ..layout }, Vec::new()));
        Ok(())
    }

    fn delete_topic(&self, name: &str) -> Result<()> {
        self.topics.borrow_mut().remove(name);
        Ok(())
    }

    /// The clock stands at 0.
    fn produce(&self, topic: &str, record: RawRecord) -> Result<()> {
        let time = record.timestamp.max(0);
        self.topics
            .borrow_mut()
            .get_mut(topic)
            .map(|it| it.1.push(record.at(time)))
            .ok_or_else(|| invalid(format!("there is no topic {topic}")))
    }

    fn demand(&self, _: Operation, _: &str) -> Result<()> {
        Ok(())
    }

    fn demand_control(&self) -> Result<()> {
        Ok(())
    }
}
