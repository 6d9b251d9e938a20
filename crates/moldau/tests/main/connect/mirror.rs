//! The mirror, between two nodes. The interop tests have it copy from Kafka.

use moldau_testkit::TestNode;
use serde_json::json;

use super::{Site, write};
use crate::cli_admin::{moldau, report, stdout};
use crate::cluster::probe::until;

#[test]
fn records_settings_and_a_group_s_place_follow() {
    let (site, edge) = (Site::start(), TestNode::start());
    report(&edge, "topic create t --partitions 2 -c retention.ms=86400000");
    report(&edge, "topic create target.own");
    write(edge.bootstrap_servers(), "t", &["k|a", "k|-", "c"]);
    write(site.node.bootstrap_servers(), "edge.t", &["before"]);
    report(&edge, "group reset readers --topic t:0 --to-offset 2 --execute");
    site.put("mirror", &format!(
        "connector.class=MirrorSourceConnector source.cluster.alias=edge source.cluster.bootstrap.servers={} tasks.max=2
         sync.group.offsets.interval.seconds=1 refresh.topics.interval.seconds=1",
        edge.bootstrap_servers()
    ));
    site.until_values("edge.t", &["before", "a", "-", "c"]);
    let copy = report(&site.node, "topic describe edge.t");
    assert_eq!(
        (copy["partitions"].as_array().unwrap().len(), &copy["configs"][0]["value"]),
        (2, &json!("86400000"))
    );
    until(|| report(&site.node, "group list").to_string(), |it| it.contains("readers"));
    assert_eq!(
        stdout(&mut moldau(&site.node, "consume edge.t --group readers --exit-at-end")),
        "c\n"
    );

    write(edge.bootstrap_servers(), "later", &["d"]);
    site.until_values("edge.later", &["d"]);
    assert!(!report(&site.node, "topic list").to_string().contains("target.own"));
}
