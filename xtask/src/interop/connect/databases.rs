//! The JDBC connectors. A sink fills a table, and a source reads it back.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::files::values;
use super::servers::{Outside, PASSWORD, postgres_program};
use super::{Stage, write};
use crate::command::Run;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::target::Target;

/// No double holds it.
const PRICE: &str = "12345678901234567890.123456";

struct Database {
    server: Outside,
    login: Value,
    /// Its own client. A statement follows.
    client: fn(u16) -> Result<Command>,
    /// The types of a time and of bytes, and a literal for three bytes.
    spelling: [&'static str; 3],
}

pub(super) fn postgresql(stage: &mut Stage) -> Result<()> {
    let server = Outside::postgresql()?;
    let login = json!({"connection.url": format!("jdbc:postgresql://{}/postgres", server.address), "connection.user": "postgres"});
    let client = |port: u16| {
        let mut psql = postgres_program("psql")?;
        psql.args([
            "-XAt",
            "-F",
            "\t",
            "-h",
            "127.0.0.1",
            "-U",
            "postgres",
            "-p",
            &port.to_string(),
            "-c",
        ]);
        psql.env("PGPASSWORD", PASSWORD).env("PGCLIENTENCODING", "UTF8");
        Ok(psql)
    };
    Database { server, login, client, spelling: ["TIMESTAMP(3)", "BYTEA", r"'\x00ff10'"] }
        .test(stage)
}

pub(super) fn mariadb(stage: &mut Stage) -> Result<()> {
    let server = Outside::mariadb()?;
    let login = json!({"connection.url": format!("jdbc:mysql://{}/shop", server.address), "connection.user": "ann"});
    let client = |port: u16| {
        let mut client = Command::new("mariadb");
        client.args([
            "--no-defaults",
            "-BN",
            "--default-character-set=utf8mb4",
            "--init-command=SET sql_mode=ANSI_QUOTES",
        ]);
        client
            .args(["-h127.0.0.1", "-uann", "-Dshop", &format!("-P{port}"), "-e"])
            .env("MYSQL_PWD", PASSWORD);
        Ok(client)
    };
    Database { server, login, client, spelling: ["DATETIME(6)", "BLOB", "x'00ff10'"] }.test(stage)
}

impl Database {
    fn test(mut self, stage: &mut Stage) -> Result<()> {
        let common = json!({
            "connection.password": PASSWORD, "connection.attempts": 1, "max.retries": 0, "poll.interval.ms": 100,
            "value.converter": "json", "key.converter": "json",
        });
        self.login.as_object_mut().into_iter().for_each(|it| {
            it.extend(
                common.as_object().into_iter().flatten().map(|it| (it.0.clone(), it.1.clone())),
            )
        });
        eventually(|| self.query("SELECT 1"))?;
        self.types_and_names_survive(stage)?;
        self.changes_follow(stage)?;
        self.nothing_is_lost_or_doubled(stage)
    }

    fn query(&self, sql: &str) -> Result<String> {
        (self.client)(self.server.address.port())?.arg(sql).run(PATIENCE)
    }

