"""CreateTopics, CreatePartitions and DeleteTopics."""

from harness.connection import Request, request
from harness.records import batch
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct

from .common import (
    NODE,
    TIMEOUT_MS,
    Configs,
    append,
    await_partitions,
    create_topic,
    create_topics,
    fetch,
    metadata,
    missing_topic,
    new_topic,
    position,
    settle,
)

BAD_CONFIGS: dict[str, Configs] = {
    "unknown config": {"no.such.key": "1"},
    "broker config": {"log.retention.ms": "1"},
    "config not a number": {"retention.ms": "soon"},
    "config too small": {"segment.bytes": "1024"},
    "config too large": {"min.cleanable.dirty.ratio": "1.5"},
    "config not a choice": {"compression.type": "rar"},
    "config not in the list": {"cleanup.policy": "compact,shred"},
    "config not a boolean": {"unclean.leader.election.enable": "yes"},
    "null config": {"retention.ms": None},
    "configs at odds": {"min.compaction.lag.ms": "10", "max.compaction.lag.ms": "5"},
}


def placed(name: str, replicas: dict[int, list[int]]) -> Struct:
    assignments = [{"PartitionIndex": index, "BrokerIds": ids} for index, ids in replicas.items()]
    return new_topic(name, -1, ReplicationFactor=-1, Assignments=assignments)


@scenario("CreateTopics")
def creation(s: Session) -> None:
    configs = {"cleanup.policy": "compact,delete", "retention.ms": "-1"}
    topics = {
        "plain": new_topic(s.name("plain"), 2),
        "defaults": new_topic(s.name("defaults"), -1, ReplicationFactor=-1),
        "with configs": new_topic(s.name("configured"), 1, configs),
        "with assignments": placed(s.name("placed"), {1: [NODE], 0: [NODE]}),
        "longest name": new_topic(s.name("long").ljust(249, "g")),
        "dotted": new_topic(s.name("a.b")),
    }
    for case, topic in topics.items():
        s.topics.append(topic["Name"])
        s.check(case, create_topics(topic))
    s.check("exists", create_topics(topics["plain"]))
    s.check("exists, validating only", create_topics(topics["plain"]).but(ValidateOnly=True))
    s.check("collides", create_topics(new_topic(s.name("a_b"))))
    s.check("validating only", create_topics(new_topic(s.name("dry"))).but(ValidateOnly=True))
    s.topics += [s.name("good"), s.name("hasty")]
    twice = new_topic(s.name("twice"))
    s.check(
        "topics fail alone", create_topics(twice, new_topic(s.name("good")), twice, new_topic(""))
    )
    s.check("no topics", create_topics())
    settle(s)
    s.check(
        "what exists",
        metadata(*(s.name(n) for n in ("plain", "defaults", "placed", "dry", "twice", "good"))),
    )
    s.check("timeout of zero", create_topics(new_topic(s.name("hasty"))).but(TimeoutMs=0))


@scenario("CreateTopics")
def creation_refused(s: Session) -> None:
    name = s.name("t")
    topics = {
        "no partitions": new_topic(name, 0),
        "negative partitions": new_topic(name, -2),
        "too many partitions": new_topic(name, 2_000_000),
        "no replicas": new_topic(name, ReplicationFactor=0),
        "negative replicas": new_topic(name, ReplicationFactor=-2),
        "more replicas than brokers": new_topic(name, ReplicationFactor=2),
        "assignments and a count": placed(name, {0: [NODE]}) | {"NumPartitions": 1},
        "assignments and a factor": placed(name, {0: [NODE]}) | {"ReplicationFactor": 1},
        "assigned to an unknown broker": placed(name, {0: [7]}),
        "assigned to one broker twice": placed(name, {0: [NODE, NODE]}),
        "assigned to nobody": placed(name, {0: []}),
        "assignments with a gap": placed(name, {0: [NODE], 2: [NODE]}),
        "the metadata topic": new_topic("__cluster_metadata"),
    }
    topics |= {
        f"illegal name {bad[:5]!r}": new_topic(bad)
        for bad in ("", ".", "..", "../x", "é", "x" * 250)
    }
    topics |= {case: new_topic(name, 1, configs) for case, configs in BAD_CONFIGS.items()}
    for case, topic in topics.items():
        s.check(case, create_topics(topic))


@scenario("CreatePartitions")
def growth(s: Session) -> None:
    def grow(name: str, count: int, *replicas: list[int]) -> Request:
        entry = {
            "Name": name,
            "Count": count,
            "Assignments": [{"BrokerIds": ids} for ids in replicas] or None,
        }
        return request("CreatePartitions", Topics=[entry], TimeoutMs=TIMEOUT_MS)

    topic = create_topic(s, "t", 2)
    name = topic.name
    s.check("grow", grow(name, 3))
    s.check("same count", grow(name, 3))
    s.check("shrink", grow(name, 1))
    s.check("negative count", grow(name, -1))
    s.check("validating only", grow(name, 9).but(ValidateOnly=True))
    s.check("with assignments", grow(name, 4, [NODE]))
    s.check("too few assignments", grow(name, 6, [NODE]))
    s.check("assigned to an unknown broker", grow(name, 5, [7]))
    s.check("assigned to one broker twice", grow(name, 5, [NODE, NODE]))
    s.check("assigned to nobody", grow(name, 5, []))
    s.check("one topic twice", grow(name, 5).but(Topics=grow(name, 5).fields["Topics"] * 2))
    s.check("missing topic", grow(s.name("missing"), 2))
    s.check("no topics", grow(name, 5).but(Topics=[]))
    await_partitions(s, name, 4)
    settle(s)
    s.check("the result", metadata(name))
    s.check("a new partition", fetch(topic, position(0, 3)))


@scenario("DeleteTopics")
def deletion(s: Session) -> None:
    def delete(*entries: Struct) -> Request:
        names = [entry.get("Name") for entry in entries]
        return request("DeleteTopics", Topics=entries, TopicNames=names, TimeoutMs=TIMEOUT_MS)

    topic, kept, missing = create_topic(s, "t"), create_topic(s, "kept"), missing_topic(s)
    append(s, topic, batch())
    s.check("by name", delete({"Name": topic.name}, {"Name": missing.name}))
    s.check("again", delete({"Name": topic.name}))
    s.check("one name twice", delete({"Name": kept.name}, {"Name": kept.name}))
    s.check("illegal name", delete({"Name": "a b"}))
    s.check("no topics", delete())
    if s.version >= 6:
        s.check("by id", delete({"TopicId": create_topic(s, "u").id}))
        s.check("unknown id", delete({"TopicId": missing.id}))
        s.check("one id twice", delete({"TopicId": kept.id}, {"TopicId": kept.id}))
        s.check("name and id in one entry", delete(kept.entry()))
        s.check("name and id in two entries", delete({"Name": kept.name}, {"TopicId": kept.id}))
        s.check("neither name nor id", delete({}))
    settle(s)
    s.check("what is left", metadata(topic.name, kept.name))
    s.check("a namesake starts empty", fetch(create_topic(s, "t")))
