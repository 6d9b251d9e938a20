//! `moldau cluster`, and changing a replication factor.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use moldau_client::Client;
use moldau_client::admin::{Admin, Resource};
use moldau_testkit::TestCluster;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::node::{PATIENCE, assert_contains};

/// The command line, aimed at some brokers. Lines are split at spaces.
struct Cli(String);

/// Asks its process to stop when dropped, so that a test that fails leaves none behind.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            _ = self.0.wait();
        }
    }
}

fn moldau(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(line.split(' ')).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn success(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_failure(output: Output, expected: &str) {
    assert_contains(&String::from_utf8_lossy(&output.stderr), expected);
    assert_eq!(output.status.code(), Some(1));
}

#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

impl Cli {
    fn spawn(&self, line: &str) -> Child {
        moldau(line).args(["-b", &self.0]).spawn().unwrap()
    }

    fn run(&self, line: &str) -> Output {
        self.spawn(line).wait_with_output().unwrap()
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        success(self.run(line))
    }

    #[track_caller]
    fn report(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).parse().unwrap()
    }

    #[track_caller]
    fn produce(&self, arguments: &str, lines: &str) {
        let mut child = self.spawn(&format!("produce {arguments}"));
        child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
        success(child.wait_with_output().unwrap());
    }

    #[track_caller]
    fn until_healthy(&self, voters: usize) {
        until("a healthy cluster", || {
            let members = &self.report("cluster quorum")["members"];
            let voting = members.as_array().unwrap().iter().filter(|it| it["role"] != "observer");
            voting.count() == voters && self.run("cluster health").status.success()
        });
    }

    /// The moves under way, and the throttle settings of the cluster and of topic `t`.
    fn moves_and_throttles(&self) -> (usize, usize) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let admin = Admin::new(&Client::connect(&self.0).await.unwrap());
            let moves = admin.reassignments().await.unwrap().len();
            let mut configs = admin.describe_configs(Resource::Cluster).await.unwrap();
            configs.extend(admin.describe_configs(Resource::Topic("t")).await.unwrap());
            configs.retain(|it| it.key.contains("throttled") && it.source.to_string() != "default");
            (moves, configs.len())
        })
    }
}

fn three_nodes() -> (TestCluster, Cli) {
    let cluster = TestCluster::start(3);
    let cli = Cli(cluster.bootstrap_servers());
    cli.until_healthy(3);
    (cluster, cli)
}

#[test]
fn health_names_weak_topics_and_fails_only_on_a_fault() {
    let (mut cluster, cli) = three_nodes();
    cli.ok("topic create thin -r 2");
    let findings = &cli.report("cluster health")["findings"];
    let is_thin = |it: &Value| it["kind"] == "few-replicas" && it["subject"] == "thin";
    assert!(findings.as_array().unwrap().iter().any(is_thin), "{findings}");

    cluster.kill(1);
    until("the fault", || !cli.run("cluster health").status.success());
    until("the fencing", || cli.report("cluster brokers")[0]["status"] == "fenced");
    let output = cli.run("cluster health");
    assert_contains(&String::from_utf8_lossy(&output.stdout), "voter 1 is down");
    assert_failure(output, "the cluster has");
    assert_failure(cli.run("cluster quorum --remove-voter 2"), "no majority");
}

#[test]
fn a_vote_is_taken_and_given_back() {
    let (_cluster, cli) = three_nodes();
    let leader = cli.report("cluster quorum")["leader"].clone();
    let without = cli.report(&format!("cluster quorum --remove-voter {leader}"));
    assert_eq!(without["members"][2]["id"], leader);
    assert_eq!(without["members"][2]["role"], "observer");
    assert!(!cli.ok(&format!("cluster quorum --add-voter {leader}")).contains("observer"));
    assert_failure(cli.run("cluster quorum --add-voter 9"), "there is no node 9");
}

