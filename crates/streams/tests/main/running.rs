//! One instance against a real node.

use moldau_client::admin::OffsetAt;
use moldau_streams::{Builder, Guarantee, Streams, TaskState, Windows};

use crate::site::{Site, counting, in_state, until};
use crate::{assert_error, ms};

#[test]
fn state_comes_back_from_the_disk_or_else_from_the_changelog() {
    for guarantee in [Guarantee::AtLeastOnce, Guarantee::ExactlyOnce] {
        let (site, (topology, store)) = (Site::with(&[("in", 2)]), counting());
        for (round, machine, restored) in [(1, "a", 0), (2, "a", 0), (3, "b", 200), (4, "a", 100)] {
            let mut config = site.config(machine);
            config.guarantee = guarantee;
            let streams = Streams::start(&topology, config).unwrap();
            site.write("in", (0..100).map(|it| (it, "x")));
            let all = || {
                streams
                    .view(&store)
                    .map(|it| Vec::from_iter(it.range(..).unwrap().map(|it| it.unwrap().1.value)))
                    .ok()
            };
            until(all, Some(vec![round; 100]));
            assert_eq!(streams.counts().restored, restored, "round {round}");
            streams.close().unwrap();
        }
        assert_eq!(site.read("out").len(), 400);
    }
}

#[test]
fn local_state_is_dropped_with_its_changelog() {
    let (site, (topology, store)) = (Site::with(&[("in", 1)]), counting());
    for key in ["old", "new"] {
        let streams = Streams::start(&topology, site.config("a")).unwrap();
        site.write("in", [(key, "x")]);
        let keys = || {
            streams
                .view(&store)
                .map(|it| Vec::from_iter(it.range(..).unwrap().map(|it| it.unwrap().0)))
                .ok()
        };
        until(keys, Some(vec![key.to_owned()]));
        streams.close().unwrap();
        site.runtime.block_on(site.admin.delete_topic("app-counts-changelog")).unwrap();
    }
}

#[test]
fn inputs_are_taken_in_the_order_of_their_timestamps() {
    let site = Site::with(&[("even", 1), ("odd", 1)]);
    // One side is so much larger that it has to be paused while the other catches up.
    site.write("even", (0..3000).map(|it| ("k", 2 * it)));
    site.write("odd", (0..3000).map(|it| ("k", format!("{:4000}", 2 * it + 4001))));
    let builder = Builder::new();
    builder
        .stream::<String, String>("odd")
        .merge(&builder.stream("even"))
        .map_values(|it| it.trim().to_owned())
        .to("out");
    let _streams = Streams::start(&builder.build().unwrap(), site.config("a")).unwrap();
    until(|| site.read("out").len(), 6000);
    assert!(site.read("out").iter().map(|it| it[2..].parse::<i32>().unwrap()).is_sorted());
}

#[test]
fn state_can_be_far_larger_than_the_memory_only_on_disk() {
    let site = Site::with(&[("in", 2)]);
    site.write("in", (0..24_000).map(|it| (it * 7 % 12_000, "x".repeat(500))));
    let start = |machine, in_memory| {
        let builder = Builder::new();
        let groups = builder.stream::<String, String>("in").group_by_key();
        let store =
            if in_memory { groups.in_memory() } else { groups }.reduce(|a, b| a + &b).store();
        let mut config = site.config(machine);
        (config.memory, config.commit_interval) = (1 << 20, Some(ms(5000)));
        (Streams::start(&builder.build().unwrap(), config).unwrap(), store)
    };
    for machine in ["first", "restored"] {
        let (streams, store) = start(machine, false);
        let complete = |it: moldau_streams::state::View<_, String>| {
            it.range(..).unwrap().filter(|it| it.as_ref().unwrap().1.value.len() == 1000).count()
        };
        until(|| streams.view(&store).map(complete).ok(), Some(12_000));
        assert!(
            machine == "restored" || streams.counts().commits > 20,
            "a full cache commits early"
        );
    }
    let (streams, _) = start("small", true);
    site.runtime.block_on(streams.failed());
    assert_error(streams.close(), "keep them on disk");
}

