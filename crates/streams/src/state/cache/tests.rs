use std::collections::BTreeMap;
use std::ops::Bound;

use super::*;
use crate::state::{Shelf, Store};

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
                    let found = cache.borrow_mut().get(&key).unwrap();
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
