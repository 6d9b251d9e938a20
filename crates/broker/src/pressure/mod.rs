//! What clients may take of a node: connections, time and memory. Each connection has a [`Seat`],
//! draws on one [`Budget`], and is looked at once a second by the `sweep`. Other nodes are exempt.

mod budget;
mod seat;
mod sweep;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use foldhash::HashMap;
use moldau_config::LimitsConfig;
use parking_lot::Mutex;

use self::budget::Budget;
use self::seat::Signs;
pub(crate) use self::seat::{Awaiting, Seat};
pub(crate) use self::sweep::sweep_forever;
use crate::network::Audience;

/// A connection that waits its turn holds what it has read ahead, and an eighth must fit many.
const MIN_BUDGET_BYTES: usize = 16 << 20;
/// Connections past the limits that may yet turn out to be other nodes. A new one displaces the
/// oldest, so that clients cannot keep a follower or a controller out.
const MAX_ON_PROBATION: usize = 64;

pub(crate) struct Connections {
    /// What the limit on open files leaves.
    most: usize,
    budget: Budget,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    next_id: u64,
    entries: HashMap<u64, Entry>,
    /// These two count the connections that are neither nodes nor on probation.
    clients: usize,
    by_address: HashMap<IpAddr, usize>,
    on_probation: VecDeque<u64>,
    nodes: usize,
}

struct Entry {
    signs: Arc<Signs>,
    address: IpAddr,
    is_counted: bool,
    history: sweep::History,
}

/// Why a client is sent away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Eviction {
    #[error(
        "the node has {0} connections, which is all that `max.connections` and its limit on open \
         files allow"
    )]
    TooMany(usize),
    #[error("its address has {0} connections, which is all that `max.connections.per.ip` allows")]
    TooManyFromAddress(usize),
    #[error("the node has all the connections that it allows")]
    Displaced,
    #[error("it has not logged in within `connections.max.login.ms`")]
    SlowLogin,
    #[error("it has been silent for `connections.max.idle.ms`")]
    Idle,
    #[error(
        "it is slow to send a request or to take a reply, and `queued.max.request.bytes` is used up"
    )]
    Hoarding,
}

/// How much is taken at the moment.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Report {
    pub(crate) clients: usize,
    pub(crate) max_clients: usize,
    pub(crate) nodes: usize,
    pub(crate) buffered_bytes: usize,
    pub(crate) max_buffered_bytes: usize,
}

impl Connections {
    pub(crate) fn new(limits: &LimitsConfig, descriptors: usize) -> Self {
        let bytes = usize::try_from(limits.queued_max_request_bytes).ok().filter(|&it| it > 0);
        let bytes = bytes.map(|it| it.max(MIN_BUDGET_BYTES));
        Self { most: descriptors, budget: Budget::new(bytes), table: Mutex::default() }
    }

    pub(crate) fn enter(
        self: &Arc<Self>,
        peer: SocketAddr,
        audience: Audience,
        limits: &LimitsConfig,
    ) -> Result<Seat, Eviction> {
        let address = peer.ip().to_canonical();
        let mut table = self.table.lock();
        let excess = self.excess(&table, address, limits);
        let id = table.next_id;
        match excess {
            Some(excess) if audience == Audience::Clients => return Err(excess),
            Some(_) => table.put_on_probation(id),
            None => {
                table.clients += 1;
                *table.by_address.entry(address).or_default() += 1;
            }
        }
        let (signs, is_counted) = (Arc::<Signs>::default(), excess.is_none());
        let history = sweep::History::new();
        table.entries.insert(id, Entry { signs: Arc::clone(&signs), address, is_counted, history });
        table.next_id += 1;
        Ok(Seat::new(Arc::clone(self), id, signs, excess))
    }

    pub(crate) fn report(&self, limits: &LimitsConfig) -> Report {
        let table = self.table.lock();
        Report {
            clients: table.clients,
            max_clients: self.max_clients(limits),
            nodes: table.nodes,
            buffered_bytes: self.budget.used(),
            max_buffered_bytes: self.budget.limit(),
        }
    }

    fn max_clients(&self, limits: &LimitsConfig) -> usize {
        self.most.min(limits.max_connections as usize)
    }

    fn excess(&self, table: &Table, address: IpAddr, limits: &LimitsConfig) -> Option<Eviction> {
        let mut overrides = limits.max_connections_per_ip_overrides.iter();
        let own_limit = overrides.find(|it| it.address.to_canonical() == address);
        let limit = own_limit.map_or(limits.max_connections_per_ip as u32, |it| it.connections);
        let from_address = table.by_address.get(&address).copied().unwrap_or(0);
        if table.clients >= self.max_clients(limits) {
            return Some(Eviction::TooMany(table.clients));
        }
        (from_address >= limit as usize).then_some(Eviction::TooManyFromAddress(from_address))
    }
}

impl Table {
    fn put_on_probation(&mut self, id: u64) {
        self.on_probation.push_back(id);
        if self.on_probation.len() > MAX_ON_PROBATION
            && let Some(oldest) = self.on_probation.pop_front()
        {
            self.entries[&oldest].signs.evict(Eviction::Displaced);
        }
    }

    fn remove(&mut self, id: u64) {
        let Some(Entry { address, is_counted, .. }) = self.entries.remove(&id) else { return };
        if !is_counted {
            return self.on_probation.retain(|&other| other != id);
        }
        self.clients -= 1;
        match self.by_address.get_mut(&address) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.by_address.remove(&address),
        }
    }
}