#[test]
fn a_closed_window_stays_closed_on_another_machine() {
    let (site, builder) = (Site::with(&[("in", 1)]), Builder::new());
    let windows = builder
        .stream::<String, String>("in")
        .group_by_key()
        .windowed_by(Windows::tumbling(ms(10)).final_results());
    windows
        .count()
        .updates()
        .map(|at, count| (at.window.start.to_string(), count.to_string()))
        .to("out");
    for (machine, times, results) in
        [("a", [1, 2, 15], &["0=2"][..]), ("b", [3, 16, 20], &["0=2", "10=2"])]
    {
        let streams = Streams::start(&builder.build().unwrap(), site.config(machine)).unwrap();
        site.write("in", times.map(|it| ("k", it)));
        until(|| site.read("out"), results);
        streams.close().unwrap();
    }
}

#[test]
fn a_repartition_topic_suits_its_join_and_is_purged() {
    let (site, builder) = (Site::with(&[("in", 2), ("names", 3), ("towns", 2)]), Builder::new());
    site.write("names", [("a", 1), ("b", 2)]);
    site.write("towns", [("1", "Brno"), ("2", "Linz")]);
    let (names, towns) =
        (builder.table::<String, String>("names"), builder.global_table::<String, String>("towns"));
    let visits = builder.stream::<String, String>("in").select_key(|_, it| it.clone());
    visits
        .named("visits")
        .join_table(&names, |_, it| it)
        .join_global(&towns, |_, it| it.clone(), |_, it| it)
        .to("out");
    let mut config = site.config("a");
    (config.purge_interval, config.threads) = (ms(0), 2);
    let streams = Streams::start(&builder.build().unwrap(), config).unwrap();
    until(|| streams.counts().processed >= 2, true);
    site.write("in", [("x", "b")]);
    until(|| site.read("out"), ["b=Linz"]);
    until(|| site.read("app-visits-repartition").len(), 0);
    assert_eq!(site.offsets("app-visits-repartition", OffsetAt::Earliest).len(), 3);
    site.write("towns", [("2", "Graz")]);
    until(
        || streams.view(&towns.store()).unwrap().get(&"2".into()).unwrap(),
        Some("Graz".to_owned()),
    );
}

#[test]
fn topics_that_do_not_suit_are_refused() {
    let (site, builder) =
        (Site::with(&[("in", 2), ("names", 3), ("app-counts-changelog", 1)]), Builder::new());
    builder
        .stream::<String, String>("in")
        .join_table(&builder.table::<_, String>("names"), |_, it| it)
        .to("out");
    for (topology, cause) in [
        (builder.build().unwrap(), "in has 2 and names has 3"),
        (counting().0, "moldau streams reset app"),
    ] {
        assert_error(topology.run(site.config("a")), cause);
    }
}

#[test]
fn an_outage_is_ridden_out_and_old_records_can_be_left_alone() {
    let (mut site, (topology, _)) = (Site::with(&[("in", 1)]), counting());
    site.write("in", [("k", "old")]);
    let mut config = site.config("a");
    config.start_at_end = true;
    let streams = Streams::start(&topology, config).unwrap();
    until(|| in_state(&streams, TaskState::Running), 1);
    for count in 1..=3 {
        site.write("in", [("k", "new")]);
        site.node.restart();
        until(|| site.read("out"), Vec::from_iter((1..=count).map(|it| format!("k={it}"))));
    }
    streams.close().unwrap();
}

#[test]
fn long_changelogs_take_turns_and_all_are_restored() {
    const KEYS: usize = 160_000;
    let (site, (topology, store)) = (Site::with(&[("in", 2)]), counting());
    let run = |machine| {
        let streams = Streams::start(&topology, site.config(machine)).unwrap();
        until(|| in_state(&streams, TaskState::Running), 2);
        streams
    };
    run("a").close().unwrap();
    // Long enough that one fetch leaves each partition far behind.
    site.write("app-counts-changelog", (0..KEYS).map(|it| (format!("{it:050}"), "a count!")));
    let streams = run("b");
    assert_eq!(streams.view(&store).unwrap().range(..).unwrap().flatten().count(), KEYS);
}

#[test]
fn a_route_of_ones_own_picks_the_partitions() {
    let (site, builder) = (Site::with(&[("in", 1), ("routed", 3)]), Builder::new());
    let last_but = |_: &String, value: &String, count: i32| count - value.len() as i32;
    builder.stream::<String, String>("in").to_partitions("routed", last_but);
    let mut config = site.config("a");
    config.guarantee = Guarantee::AtLeastOnce;
    let streams = Streams::start(&builder.build().unwrap(), config).unwrap();
    site.write("in", ["x", "x", "xxx", "x"].map(|it| ("key", it)));
    until(|| site.offsets("routed", OffsetAt::Latest), [1, 0, 3]);
    streams.close().unwrap();
}
