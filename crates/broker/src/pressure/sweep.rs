//! The look at every connection, once a second, which spares each a timer of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use moldau_config::LimitsConfig;

use super::seat::Signs;
use super::{Awaiting, Eviction};
use crate::clock::uptime_ms;
use crate::node::Node;

const PERIOD: Duration = Duration::from_secs(1);
/// A connection that holds memory stalls if it moves less than this, and finishes no request.
pub(super) const MIN_BYTES_PER_SWEEP: usize = 128 << 10;
/// The stalls in a row that end a connection while memory is short.
const MAX_STALLS: u32 = 2;
/// The same for one that would go on if it had the memory.
const MAX_STALLS_FOR_MEMORY: u32 = 30;

pub(super) struct History {
    opened_ms: i64,
    active_ms: i64,
    progress: usize,
    stalls: u32,
    was_awaiting_memory: bool,
}

pub(crate) async fn sweep_forever(node: Arc<Node>) {
    loop {
        tokio::time::sleep(PERIOD).await;
        let (view, is_short) = (node.view.load_full(), node.connections.budget.take_shortage());
        let now_ms = uptime_ms();
        for entry in node.connections.table.lock().entries.values_mut() {
            let verdict =
                entry.history.judge(&entry.signs, view.settings.limits(), is_short, now_ms);
            verdict.into_iter().for_each(|eviction| entry.signs.evict(eviction));
        }
        node.quotas.forget_unused();
    }
}

impl History {
    pub(super) fn new() -> Self {
        let now = uptime_ms();
        Self { opened_ms: now, active_ms: now, progress: 0, stalls: 0, was_awaiting_memory: false }
    }

    fn judge(
        &mut self,
        signs: &Signs,
        limits: &LimitsConfig,
        is_memory_short: bool,
        now_ms: i64,
    ) -> Option<Eviction> {
        let progress = signs.progress.load(Relaxed);
        let moved = progress.wrapping_sub(std::mem::replace(&mut self.progress, progress));
        if moved > 0 || !signs.is(Awaiting::Peer) {
            self.active_ms = now_ms;
        }
        let awaits_memory = signs.is(Awaiting::Memory);
        let is_stalled = signs.held.load(Relaxed) > 0
            && moved < MIN_BYTES_PER_SWEEP
            && std::mem::replace(&mut self.was_awaiting_memory, awaits_memory) == awaits_memory;
        self.stalls = if is_stalled { self.stalls.saturating_add(1) } else { 0 };
        let max_stalls = if awaits_memory { MAX_STALLS_FOR_MEMORY } else { MAX_STALLS };

        let login_ms = i64::from(limits.connections_max_login_ms);
        if !signs.is_admitted.load(Relaxed) && now_ms - self.opened_ms > login_ms {
            Some(Eviction::SlowLogin)
        } else if (0..now_ms - self.active_ms).contains(&limits.connections_max_idle_ms) {
            Some(Eviction::Idle)
        } else {
            (is_memory_short && self.stalls >= max_stalls).then_some(Eviction::Hoarding)
        }
    }
}
