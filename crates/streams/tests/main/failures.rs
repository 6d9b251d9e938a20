//! Records that cannot be read or processed.

use moldau_client::admin::OffsetAt;
use moldau_streams::processor::{Context, Processor};
use moldau_streams::{
    Builder, Config, Error, OnError, Record, Result, Source, Streams, TaskState, Windows,
};

use crate::site::{Site, in_state, until};
use crate::{assert_error, driver, ms, send, taken};

/// A negative number is unreadable, 13 fails after it is counted, and 666 panics.
fn fussy() -> Builder {
    let builder = Builder::new();
    let numbers = builder.stream_from(
        Source::<String, String>::from("in").timestamps(|it| it.value.parse().map_err(Error::new)),
    );
    numbers.group_by_key().count().updates().map_values(|it| it.to_string()).to("counts");
    numbers
        .peek(|_, it| assert_ne!(it, "666"))
        .try_map_values(|_, it| if it == "13" { Err(Error::new("unlucky")) } else { Ok(it) })
        .to("out");
    builder
}

#[test]
fn each_policy_counts_what_it_lets_pass() {
    let mut driver = driver(&fussy(), |it| {
        (it.on_unreadable, it.on_failure) = (OnError::Skip, OnError::DeadLetter("dead".into()))
    });
    send(&mut driver, "in", "a=1@0 a=-@0 -=2@0 a=-5@0 a=x@0 a=13@0 a=666@0 a=3@0");
    assert_eq!(taken::<String>(&mut driver, "out"), "a=1@1 a=3@3");
    assert_eq!(
        (driver.counts().unreadable, driver.counts().failed, driver.counts().processed),
        (4, 2, 4)
    );
    let letters = driver.take::<String, String>("dead").unwrap();
    let headers = letters[0]
        .headers
        .iter()
        .map(|it| format!("{}={}", &it.0[17..], String::from_utf8_lossy(it.1.as_ref().unwrap())));
    assert_eq!(
        Vec::from_iter(headers),
        ["message=map values: unlucky", "topic=in", "partition=0", "offset=5"]
    );
    assert_eq!((&*letters[0].value, &*letters[1].value), ("13", "666"));
}

#[test]
fn of_windows_that_close_together_each_fails_on_its_own() {
    let builder = Builder::new();
    let counts = builder
        .stream::<String, String>("in")
        .group_by_key()
        .windowed_by(Windows::tumbling(ms(10)).final_results())
        .count();
    counts
        .updates()
        .select_key(|it, _| it.key.clone())
        .peek(|key, _| assert!(!key.starts_with("bad")))
        .map_values(|it| it.to_string())
        .to("out");
    let mut driver = driver(&builder, |it| it.on_failure = OnError::DeadLetter("dead".into()));
    send(&mut driver, "in", "bad1=x@1 bad2=x@2 good=x@3 later=x@30");
    assert_eq!((&*taken::<String>(&mut driver, "out"), driver.counts().failed), ("good=1@3", 2));
    let letters = driver.take::<Option<String>, Option<String>>("dead").unwrap();
    assert_eq!(Vec::from_iter(letters.into_iter().map(|it| it.value)), [None, None]);
}

#[test]
fn a_flush_that_always_fails_stops_its_task() {
    struct Clogged;
    impl Processor<String, String> for Clogged {
        type Key = String;
        type Value = String;

        fn process(
            &mut self,
            _: Record<String, String>,
            _: &mut Context<String, String>,
        ) -> Result<()> {
            Ok(())
        }

        fn flush(&mut self, _: &mut Context<String, String>) -> Result<()> {
            Err(Error::new("clogged"))
        }
    }
    let (site, builder) = (Site::with(&[("in", 1)]), Builder::new());
    builder.stream::<String, String>("in").process("pipe", &[], |_| Ok(Clogged)).to("out");
    site.write("in", [("a", "1")]);
    let streams = Streams::start(&builder.build().unwrap(), site.config("a")).unwrap();
    until(|| streams.failure().is_some(), true);
    assert_error(streams.close(), "clogged");
}

#[test]
fn by_default_the_error_names_the_record_and_the_cure() {
    let mut driver = driver(&fussy(), |_| {});
    assert_error(
        driver.send("in", (), "1".to_owned(), 0),
        "offset 0 of in-0: its key: it is null; read it as an `Option`",
    );
    assert_error(
        driver.send("in", "k".to_owned(), "0".repeat(1 << 20), 0),
        "raise `producer.max_request_size`",
    );
}

#[test]
fn a_task_commits_all_before_its_bad_record_and_the_others_go_on() {
    for bad in ["13", "x"] {
        let site = Site::with(&[("in", 2)]);
        // The keys `a` and `d` have different partitions.
        site.write("in", [("a", "1"), ("a", "2"), ("a", bad), ("a", "3")]);
        let streams = Streams::start(&fussy().build().unwrap(), site.config("a")).unwrap();
        site.runtime.block_on(streams.failed());
        assert_eq!(site.read("counts"), ["a=1", "a=2"]);
        site.write("in", [("d", "4")]);
        until(|| site.read("out"), ["a=1", "a=2", "d=4"]);
        assert_eq!(
            (in_state(&streams, TaskState::Stopped), site.offsets("in", OffsetAt::Latest)),
            (1, vec![4, 1])
        );
        assert_error(streams.close(), "offset 2 of in-0");

        let mut config = site.config("a");
        (config.on_unreadable, config.on_failure) =
            (OnError::DeadLetter("dead".into()), OnError::DeadLetter("dead".into()));
        let _streams = Streams::start(&fussy().build().unwrap(), config).unwrap();
        until(|| (site.read("out").len(), site.read("dead")), (4, vec![format!("a={bad}")]));
    }
}

#[test]
fn settings_that_cannot_work_are_refused_at_once() {
    let start = |change: fn(&mut Config)| {
        let mut config = Config::new("app", "127.0.0.1:1");
        change(&mut config);
        Streams::start(&fussy().build().unwrap(), config).map(drop)
    };
    assert_error(start(|it| it.application_id = "../up".into()), "cannot be an application's id");
    assert_error(start(|it| it.threads = 0), "from 1 to 256");
    assert_error(start(|it| it.memory = 64), "at least 1 MiB");
    assert_error(start(|it| it.consumer.group_id = Some("other".into())), "leave them unset");
}