#[test]
fn a_new_node_gets_its_share_and_old_ones_leave_live_or_dead() {
    let (mut cluster, cli) = three_nodes();
    cli.ok("topic create t -p 8 -r 2");
    (0..8).for_each(|index| cli.produce(&format!("t -p {index}"), "x\n"));
    cluster.add_node(&[]);
    let cli = Cli(cluster.bootstrap_servers());
    cli.until_healthy(4);

    assert_contains(&cli.ok("cluster rebalance"), "add --execute");
    assert_eq!(cli.report("cluster brokers")[3]["replicas"], 0);
    cli.ok("cluster rebalance --execute --wave 3 --throttle 10M");
    until("an even load", || {
        let brokers = cli.report("cluster brokers");
        column(&brokers, "replicas") == json!([4, 4, 4, 4])
            && column(&brokers, "leaders") == json!([2, 2, 2, 2])
    });
    assert_eq!(cli.moves_and_throttles(), (0, 0));
    assert_eq!(cli.ok("cluster rebalance"), "The replicas are balanced.\n");

    assert_eq!(cli.report("cluster decommission 1")["plan"].as_array().unwrap().len(), 4);
    assert_eq!(cli.report("cluster brokers")[0]["cordoned"], false);
    let decommission = cli.spawn("cluster decommission 1 --execute");
    assert_contains(&cluster.wait_for_end(1), "decommissioned");
    success(decommission.wait_with_output().unwrap());
    cluster.kill(2);
    until("the fencing", || cli.report("cluster brokers")[0]["status"] == "fenced");
    cli.ok("cluster decommission 2 --execute");
    cli.until_healthy(2);
    assert_eq!(column(&cli.report("cluster brokers"), "id"), json!([3, 4]));
    assert_eq!(cli.ok("consume t -o beginning -e"), "x\n".repeat(8));
    assert_failure(cli.run("cluster decommission 3"), "too few brokers");
}

#[test]
fn a_partition_without_a_leader_stops_a_decommission() {
    let (mut cluster, cli) = three_nodes();
    cli.ok("topic create t -p 3 -r 1");
    cluster.kill(3);
    until("the fencing", || cli.report("cluster brokers")[2]["status"] == "fenced");
    assert_failure(cli.run("cluster decommission 3 --execute"), "no leader to copy from");
    assert_eq!(cli.report("cluster brokers")[2]["cordoned"], true);
    cli.ok("cluster decommission 3 --cancel");
    assert_eq!(cli.report("cluster brokers")[2]["cordoned"], false);
}

#[test]
fn a_throttled_change_of_factor_survives_ctrl_c_and_a_kill() {
    let (_cluster, cli) = three_nodes();
    cli.ok("topic create t -r 1");
    let lines = format!("{}\n", "x".repeat(999)).repeat(3000);
    cli.produce("t -X batch.size=16384", &lines);
    let replicas = || cli.report("topic describe t")["partitions"][0]["replicas"].clone();
    let first = replicas();
    assert_failure(cli.run("topic alter t -r 4"), "only 3 replicas");

    for (signal, left) in [(Signal::INT, (0, 0)), (Signal::KILL, (1, 4))] {
        let mut slow = Running(cli.spawn("topic alter t -r 3 --throttle 1K"));
        until("the throttled move", || cli.moves_and_throttles() == (1, 4));
        kill_process(Pid::from_child(&slow.0), signal).unwrap();
        assert!(!slow.0.wait().unwrap().success());
        until("what the signal leaves", || cli.moves_and_throttles() == left);
        assert_eq!(replicas() == first, signal == Signal::INT);
    }
    assert_eq!(cli.report("topic alter t -r 3 --throttle 1G")["replication_factor"], 3);
    until("no throttle", || cli.moves_and_throttles() == (0, 0));
    cli.ok("topic alter t -r 1");
    until("one replica", || replicas() == first);
    assert_eq!(cli.ok("consume t -o beginning -e"), lines);
}

