//! Windowed aggregates.

use moldau_streams::state::WindowStore;
use moldau_streams::{Builder, Data, Format, Record, TestDriver, Window, Windows};

use crate::{driver, ms, send, taken};

fn concatenating(windows: Windows) -> (TestDriver, WindowStore<String, String>) {
    let builder = Builder::new();
    let table = builder
        .stream::<String, String>("in")
        .group_by_key()
        .windowed_by(windows)
        .reduce(|a, b| a + &b);
    table
        .to_stream()
        .map(|at, it| (format!("{}{}-{}", at.key, at.window.start, at.window.end), it))
        .to("out");
    table.to_stream().to("keyed");
    (driver(&builder, |it| it.close_when_idle = Some(ms(50))), table.store())
}

#[track_caller]
fn check(windows: Windows, input: &str, output: &str, late: u64) {
    let (mut driver, _) = concatenating(windows);
    send(&mut driver, "in", input);
    assert_eq!((&*taken::<String>(&mut driver, "out"), driver.counts().late), (output, late));
}

#[test]
fn a_late_record_counts_only_within_the_grace() {
    let windows = Windows::tumbling(ms(10)).grace(ms(3));
    check(
        windows,
        "k=a@1 j=b@12 k=c@9 j=d@13 k=e@9",
        "k0-10=a@1 j10-20=b@12 k0-10=ac@9 j10-20=bd@13",
        1,
    );
    check(windows.final_results(), "k=a@1 j=b@12 k=c@9 j=d@13 k=e@9", "k0-10=ac@9", 1);
    check(
        Windows::hopping(ms(10), ms(5)),
        "k=a@7 k=b@10 k=c@6",
        "k0-10=a@7 k5-15=a@7 k5-15=ab@10 k10-20=b@10 k5-15=abc@10",
        1,
    );
}

#[test]
fn a_sliding_window_exists_for_each_set_of_records() {
    let output =
        "k10-20=a@20 k15-25=ab@25 k21-31=b@25 k12-22=ac@22 k15-25=abc@25 k21-31=bc@25 k23-33=b@25";
    check(Windows::sliding(ms(10)).grace(ms(4)), "k=a@20 k=b@25 k=c@22", output, 0);
}

#[test]
fn a_record_can_bridge_two_sessions() {
    let windows = Windows::session(ms(5)).grace(ms(10));
    check(
        windows,
        "k=a@1 k=b@11 k=c@6",
        "k1-1=a@1 k11-11=b@11 k1-1=-@1 k11-11=-@11 k1-11=abc@11",
        0,
    );
    check(windows.final_results(), "k=a@1 k=b@11 k=c@6 j=x@26 j=y@27 k=d@3", "k1-11=abc@11", 1);
}

#[test]
fn an_idle_stream_closes_any_number_of_windows() {
    let (mut driver, _) = concatenating(Windows::tumbling(ms(100)).final_results());
    let records = (0..3000).map(|it| Record::new(it.to_string(), "a".to_owned(), 20));
    driver.send_all("in", records, &Data::format(), &Data::format()).unwrap();
    driver.advance_wall_clock(ms(79)).unwrap();
    assert_eq!(taken::<String>(&mut driver, "out"), "");
    driver.advance_wall_clock(ms(1)).unwrap();
    assert_eq!(driver.take::<(), ()>("out").unwrap().len(), 3000);
    send(&mut driver, "in", "7=b@21");
    assert_eq!((&*taken::<String>(&mut driver, "out"), driver.counts().late), ("", 1));
}

#[test]
fn windows_can_be_queried_until_they_expire() {
    let (mut driver, store) = concatenating(Windows::tumbling(ms(10)).retain(ms(500)));
    send(&mut driver, "in", "k=a@5 kk=x@15 k=b@25 k=c@400");
    let starts = |driver: &TestDriver, times| {
        let found = driver.view(&store).unwrap().windows(&"k".into(), times).unwrap();
        Vec::from_iter(found.into_iter().map(|it| it.0.start))
    };
    assert_eq!(
        (starts(&driver, 0..=i64::MAX), starts(&driver, 11..=399)),
        (vec![0, 20, 400], vec![20])
    );
    send(&mut driver, "in", "j=d@525");
    assert_eq!(starts(&driver, i64::MIN..=i64::MAX), [20, 400]);

    let keys = Format::time_windowed(String::format(), ms(10));
    let first = driver.take_with("keyed", &keys, &String::format()).unwrap().remove(0).key;
    assert_eq!((&*first.key, first.window), ("k", Window { start: 0, end: 10 }));
}
