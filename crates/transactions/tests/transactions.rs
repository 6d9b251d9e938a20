//! One transactional id through its life. After every step, a replay of the log must give the same.

use moldau_transactions::{Config, Ending, Filter, Producer, Record, Shard};
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::*;

const ID: &str = "orders";
const TIMEOUT_MS: i32 = 1000;
const NEWCOMER: Producer = Producer { id: -1, epoch: -1 };
const V1: i16 = 4;
const V2: i16 = 5;

struct World {
    shard: Shard,
    log: Vec<Record>,
    endings: Vec<Ending>,
    now: i64,
    next_id: i64,
}

fn at(id: i64, epoch: i16) -> Producer {
    Producer { id, epoch }
}

impl World {
    /// With the producer `at(7, 0)`.
    fn new() -> Self {
        let shard = Shard::new(Config::default(), 0);
        let mut world = Self { shard, log: Vec::new(), endings: Vec::new(), now: 0, next_id: 7 };
        assert_eq!(world.init(NEWCOMER), Ok(at(7, 0)));
        world
    }

    fn step<T>(
        &mut self,
        step: impl FnOnce(&mut Shard, &mut dyn FnMut() -> Option<i64>, i64) -> T,
    ) -> T {
        let mut new_id = || Some(std::mem::replace(&mut self.next_id, 8));
        let outcome = step(&mut self.shard, &mut new_id, self.now);
        let effects = self.shard.take_effects();
        // As compaction leaves it.
        self.log = effects.records.last().cloned().map_or(self.log.clone(), |last| vec![last]);
        self.endings.extend(effects.endings);
        assert_eq!(self.replayed().describe(ID), self.shard.describe(ID));
        outcome
    }

    fn replayed(&self) -> Shard {
        let mut shard = Shard::new(Config::default(), 1);
        self.log.iter().for_each(|it| shard.replay(&it.key, it.value.as_deref()).unwrap());
        shard
    }

    fn init(
        &mut self,
        Producer { id: producer_id, epoch: producer_epoch }: Producer,
    ) -> Result<Producer, E> {
        let request = InitProducerIdRequest {
            transactional_id: Some(ID.into()),
            transaction_timeout_ms: TIMEOUT_MS,
            producer_id,
            producer_epoch,
        };
        self.step(|shard, new_id, now| shard.init_producer(&request, new_id, now))
    }

    fn enrol(
        &mut self,
        producer: Producer,
        partitions: &[i32],
        verify_only: bool,
    ) -> Result<i32, E> {
        let topics = vec![TopicIndexes { name: "t".into(), partitions: partitions.into() }];
        let request = TxnPartitions {
            transactional_id: ID.into(),
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            verify_only,
            topics,
        };
        self.step(|shard, _, now| shard.enrol(&request, now))
    }

    fn add(&mut self, producer: Producer) -> Result<i32, E> {
        self.enrol(producer, &[0], false)
    }

    fn end(&mut self, producer: Producer, version: i16, is_commit: bool) -> Result<Producer, E> {
        let request = EndTxnRequest {
            transactional_id: ID.into(),
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            is_commit,
        };
        self.step(|shard, new_id, now| shard.end_transaction(&request, version, new_id, now))
    }

    fn complete(&mut self) -> Ending {
        let ending = self.endings.pop().unwrap();
        self.step(|shard, _, now| shard.complete(&ending, now));
        ending
    }

    fn wait(&mut self, ms: i64) {
        self.now += ms;
        self.step(|shard, _, now| shard.tick(now));
    }

    fn state(&self) -> String {
        self.shard.describe(ID).map_or_else(|code| code.to_string(), |it| it.state)
    }
}