#[test]
fn one_survivor_is_recovered_and_the_others_rejoin() {
    let (mut cluster, cli) = three_nodes();
    cli.ok("topic create t -r 3");
    cli.produce("t", "before\n");
    let survivor = cluster.data_dir(3).to_owned();
    let recover = |line| moldau(line).arg("--data-dir").arg(&survivor).output().unwrap();
    assert_failure(recover("cluster recover"), "has locked it");
    [3, 2, 1].into_iter().for_each(|id| cluster.kill(id));

    let plan: Value = success(recover("cluster recover --json")).parse().unwrap();
    assert_eq!((&plan["voters"], &plan["topics"]), (&json!([1, 2, 3]), &json!(["t"])));
    assert_contains(&success(recover("cluster recover")), "VOTERS      1,2,3");
    assert_contains(&success(recover("cluster recover --execute")), "remove the `metadata`");
    cluster.restart(3);
    std::fs::remove_dir_all(cluster.data_dir(1).join("metadata")).unwrap();
    cluster.restart(1);
    cluster.wipe(2);
    cluster.restart(2);
    cli.until_healthy(3);
    cli.produce("t", "after\n");
    cluster.stop(3);
    assert_eq!(cli.ok("consume t -o beginning -e"), "before\nafter\n");
}

#[test]
fn a_local_cluster_outlives_a_node_and_stops_with_ctrl_c() {
    let mut local = Running(moldau("cluster local --ephemeral --port 0 --json").spawn().unwrap());
    let line = |from: &mut dyn std::io::Read| BufReader::new(from).lines().next().unwrap().unwrap();
    let greeting: Value = line(local.0.stdout.as_mut().unwrap()).parse().unwrap();
    let cli = Cli(greeting["bootstrap_servers"].as_str().unwrap().into());
    cli.until_healthy(3);
    cli.produce("t", "kept\n");

    let pid = greeting["nodes"][0]["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    assert_contains(&line(local.0.stderr.as_mut().unwrap()), "Node 1 has ended");
    assert_eq!(cli.ok("consume t -o beginning -e"), "kept\n");

    let mut open = TcpStream::connect(greeting["nodes"][1]["address"].as_str().unwrap()).unwrap();
    open.set_read_timeout(Some(PATIENCE)).unwrap();
    kill_process(Pid::from_child(&local.0), Signal::INT).unwrap();
    assert!(local.0.wait().unwrap().success());
    assert_eq!(std::io::Read::read(&mut open, &mut [0]).unwrap(), 0);
    assert!(!std::path::Path::new(greeting["data_dir"].as_str().unwrap()).exists());

    let wrong = moldau("cluster local --ephemeral --port 0 --set num.partitions=x").output();
    assert_failure(wrong.unwrap(), "num.partitions");
}

#[test]
fn commands_get_past_a_frozen_broker() {
    let mut local = Running(moldau("cluster local --ephemeral --port 0 --json").spawn().unwrap());
    let greeting = BufReader::new(local.0.stdout.as_mut().unwrap()).lines().next().unwrap();
    let greeting: Value = greeting.unwrap().parse().unwrap();
    let servers = greeting["bootstrap_servers"].as_str().unwrap();
    Cli(servers.into()).until_healthy(3);
    let first = Pid::from_raw(greeting["nodes"][0]["pid"].as_i64().unwrap() as i32).unwrap();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let health = runtime.block_on(async {
        let mut config =
            moldau_client::ClientConfig::new(greeting["nodes"][0]["address"].as_str().unwrap());
        // So that only asking another broker can end the wait.
        config.request_timeout = PATIENCE * 10;
        let admin = Admin::new(&Client::connect_with(config).await.unwrap());
        kill_process(first, Signal::STOP).unwrap();
        // Until the signal has arrived, the broker could answer one request and not the next.
        let status = format!("/proc/{}/stat", first.as_raw_nonzero());
        while std::fs::read_to_string(&status).is_ok_and(|status| !status.contains(") T ")) {}
        tokio::time::timeout(PATIENCE, admin.health()).await
    });
    kill_process(first, Signal::CONT).unwrap();
    assert_eq!(health.unwrap().unwrap().nodes.len(), 3);
}
