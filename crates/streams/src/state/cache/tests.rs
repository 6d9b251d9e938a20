use std::collections::BTreeMap;
use std::ops::Bound;

use super::*;
use crate::Windowed;
use crate::state::{Shelf, State, Store};

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

/// Against two maps, one of which is what is committed; and a third, which the changelog adds up to.
#[test]
fn a_cache_over_either_base_behaves_like_a_map_that_can_roll_back() {
    let directory = tempfile::tempdir().unwrap();
    let shelf = Shelf::open(Some(directory.path()), 1 << 20, true).unwrap();
    for seed in 0..40 {
        let (mut random, meter) = (fastrand::Rng::with_seed(seed), Meter::default());
        let store = Store::<(), ()>::key_value("store");
        let lease = shelf
            .lease(&if seed % 2 == 0 { store } else { store.in_memory() }.id(), seed as i32)
            .unwrap()
            .unwrap();
        let open = || Cache::open(lease.base.clone(), &meter).unwrap();
        let (mut cache, mut model, mut committed, mut logged) =
            (open(), Model::new(), Model::new(), Model::new());
        for step in 0..600_u32 {
            let [key, other] = [(); 2].map(|()| {
                Vec::from_iter((0..random.usize(..4)).map(|_| [0, 1, 255][random.usize(..3)]))
            });
            match random.u8(..40) {
                0 => (cache, model) = (open(), committed.clone()),
                1 => cache.borrow_mut().evict(),
                2 | 3 => {
                    for (key, value, _) in cache.borrow_mut().changes() {
                        match value {
                            Some(value) => logged.insert(key.into(), value.into()),
                            None => logged.remove(key),
                        };
                    }
                    cache.borrow_mut().apply(false).unwrap();
                    committed.clone_from(&model);
                    assert_eq!(logged, committed, "seed {seed}");
                }
                4..16 => {
                    cache.borrow_mut().replay(Some(&key), Some(&step.to_be_bytes()), 0);
                    model.insert(key, step.to_be_bytes().into());
                }
                16..22 => _ = (cache.borrow_mut().put(&key, None), model.remove(&key)),
                22..30 => {
                    let found = cache.borrow_mut().get(&key).unwrap().map(Vec::from);
                    assert_eq!(
                        found.as_deref().map(|it| unstamp(it).1),
                        model.get(&key).map(|it| &**it),
                        "seed {seed}"
                    );
                }
                _ => {
                    let [low, high] = [&key, &other].map(|it| {
                        [Bound::Included(&**it), Bound::Excluded(it), Bound::Unbounded]
                            [random.usize(..3)]
                    });
                    let (limit, mut found) = (random.usize(1..12), Vec::new());
                    cache.scan((low, high), limit, &mut found).unwrap();
                    let expected = model
                        .iter()
                        .filter(|it| std::ops::RangeBounds::<[u8]>::contains(&(low, high), &**it.0))
                        .take(limit);
                    let found = found.iter().map(|it| (&*it.0, unstamp(&it.1).1));
                    assert_eq!(
                        Vec::from_iter(found),
                        Vec::from_iter(expected.map(|it| (&**it.0, &**it.1))),
                        "seed {seed}"
                    );
                }
            }
        }
        cache.borrow_mut().apply(false).unwrap();
        (0..2).for_each(|_| cache.borrow_mut().evict());
        assert_eq!(meter.get(), 0, "seed {seed}");
    }
}

/// Rows come out of order, and commits and restarts fall between them.
#[test]
fn a_windowed_store_finds_all_rows_that_it_retains_and_forgets_the_others() {
    const RETENTION: i64 = 50;
    let store = Store::<Windowed<i32>, i64>::windowed(
        "store",
        std::time::Duration::from_millis(RETENTION as u64),
    );
    for seed in 0..20 {
        let (mut random, meter) = (fastrand::Rng::with_seed(seed), Meter::default());
        let base = Arc::new(Base::sharing(1 << 20)());
        let open = || {
            let cache = Cache::open(base.clone(), &meter).unwrap();
            cache.borrow_mut().load_timeline().unwrap();
            (State::new(&store, &cache, String::new(), 1000), cache)
        };
        let ((mut state, mut cache), mut model) = (open(), BTreeMap::new());
        for step in 100..1100 {
            let (key, end) = (random.i32(..).rem_euclid(3), step - random.i64(0..70));
            state.put(&Windowed::new(key, 0, end), &step, end).unwrap();
            model.insert((key, end), step);
            if random.u8(..30) == 0 {
                cache.borrow_mut().changes().count();
                cache.borrow_mut().apply(false).unwrap();
                let ends = state.range(..).unwrap().map(|it| it.unwrap().0.window.end);
                assert!(ends.min() > Some(state.clock() - 2 * RETENTION), "seed {seed}");
                if random.bool() {
                    (state, cache) = open();
                }
            }
            let from = step - random.i64(0..70);
            let found = state.ending_in(&key, from..=from + 20).unwrap();
            let near =
                model.range((key, from)..=(key, from + 20)).map(|(at, value)| (at.1, *value));
            assert_eq!(
                Vec::from_iter(found.iter().map(|it| (it.0.end, it.1.value))),
                Vec::from_iter(near.filter(|it| it.0 > state.clock() - RETENTION)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_cache_that_only_replays_is_empty_once_applied() {
    let meter = Meter::default();
    let cache = Cache::open(Arc::new(Base::sharing(1 << 20)()), &meter).unwrap();
    for length in 0..4000 {
        cache.borrow_mut().replay(Some(&[length as u8 % 4]), Some(&vec![0; length]), 0);
    }
    cache.borrow_mut().apply(true).unwrap();
    assert_eq!(meter.get(), 0);
}
