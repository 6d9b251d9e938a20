//! Several instances of one application.

use moldau_streams::TaskState::{Running, Standby};
use moldau_streams::{ErrorKind, Streams};

use crate::ms;
use crate::site::{Site, counting, in_state, until};

#[test]
fn instances_share_the_tasks_and_know_each_others_keys() {
    let (site, (topology, store)) = (Site::with(&[("in", 4)]), counting());
    let first = Streams::start(&topology, site.config("a")).unwrap();
    site.write("in", (0..20).map(|it| (it, "x")));
    until(|| site.read("out").len(), 20);
    let second = Streams::start(&topology, site.config("b")).unwrap();
    until(|| [&first, &second].map(|it| in_state(it, Running)), [2, 2]);
    for key in (0..20).map(|it| it.to_string()) {
        until(|| first.owner(&store, &key).is_ok(), true);
        let owner = first.owner(&store, &key).unwrap();
        let (here, there, name) =
            if owner.is_local { (&first, &second, "a") } else { (&second, &first, "b") };
        assert_eq!(
            (here.view(&store).unwrap().get(&key).unwrap(), owner.endpoint.as_deref()),
            (Some(1), Some(name))
        );
        assert_eq!(there.view(&store).unwrap().get(&key).unwrap_err().kind(), ErrorKind::NotHere);
    }
    assert_eq!(first.counts().rollbacks, 0, "the tasks that stayed were not disturbed");
    first.close().unwrap();
    site.write("in", (0..20).map(|it| (it, "x")));
    until(|| site.read("out").iter().filter(|it| it.ends_with("=2")).count(), 20);
}

#[test]
fn a_standby_takes_over_without_restoring_and_the_spare_steps_in() {
    let (site, (topology, _)) = (Site::with(&[("in", 1)]), counting());
    let start = |machine| {
        let mut config = site.config(machine);
        config.standby_replicas = 1;
        Streams::start(&topology, config).unwrap()
    };
    let first = start("a");
    until(|| in_state(&first, Running), 1);
    let standby = start("b");
    site.write("in", (0..50).map(|it| (it, "x")));
    until(|| (in_state(&standby, Standby), standby.counts().restored), (1, 50));
    let spare = start("c");
    until(
        || {
            site.runtime
                .block_on(site.admin.describe_group("app"))
                .map(|it| (it.members.len(), it.state))
        },
        Ok((3, "Stable".into())),
    );
    assert_eq!(spare.tasks().len(), 0);
    first.close().unwrap();
    site.write("in", [(7, "x")]);
    until(|| site.read("out").last().cloned(), Some("7=2".into()));
    assert_eq!((in_state(&standby, Running), standby.counts().restored), (1, 50));
    until(|| in_state(&spare, Standby), 1);
}

#[test]
fn two_can_share_a_state_directory_and_what_has_moved_away_is_forgotten() {
    let (site, (topology, _)) = (Site::with(&[("in", 2)]), counting());
    let mut config = site.config("shared");
    config.state_cleanup_delay = ms(0);
    let first = Streams::start(&topology, config.clone()).unwrap();
    site.write("in", (0..20).map(|it| (it, "x")));
    until(|| site.read("out").len(), 20);
    let second = Streams::start(&topology, config).unwrap();
    until(|| in_state(&second, Running), 1);
    let moved = second.counts().restored;
    std::thread::sleep(ms(2000));
    second.close().unwrap();
    until(|| (in_state(&first, Running), first.counts().restored), (2, moved));
    assert!(moved > 0);
}
