"""Metadata, DescribeCluster and DescribeTopicPartitions."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .common import OFFSETS_TOPIC, await_partitions, create_topic, metadata, missing_topic, settle


@scenario("Metadata")
def lookups(s: Session) -> None:
    topic, other, missing = create_topic(s, "t", 3), create_topic(s, "u"), missing_topic(s)
    s.check("two topics", metadata(topic.name, other.name))
    s.check("one topic twice", metadata(other.name, other.name))
    s.check("internal topic", metadata(OFFSETS_TOPIC))
    s.check_listing("empty list", metadata())
    for name in ("", ".", "..", "a/b", "x" * 250):
        s.check(f"illegal name {name[:5]!r}", metadata(name))
    if s.version >= 1:
        s.check_listing("null list", metadata().but(Topics=None))
    if s.version >= 4:
        s.check("missing topic", metadata(missing.name, other.name))
    if s.version >= 8:
        both = {
            "IncludeClusterAuthorizedOperations": True,
            "IncludeTopicAuthorizedOperations": True,
        }
        s.check("authorized operations", metadata(other.name, missing.name).but(**both))
    if s.version >= 10:
        s.check("by id", metadata().but(Topics=[other.entry(Name=None)]))
        s.check("by id with an empty name", metadata().but(Topics=[other.entry(Name="")]))
        s.check("unknown id", metadata().but(Topics=[missing.entry(Name=None)]))
    if s.version >= 12:
        s.check("id and another name", metadata().but(Topics=[other.entry(Name=topic.name)]))
        s.check(
            "ids beside names",
            metadata().but(Topics=[other.entry(Name=None), {"Name": topic.name}]),
        )


@scenario("Metadata")
def auto_creation(s: Session) -> None:
    name = s.name("new")
    s.topics.append(name)
    s.check("first request", metadata(name).but(AllowAutoTopicCreation=True))
    await_partitions(s, name, 1)
    s.check("once created", metadata(name))
    s.check("illegal name", metadata("a b").but(AllowAutoTopicCreation=True))


@scenario("Metadata", once=True)
def no_auto_creation(s: Session) -> None:
    s.check("first request", metadata(s.name("new")))
    settle(s)
    s.check("still missing", metadata(s.name("new")))


@scenario("DescribeCluster")
def cluster(s: Session) -> None:
    describe = request("DescribeCluster")
    s.check("brokers", describe)
    s.check("authorized operations", describe.but(IncludeClusterAuthorizedOperations=True))
    if s.version >= 1:
        s.check("controllers", describe.but(EndpointType=2))
        s.check("unknown endpoint type", describe.but(EndpointType=9))
    if s.version >= 2:
        s.check("with fenced brokers", describe.but(IncludeFencedBrokers=True))


@scenario("DescribeTopicPartitions")
def pages(s: Session) -> None:
    a, b, c = create_topic(s, "a", 3).name, create_topic(s, "b", 2).name, create_topic(s, "c").name

    def describe(*names: str, limit: int = 2000, at: tuple[str, int] | None = None) -> Request:
        return request(
            "DescribeTopicPartitions",
            Topics=[{"Name": name} for name in names],
            ResponsePartitionLimit=limit,
            Cursor=at and {"TopicName": at[0], "PartitionIndex": at[1]},
        )

    s.check("sorted by name", describe(c, a, b))
    s.check("one topic twice", describe(c, c))
    s.check("missing topic", describe(s.name("absent"), c))
    s.check("illegal name", describe("a b"))
    s.check("internal topic", describe(OFFSETS_TOPIC, limit=1))
    s.check("page ends inside a topic", describe(a, b, c, limit=2))
    s.check("page ends with a topic", describe(a, b, c, limit=3))
    s.check("page ends with the last topic", describe(a, b, c, limit=6))
    s.check("second page", describe(a, b, c, limit=2, at=(a, 2)))
    s.check("cursor skips topics", describe(a, b, c, at=(b, 1)))
    s.check("cursor past a topic's end", describe(a, b, at=(a, 9)))
    s.check("cursor outside the topics", describe(a, at=(b, 0)))
    s.check("negative cursor", describe(a, at=(a, -1)))
    s.check("limit of zero", describe(a, limit=0))
    s.check("all topics", describe(limit=4, at=(a, 1)))
