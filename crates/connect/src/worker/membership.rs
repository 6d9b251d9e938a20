//! A worker as a member of its group: a consumer that gets tasks in place of partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::Hasher;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use moldau_client::consumer::assignor::{Assignment, Assignor, Member, Subscription};
use moldau_client::consumer::{Consumer, ConsumerConfig};
use parking_lot::Mutex;
use siphasher::sip::SipHasher13;

use super::assignor::{self, Claim, Share};
use crate::Result;
use crate::catalog::TaskId;
use crate::site::Site;

/// Its number is the version of a [`Claim`] and a [`Share`], which are JSON.
const PROTOCOL: &str = "moldau-connect-1";

pub(super) struct Membership {
    consumer: Consumer,
    shared: Arc<Shared>,
}

struct Shared {
    site: Arc<Site>,
    claim: Mutex<Claim>,
    /// Not taken yet.
    share: Mutex<Option<Share>>,
}

pub(super) fn digest(tasks: &[TaskId]) -> u64 {
    let mut hasher = SipHasher13::new();
    tasks.iter().for_each(|it| hasher.write(format!("{it}\n").as_bytes()));
    hasher.finish()
}

impl Membership {
    pub(super) fn new(site: &Arc<Site>) -> Result<Self> {
        let shared = Arc::new(Shared {
            site: Arc::clone(site),
            claim: Mutex::default(),
            share: None.into(),
        });
        let mut config = ConsumerConfig::default();
        (config.group_id, config.group_instance_id) =
            (Some(site.config.group_id.clone()), Some(site.member.clone()));
        config.session_timeout = Duration::from_millis(site.config.session_timeout_ms as u64);
        config.heartbeat_interval = config.session_timeout / 10;
        (config.enable_auto_commit, config.assignors) = (false, vec![shared.clone() as _]);
        let (mut consumer, own) = (Consumer::new(&site.client, config)?, Arc::clone(&shared));
        consumer.on_rebalance(move |_, control| {
            let share: Share = decode(control.assignment_data());
            let generation = control.group_metadata().map_or(-1, |it| it.generation);
            // At once, because the next round may begin before the worker has looked.
            let mut claim = own.claim.lock();
            claim.generation = generation;
            claim.running.extend(share.tasks.iter().cloned());
            *own.share.lock() = Some(share);
            own.site.board.changed.notify_one();
            own.site.news.notify_one();
            async {}
        });
        let mut membership = Self { consumer, shared };
        membership.rejoin().map(|()| membership)
    }

    pub(super) fn rejoin(&mut self) -> Result<()> {
        Ok(self.consumer.subscribe(&[&self.shared.site.config.config_topic])?)
    }

    /// Cancel-safe. The group goes on only meanwhile.
    pub(super) async fn take_part(&mut self) -> moldau_client::Error {
        loop {
            if let Err(error) = self.consumer.poll(1).await {
                return error;
            }
        }
    }

    pub(super) fn take_share(&self) -> Option<Share> {
        self.shared.share.lock().take()
    }

    pub(super) fn claim(&self, running: BTreeSet<TaskId>) {
        self.shared.claim.lock().running = running;
    }
}

fn decode<T: serde::de::DeserializeOwned + Default>(bytes: Option<Bytes>) -> T {
    bytes.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default()
}

fn encode(it: &impl serde::Serialize) -> Option<Bytes> {
    serde_json::to_vec(it).ok().map(Into::into)
}

impl Assignor for Shared {
    fn name(&self) -> &str {
        PROTOCOL
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn user_data(&self, _: &Subscription) -> Option<Bytes> {
        encode(&Claim { nonce: fastrand::u64(..), ..self.claim.lock().clone() })
    }

    fn assign(
        &self,
        members: &[Member],
        _: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let claims =
            Vec::from_iter(members.iter().map(|it| decode(it.subscription.user_data.clone())));
        let tasks = self.site.catalog.known().tasks(&self.site);
        let (digest, shares) = (digest(&tasks), assignor::assign(&tasks, &claims));
        let assignment = |share| Assignment {
            partitions: Vec::new(),
            user_data: encode(&Share { digest, ..share }),
        };
        members.iter().map(|it| it.id.clone()).zip(shares.into_iter().map(assignment)).collect()
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PROTOCOL)
    }
}
