//! Which rack each broker is in and how much it holds, and so which is best for the next replica.

use moldau_metadata::{Image, Partition, Status, Topic};

/// Counts partitions where they will be once the moves under way are done.
pub(crate) struct Layout {
    /// In order of id.
    pub(crate) brokers: Vec<Site>,
    /// Changes with each choice, so that ties fall differently and no two brokers are always paired.
    turn: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) id: i32,
    /// Brokers without a rack count as sharing one.
    rack: usize,
    pub(crate) is_active: bool,
    pub(crate) is_cordoned: bool,
    pub(crate) total: Load,
    /// Of the topic being placed, which should be even in itself: it may be the only busy one.
    topic: Load,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) replicas: isize,
    /// The partitions whose preferred leader it is.
    pub(crate) leaders: isize,
}

impl Site {
    /// Whether a replica can move there now.
    pub(crate) fn is_usable(&self) -> bool {
        self.is_active && !self.is_cordoned
    }
}

impl Layout {
    pub(crate) fn new(image: &Image, seed: u64) -> Self {
        let racks: Vec<_> = image.brokers().map(|broker| &broker.rack).collect();
        let sites = image.brokers().map(|broker| Site {
            id: broker.id,
            rack: racks.iter().take_while(|&&rack| *rack != broker.rack).count(),
            is_active: broker.status == Status::Active,
            is_cordoned: broker.is_cordoned,
            total: Load::default(),
            topic: Load::default(),
        });
        let mut layout = Self { brokers: sites.collect(), turn: seed };
        for state in image.topics().flat_map(|topic| &topic.partitions) {
            layout.count(state.target(), 1);
        }
        layout.start_topic(None);
        layout
    }

    /// With `None`, one that has no partitions yet.
    pub(crate) fn start_topic(&mut self, topic: Option<&Topic>) {
        self.brokers.iter_mut().for_each(|site| site.topic = Load::default());
        for replicas in topic.iter().flat_map(|topic| &topic.partitions).map(Partition::target) {
            self.tally(replicas, 1, |site| &mut site.topic);
        }
    }

    /// Adds a partition with 1, and takes one away with -1.
    pub(crate) fn count(&mut self, replicas: &[i32], sign: isize) {
        self.tally(replicas, sign, |site| &mut site.total);
        self.tally(replicas, sign, |site| &mut site.topic);
    }

    pub(crate) fn position(&self, id: i32) -> Option<usize> {
        self.brokers.binary_search_by_key(&id, |site| site.id).ok()
    }

    pub(crate) fn site(&self, id: i32) -> Option<&Site> {
        Some(&self.brokers[self.position(id)?])
    }

    /// Of the brokers that `is_candidate` accepts, the best to be a partition's preferred leader.
    pub(crate) fn best_leader(&self, is_candidate: impl Fn(&Site) -> bool) -> Option<i32> {
        let rank = |site: &&Site| {
            let Site { topic, total, .. } = site;
            (!site.is_active, topic.leaders, total.leaders, topic.replicas, total.replicas)
        };
        let candidates = self.brokers.iter().filter(|site| !site.is_cordoned && is_candidate(site));
        candidates.min_by_key(rank).map(|site| site.id)
    }

    /// The best broker to join `replicas`. It is an active one if there is any.
    pub(crate) fn best_addition(&mut self, replicas: &[i32]) -> Option<Site> {
        self.turn = self.turn.wrapping_add(1);
        let rank = |site: &&Site| {
            let lot = fastrand::Rng::with_seed(self.turn ^ ((site.id as u64) << 32)).u32(..);
            let rack_mates = self.rack_mates(replicas, site.id);
            (!site.is_active, rack_mates, site.topic.replicas, site.total.replicas, lot)
        };
        let is_candidate = |site: &&Site| !site.is_cordoned && !replicas.contains(&site.id);
        self.brokers.iter().filter(is_candidate).min_by_key(rank).copied()
    }

    /// How many of `replicas`, other than `id` itself, are in its rack.
    pub(crate) fn rack_mates(&self, replicas: &[i32], id: i32) -> usize {
        let rack = |id| self.site(id).map(|site| site.rack);
        let own = rack(id);
        replicas.iter().filter(|&&other| other != id && rack(other) == own).count()
    }

    /// Whether two of the replicas share a rack while one with a usable broker has none.
    pub(crate) fn breaks_rack_rule(&self, replicas: &[i32]) -> bool {
        let is_in_empty_rack = |site: &Site| {
            site.is_usable()
                && !replicas.contains(&site.id)
                && self.rack_mates(replicas, site.id) == 0
        };
        replicas.iter().any(|&id| self.rack_mates(replicas, id) > 0)
            && self.brokers.iter().any(is_in_empty_rack)
    }

    fn tally(&mut self, replicas: &[i32], sign: isize, load: impl Fn(&mut Site) -> &mut Load) {
        for &id in replicas {
            if let Some(position) = self.position(id) {
                let load = load(&mut self.brokers[position]);
                load.replicas += sign;
                load.leaders += if id == replicas[0] { sign } else { 0 };
            }
        }
    }
}
