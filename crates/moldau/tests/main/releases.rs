//! Data that a release has stored opens, whole, in every later one.
//!
//! `tests/releases` has a data directory from each. `SAVE_RELEASE=1 cargo test --workspace releases` adds this
//! version's. An archive is never changed, so [`check`] may ask only for what the oldest was given.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use moldau_client::admin::{
    Acl, AclFilter, Admin, NewTopic, OffsetAt, Operation, QuotaEntity, QuotaKind, Resource,
    ResourcePattern, ResourceType,
};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use serde_json::{Value, json};

use crate::cluster::probe::{until, until_eq};
use crate::connect::{values, write};
use crate::http::{Api, block_on};
use crate::node::Node;

/// Nothing expires, however old the archive is.
const SETTINGS: &str = "log.retention.ms=-1 offsets.retention.minutes=2000000000 log.reserve.bytes=0 \
    offsets.topic.num.partitions=2 transaction.state.log.num.partitions=2 group.initial.rebalance.delay.ms=0 \
    authorizer.class.name=standard super.users=User:ANONYMOUS \
    log.message.timestamp.after.max.ms=9223372036854775807 connect.offset.flush.interval.ms=50 sql.default.commit.interval.ms=20";
const SCHEMA: &str = r#"{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}"#;
const QUERY: &str = "CREATE STREAM rides (city STRING, fare INT, time BIGINT)
        WITH (KAFKA_TOPIC='rides', TIMESTAMP='time', VALUE_FORMAT='JSON', PARTITIONS=1);
    CREATE TABLE fares AS SELECT city, SUM(fare) total FROM rides GROUP BY city;
    CREATE TABLE days AS SELECT city, SUM(fare) total FROM rides WINDOW TUMBLING (SIZE 1 DAY) GROUP BY city;";

struct Run {
    node: Node,
    servers: String,
    client: Client,
    admin: Admin,
}

impl Run {
    fn on(directory: &Path, lines: &str) -> Self {
        let settings = SETTINGS.split_whitespace().flat_map(|it| ["--set", it]);
        let node = Node::start(&Vec::from_iter(
            settings.chain(["--data-dir", directory.to_str().unwrap()]),
        ));
        // In one step, so that the connector never sees it shorter than it was.
        fs::write(node.home().join("new.txt"), lines).unwrap();
        fs::rename(node.home().join("new.txt"), node.home().join("lines.txt")).unwrap();
        let servers = node.address().to_string();
        let client = block_on(Client::connect(&servers)).unwrap();
        Self { node, servers, admin: Admin::new(&client), client }
    }

    fn api(&self, title: &str) -> Api {
        Api::new(self.node.service_url(title))
    }

    fn until_total(&self, expected: i32) {
        for table in ["fares", "days"] {
            let query = json!({"ksql": format!("SELECT total FROM {table} WHERE city = 'Brno';")});
            let reply = || self.api("SQL service").text(&format!("POST /query {query}")).1;
            until(
                || reply().parse::<Value>().unwrap(),
                |it| it[1]["row"]["columns"][0] == expected,
            );
        }
    }

    fn transactor(&self) -> Producer {
        let mut config = ProducerConfig::default();
        config.transactional_id = Some("teller".into());
        block_on(async {
            let producer = Producer::new(&self.client, config).unwrap();
            producer.init_transactions().await.map(|()| producer).unwrap()
        })
    }
}

fn may_read() -> Acl {
    Acl::allow("User:ann", Operation::Read, ResourcePattern::literal(ResourceType::Topic, "orders"))
}

