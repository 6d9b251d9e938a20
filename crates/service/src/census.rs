//! Counts connections, in all and by address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Limits;

#[derive(Clone, Default)]
pub(crate) struct Census(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    total: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// One connection's place, until it is dropped.
pub(crate) struct Seat {
    census: Census,
    address: IpAddr,
}

impl Census {
    pub(crate) fn admit(&self, address: IpAddr, limits: &Limits) -> Option<Seat> {
        let mut counts = self.0.lock();
        let own = counts.by_address.get(&address).copied().unwrap_or(0);
        if counts.total >= limits.connections || own >= limits.connections_per_address {
            return None;
        }
        counts.total += 1;
        counts.by_address.insert(address, own + 1);
        Some(Seat { census: self.clone(), address })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.census.0.lock();
        counts.total -= 1;
        if let Some(own @ 2..) = counts.by_address.remove(&self.address) {
            counts.by_address.insert(self.address, own - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_its_share_and_all_have_the_total() {
        let limits = Limits { connections: 3, connections_per_address: 2, ..Limits::default() };
        let census = Census::default();
        let admit = |last| census.admit([127, 0, 0, last].into(), &limits);
        let mut seats = Vec::from([1, 1, 1, 2, 3].map(admit));
        assert_eq!(
            Vec::from_iter(seats.iter().map(Option::is_some)),
            [true, true, false, true, false]
        );
        seats.remove(0);
        assert!(admit(1).is_some());
        seats.clear();
        assert!(census.0.lock().by_address.is_empty());
    }
}
