//! Several workers share the tasks, and take over from each other.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use rustix::process::Signal;

use super::{Site, values};
use crate::cluster::probe::until;
use crate::http::Api;
use crate::node::Node;

fn worker(site: &Site) -> Node {
    let roots = format!("connect.file.roots={}", site.root.path().display());
    Node::start(&[
        "--bootstrap-server",
        site.node.bootstrap_servers(),
        "--services",
        "connect",
        "--set",
        &roots,
        "--set",
        "connect.session.timeout.ms=1500",
    ])
}

/// The worker of each connector whose task runs.
fn places(api: &Api) -> BTreeMap<String, String> {
    let all = api.json("GET /connectors?expand=status");
    let tasks = all.as_object().unwrap().iter().map(|(name, it)| (name, &it["status"]["tasks"][0]));
    tasks
        .filter(|it| it.1["state"] == "RUNNING")
        .map(|(name, it)| (name.clone(), it["worker_id"].as_str().unwrap().into()))
        .collect()
}

#[test]
fn a_frozen_worker_loses_its_sources_and_writes_nothing_twice_when_it_wakes() {
    let site = Site::start_with(&[
        ("group.min.session.timeout.ms", "100"),
        ("connect.session.timeout.ms", "1500"),
    ]);
    let (mut file, names) = (File::create(site.path("in")).unwrap(), ["a", "b", "c", "d"]);
    for name in names {
        site.put(name, &format!("connector.class=FileStreamSource file=~/in topic={name} exactly.once.support=required"));
    }
    let mut count = 0;
    let mut feed_and_check = || {
        writeln!(file, "{count}").unwrap();
        count += 1;
        let expected = Vec::from_iter((0..count).map(|it| it.to_string()));
        names.iter().for_each(|name| {
            _ = until(|| values(site.node.bootstrap_servers(), name), |it| *it == expected)
        });
    };
    feed_and_check();
    let second = worker(&site);
    let address = second.service_url("Connect API").replace("http://", "");
    let until_it_has = |count| {
        until(
            || places(&site.api),
            |it| it.len() == 4 && it.values().filter(|it| **it == address).count() == count,
        )
    };
    until_it_has(2);
    feed_and_check();
    second.signal(Signal::STOP);
    feed_and_check();
    until_it_has(0);
    second.signal(Signal::CONT);
    until_it_has(2);
    feed_and_check();
}
