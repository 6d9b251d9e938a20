//! What `/metrics` says, and whether the docs and the alerts keep up with it.

mod top;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, NewTopic};
use moldau_testkit::Authority;
use moldau_wire::ErrorCode;
use rustix::process::Signal;

use crate::client::Client;
use crate::node::Node;
use crate::requests::*;

const FEW_SHARDS: &str = "offsets.topic.num.partitions=1";

pub(crate) struct Scrape(String);

impl Scrape {
    pub(crate) fn of(node: &Node) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = http.get(node.admin_url() + "/metrics");
        Self(block_on(async {
            request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
        }))
    }

    /// `series` is a name with all its labels.
    pub(crate) fn get(&self, series: &str) -> Option<f64> {
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    fn count(&self, prefix: &str) -> usize {
        self.0.lines().filter(|line| line.starts_with(prefix)).count()
    }

    #[track_caller]
    fn assert(&self, expected: &[(&str, usize)]) {
        for &(series, value) in expected {
            assert_eq!(self.get(series), Some(value as f64), "{series} in\n{}", self.0);
        }
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn with_admin<T>(address: impl ToString, work: impl AsyncFnOnce(&Admin) -> T) -> T {
    block_on(async {
        let client = moldau_client::Client::connect(&address.to_string()).await.unwrap();
        work(&Admin::new(&client)).await
    })
}

async fn commit(admin: &Admin, group: &str, topic: &str, offset: i64) {
    let offsets = BTreeMap::from([(TopicPartition::new(topic, 0), offset)]);
    admin.set_offsets(group, &offsets).await.unwrap();
}

/// Waits until one scrape has all these values.
fn until(node: &mut Node, expected: &[(&str, usize)]) -> Scrape {
    node.wait_for(&format!("{expected:?}"), |node| {
        let scrape = Scrape::of(node);
        let holds = |&(series, value): &(&str, usize)| scrape.get(series) == Some(value as f64);
        expected.iter().all(holds).then_some(scrape)
    })
}

#[test]
fn requests_bytes_and_errors_are_counted_exactly() {
    let (node, mut client) = start(&[], &[]);
    let record = batch("a");
    (0..3).for_each(|_| _ = client.produce(&record).unwrap());
    assert_eq!(records(&client.fetch(1)).len(), 2);
    assert_eq!(client.fetch(9).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    assert!(produced(&client.call(&produce_request("missing", 1, &record))).is_err());

    let scrape = Scrape::of(&node);
    scrape.assert(&[
        (r#"moldau_requests_total{api="Produce"}"#, 4),
        (r#"moldau_requests_total{api="CreateTopics"}"#, 1),
        (r#"moldau_request_duration_seconds_count{api="Fetch"}"#, 2),
        (r#"moldau_request_duration_seconds_bucket{api="Fetch",le="+Inf"}"#, 2),
        (r#"moldau_partition_errors_total{api="Fetch",error="OFFSET_OUT_OF_RANGE"}"#, 1),
        (r#"moldau_partition_errors_total{api="Produce",error="UNKNOWN_TOPIC_OR_PARTITION"}"#, 1),
        ("moldau_produced_records_total", 3),
        ("moldau_produced_bytes_total", 3 * record.len()),
        ("moldau_fetched_bytes_total", 2 * record.len()),
        (r#"moldau_topic_produced_records_total{topic="orders"}"#, 3),
        (r#"moldau_topic_fetched_bytes_total{topic="orders"}"#, 2 * record.len()),
        ("moldau_log_bytes", 3 * record.len()),
        ("moldau_led_partitions", 1),
        ("moldau_client_connections", 1),
        ("moldau_quorum_is_leader", 1),
        ("moldau_node_ready", 1),
    ]);
    assert!(scrape.get(r#"moldau_request_duration_seconds_sum{api="Produce"}"#) > Some(0.0));

    client.delete();
    let scrape = Scrape::of(&node);
    assert_eq!(scrape.count("moldau_topic_"), 0);
    scrape.assert(&[("moldau_produced_records_total", 3), ("moldau_replicas", 0)]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_process_is_measured() {
    let mut node = Node::start(&[]);
    let scrape = Scrape::of(&node);
    let get = |series| scrape.get(series).unwrap();
    assert!((1e6..1e9).contains(&get("process_resident_memory_bytes")));
    assert!((4.0..1000.0).contains(&get("process_threads")));
    assert!((0.0..600.0).contains(&get("process_cpu_seconds_total")));
    assert!((0.0..600.0).contains(&(now_ms() as f64 / 1e3 - get("process_start_time_seconds"))));

    let _clients = Vec::from_iter((0..50).map(|_| Client::connect(&node)));
    let open = until(&mut node, &[("moldau_client_connections", 50)]).get("process_open_fds");
    assert!(open >= Some(get("process_open_fds") + 40.0) && open < scrape.get("process_max_fds"));
}

#[test]
fn the_disk_is_measured_and_a_damaged_log_shows() {
    let (mut node, mut client) = start(&[], &[]);
    let space = rustix::fs::statvfs(node.data_dir()).unwrap();
    let size = (space.f_blocks * space.f_frsize) as usize;
    let scrape = until(&mut node, &[("moldau_disk_size_bytes", size), ("moldau_disk_full", 0)]);
    assert!((1.0..size as f64).contains(&scrape.get("moldau_disk_available_bytes").unwrap()));

    client.produce(&batch("a")).unwrap();
    node.stop();
    segments(&node).into_iter().for_each(|path| std::fs::write(path, []).unwrap());
    node.restart();
    let damaged = [
        ("moldau_failed_replicas", 1),
        ("moldau_damaged_replicas", 1),
        ("moldau_cluster_offline_partitions", 1),
    ];
    until(&mut node, &damaged);
}

#[test]
fn incidents_are_counted() {
    let authorizer =
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let mut node = Node::start(&["--set", authorizer, "--set", "max.connections=1"]);
    let mut client = Client::connect(&node);
    assert!(produced(&client.call(&produce_request(TOPIC, 1, &batch("a")))).is_err());
    Client::connect(&node).assert_closed();
    let expected = [
        ("moldau_denials_total", 1),
        ("moldau_refused_connections_total", 1),
        ("moldau_failed_logins_total", 0),
        ("moldau_client_connections_limit", 1),
    ];
    until(&mut node, &expected);
}

#[test]
fn a_certificate_shows_when_it_expires() {
    let (authority, end) = (Authority::new(), now_ms() as u64 / 1000 + 86_400);
    let keystore =
        authority.issue_until("node", &["127.0.0.1"], UNIX_EPOCH + Duration::from_secs(end));
    let node = Node::start(&[
        "--set=listeners=PLAINTEXT://127.0.0.1:0,SSL://localhost:0",
        &format!("--set=ssl.keystore.location={keystore}"),
        &format!("--set=ssl.truststore.location={}", authority.truststore()),
    ]);
    let (scrape, name) = (Scrape::of(&node), "moldau_certificate_expiry_timestamp_seconds");
    let own = format!(r#"{name}{{listener="SSL",role="own",subject="CN=node"}}"#);
    scrape.assert(&[(&own, end as usize)]);
    assert_eq!(scrape.count(&format!(r#"{name}{{listener="SSL",role="trusted","#)), 1);
}

#[test]
fn a_groups_name_stays_text_and_only_the_greatest_lags_are_shown() {
    let (node, mut client) = start(&[FEW_SHARDS, "log.flush.policy=background"], &[]);
    (0..5).for_each(|_| _ = client.produce(&batch("a")).unwrap());
    let long = "ř".repeat(5000);
    with_admin(node.address(), async |admin| {
        commit(admin, "a\"} 1\nup{b=\"\\", TOPIC, 2).await;
        commit(admin, &format!("{long}1"), TOPIC, 1).await;
        commit(admin, &format!("{long}2"), TOPIC, 1).await;
        commit(admin, "ahead", TOPIC, 9).await;
    });
    let hostile = r#"moldau_group_lag_offsets{group="a\"} 1\nup{b=\"\\",topic="orders"}"#;
    let ahead = r#"moldau_group_lag_offsets{group="ahead",topic="orders"}"#;
    let scrape = Scrape::of(&node);
    scrape.assert(&[(hostile, 3), (ahead, 0)]);
    let cut: BTreeSet<_> = scrape.0.lines().filter(|line| line.contains("řř")).collect();
    assert!(cut.len() == 2 && cut.iter().all(|line| line.len() < 300), "{cut:?}");

    with_admin(node.address(), async |admin| {
        for n in 0..1000 {
            commit(admin, &format!("crowd-{n}"), TOPIC, 4).await;
        }
        admin.delete_records(&TopicPartition::new(TOPIC, 0), 3).await.unwrap();
    });
    let scrape = Scrape::of(&node);
    scrape.assert(&[(hostile, 2), ("moldau_group_lag_omitted_series", 4)]);
    assert_eq!((scrape.count("moldau_group_lag_offsets"), scrape.get(ahead)), (1000, None));
}

#[test]
fn a_cluster_shows_each_stage_of_an_outage() {
    let start = |id: i32, through: Option<&Node>| {
        let joins = through.map(|node| node.address().to_string()).unwrap_or_default();
        Node::start(&[
            &format!("--set=node.id={id}"),
            &format!("--set=controller.quorum.bootstrap.servers={joins}"),
            &format!("--set={FEW_SHARDS}"),
        ])
    };
    let mut one = start(1, None);
    // While it is alone, so that it coordinates the group.
    let mut client = Client::connect(&one);
    client.create("first", &[]);
    with_admin(one.address(), async |admin| commit(admin, "billing", "first", 0).await);
    let (mut two, mut three) = (start(2, Some(&one)), start(3, Some(&one)));
    with_admin(one.address(), async |admin| {
        let on_all = |name| NewTopic::new(name).partition_on(&[1, 2, 3]);
        admin.create_topic(on_all(TOPIC)).await.unwrap();
        admin.create_topic(on_all("strict").config("min.insync.replicas", "3")).await.unwrap();
        admin.create_topic(NewTopic::new("handed").partition_on(&[3, 2])).await.unwrap();
        admin.create_topic(NewTopic::new("far").partition_on(&[3])).await.unwrap();
        commit(admin, "billing", "far", 1).await;
    });
    let (mut far, far_lag) =
        (Client::connect(&three), r#"moldau_group_lag_offsets{group="billing",topic="far"}"#);
    for _ in 0..5 {
        three.wait_for("a write", |_| {
            produced(&far.call(&produce_request("far", -1, &batch("a")))).ok()
        });
    }
    let lag_of = |id: i32| format!(r#"moldau_replica_lag_offsets{{follower="{id}"}}"#);
    let well = [
        ("moldau_quorum_voters", 3),
        ("moldau_cluster_moving_partitions", 0),
        ("moldau_cluster_offline_partitions", 0),
        ("moldau_under_replicated_partitions", 0),
        ("moldau_under_min_isr_partitions", 0),
        (r#"moldau_cluster_nodes{status="active"}"#, 3),
        (far_lag, 4),
        (&lag_of(3), 0),
    ];
    let before = until(&mut one, &well);

    three.stop();
    (0..2).for_each(|_| _ = client.produce(&batch("a")).unwrap());
    let degraded = [
        ("moldau_cluster_offline_partitions", 1),
        ("moldau_under_min_isr_partitions", 1),
        (r#"moldau_cluster_nodes{status="fenced"}"#, 1),
        ("moldau_group_lag_unmeasured_partitions", 1),
        (&lag_of(2), 0),
        (&lag_of(3), 2),
    ];
    let scrape = until(&mut one, &degraded);
    assert_eq!(scrape.get(far_lag), None);
    assert!(scrape.get("moldau_under_replicated_partitions") >= Some(2.0));
    assert!(scrape.get("moldau_isr_shrinks_total") > before.get("moldau_isr_shrinks_total"));
    assert!(scrape.get(r#"moldau_replica_lag_seconds{follower="3"}"#) > Some(0.0));
    until(&mut two, &[("moldau_leader_takeovers_total", 1)]);
    one.wait_for("the leader of the quorum to miss node 3", |one| {
        let behind = |node| Scrape::of(node).get(r#"moldau_quorum_voter_lag_entries{voter="3"}"#);
        (behind(one).or(behind(&two)) > Some(0.0)).then_some(())
    });

    two.signal(Signal::STOP);
    until(&mut one, &[("moldau_quorum_has_leader", 0), ("moldau_quorum_is_leader", 0)]);
    two.signal(Signal::CONT);
    three.restart();
    let expansions = until(&mut one, &well).get("moldau_isr_expansions_total");
    assert!(expansions > scrape.get("moldau_isr_expansions_total"));
}

#[test]
fn the_docs_list_every_metric_and_no_other() {
    let scrape = Scrape::of(&Node::start(&[]));
    let served = scrape.0.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let rows = include_str!("../../../../docs/monitoring.md").lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        let is_metric = name.starts_with("moldau_") || name.starts_with("process_");
        is_metric.then_some((name.split('{').next()?, rest.split_once(' ')?.0))
    });
    let (served, listed) = (BTreeSet::from_iter(served), BTreeSet::from_iter(rows));
    assert!(served.len() > 40);
    assert_eq!(Vec::from_iter(served.symmetric_difference(&listed)), Vec::<&(_, _)>::new());
}

#[test]
fn every_alert_has_a_runbook_and_a_test() {
    let rules = include_str!("../../../../deploy/prometheus/alerts.yml");
    let tests = include_str!("../../../../deploy/prometheus/alerts.test.yml");
    let mut alerts = BTreeSet::new();
    for rule in rules.split("- alert: ").skip(1) {
        let name = rule.lines().next().unwrap();
        assert!(rule.contains(&format!("runbooks.md#{}\n", name.to_lowercase())), "{rule}");
        assert!(tests.contains(&format!("alertname=\"{name}\"")), "{name} never fires in a test");
        alerts.insert(name);
    }
    let runbooks = include_str!("../../../../docs/runbooks.md").lines();
    assert_eq!(alerts, runbooks.filter_map(|line| line.strip_prefix("## ")).collect());
}
