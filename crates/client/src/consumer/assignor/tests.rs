use super::*;
use crate::ErrorKind;

fn member(id: &str, topics: &[&str]) -> Member {
    let topics = topics.iter().map(ToString::to_string).collect();
    let subscription = Subscription { topics, generation: -1, ..Subscription::default() };
    Member { id: id.into(), instance_id: None, subscription }
}

fn owner(id: &str, generation: i32, owned: &[i32]) -> Member {
    let mut member = member(id, &["t"]);
    member.subscription.generation = generation;
    member.subscription.owned = owned.iter().map(|&p| TopicPartition::new("t", p)).collect();
    member
}

#[track_caller]
fn check(assignor: &dyn Assignor, members: &[Member], counts: &[(&str, i32)], expected: &[&str]) {
    let counts = counts.iter().map(|&(topic, count)| (topic.into(), count)).collect();
    let shares = assignor.assign(members, &counts).into_values().map(|assignment| {
        assignment.partitions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(shares.collect::<Vec<_>>(), expected);
}

#[test]
fn range_cuts_topics_alike_and_passes_over_missing_ones() {
    let members = [member("b", &["t", "u"]), member("a", &["t", "u", "t", "missing"])];
    check(&Range, &members, &[("t", 3), ("u", 3)], &["t-0 t-1 u-0 u-1", "t-2 u-2"]);
}

#[test]
fn static_members_are_ordered_by_instance_id() {
    let fixed =
        |id, instance: &str| Member { instance_id: Some(instance.into()), ..owner(id, 0, &[]) };
    let members = [member("a", &["t"]), fixed("b", "y"), fixed("c", "x")];
    check(&Range, &members, &[("t", 2)], &["", "t-1", "t-0"]);
}

#[test]
fn round_robin_carries_its_turn_across_topics() {
    let members = [member("a", &["t", "u"]), member("b", &["t"]), member("c", &["t", "u"])];
    check(&RoundRobin, &members, &[("t", 4), ("u", 2)], &["t-0 t-3 u-1", "t-1", "t-2 u-0"]);
}

#[test]
fn a_moving_partition_is_withheld_for_one_round() {
    let first = [owner("a", 1, &[0, 1, 2]), owner("b", -1, &[])];
    check(&CooperativeSticky, &first, &[("t", 3)], &["t-0 t-1", ""]);
    let second = [owner("a", 2, &[0, 1]), owner("b", 2, &[])];
    check(&CooperativeSticky, &second, &[("t", 3)], &["t-0 t-1", "t-2"]);
}

#[test]
fn the_newer_claim_wins_and_a_tie_goes_to_nobody() {
    let mut old_java = owner("b", -1, &[0]);
    old_java.subscription.user_data = Some(Bytes::from_static(&[0, 0, 0, 5]));
    check(&CooperativeSticky, &[owner("a", 4, &[0]), old_java], &[("t", 1)], &["", "t-0"]);
    check(&CooperativeSticky, &[owner("a", 4, &[0]), owner("b", 4, &[0])], &[("t", 1)], &["", ""]);
}

/// Runs one round, in which nobody may get what another owns. Returns how many were given up.
fn rebalance(members: &mut [Member], counts: &BTreeMap<String, i32>) -> usize {
    let before = members.to_vec();
    let mut assignments = CooperativeSticky.assign(members, counts);
    let mut revoked = 0;
    for Member { id, subscription, .. } in members {
        let share = assignments.remove(id).unwrap().partitions;
        for other in before.iter().filter(|other| other.id != *id) {
            assert!(!share.iter().any(|p| other.subscription.owned.contains(p)), "{before:?}");
        }
        revoked += subscription.owned.iter().filter(|p| !share.contains(p)).count();
        subscription.owned = share;
    }
    revoked
}

#[test]
fn changing_groups_settle_balanced_with_one_owner_for_each_partition() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let is_uniform = seed % 2 == 0;
        let counts = BTreeMap::from(["t", "u", "v"].map(|t| (t.to_owned(), random.i32(1..12))));
        let total = counts.values().sum::<i32>() as usize;
        let mut members = vec![member("first", &["t", "u", "v"])];
        rebalance(&mut members, &counts);
        for step in 0..12 {
            let fewest_moves = if members.len() > 1 && random.u8(..3) == 0 {
                members.remove(random.usize(1..members.len()));
                0
            } else {
                let mut topics = vec!["t", "u", "v"];
                topics.retain(|_| is_uniform || random.bool());
                members.push(member(&step.to_string(), &topics));
                total / members.len()
            };
            let moves = [(); 5].map(|()| rebalance(&mut members, &counts));
            assert_eq!(moves[4], 0, "seed {seed}");
            assert!(!is_uniform || moves == [fewest_moves, 0, 0, 0, 0], "seed {seed}: {moves:?}");

            let all = || members.iter().map(|member| &member.subscription);
            let mut owned: Vec<_> = all().flat_map(|s| &s.owned).collect();
            owned.sort();
            assert!(owned.len() == total && owned.is_sorted_by(|a, b| a < b), "seed {seed}");
            for (giver, taker) in all().flat_map(|giver| all().map(move |taker| (giver, taker))) {
                let could_take =
                    giver.owned.iter().any(|p| taker.topics.contains(&p.topic.to_string()));
                assert!(!could_take || giver.owned.len() <= taker.owned.len() + 1, "seed {seed}");
            }
        }
    }
}

#[test]
fn subscriptions_have_kafkas_layout_in_every_version() {
    let v0: &[u8] = b"\0\0\0\x01\0\x01t\xff\xff\xff\xff";
    let owned: &[u8] = b"\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x02";
    let v3 = [v0, owned, b"\0\0\0\x07\xff\xff"].concat();
    let decode = |version, body: &[u8]| Subscription::decode(&[&[0, version], body].concat());
    let subscription = owner("a", 7, &[2]).subscription;

    assert_eq!(subscription.encode(), [&[0, 3], &v3[..]].concat());
    assert_eq!(decode(0, v0), Ok(owner("a", -1, &[]).subscription));
    assert_eq!(decode(1, &[v0, owned].concat()), Ok(owner("a", -1, &[2]).subscription));
    assert_eq!(decode(9, &[&v3[..], b"more"].concat()), Ok(subscription));
    assert_eq!(decode(3, v0).unwrap_err().kind(), ErrorKind::Protocol);
}

#[test]
fn assignments_have_kafkas_layout() {
    let bytes = b"\0\x03\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x02\0\0\0\x01x";
    let partitions = vec![TopicPartition::new("t", 2)];
    let assignment = Assignment { partitions, user_data: Some("x".into()) };
    assert_eq!(assignment.encode(), bytes[..]);
    assert_eq!(Assignment::decode(bytes), Ok(assignment));
    assert_eq!(Assignment::decode(b""), Ok(Assignment::default()));
}

#[test]
fn assignors_go_by_short_and_java_names() {
    assert_eq!(by_name("cooperative-sticky").unwrap().name(), "cooperative-sticky");
    let java = by_name("org.apache.kafka.clients.consumer.RoundRobinAssignor");
    assert_eq!(java.unwrap().name(), "roundrobin");
    assert!(by_name("sticky").is_none());
}