    /// A table goes through a topic into one that the sink creates. An update follows by its time.
    fn types_and_names_survive(&self, stage: &Stage) -> Result<()> {
        let [time, bytes, literal] = self.spelling;
        self.query(&format!(
            r#"CREATE TABLE "Order" (id INT PRIMARY KEY, "at" {time} NOT NULL, "odd ""name""; --" TEXT, price DECIMAL(30,6),
                 day DATE, clock TIME(6), flag BOOLEAN, ratio DOUBLE PRECISION, raw {bytes});
               INSERT INTO "Order" VALUES
                 (1, '1969-12-31 23:59:59.999', 'Grüße '' 🌊', {PRICE}, '2024-02-29', '23:59:58.007', TRUE, 0.1, {literal}),
                 (2, '2020-01-01 00:00:00.001', NULL, NULL, NULL, NULL, NULL, NULL, NULL)"#
        ))?;
        let source = json!({"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "table.whitelist": "Order",
            "mode": "timestamp+incrementing", "incrementing.column.name": "id", "timestamp.column.name": "at"});
        let sink = json!({"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": "Order", "table.name.format": "Copy",
            "auto.create": true, "insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"});
        stage.put("typed-source", &self.login, source)?;
        stage.put("typed-sink", &self.login, sink)?;
        let are_equal = || {
            let rows = |table| {
                let columns = r#"id, "at", "odd ""name""; --", day, clock, flag, ratio, md5(raw)"#;
                self.query(&format!(
                    r#"SELECT {columns}, price = {PRICE} FROM "{table}" ORDER BY id"#
                ))
            };
            same(rows("Copy")?, rows("Order")?)
        };
        eventually(are_equal)?;
        self.query(
            r#"UPDATE "Order" SET "at" = '2021-06-01 12:00:00', ratio = -2.5 WHERE id = 1"#,
        )?;
        eventually(are_equal)
    }

    /// Upserts, deletes, a new column, an update, and a query.
    fn changes_follow(&self, stage: &Stage) -> Result<()> {
        let plain = json!({"key.converter": "string", "value.converter.schemas.enable": false, "connector.class": "JdbcSink",
            "table.name.format": "stock", "pk.mode": "record_key", "pk.fields": "item"});
        let plain = Value::from_iter(
            [&self.login, &plain]
                .into_iter()
                .filter_map(Value::as_object)
                .flatten()
                .map(|it| (it.0, it.1.clone())),
        );
        let stock = || self.query("SELECT item, n, COALESCE(note, '-') FROM stock ORDER BY item");
        write(
            &stage.aim_at("stock"),
            "a|{\"n\":1}\nb|{\"n\":2}\na|{\"n\":3}\nc|{\"n\":4,\"note\":\"new\"}\nb|\n",
        )?;
        stage.put("stock", &plain, json!({"topics": "stock", "insert.mode": "upsert", "delete.enabled": true, "auto.create": true, "auto.evolve": true}))?;
        eventually(|| same(stock()?, "a\t3\t-\nc\t4\tnew\n"))?;
        write(&stage.aim_at("counts"), "z|{\"n\":9}\nc|{\"n\":5}\n")?;
        stage.put("counts", &plain, json!({"topics": "counts", "insert.mode": "update"}))?;
        eventually(|| same(stock()?, "a\t3\t-\nc\t5\tnew\n"))?;
        stage.put("top", &self.login, json!({"connector.class": "JdbcSource", "mode": "bulk", "topic.prefix": "top",
            "query": "SELECT MAX(n) AS most FROM stock", "poll.interval.ms": 3_600_000, "value.converter.schemas.enable": false}))?;
        eventually(|| same(values(&stage.aim_at("top"))?, [r#"{"most":5}"#]))
    }

    fn nothing_is_lost_or_doubled(&mut self, stage: &mut Stage) -> Result<()> {
        self.query("CREATE TABLE passing (id BIGINT PRIMARY KEY)")?;
        stage.create_topic("in", 1)?;
        stage.put("sink", &self.login, json!({"connector.class": "JdbcSink", "topics": "in", "table.name.format": "passing", "insert.mode": "upsert",
            "pk.mode": "record_value", "pk.fields": "id", "key.converter": "string", "value.converter.schemas.enable": false}))?;
        stage.put("source", &self.login, json!({"connector.class": "JdbcSource", "table.whitelist": "passing", "mode": "incrementing",
            "incrementing.column.name": "id", "exactly.once.support": "required", "value.converter.schemas.enable": false}))?;
        let (input, output) = (stage.aim_at("in"), stage.aim_at("passing"));
        let row = |id: usize| json!({"id": id}).to_string();
        let feed = |id| write(&input, &format!("k|{}", row(id)));
        let total = stage.ordeal(&mut self.server, feed, || Ok(values(&output)?.len()))?;
        same_items(&values(&output)?, &Vec::from_iter((0..total).map(row)))
    }
}
