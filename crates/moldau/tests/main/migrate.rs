//! `moldau migrate`, from one node into a cluster. The interop tests have it copy from Kafka.

use std::process::{Command, Stdio};

use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, ErrorCode, TopicPartition};
use moldau_testkit::{TestCluster, TestNode};
use serde_json::{Value, json};

use crate::cli_admin::report;
use crate::cluster::probe::until;
use crate::connect::{records, values, write};
use crate::http::block_on;

fn migrate(from: &str, to: &str, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command
        .args(["migrate", "--json", "--quiet-for", "0", "--from", from, "-b", to])
        .args(flags.split_whitespace());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn outcome(output: std::process::Output) -> Value {
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn offsets_transactions_and_groups_arrive_as_they_were_and_only_promotion_lets_producers_in() {
    let (source, mut target) =
        (TestNode::start_with(&[("log.retention.ms", "-1")]), TestCluster::start(3));
    let (from, to) = (source.bootstrap_servers(), target.bootstrap_servers().to_owned());
    let at = |topic| TopicPartition::new(topic, 0);
    ["t", "emptied"].iter().for_each(|topic| write(from, topic, &["gone", "a", "b"]));
    report(&source, "quota set --user ann --produce 1MiB");
    report(&source, "group reset readers --topic t --to-offset 2 --execute");
    let (old, new) = block_on(async {
        (Client::connect(from).await.unwrap(), Client::connect(&to).await.unwrap())
    });
    let open = block_on(async {
        Admin::new(&old).delete_records(&at("t"), 1).await.unwrap();
        Admin::new(&old).delete_records(&at("emptied"), 3).await.unwrap();
        let mut config = ProducerConfig::default();
        config.transactional_id = Some("x".into());
        let producer = Producer::new(&old, config).unwrap();
        producer.init_transactions().await.unwrap();
        for value in ["aborted", "open"] {
            producer.begin_transaction().await.unwrap();
            producer.send(Record::to("t").value(value)).await.unwrap().await.unwrap();
            if value == "aborted" {
                producer.abort_transaction().await.unwrap();
            }
        }
        producer
    });
    let plan = outcome(migrate(from, &to, "--dry-run").output().unwrap());
    assert_eq!(
        plan["topics"][1],
        json!({"topic": "t", "partitions": 1, "settings": "cleanup.policy=delete flush.policy=background retention.bytes=-1 retention.ms=-1"})
    );
    assert_eq!(block_on(Admin::new(&new).list_topics()).unwrap(), []);

    let mut running = migrate(from, &to, "").spawn().unwrap();
    let offsets = |client, end| {
        block_on(Admin::new(client).list_offsets(&[at("t"), at("emptied")], end)).ok()
    };
    until(|| offsets(&new, OffsetAt::Latest), |it| *it == offsets(&old, OffsetAt::Latest));
    assert_eq!(values(&to, "t"), ["a", "b"]);
    let send = || {
        block_on(async {
            Producer::new(&new, Default::default())?.send(Record::to("t").value("new")).await?.await
        })
    };
    assert_eq!(send().unwrap_err().code(), Some(ErrorCode::POLICY_VIOLATION));
    assert!(running.try_wait().unwrap().is_none(), "it has not waited for the transaction");
    block_on(open.commit_transaction()).unwrap();
    assert_eq!(outcome(running.wait_with_output().unwrap())["verified_records"], 3);

    target.kill(1);
    assert_eq!(outcome(migrate(from, &to, "--promote").output().unwrap())["promoted"], true);
    assert_eq!(records(&to, "t"), records(from, "t"));
    assert_eq!(offsets(&new, OffsetAt::Earliest), offsets(&old, OffsetAt::Earliest));
    assert_eq!(
        block_on(Admin::new(&new).committed_offsets("readers")).unwrap(),
        [(at("t"), 2)].into()
    );
    assert_eq!(
        block_on(Admin::new(&new).list_quotas()).unwrap(),
        block_on(Admin::new(&old).list_quotas()).unwrap()
    );
    assert_eq!(until(send, Result::is_ok).unwrap().offset, 7);
    let ids = block_on(Admin::new(&new).describe_producers(&at("t"))).unwrap();
    assert!(ids.iter().any(|it| it.id > 1 << 31), "{ids:?}");
    let again = outcome(migrate(from, &to, "").output().unwrap());
    assert_eq!(
        (&again["topics"], &again["skipped_topics"]),
        (&json!([]), &json!(["emptied", "t"]))
    );
    crate::cli_admin::assert_fails(
        &mut migrate(from, &to, "--topics none"),
        "no topic that matches",
    );
}

#[test]
fn a_copy_that_differs_is_found_out() {
    let [source, other, target] = [(); 3].map(|()| TestNode::start());
    ["a", "b"].iter().for_each(|it| write(source.bootstrap_servers(), "t", &[it]));
    write(other.bootstrap_servers(), "t", &["x"]);
    outcome(migrate(other.bootstrap_servers(), target.bootstrap_servers(), "").output().unwrap());
    let id = block_on(async {
        Admin::new(&Client::connect(source.bootstrap_servers()).await.unwrap())
            .describe_topic("t")
            .await
            .unwrap()
            .id
    });
    let mut alter = crate::cli_admin::moldau(&target, "topic alter t");
    crate::cli_admin::stdout(alter.args(["-c", &format!("migration.source=topic {id}")]));
    crate::cli_admin::assert_fails(
        &mut migrate(source.bootstrap_servers(), target.bootstrap_servers(), "--promote"),
        "t-0 differs at offset 0",
    );
}
