//! Loads the global tables, and keeps them up to date.

use std::time::Duration;

use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::consumer::Records;

use super::following::{self, Follower};
use super::instance::{Instance, persistently};
use super::is_fatal;
use crate::state::{Lease, Meter};
use crate::{Error, Result};

const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Globals<'a> {
    instance: &'a Instance,
    follower: Follower,
    meter: Meter,
    is_loaded: bool,
    leases: Vec<Lease>,
}

impl<'a> Globals<'a> {
    /// Reads them up to their present ends. `None` if the instance stops first.
    pub(super) fn load(instance: &'a Instance) -> Result<Option<Self>> {
        let Instance { topology, topics, board, .. } = instance;
        let partitions_of = |topic: &str| topics.described[topic].topic_partitions();
        let partitions =
            Vec::from_iter(topology.globals().iter().flat_map(|it| partitions_of(&it.topic(""))));
        let admin = Admin::new(&instance.client);
        let ask =
            || async { Ok::<_, Error>(admin.list_offsets(&partitions, OffsetAt::Stable).await?) };
        let Some(ends) = instance.io.block_on(persistently(board, ask))? else { return Ok(None) };

        let (follower, meter) = (Follower::new(instance)?, Meter::default());
        let mut globals = Self { instance, follower, meter, is_loaded: false, leases: Vec::new() };
        for store in topology.globals() {
            let lease = instance.shelf.lease(store, 0)?.expect("no other thread has begun");
            let cache =
                following::open(instance, &lease.base, &store.topic(""), &ends, &globals.meter)?;
            partitions_of(&store.topic(""))
                .into_iter()
                .for_each(|it| globals.follower.add(it, &cache));
            globals.leases.push(lease);
        }
        while !globals.follower.has_reached(&ends) {
            if board.is_stopping() {
                return Ok(None);
            }
            globals.follow()?;
        }
        globals.follower.apply_all()?;
        globals.is_loaded = true;
        let bases = topology
            .globals()
            .iter()
            .zip(&globals.leases)
            .map(|(it, lease)| (it.name().into(), lease.base.clone()));
        board.status().globals = bases.collect();
        Ok(Some(globals))
    }

    /// Waits a moment for records.
    pub(super) fn follow(&mut self) -> Result<()> {
        let Self { instance, follower, .. } = self;
        let polled = instance.io.block_on(async {
            tokio::select! {
                records = follower.poll() => records,
                () = tokio::time::sleep(LONGEST_WAIT) => Ok(Records::default()),
                () = instance.board.stopping() => Ok(Records::default()),
            }
        });
        match polled {
            Ok(records) => {
                instance.board.status().counts.restored += records.len() as u64;
                follower.take(records);
            }
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => tracing::warn!("the global tables are behind: {error}"),
        }
        if self.is_loaded || self.meter.get() > instance.cache_bytes() {
            follower.apply_all()
        } else {
            Ok(())
        }
    }
}
