//! Streams, tables and joins. Interop tests hold their results against Kafka Streams'.

use moldau_streams::dsl::{JoinWindow, Step};
use moldau_streams::{Builder, Data, Record, Source, Windows};

use crate::{assert_error, driver, ms, send, taken};

#[test]
fn words_are_counted_through_a_repartition() {
    let builder = Builder::new();
    let lines = builder.stream::<(), String>("lines");
    let words =
        lines.flat_map_values(|line| Vec::from_iter(line.split(',').map(str::to_lowercase)));
    let counts = words.group_by(|_, word| word.clone()).count();
    counts.to_stream().to("counts");
    let often = counts.filter(|_, count| *count > 1).store();
    let mut driver = driver(&builder, |_| {});
    send(&mut driver, "lines", "-=To,be@5 -=to@3");
    assert_eq!(taken::<i64>(&mut driver, "counts"), "to=1@5 be=1@5 to=2@5");
    assert_eq!(taken::<String>(&mut driver, "test-group-1-repartition"), "to=to@5 be=be@5 to=to@3");
    let rows = driver.view(&often).unwrap().range(..).unwrap().map(|it| it.unwrap().0);
    assert_eq!(Vec::from_iter(rows), ["to"]);
}

#[test]
fn branches_part_and_merge_again_and_keep_their_headers() {
    let builder = Builder::new();
    let source = Source::<String, String>::from("in").timestamps(|it| Ok(it.timestamp * 10));
    let [short, long] =
        builder.stream_from(source).filter(|key, _| key != "x").branch(|_, it| it.len() - 1);
    short
        .map(|key, value| (value, key))
        .merge(&long.flat_map(|key, _| [(key.clone(), "1".into()), (key, "2".into())]))
        .to("out");
    let mut driver = driver(&builder, |_| {});
    send(&mut driver, "in", "a=b@1 x=b@2 c=dd@3 e=fff@4");
    assert_eq!(taken::<String>(&mut driver, "out"), "b=a@10 c=1@30 c=2@30");
    let mut record = Record::new("c".to_owned(), "dd".to_owned(), 0);
    record.headers.push(("trace".into(), None));
    driver.send_all("in", [record.clone()], &Data::format(), &Data::format()).unwrap();
    assert_eq!(driver.take::<(), ()>("out").unwrap()[1].headers, record.headers);
}

#[test]
fn a_row_that_moves_is_taken_out_of_its_old_group() {
    let builder = Builder::new();
    builder
        .table::<String, String>("homes")
        .group_by(|_, town| (town, ()))
        .count()
        .to_stream()
        .to("sizes");
    let mut driver = driver(&builder, |_| {});
    send(&mut driver, "homes", "ann=Brno@1 ben=Brno@2 ann=Linz@3 ben=Brno@4 ben=-@5");
    assert_eq!(
        taken::<i64>(&mut driver, "sizes"),
        "Brno=1@1 Brno=2@2 Brno=1@3 Linz=1@3 Brno=1@4 Brno=0@5"
    );
}

#[test]
fn coalesced_updates_keep_a_following_aggregate_right() {
    let builder = Builder::new();
    let both = builder.stream::<String, i64>("in");
    let (sums, counts) = (both.group_by_key().reduce(|a, b| a + b), both.group_by_key().count());
    let products = sums.join(&counts, |sum, count| sum * count);
    sums.updates().to("sums");
    products
        .group_by(|_, it| ("all".to_owned(), it))
        .reduce(|a, b| a + b, |a, b| a - b)
        .updates()
        .to("total");
    let mut driver = driver(&builder, |it| it.coalesce_updates = true);
    for (sums, total) in [("a=3@2 b=5@1", "all=11@2"), ("a=6@2 b=10@1", "all=44@2")] {
        let records = [("a", 1, 0), ("b", 5, 1), ("a", 2, 2)]
            .map(|it| Record::new(it.0.to_owned(), it.1, it.2));
        driver.send_all("in", records, &Data::format(), &i64::format()).unwrap();
        assert_eq!(
            (&*taken::<i64>(&mut driver, "sums"), &*taken::<i64>(&mut driver, "total")),
            (sums, total)
        );
    }
}

