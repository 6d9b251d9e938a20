"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs."""

from harness.connection import Request, request
from harness.records import Record, batch
from harness.runner import scenario
from harness.session import Session

from .common import (
    APPEND,
    BROKER_RESOURCE,
    DELETE,
    NODE,
    OFFSETS_TOPIC,
    SET,
    SUBTRACT,
    TOPIC_RESOURCE,
    Configs,
    alter_incrementally,
    config_list,
    create_topic,
    describe_configs,
    produce,
    settle,
)
from .topics import BAD_CONFIGS

# Those that clients and tools are known to read.
BROKER_KEYS = [
    "auto.create.topics.enable",
    "compression.type",
    "delete.topic.enable",
    "group.initial.rebalance.delay.ms",
    "group.max.session.timeout.ms",
    "group.min.session.timeout.ms",
    "log.cleanup.policy",
    "log.message.timestamp.type",
    "log.retention.bytes",
    "log.retention.hours",
    "log.retention.ms",
    "log.segment.bytes",
    "message.max.bytes",
    "num.partitions",
    "offsets.retention.minutes",
    "offsets.topic.num.partitions",
]


def alter(kind: int, name: str, configs: Configs) -> Request:
    resource = {"ResourceType": kind, "ResourceName": name, "Configs": config_list(configs)}
    return request("AlterConfigs", Resources=[resource])


def with_synonyms(kind: int, name: str, *keys: str) -> Request:
    return describe_configs(kind, name, list(keys)).but(IncludeSynonyms=True)


def assign(s: Session, kind: int, name: str, configs: Configs) -> Request:
    """Sets the keys through whichever of the two APIs is under test."""
    if s.api == "AlterConfigs":
        return alter(kind, name, configs)
    return alter_incrementally(kind, name, *((key, SET, value) for key, value in configs.items()))


@scenario("DescribeConfigs", alone=True)
def of_topics(s: Session) -> None:
    name = create_topic(
        s, "t", configs={"retention.ms": "86400000", "cleanup.policy": "delete"}
    ).name
    everything = describe_configs(TOPIC_RESOURCE, name, None)
    s.check("every key", everything)
    s.check("every key with synonyms", everything.but(IncludeSynonyms=True))
    s.check("every key by an empty list", describe_configs(TOPIC_RESOURCE, name, []))
    chosen = describe_configs(
        TOPIC_RESOURCE, name, ["retention.ms", "segment.bytes", "no.such.key"]
    )
    s.check("chosen keys", chosen)
    s.check("documentation", chosen.but(IncludeDocumentation=True))
    s.check("one resource twice", chosen.but(Resources=chosen.fields["Resources"] * 2))
    internal = ["cleanup.policy", "compression.type", "segment.bytes"]
    s.check("internal topic", describe_configs(TOPIC_RESOURCE, OFFSETS_TOPIC, internal))
    s.check("missing topic", describe_configs(TOPIC_RESOURCE, s.name("missing"), None))
    s.check("illegal name", describe_configs(TOPIC_RESOURCE, "a b", None))
    s.check("unknown resource type", describe_configs(99, name, None))
    s.check("no resources", request("DescribeConfigs"))


@scenario("DescribeConfigs", alone=True)
def of_brokers(s: Session) -> None:
    s.check("this broker", with_synonyms(BROKER_RESOURCE, str(NODE), *BROKER_KEYS))
    s.check("cluster defaults", describe_configs(BROKER_RESOURCE, "", None))
    s.check("another broker", describe_configs(BROKER_RESOURCE, "7", None))
    s.check("not a number", describe_configs(BROKER_RESOURCE, "one", None))


