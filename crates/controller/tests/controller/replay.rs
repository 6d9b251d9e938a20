//! Whatever is asked, the log and a snapshot both lead back to the live image.

use fastrand::Rng;
use moldau_controller::allocate_producer_ids;
use moldau_metadata::Image;
use moldau_wire::Uuid;
use moldau_wire::messages::resource_type::{BROKER, TOPIC};

use crate::cluster::{Cluster, growth, resource, topic};

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

fn random_request(cluster: &mut Cluster, rng: &mut Rng) {
    let [a, b] = [(); 2].map(|()| pick(rng, ["a", "b", "c.d", "c_d", ""]));
    let (operation, value) = (rng.i8(0..4), pick(rng, [Some("compact"), Some("delete"), None]));
    match rng.u8(..8) {
        0 | 1 => _ = cluster.create(&[a, b].map(|n| topic(n, rng.i32(-2..5), rng.i16(-1..4)))),
        2 => _ = cluster.grow(&[a, b].map(|name| growth(name, rng.i32(0..9)))),
        3 => {
            let id = cluster.image.topic(b).map_or(Uuid::ZERO, |topic| topic.id);
            cluster.delete(&[(Some(a), Uuid::ZERO), (None, id)]);
        }
        4 => {
            let brokers = [pick(rng, ["", "1", "2"]), pick(rng, ["1", "01", "+1"])];
            let change = [("log.cleanup.policy", operation, value)];
            cluster.alter(&brokers.map(|name| resource(BROKER, name, &change)));
        }
        5 => _ = cluster.alter(&[resource(TOPIC, a, &[("cleanup.policy", operation, value)])]),
        6 => _ = cluster.commit(allocate_producer_ids(&cluster.image, 0)),
        _ => cluster.start(rng.i32(1..4)),
    }
}

#[test]
fn the_log_and_a_snapshot_reproduce_the_live_image() {
    for seed in 0..20 {
        let (mut cluster, mut rng) = (Cluster::of(1), Rng::with_seed(seed));
        for _ in 0..200 {
            random_request(&mut cluster, &mut rng);
            let restored = Image::from_snapshot(&cluster.image.snapshot()).unwrap();
            assert_eq!(restored, cluster.image, "seed {seed}");
        }
        assert!(cluster.log.len() > 50, "seed {seed} changed too little to prove anything");
        let mut fresh = Image::default();
        for batch in &cluster.log {
            fresh.replay_batch(batch).unwrap();
        }
        assert_eq!(fresh, cluster.image, "seed {seed}");
    }
}
