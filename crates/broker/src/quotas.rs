//! Holding clients to their quotas. A request is served and then paid for: the reply says how long
//! its client must pause, and the connection is not read until then.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use moldau_metadata::QuotaKind;
use parking_lot::Mutex;

use crate::api::Context;
use crate::clock::uptime_ns;
use crate::metrics::Incident;

/// Further clients share one account for each rate, so that new names cannot use up memory.
const MAX_ACCOUNTS: usize = 100_000;
const MAX_NAME_CHARS: usize = 256;
/// The most that a client can owe.
const MAX_DEBT_NS: i64 = 3600 * NS_PER_SECOND;
const NS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Default)]
pub(crate) struct Quotas(Mutex<HashMap<Payer, Arc<Account>>>);

/// With the rate, so that a changed quota starts afresh.
#[derive(PartialEq, Eq, Hash)]
struct Payer {
    kind: QuotaKind,
    rate_bits: u64,
    user: Option<String>,
    client_id: Option<String>,
}

/// A token bucket, kept as the time at which all that was used is paid for.
struct Account {
    units_per_second: f64,
    /// How much unused time can be saved up.
    burst_ns: i64,
    paid_at_ns: AtomicI64,
}

/// The accounts that one connection pays into.
#[derive(Default)]
pub(crate) struct Allowance {
    /// What they were chosen by. `None` after the user or the client id has changed.
    rules: Option<moldau_metadata::Quotas>,
    /// By [`QuotaKind`].
    accounts: [Option<Arc<Account>>; 3],
    /// What the request in hand has run up.
    owed: Duration,
    has_paused: bool,
    pub(crate) paused_until: Option<tokio::time::Instant>,
}

impl Quotas {
    pub(crate) fn forget_unused(&self) {
        let now_ns = uptime_ns();
        self.0.lock().retain(|_, account| {
            Arc::strong_count(account) > 1
                || account.paid_at_ns.load(Relaxed) > now_ns - account.burst_ns
        });
    }

    fn account(&self, mut payer: Payer, burst_ns: i64) -> Arc<Account> {
        let mut accounts = self.0.lock();
        if accounts.len() >= MAX_ACCOUNTS && !accounts.contains_key(&payer) {
            (payer.user, payer.client_id) = (None, None);
        }
        let rate = f64::from_bits(payer.rate_bits);
        // That quota is a percentage of one thread's time, which is counted in seconds.
        let units_per_second = if payer.kind == QuotaKind::Request { rate / 100.0 } else { rate };
        let new = || Account { units_per_second, burst_ns, paid_at_ns: i64::MIN.into() }.into();
        Arc::clone(accounts.entry(payer).or_insert_with(new))
    }
}

impl Account {
    /// Returns how long the client must pause.
    fn pay(&self, units: f64, now_ns: i64) -> Duration {
        let cost_ns = (units / self.units_per_second * NS_PER_SECOND as f64) as i64;
        let after = |before: i64| {
            before.max(now_ns - self.burst_ns).saturating_add(cost_ns).min(now_ns + MAX_DEBT_NS)
        };
        let before = self.paid_at_ns.update(Relaxed, Relaxed, after);
        Duration::from_nanos((after(before) - now_ns).max(0) as u64)
    }
}

impl Allowance {
    pub(crate) fn forget_caller(&mut self) {
        self.rules = None;
    }

    pub(crate) fn counts_time(&self) -> bool {
        self.accounts[QuotaKind::Request as usize].is_some()
    }

    pub(crate) fn pay(&mut self, kind: QuotaKind, units: f64) {
        if let Some(account) = &self.accounts[kind as usize] {
            self.owed = self.owed.max(account.pay(units, uptime_ns()));
        }
    }

    /// The most that a fetch should return. `None` if nothing, since a debt is not shed by
    /// connecting anew.
    pub(crate) fn fetchable_bytes(&mut self) -> Option<usize> {
        let Some(account) = &self.accounts[QuotaKind::Fetch as usize] else {
            return Some(usize::MAX);
        };
        let burst = account.units_per_second * (account.burst_ns / NS_PER_SECOND) as f64;
        self.pay(QuotaKind::Fetch, 0.0);
        (self.has_paused || self.owed.as_millis() == 0).then_some(burst as usize)
    }
}

impl Context {
    /// Before each request of a client. Without a change it compares two pointers.
    pub(crate) fn choose_quotas(&mut self) {
        let view = self.node.view.load();
        let rules = view.image.quotas();
        let is_current = |known: &moldau_metadata::Quotas| {
            known.is_empty() && rules.is_empty() || known.is_same_as(rules)
        };
        if self.allowance.rules.as_ref().is_some_and(is_current) {
            return;
        }
        let (limits, user) = (view.settings.limits(), self.caller.principal.name());
        let burst_seconds = (limits.quota_window_num - 1).max(1) * limits.quota_window_size_seconds;
        self.allowance.accounts = QuotaKind::ALL.map(|kind| {
            let (entity, rate) = rules.binding(kind, user, &self.client_id)?;
            let payer = Payer {
                kind,
                rate_bits: rate.to_bits(),
                user: entity.user.map(|_| user.to_owned()),
                client_id: (entity.client_id)
                    .map(|_| self.client_id.chars().take(MAX_NAME_CHARS).collect()),
            };
            Some(self.node.quotas.account(payer, i64::from(burst_seconds) * NS_PER_SECOND))
        });
        self.allowance.rules = Some(rules.clone());
    }

    /// Ends a request that has kept a thread `busy`, and returns its `throttle_time_ms`.
    pub(crate) fn settle_quotas(&mut self, busy: Option<Duration>) -> i32 {
        let allowance = &mut self.allowance;
        busy.into_iter().for_each(|busy| allowance.pay(QuotaKind::Request, busy.as_secs_f64()));
        let pause = std::mem::take(&mut allowance.owed);
        if pause.as_millis() > 0 {
            allowance.has_paused = true;
            allowance.paused_until = Some(tokio::time::Instant::now() + pause);
            self.node.metrics.count(Incident::Throttled);
        }
        pause.as_millis() as i32
    }
}

/// Adds up the time for which `work` runs, which leaves out its waits.
pub(crate) async fn timed<T>(
    is_counted: bool,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> (T, Option<Duration>) {
    let mut busy = Duration::ZERO;
    let outcome = poll_fn(|cx| {
        let start = is_counted.then(Instant::now);
        let polled = work.as_mut().poll(cx);
        busy += start.map_or(Duration::ZERO, |start| start.elapsed());
        polled
    });
    (outcome.await, is_counted.then_some(busy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_client_may_burst_and_then_keeps_to_its_rate() {
        let burst_ns = 10 * NS_PER_SECOND;
        let account = Account { units_per_second: 100.0, burst_ns, paid_at_ns: i64::MIN.into() };
        let pause = |bytes, second| account.pay(bytes, second * NS_PER_SECOND).as_secs_f64();
        assert_eq!(pause(1000.0, 0), 0.0);
        assert_eq!(pause(200.0, 0), 2.0);
        assert_eq!(pause(100.0, 2), 1.0);
        assert_eq!(pause(1500.0, 1000), 5.0);
        assert_eq!(pause(f64::MAX, 1000), 3600.0);
    }
}
