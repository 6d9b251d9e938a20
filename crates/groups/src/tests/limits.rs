//! What a transcript would be too long to show.

use super::world::World;

#[test]
fn a_member_id_is_the_client_or_instance_id_and_a_uuid() {
    let mut world = World::new();
    world.run("join a v=4");
    world.run("join b instance=i");
    for (client, prefix) in [("a", "a-"), ("b", "i-")] {
        let uuid = world.sessions[client].member_id.strip_prefix(prefix).unwrap();
        let shape = uuid.replace(|c: char| matches!(c, '0'..='9' | 'a'..='f'), "x");
        assert_eq!(shape, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
    }
}

#[test]
fn unclaimed_member_ids_are_bounded() {
    let mut world = World::new();
    world.run("join first v=4");
    world.run("wait 1ms");
    world.run("join second v=4");
    world.run("wait 1ms");
    for _ in 0..4095 {
        world.run("join flood v=4 id=");
    }
    assert_eq!(world.run("join first v=4"), ["first: join UNKNOWN_MEMBER_ID as 'first'"]);
    assert_eq!(
        world.run("join second v=4"),
        ["second: generation 1, range, leader second, members [second]"]
    );
}

#[test]
fn a_group_remembers_its_last_32_rebalances() {
    let mut world = World::new();
    for _ in 0..40 {
        world.run("join a");
        world.run("sync a");
    }
    let history = world.run("history").concat();
    let lines: Vec<_> = history.lines().skip(1).collect();
    assert_eq!(lines.len(), 32);
    assert!(lines[0].contains("epoch 9 ") && lines[31].contains("epoch 40 "), "{history}");
}

#[test]
fn a_member_that_has_left_leaves_no_record() {
    let mut world = World::new();
    for command in ["beat stays", "wait 1s", "beat goes", "beat stays", "beat goes epoch=-1"] {
        world.run(command);
    }
    let kept = super::random::compacted(&world.log);
    let records_of = |id: &str| kept.iter().filter(|it| it.key.ends_with(id.as_bytes())).count();
    assert_eq!((records_of("stays"), records_of("goes")), (3, 0));
}

#[test]
fn a_subscription_cannot_outgrow_a_batch_in_two_steps() {
    let mut world = World::new();
    world.run("failover max-batch=700");
    assert!(world.run("beat a topics=x*400")[0].contains("epoch 2"));
    assert!(world.run("beat a pattern=y*400")[0].contains("over 700 bytes"));
}

/// Names that lead `COSTLY` to a new state with nearly every byte.
fn create_long_names(world: &mut World) {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        world.create_topic(&String::from_iter((0..249).map(|_| rng.lowercase())));
    }
}
const COSTLY: &str = "pattern=.+[a-m].{200}";

#[test]
fn a_costly_pattern_is_refused_and_leaves_nothing_behind() {
    let mut world = World::new();
    create_long_names(&mut world);
    let reply = world.run(&format!("beat a {COSTLY}")).concat();
    assert!(
        reply.contains("INVALID_REGULAR_EXPRESSION") && reply.contains("too much work"),
        "{reply}"
    );
    assert_eq!(world.log, []);
}

#[test]
fn a_pattern_that_new_topics_make_costly_fails_only_its_member() {
    let mut world = World::new();
    assert!(world.run(&format!("beat a topics= {COSTLY}"))[0].contains("epoch 2"));
    world.run("wait 1s");
    create_long_names(&mut world);
    assert!(world.run("beat b topics= pattern=t")[0].contains("has [t-0, t-1]"));
    assert!(world.run("beat a")[0].contains("too much work"));
}

#[test]
fn a_group_has_at_most_32_patterns() {
    let mut world = World::new();
    for number in 0..32 {
        assert!(world.run(&format!("beat m{number} pattern=p{number}"))[0].contains("epoch"));
    }
    assert!(world.run("beat late pattern=another")[0].contains("32 others"));
    assert!(world.run("beat late pattern=p7")[0].contains("epoch"));
}