fn fill(directory: &Path) {
    let mut run = Run::on(directory, "one\ntwo\n");
    let (admin, orders) = (&run.admin, TopicPartition::new("orders", 0));
    block_on(async {
        admin
            .create_topic(NewTopic::new("orders").partitions(2).config("cleanup.policy", "compact"))
            .await?;
        admin.set_offsets("billing", &[(orders, 1)].into()).await?;
        admin.set_password("ann", "sesame").await?;
        admin.create_acls(&[may_read()]).await?;
        admin.set_quotas(&QuotaEntity::user("ann"), &[(QuotaKind::Fetch, 1e6)]).await
    })
    .unwrap();
    write(&run.servers, "orders", &["a|first", "b|second"]);
    let registry = run.api("Schema Registry");
    registry.json(&format!("POST /subjects/orders-value/versions {}", json!({"schema": SCHEMA})));
    registry.check("PUT /config/orders-value {'compatibility':'FULL'} => 200");
    let connect = run.api("Connect API");
    connect.check("PUT /connectors/in/config {'connector.class':'FileStreamSource','file':'lines.txt','topic':'lines'} => 201");
    until(
        || connect.json("GET /connectors/in/offsets"),
        |it| it["offsets"][0]["offset"]["position"] == 8,
    );
    run.api("SQL service").json(&format!("POST /ksql {}", json!({"ksql": QUERY})));
    write(
        &run.servers,
        "rides",
        &[
            "{'city':'Brno','fare':5,'time':4000000000000}",
            "{'city':'Brno','fare':7,'time':4000000000000}",
        ],
    );
    run.until_total(12);
    let teller = run.transactor();
    block_on(async {
        teller.begin_transaction().await?;
        teller.send(Record::to("ledger").value("committed")).await?;
        teller.commit_transaction().await?;
        teller.begin_transaction().await?;
        teller.send(Record::to("ledger").value("left open")).await?.await
    })
    .unwrap();
    run.node.stop();
}

/// All is there, and goes on from where it was.
fn check(directory: &Path) {
    let mut run = Run::on(directory, "one\ntwo\nthree\n");
    let (admin, servers) = (&run.admin, &*run.servers);
    assert_eq!(values(servers, "orders"), ["first", "second"]);
    block_on(async {
        assert_eq!(admin.partition_count("orders").await?, 2);
        let configs = admin.describe_configs(Resource::Topic("orders")).await?;
        assert!(
            configs
                .iter()
                .any(|it| it.key == "cleanup.policy" && it.value.as_deref() == Some("compact"))
        );
        assert_eq!(
            admin.committed_offsets("billing").await?,
            [(TopicPartition::new("orders", 0), 1)].into()
        );
        assert!(admin.find_user("ann").await?.is_some());
        assert_eq!(admin.list_acls(&AclFilter::all()).await?, [may_read()]);
        assert_eq!(admin.list_quotas().await?[0].entity, QuotaEntity::user("ann"));
        Ok::<_, moldau_client::Error>(())
    })
    .unwrap();

    // Its successor aborts the open transaction, unless its timeout has: two records and two markers.
    run.transactor();
    let ledger = [TopicPartition::new("ledger", 0)];
    until_eq(|| block_on(admin.list_offsets(&ledger, OffsetAt::Stable)).unwrap()[&ledger[0]], 4);
    assert_eq!(values(servers, "ledger"), ["committed"]);

    let registry = run.api("Schema Registry");
    assert_eq!(registry.json("GET /schemas/ids/1")["schema"], SCHEMA);
    registry.check("GET /config/orders-value => 200 {'compatibilityLevel':'FULL'}");
    until_eq(|| values(servers, "lines"), ["one", "two", "three"]);
    write(servers, "rides", &["{'city':'Brno','fare':1,'time':4000000000000}"]);
    run.until_total(13);
    run.node.stop();

    // The changelogs alone are enough.
    fs::remove_dir_all(directory.join("sql")).unwrap();
    Run::on(directory, "one\ntwo\nthree\n").until_total(13);
}

fn archives() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

#[test]
fn this_version_opens_what_it_has_stored() {
    let directory = tempfile::tempdir().unwrap();
    fill(directory.path());
    if std::env::var_os("SAVE_RELEASE").is_some() {
        let path = archives().join(concat!(env!("CARGO_PKG_VERSION"), ".tar.gz"));
        let file = File::create_new(path).expect("a version that has no archive yet");
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::best()));
        archive.mode(tar::HeaderMode::Deterministic);
        archive.append_dir_all(".", directory.path()).unwrap();
        archive.into_inner().unwrap().finish().unwrap();
    }
    check(directory.path());
}

#[test]
fn the_data_of_every_release_opens_whole() {
    let all = Vec::from_iter(fs::read_dir(archives()).unwrap().map(|it| it.unwrap().path()));
    assert!(!all.is_empty());
    for path in all {
        println!("opening {}", path.display());
        let directory = tempfile::tempdir().unwrap();
        tar::Archive::new(GzDecoder::new(File::open(path).unwrap()))
            .unpack(directory.path())
            .unwrap();
        check(directory.path());
    }
}