#[test]
fn a_cogroup_folds_two_streams_into_one_row() {
    let builder = Builder::new();
    let group = |topic| builder.stream::<String, String>(topic).group_by_key();
    let both = group("in")
        .cogroup(|_, it, all: &mut String| *all += it)
        .and(&group("undo"), |_, _, all| _ = all.pop());
    both.aggregate(String::new(), Step::apply).updates().to("out");
    let mut driver = driver(&builder, |_| {});
    send(&mut driver, "in", "a=xy@1");
    send(&mut driver, "undo", "a=1@2");
    assert_eq!(taken::<String>(&mut driver, "out"), "a=xy@1 a=x@2");
}

#[test]
fn a_foreign_key_join_follows_both_sides() {
    let builder = Builder::new();
    let (orders, people) =
        (builder.table::<String, String>("orders"), builder.table::<String, String>("people"));
    orders.join_foreign(&people, |_, who| Some(who.clone()), |_, name| name).to_stream().to("out");
    let mut driver = driver(&builder, |_| {});
    send(&mut driver, "orders", "o1=a@1 o2=ab@2 o3=a@3");
    send(&mut driver, "people", "a=Ann@4");
    send(&mut driver, "orders", "o1=ab@5");
    send(&mut driver, "people", "a=-@6 ab=Ben@7");
    assert_eq!(
        taken::<String>(&mut driver, "out"),
        "o1=Ann@4 o3=Ann@4 o1=-@5 o3=-@6 o1=Ben@7 o2=Ben@7"
    );
}

#[test]
fn a_record_without_a_partner_is_reported_once_its_window_has_closed() {
    let builder = Builder::new();
    let stream = |topic| builder.stream::<Option<String>, String>(topic);
    let pair = |left: Option<String>, right: Option<String>| {
        left.unwrap_or_default() + &right.unwrap_or_default()
    };
    stream("l").outer_join(&stream("r"), JoinWindow::within(ms(5)).grace(ms(2)), pair).to("out");
    let mut driver = driver(&builder, |it| it.close_when_idle = Some(ms(100)));
    send(&mut driver, "l", "a=A@10 b=B@11 -=N@12");
    send(&mut driver, "r", "a=x@15 a=y@16 c=z@18");
    assert_eq!(taken::<String>(&mut driver, "out"), "-=N@12 a=Ax@15");
    send(&mut driver, "r", "d=w@19");
    driver.advance_wall_clock(ms(99)).unwrap();
    assert_eq!(taken::<String>(&mut driver, "out"), "b=B@11");
    driver.advance_wall_clock(ms(1)).unwrap();
    assert_eq!(taken::<String>(&mut driver, "out"), "a=y@16 c=z@18 d=w@19");
}

#[test]
fn mistakes_are_named_as_the_topology_is_built() {
    let build = |steps: fn(&Builder)| {
        let builder = Builder::new();
        steps(&builder);
        builder.build()
    };
    fn group(builder: &Builder) -> moldau_streams::dsl::Grouped<String, String> {
        builder.stream("in").group_by_key()
    }
    assert_error(build(|_| {}), "is empty");
    assert_error(
        build(|it| _ = [(); 2].map(|()| group(it).named("twice").count())),
        "two stores are named twice",
    );
    assert_error(build(|it| _ = group(it).named("../up").count()), "cannot be a store's name");
    assert_error(
        build(|it| _ = group(it).windowed_by(Windows::tumbling(ms(0))).count()),
        "advance",
    );
    assert_error(
        build(|it| {
            _ = group(it).windowed_by(Windows::session(ms(1))).aggregate(0, |_, _, _: &mut i32| {})
        }),
        "aggregate_sessions",
    );
    assert_error(
        build(|it| _ = it.stream::<(), ()>("a").merge(&Builder::new().stream("b"))),
        "two builders",
    );
    assert_error(
        build(|it| _ = (0..500).fold(it.stream::<(), ()>("a"), |it, _| it.peek(|_, _| {}))),
        "500 steps",
    );
}