#[test]
fn under_version_1_one_epoch_has_many_transactions() {
    let (mut world, me) = (World::new(), at(7, 0));
    assert_eq!(world.end(me, V1, false), Err(E::INVALID_TXN_STATE));
    assert_eq!(world.enrol(me, &[2], true), Err(E::TRANSACTION_ABORTABLE));
    assert_eq!(
        [world.enrol(me, &[2], false), world.add(me), world.enrol(me, &[0, 2], true)],
        [Ok(1); 3]
    );
    assert_eq!(world.enrol(me, &[1], true), Err(E::TRANSACTION_ABORTABLE));
    assert_eq!(world.end(me, V1, true), Ok(me));
    assert_eq!(world.end(me, V1, true), Err(E::CONCURRENT_TRANSACTIONS));
    assert_eq!(world.enrol(me, &[0], true), Err(E::CONCURRENT_TRANSACTIONS));
    let first = world.complete();
    assert_eq!(
        (first.marker.producer_epoch, first.marker.number, &first.topics[0].partitions[..]),
        (0, 1, &[0, 2][..])
    );
    assert_eq!([true, false].map(|it| world.end(me, V1, it)), [Ok(me), Err(E::INVALID_TXN_STATE)]);

    assert_eq!(world.add(me), Ok(2));
    world.end(me, V1, false).unwrap();
    world.endings.push(first);
    world.complete();
    assert_eq!(world.state(), "PrepareAbort");
}

#[test]
fn under_version_2_each_end_raises_the_epoch_and_may_be_repeated() {
    let mut world = World::new();
    assert_eq!(world.end(at(7, 0), V2, true), Err(E::INVALID_TXN_STATE));
    assert_eq!(world.end(at(7, 0), V2, false), Ok(at(7, 1)));
    assert_eq!(world.complete().topics, []);
    world.add(at(7, 1)).unwrap();
    assert_eq!(world.end(at(7, 0), V2, false), Err(E::PRODUCER_FENCED));
    assert_eq!(world.end(at(7, 1), V2, true), Ok(at(7, 2)));
    assert_eq!(world.add(at(7, 1)), Err(E::PRODUCER_FENCED));
    assert_eq!(world.add(at(7, 2)), Err(E::CONCURRENT_TRANSACTIONS));
    assert_eq!(world.complete().marker.producer_epoch, 2);
    assert_eq!(
        [true, false].map(|it| world.end(at(7, 1), V2, it)),
        [Ok(at(7, 2)), Err(E::INVALID_TXN_STATE)]
    );
    assert_eq!(world.end(at(9, 2), V2, false), Err(E::INVALID_PRODUCER_ID_MAPPING));
}

#[test]
fn a_newcomer_aborts_and_fences_for_good() {
    let (mut world, old) = (World::new(), at(7, 0));
    world.add(old).unwrap();
    assert_eq!([world.init(NEWCOMER), world.init(NEWCOMER)], [Err(E::CONCURRENT_TRANSACTIONS); 2]);
    let marker = world.complete().marker;
    assert_eq!((marker.producer_epoch, marker.is_commit), (1, false));
    assert_eq!([world.end(old, V2, false), world.init(old)], [Err(E::PRODUCER_FENCED); 2]);
    assert_eq!(world.init(NEWCOMER), Ok(at(7, 2)));
    world.add(at(7, 2)).unwrap();
    assert_eq!((world.init(old), world.state()), (Err(E::PRODUCER_FENCED), "Ongoing".into()));
}

#[test]
fn a_timeout_aborts_and_lets_the_producer_go_on_and_an_idle_id_expires() {
    let (mut world, me) = (World::new(), at(7, 0));
    world.add(me).unwrap();
    world.wait(i64::from(TIMEOUT_MS) - 1);
    world.enrol(me, &[1], false).unwrap();
    world.wait(1);
    assert!(!world.complete().marker.is_commit);
    assert_eq!(world.end(me, V1, true), Err(E::PRODUCER_FENCED));
    assert_eq!([world.init(me), world.init(me)], [Ok(at(7, 1)); 2]);
    world.wait(Config::default().id_expiration_ms - 1);
    assert_eq!(world.state(), "Empty");
    world.wait(1);
    assert_eq!(
        (world.state().as_str(), world.shard.next_deadline()),
        ("TRANSACTIONAL_ID_NOT_FOUND", None)
    );
}

