//! The consumers that live in the proxy, until they are deleted or left alone for too long.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use moldau_client::Client;
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_config::ServicesConfig;
use parking_lot::Mutex;
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};
use tokio::time::{Instant, sleep_until};

use super::format::Format;
use crate::call::Call;
use crate::refusal::{Refusal, Result, refuse};

/// Its owner, its group and its name. People do not see each other's.
type Key = (Option<String>, String, String);
/// `None` once it is closed.
type Slot = Arc<tokio::sync::Mutex<Option<Instance>>>;
/// One request at a time has it.
pub(super) type Held = OwnedMappedMutexGuard<Option<Instance>, Instance>;

pub(crate) struct Instances {
    slots: Arc<Mutex<HashMap<Key, Slot>>>,
    most: usize,
    pub(super) idle_time: Duration,
    pub(super) request_timeout: Duration,
    pub(super) max_reply_bytes: usize,
}

pub(super) struct Instance {
    pub(super) consumer: Consumer,
    pub(super) source: Source,
    pub(super) format: Format,
    pub(super) request_timeout: Duration,
    pub(super) min_bytes: usize,
    pub(super) used_at: Instant,
    pub(super) client: Client,
    pub(super) config: ConsumerConfig,
}

/// How it gets its partitions.
#[derive(PartialEq)]
pub(super) enum Source {
    Nothing,
    Topics(Vec<String>),
    Pattern,
    Assigned,
}

impl Instance {
    /// Leaves the group, and commits first if that is automatic.
    pub(super) async fn reset(&mut self) -> Result<()> {
        let fresh = Consumer::new(&self.client, self.config.clone())?;
        self.source = Source::Nothing;
        Ok(std::mem::replace(&mut self.consumer, fresh).close().await?)
    }
}

impl Instances {
    pub(crate) fn new(config: &ServicesConfig) -> Self {
        let millis = |count: i32| Duration::from_millis(count as u64);
        Self {
            slots: Arc::default(),
            most: config.rest_consumer_instances_max as usize,
            idle_time: millis(config.rest_consumer_instance_timeout_ms),
            request_timeout: millis(config.rest_consumer_request_timeout_ms),
            max_reply_bytes: config.rest_consumer_request_max_bytes as usize,
        }
    }

    pub(super) fn add(&self, call: &Call, name: &str, instance: Instance) -> Result<()> {
        let (mut slots, key) = (self.slots.lock(), key(call, name));
        if slots.len() >= self.most {
            let most = self.most;
            return Err(refuse(
                429,
                format!(
                    "there are {most} consumers; delete some, or raise `rest.consumer.instances.max`"
                ),
            ));
        }
        let Entry::Vacant(vacant) = slots.entry(key.clone()) else {
            return Err(refuse(
                40902,
                format!("there is a consumer {name:?} already; delete it, or choose another name"),
            ));
        };
        let slot = Arc::downgrade(vacant.insert(Arc::new(Some(instance).into())));
        let (slots, idle_time) = (Arc::clone(&self.slots), self.idle_time);
        tokio::spawn(async move {
            let mut due = Instant::now() + idle_time;
            loop {
                sleep_until(due).await;
                let Some(slot) = slot.upgrade() else { return };
                let mut held = slot.lock().await;
                let Some(instance) = &*held else { return };
                due = instance.used_at + idle_time;
                if let Some(idle) = held.take_if(|_| due <= Instant::now()) {
                    slots.lock().remove(&key);
                    return close_quietly(idle).await;
                }
            }
        });
        Ok(())
    }

    pub(super) async fn hold(&self, call: &Call) -> Result<Held> {
        let slot = self.slots.lock().get(&key(call, call.in_path("instance"))).cloned();
        let guard = slot.ok_or_else(|| missing(call))?.lock_owned().await;
        let mut held =
            OwnedMutexGuard::try_map(guard, Option::as_mut).map_err(|_| missing(call))?;
        held.used_at = Instant::now();
        Ok(held)
    }

    pub(super) async fn delete(&self, call: &Call) -> Result<()> {
        let key = key(call, call.in_path("instance"));
        let slot = self.slots.lock().get(&key).cloned().ok_or_else(|| missing(call))?;
        let instance = slot.lock().await.take().ok_or_else(|| missing(call))?;
        self.slots.lock().remove(&key);
        Ok(instance.consumer.close().await?)
    }

    /// So that their groups need not wait for them to time out.
    pub(crate) async fn close_all(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        let close = |slot: Slot| async move {
            if let Some(instance) = slot.lock().await.take() {
                close_quietly(instance).await;
            }
        };
        join_all(slots.into_values().map(close)).await;
    }
}

async fn close_quietly(instance: Instance) {
    if let Err(error) = instance.consumer.close().await {
        tracing::warn!("a consumer of the REST Proxy did not close cleanly: {error}");
    }
}

fn key(call: &Call, name: &str) -> Key {
    (call.person.name().map(Into::into), call.in_path("group").into(), name.into())
}

fn missing(call: &Call) -> Refusal {
    let name = call.in_path("instance");
    refuse(
        40403,
        format!(
            "this proxy has no consumer {name:?}; it may have been idle for too long, so create it anew"
        ),
    )
}
