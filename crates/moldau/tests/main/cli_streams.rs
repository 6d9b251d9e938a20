//! `moldau streams reset`.

use moldau_streams::{Builder, Config, Streams};
use moldau_testkit::TestNode;
use serde_json::json;

use crate::cli_admin::{assert_fails, moldau, report, stdout};

#[test]
fn a_reset_application_counts_from_the_start_and_its_namesake_is_left_alone() {
    let (node, directory) = (
        TestNode::start_with(&[("group.initial.rebalance.delay.ms", "0")]),
        tempfile::tempdir().unwrap(),
    );
    let lines = directory.path().join("lines");
    std::fs::write(&lines, "a\na\n").unwrap();
    stdout(moldau(&node, "produce in").arg("--file").arg(lines));
    let builder = Builder::new();
    builder
        .stream::<(), String>("in")
        .group_by(|_, it| it.clone())
        .count()
        .updates()
        .map_values(|it| it.to_string())
        .to("out");
    let run = |application: &str| {
        let mut config = Config::new(application, node.bootstrap_servers());
        config.state_dir = directory.path().into();
        let streams = Streams::start(&builder.build().unwrap(), config).unwrap();
        while streams.counts().processed < 4 {
            assert!(streams.failure().is_none(), "{:?}", streams.failure());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        streams
    };
    run("shop-tips").close().unwrap();
    let running = run("shop");
    assert_fails(&mut moldau(&node, "streams reset shop --execute"), "stop all its instances");
    running.close().unwrap();
    assert_fails(&mut moldau(&node, "streams reset shpo"), "there is no application");

    let plan = report(&node, "streams reset shop");
    assert_eq!(plan["delete"], json!(["shop-group-1-changelog", "shop-group-1-repartition"]));
    assert_eq!(plan["offsets"], json!([{"topic": "in", "partition": 0, "old": 2, "new": 0}]));
    assert_eq!(
        report(&node, "streams reset shop --to-time 2099-01-01T00:00:00Z")["offsets"][0]["new"],
        2
    );
    stdout(&mut moldau(&node, "streams reset shop --execute"));
    run("shop").close().unwrap();
    assert_eq!(
        stdout(&mut moldau(&node, "consume out --from-beginning --exit-at-end")),
        "1\n2\n".repeat(3)
    );
}