def altering_topics(s: Session) -> None:
    topic = create_topic(s, "t", configs={"retention.ms": "86400000"})
    keys = with_synonyms(
        TOPIC_RESOURCE, topic.name, "retention.ms", "max.message.bytes", "retention.bytes"
    )
    limit = assign(s, TOPIC_RESOURCE, topic.name, {"max.message.bytes": "200"})
    s.check("set", limit)
    dry = assign(s, TOPIC_RESOURCE, topic.name, {"retention.bytes": "5"})
    s.check("validating only", dry.but(ValidateOnly=True))
    resource = dry.fields["Resources"][0]
    s.check_briefly("one resource twice", dry.but(Resources=[resource, resource]))
    s.check("one key twice", dry.but(Resources=[resource | {"Configs": resource["Configs"] * 2}]))
    s.check(
        "all or nothing",
        assign(s, TOPIC_RESOURCE, topic.name, {"retention.bytes": "5", "segment.ms": "x"}),
    )
    settle(s)
    s.check("the result", keys)
    s.check("takes effect", produce(topic, batch([Record(value=bytes(200))])))
    for case, configs in BAD_CONFIGS.items():
        s.check(case, assign(s, TOPIC_RESOURCE, topic.name, configs))
    s.check("missing topic", assign(s, TOPIC_RESOURCE, s.name("missing"), {"retention.ms": "1"}))
    s.check("empty name", assign(s, TOPIC_RESOURCE, "", {"retention.ms": "1"}))
    s.check("unknown resource type", assign(s, 99, topic.name, {"retention.ms": "1"}))
    s.check("no resources", limit.but(Resources=[]))
    s.check("no keys", assign(s, TOPIC_RESOURCE, topic.name, {}))
    settle(s)
    s.check("the result of no keys", keys)


@scenario("AlterConfigs")
def replaced(s: Session) -> None:
    altering_topics(s)


@scenario("IncrementalAlterConfigs")
def incremental(s: Session) -> None:
    altering_topics(s)


@scenario("IncrementalAlterConfigs")
def operations(s: Session) -> None:
    """No unknown operation: it makes Kafka's controller resign, which upsets other scenarios."""
    name = create_topic(s, "t", configs={"retention.ms": "1000"}).name
    steps = {
        "append to the default": ("cleanup.policy", APPEND, "compact"),
        "append what is there": ("cleanup.policy", APPEND, "compact"),
        "append a bad item": ("cleanup.policy", APPEND, "shred"),
        "subtract": ("cleanup.policy", SUBTRACT, "delete"),
        "subtract what is not there": ("cleanup.policy", SUBTRACT, "delete"),
        "subtract the last item": ("cleanup.policy", SUBTRACT, "compact"),
        "set with spaces": ("cleanup.policy", SET, " compact , delete "),
        "append to a number": ("retention.ms", APPEND, "1"),
        "subtract from a number": ("retention.ms", SUBTRACT, "1"),
        "delete": ("retention.ms", DELETE, None),
        "delete what is unset": ("retention.ms", DELETE, None),
        "delete an unknown key": ("no.such.key", DELETE, None),
    }
    for case, change in steps.items():
        s.check(case, alter_incrementally(TOPIC_RESOURCE, name, change))
        settle(s)
        s.check(f"after {case}", describe_configs(TOPIC_RESOURCE, name, [change[0]]))


def altering_brokers(s: Session) -> None:
    topic, node, key = create_topic(s, "t"), str(NODE), "message.max.bytes"
    inherited = with_synonyms(TOPIC_RESOURCE, topic.name, "max.message.bytes")
    try:
        # Kafka starts with a cluster-wide min.insync.replicas, and refuses a change that drops it.
        s.check(
            "cluster default",
            assign(s, BROKER_RESOURCE, "", {key: "300", "min.insync.replicas": "1"}),
        )
        settle(s)
        s.check("a topic inherits the cluster's", inherited)
        s.check("takes effect", produce(topic, batch([Record(value=bytes(300))])))
        s.check("this broker", assign(s, BROKER_RESOURCE, node, {key: "5000"}))
        settle(s)
        s.check("a topic inherits the broker's", inherited)
        s.check("the broker's view", with_synonyms(BROKER_RESOURCE, node, key))
        s.check("the cluster's view", with_synonyms(BROKER_RESOURCE, "", key))
        s.check("read-only key", assign(s, BROKER_RESOURCE, node, {"node.id": "2"}))
        s.check("bad value", assign(s, BROKER_RESOURCE, node, {key: "big"}))
        s.check(
            "unknown key",
            assign(s, BROKER_RESOURCE, node, {"no.such.key": "1"}).but(ValidateOnly=True),
        )
        s.check("another broker", assign(s, BROKER_RESOURCE, "7", {key: "5000"}))
        s.check("not a number", assign(s, BROKER_RESOURCE, "one", {key: "5000"}))
    finally:
        for name, changed in (("", key), (node, key), ("", "min.insync.replicas")):
            s.send(alter_incrementally(BROKER_RESOURCE, name, (changed, DELETE, None)))
        settle(s)
    s.check("back to the default", inherited)


@scenario("AlterConfigs", alone=True)
def brokers_replaced(s: Session) -> None:
    altering_brokers(s)


@scenario("IncrementalAlterConfigs", alone=True)
def brokers_incremental(s: Session) -> None:
    altering_brokers(s)
