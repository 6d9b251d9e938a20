//! `payments-fees` charges once for each payment, though it is killed at work.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use examples::{FEES, PAYMENTS, Payment};
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, Position};
use moldau_client::format::Json;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, Result, TopicPartition};
use moldau_testkit::TestNode;

const COUNT: i64 = 5000;

#[tokio::test]
async fn each_payment_costs_one_fee_though_the_program_is_killed() -> Result<()> {
    // A killed member keeps its partitions until its session ends.
    let node = TestNode::start_with(&[
        ("group.consumer.min.session.timeout.ms", "1500"),
        ("group.consumer.session.timeout.ms", "1500"),
        ("group.consumer.min.heartbeat.interval.ms", "100"),
        ("group.consumer.heartbeat.interval.ms", "100"),
    ]);
    let client = Client::connect(node.bootstrap_servers()).await?;
    let producer = Producer::new(&client, ProducerConfig::default())?;
    for number in 0..COUNT {
        let payment = Payment { account: "ada".into(), cents: number * 50 };
        producer.send(Record::to(PAYMENTS).typed_value(&Json, &payment)?).await?;
    }
    producer.close().await?;

    let mut program = Command::new(env!("CARGO_BIN_EXE_payments-fees"));
    program.arg(node.bootstrap_servers()).stdout(Stdio::piped());
    // The pauses move the kill to different steps of the next transaction.
    for pause in [0, 2, 5] {
        let mut run = program.spawn().unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
        let first = lines.next();
        std::thread::sleep(Duration::from_millis(pause));
        run.kill().unwrap();
        run.wait().unwrap();
        assert!(first.is_some() || pause > 0, "the program charged nothing");
    }
    assert!(program.output().unwrap().status.success());

    let mut config = ConsumerConfig::default();
    config.isolation_level = IsolationLevel::ReadCommitted;
    let mut reader = Consumer::new(&client, config)?;
    reader.assign([(TopicPartition::new(FEES, 0), Position::Earliest)])?;
    let mut fees = Vec::new();
    // The last commit is answered before its records can be read.
    while fees.last() != Some(&(COUNT - 1)) || !reader.is_at_end() {
        let polled = tokio::time::timeout(Duration::from_secs(30), reader.poll(500)).await;
        for record in polled.expect("fees are missing")?.iter() {
            fees.extend(record.value_as(&Json)?.map(|fee: Payment| fee.cents));
        }
    }
    assert!(fees.iter().copied().eq(0..COUNT), "there are {} fees", fees.len());
    Ok(())
}
