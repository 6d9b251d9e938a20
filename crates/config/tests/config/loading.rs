use moldau_config::{CompressionType, Loaded, Sources};

use crate::map;

fn load(file: &str, environment: &str, set: &[&str]) -> Result<Loaded, String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("server.properties");
    std::fs::write(&path, file).unwrap();
    let sources = Sources {
        file: Some(path),
        environment: map(environment).into_iter().map(|(k, v)| (k.into(), v.into())).collect(),
        set: set.iter().map(ToString::to_string).collect(),
    };
    sources.load().map_err(|error| error.to_string())
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn stronger_sources_override_weaker_ones() {
    let partitions = |environment, set| {
        let file = "num.partitions=nine\nnum.partitions=2";
        load(file, environment, set).unwrap().settings.broker().num_partitions
    };
    let both = "MOLDAU_NUM_PARTITIONS=4 KAFKA_NUM_PARTITIONS=3";
    assert_eq!(partitions("KAFKA_NUM_PARTITIONS=", &[]), 2);
    assert_eq!(partitions("KAFKA_NUM_PARTITIONS=3", &[]), 3);
    assert_eq!(partitions(both, &[]), 4);
    assert_eq!(partitions(both, &["num.partitions=5"]), 5);
}

#[test]
fn a_file_for_kafka_loads_with_one_warning() {
    let file = "process.roles=broker,controller
        node.id=1
        controller.quorum.bootstrap.servers=localhost:9093
        listeners=PLAINTEXT://:9092,CONTROLLER://:9093
        advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
        inter.broker.listener.name=PLAINTEXT
        security.inter.broker.protocol=PLAINTEXT
        controller.listener.names=CONTROLLER
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL
        num.io.threads=8
        log.preallocate=true
        transaction.state.log.min.isr=1
        compression.type=ZSTD  ";
    let Loaded { settings, warnings, .. } = load(file, "", &[]).unwrap();
    assert_eq!(settings.topic(&map("")).compression_type, CompressionType::Zstd);
    assert_eq!(settings.broker().listeners[1].to_string(), "CONTROLLER://:9093");
    assert_eq!(
        warnings,
        ["these Kafka settings have no effect in Moldau: log.preallocate, num.io.threads"]
    );
}

#[test]
fn variables_that_are_not_settings_are_passed_over() {
    let environment = "KAFKA_HEAP_OPTS=-Xmx1G KAFKA_OPTS=x KAFKA_JMX_HOSTNAME=a MOLDAU_LOG=debug
        KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_PORT_9092_TCP_ADDR=10.0.0.1 KAFKA_SSL_SERVICE_HOST=a
        PATH=/bin CLUSTER_ID=abc KAFKA_CFG_NODE_ID=3";
    let Loaded { settings, warnings, .. } = load("", environment, &[]).unwrap();
    assert_eq!(*settings.static_values(), map("cluster.id=abc node.id=3"));
    assert!(warnings.is_empty(), "{warnings:?}");
}

#[test]
fn what_is_set_in_vain_is_named() {
    let warning = |file, environment| load(file, environment, &[]).unwrap().warnings.concat();
    assert_contains(
        &warning("\nlog.retension.hours=1", ""),
        "line 2: ignoring unknown setting `log.retension.hours`; did you mean `log.retention.hours`?",
    );
    assert_contains(&warning("", "KAFKA_A_B__C___D=1"), "`a.b_c-d`");
    assert_contains(
        &warning("log.retention.ms=1", "KAFKA_LOG_RETENTION_HOURS=1"),
        "KAFKA_LOG_RETENTION_HOURS: ignoring `log.retention.hours`, because `log.retention.ms` is set",
    );
}

#[test]
fn errors_say_where_the_setting_was_made() {
    let error = |file, environment, set| load(file, environment, set).unwrap_err();
    assert_contains(
        &error("#\nnode.id=x", "", &[]),
        "server.properties, line 2: invalid value `x`",
    );
    assert_contains(&error("", "KAFKA_LISTENERS=OUT://:1", &[]), "variable KAFKA_LISTENERS: ");
    assert_contains(&error("", "", &["node.idd=1"]), "--set: unknown setting `node.idd`");
    assert_contains(&error("", "", &["node.id"]), "--set node.id: expected KEY=VALUE");
    assert_contains(&error(&"#".repeat((1 << 20) + 1), "", &[]), "larger than the limit");
}

#[test]
fn security_keys_that_are_not_honoured_stop_the_start_and_keep_their_secrets() {
    for error in [
        load("ssl.keystore.pasword=hunter2", "", &[]),
        load("listener.name.out.gssapi.sasl.kerberos.service.name=hunter2", "", &[]),
        load("principal.builder.class=hunter2", "", &[]),
        load("authoriser.class.name=hunter2", "", &[]),
        load("", "KAFKA_DELEGATION_TOKEN_SECRET_KEY=hunter2", &[]),
        load("", "", &["ssl.key.password:hunter2"]),
    ] {
        let error = error.unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
