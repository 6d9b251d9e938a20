use std::collections::BTreeSet;

use fastrand::Rng;
use moldau_controller::plan_moves;
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::{AlterNodeRequest, PlanMovesRequest, RegisterNodeRequest};

use crate::cluster::{Cluster, topic};

/// Carries a plan out, and returns how many replicas it copied.
fn carry_out(cluster: &mut Cluster, emptied_broker_id: i32) -> Result<usize, String> {
    let plan = plan_moves(&cluster.image, &PlanMovesRequest { emptied_broker_id });
    plan.error_message.map_or(Ok(()), Err)?;
    for planned in &plan.moves {
        assert_eq!(cluster.reassign(&planned.topic, planned.index, Some(&planned.to)), E::NONE);
    }
    cluster.catch_up();
    Ok(plan.moves.iter().flat_map(|it| it.to.iter().filter(|id| !it.from.contains(id))).count())
}

fn all_replicas(cluster: &Cluster) -> Vec<Vec<i32>> {
    cluster.image.topics().flat_map(|topic| cluster.replicas(&topic.name)).collect()
}

/// The most that two open brokers differ by, in replicas and in preferred leaders.
fn spreads(cluster: &Cluster) -> [usize; 2] {
    let all = all_replicas(cluster);
    [usize::MAX, 1].map(|first| {
        let open = cluster.image.brokers().filter(|broker| !broker.is_cordoned);
        let held =
            |id| all.iter().filter(|list| list.iter().take(first).any(|&it| it == id)).count();
        let counts: BTreeSet<_> = open.map(|broker| held(broker.id)).collect();
        counts.last().unwrap() - counts.first().unwrap()
    })
}

fn check_racks(cluster: &Cluster, seed: u64) {
    let open = cluster.image.brokers().filter(|broker| !broker.is_cordoned);
    let racks = open.map(|broker| &broker.rack).collect::<BTreeSet<_>>().len();
    for list in all_replicas(cluster) {
        let used: BTreeSet<_> = list.iter().map(|&id| &cluster.node(id).rack).collect();
        assert_eq!(used.len(), list.len().min(racks), "seed {seed}: {list:?}");
        assert_eq!(BTreeSet::from_iter(&list).len(), list.len(), "seed {seed}: {list:?}");
        assert!(list.iter().all(|&id| !cluster.node(id).is_cordoned), "seed {seed}: {list:?}");
    }
}

#[test]
fn placements_and_plans_respect_random_racks_and_are_even() {
    let choices = [None, Some("a"), Some("b"), Some("c"), Some("d")];
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (count, kinds) = (rng.i32(3..9), rng.usize(1..=choices.len()));
        let racks: Vec<_> = (0..=count).map(|_| choices[rng.usize(..kinds)]).collect();
        let mut cluster = Cluster::in_racks(&racks[1..]);
        for n in 0..rng.usize(1..8) {
            let wanted = topic(&format!("t{n}"), rng.i32(1..20), rng.i16(1..=count.min(4) as i16));
            assert_eq!(cluster.create(&[wanted]), [E::NONE]);
        }
        check_racks(&cluster, seed);
        let [replicas, leaders] = spreads(&cluster);
        assert!(leaders <= 1 && (kinds > 1 || replicas <= 3), "seed {seed}: {replicas} {leaders}");

        let rack = racks[0].map(Into::into);
        cluster.join(RegisterNodeRequest { rack, ..cluster.run_of(count + 1) });
        carry_out(&mut cluster, -1).unwrap();
        check_racks(&cluster, seed);
        assert!(kinds > 1 || spreads(&cluster)[0] <= 1, "seed {seed}");
        assert_eq!(plan_moves(&cluster.image, &Default::default()).moves, [], "seed {seed}");

        let emptied = rng.i32(1..=count);
        let held = all_replicas(&cluster).iter().filter(|list| list.contains(&emptied)).count();
        cluster.alter_node(emptied, AlterNodeRequest::CORDON);
        assert_eq!(carry_out(&mut cluster, emptied), Ok(held), "seed {seed}");
        check_racks(&cluster, seed);
    }
}

#[test]
fn a_new_broker_is_copied_its_share_and_no_more() {
    let mut cluster = Cluster::of(3);
    cluster.create(&[topic("a", 200, 3), topic("b", 200, 3)]);
    cluster.start(4);
    assert_eq!(carry_out(&mut cluster, -1), Ok(300));
    assert_eq!(spreads(&cluster), [0, 0]);
}

#[test]
fn a_fenced_broker_is_used_only_when_needed() {
    let mut cluster = Cluster::of(2);
    cluster.fence(1);
    cluster.create(&[topic("one", 2, 1), topic("t", 1, -1)]);
    assert_eq!(cluster.replicas("one"), [[2], [2]]);
    cluster.expect("2 leads [2] eligible [1]");
}

#[test]
fn only_a_natural_topic_shrinks_to_fit_and_it_grows_again() {
    let mut cluster = Cluster::of(3);
    cluster.create(&[topic("t", 1, -1), topic("chosen", 1, 3)]);
    cluster.alter_node(1, AlterNodeRequest::CORDON);
    assert!(carry_out(&mut cluster, 1).unwrap_err().contains("`chosen`"));
    cluster.reassign("chosen", 0, Some(&[2, 3]));
    assert_eq!(carry_out(&mut cluster, 1), Ok(0));
    cluster.tick();
    assert_eq!(cluster.replicas("t")[0].len(), 2);
    cluster.start(4);
    cluster.tick();
    assert_eq!(cluster.replicas("t")[0].len(), 3);
}