#[test]
fn a_new_coordinator_sends_the_markers_again() {
    let mut world = World::new();
    world.add(at(7, 0)).unwrap();
    world.end(at(7, 0), V2, true).unwrap();
    let mut expected = world.endings.pop().unwrap();
    expected.marker.coordinator_epoch = 1;
    world.shard = world.replayed();
    world.step(|shard, _, _| shard.loaded());
    assert_eq!((world.complete(), world.state()), (expected, "CompleteCommit".into()));
}

#[test]
fn the_last_epoch_leads_to_a_new_producer_id() {
    let last = at(7, i16::MAX - 1);
    let mut worn = World::new();
    (0..last.epoch).for_each(|_| _ = worn.init(NEWCOMER));
    let world =
        || World { shard: worn.replayed(), log: worn.log.clone(), endings: Vec::new(), ..worn };

    let mut initing = world();
    assert_eq!([initing.init(last), initing.init(last)], [Ok(at(8, 0)); 2]);

    let mut ending = world();
    ending.add(last).unwrap();
    assert_eq!(ending.end(last, V2, true), Ok(at(8, 0)));
    assert_eq!(ending.add(at(8, 0)), Err(E::CONCURRENT_TRANSACTIONS));
    assert_eq!(ending.complete().marker.producer_epoch, i16::MAX);
    assert_eq!(ending.end(last, V2, true), Ok(at(8, 0)));
    assert!(ending.add(at(8, 0)).is_ok());

    let mut timing_out = world();
    timing_out.add(last).unwrap();
    timing_out.wait(TIMEOUT_MS.into());
    timing_out.complete();
    assert_eq!(timing_out.add(at(7, i16::MAX)), Err(E::PRODUCER_FENCED));
    assert_eq!(timing_out.init(last), Ok(at(8, 0)));
}

#[test]
fn what_is_too_long_or_too_large_is_refused() {
    let mut world = World::new();
    assert_eq!(world.enrol(at(7, 0), &Vec::from_iter(0..240_000), false), Err(E::INVALID_REQUEST));
    for (id, transaction_timeout_ms, code) in [
        ("x".repeat(40_000), 1, E::INVALID_REQUEST),
        (ID.into(), 0, E::INVALID_TRANSACTION_TIMEOUT),
        (ID.into(), 900_001, E::INVALID_TRANSACTION_TIMEOUT),
    ] {
        let request = InitProducerIdRequest {
            transactional_id: Some(id),
            transaction_timeout_ms,
            ..Default::default()
        };
        assert_eq!(world.shard.init_producer(&request, || None, 0), Err(code));
    }
}

#[test]
fn a_listing_applies_every_filter() {
    let mut world = World::new();
    world.add(at(7, 0)).unwrap();
    let count = |change: &dyn Fn(&mut ListTransactionsRequest)| {
        let mut request =
            ListTransactionsRequest { transactional_id_pattern: None, ..Default::default() };
        change(&mut request);
        Filter::new(request).and_then(|filter| world.shard.list(&filter, 10)).map(|it| it.len())
    };
    assert_eq!(
        ["Ongoing", "Empty", "Odd"].map(|it| count(&|ask| ask.states_filter = vec![it.into()])),
        [Ok(1), Ok(0), Ok(0)]
    );
    assert_eq!([7, 8].map(|it| count(&|ask| ask.producer_ids_filter = vec![it])), [Ok(1), Ok(0)]);
    assert_eq!([9, 10].map(|it| count(&|ask| ask.duration_filter_ms = it)), [Ok(1), Ok(0)]);
    assert_eq!(
        ["ord.*", "ord", "a)(b"]
            .map(|it| count(&|ask| ask.transactional_id_pattern = Some(it.into()))),
        [Ok(1), Ok(0), Err(E::INVALID_REGULAR_EXPRESSION)]
    );
}
