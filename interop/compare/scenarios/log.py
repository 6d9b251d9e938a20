"""ListOffsets, OffsetForLeaderEpoch, DeleteRecords and DescribeLogDirs."""

from harness.connection import Request, request
from harness.records import BASE_TIME_MS, Codec, Record, batch
from harness.runner import scenario
from harness.session import Session

from .common import (
    EARLIEST,
    LATEST,
    MAX_TIMESTAMP,
    Topic,
    append,
    create_topic,
    delete_records,
    list_offsets,
    list_offsets_of,
    missing_topic,
    offsets_topic,
    produce,
)

SPECIAL_TIMES = {
    "latest": LATEST,
    "earliest": EARLIEST,
    "max timestamp": MAX_TIMESTAMP,
    "earliest local": -4,
    "latest tiered": -5,
    "earliest pending upload": -6,
    "unknown negative time": -7,
}


def timed(*times: int, codec: Codec = Codec.NONE) -> bytes:
    return batch([Record(time=time) for time in times], codec)


@scenario("ListOffsets")
def offsets_by_time(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    append(
        s,
        topic,
        timed(10, 20, 30),
        timed(40, 90, 50, codec=Codec.GZIP),
        timed(60, 90, 70, codec=Codec.LZ4),
    )
    for case, time in SPECIAL_TIMES.items():
        s.check(case, list_offsets(topic, time))
        s.check(f"{case} when empty", list_offsets(topic, time, PartitionIndex=1))
    for time in (0, 20, 21, 45, 60, 90, 91):
        s.check(f"at {time}", list_offsets(topic, BASE_TIME_MS + time))
    s.check("time zero", list_offsets(topic, 0))
    s.check("time zero when empty", list_offsets(topic, 0, PartitionIndex=1))
    s.check("read committed", list_offsets(topic, LATEST).but(IsolationLevel=1))
    for start in (1, 5, 9):
        s.send(delete_records(topic, start))
        s.check(f"earliest from {start}", list_offsets(topic, EARLIEST))
        s.check(f"search from {start}", list_offsets(topic, BASE_TIME_MS))
        if start < 9:
            s.check(f"max timestamp from {start}", list_offsets(topic, MAX_TIMESTAMP))


@scenario("ListOffsets")
def offsets_refused(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    s.check("missing topic", list_offsets(missing_topic(s), LATEST))
    s.check("missing partition", list_offsets(topic, LATEST, PartitionIndex=2))
    twice = [{"PartitionIndex": index, "Timestamp": LATEST} for index in (0, 1, 0)]
    s.check("one partition twice", list_offsets_of({"Name": topic.name, "Partitions": twice}))
    s.check("no topics", list_offsets_of())
    s.check("no partitions", list_offsets_of({"Name": topic.name}))
    s.check("debugging replica", list_offsets(topic, LATEST).but(ReplicaId=-2))
    if s.version >= 4:
        for case, epoch in {"current": 0, "newer": 1, "older": -2}.items():
            s.check(f"{case} leader epoch", list_offsets(topic, LATEST, CurrentLeaderEpoch=epoch))


@scenario("OffsetForLeaderEpoch")
def epoch_ends(s: Session) -> None:
    def end_of(topic: Topic, epoch: int, **fields: int) -> Request:
        entry = {"Topic": topic.name, "Partitions": [{"LeaderEpoch": epoch} | fields]}
        return request("OffsetForLeaderEpoch", ReplicaId=-1, Topics=[entry])

    topic = create_topic(s, "t")
    s.check("empty log", end_of(topic, 0))
    append(s, topic, batch(3))
    s.check("current epoch", end_of(topic, 0))
    s.check("future epoch", end_of(topic, 1))
    s.check("no epoch", end_of(topic, -1))
    for case, epoch in {"current": 0, "newer": 1, "older": -2}.items():
        s.check(f"{case} leader epoch", end_of(topic, 0, CurrentLeaderEpoch=epoch))
    s.check("missing partition", end_of(topic, 0, Partition=1))
    s.check("missing topic", end_of(missing_topic(s), 0))
    s.send(delete_records(topic, -1))
    s.check("after DeleteRecords", end_of(topic, 0))


@scenario("DeleteRecords")
def trimming(s: Session) -> None:
    topic = create_topic(s, "t")
    s.check("empty log", delete_records(topic, 0))
    append(s, topic, batch(3), batch(3))
    steps = {
        "inside a batch": 4,
        "again": 4,
        "backwards": 1,
        "past the end": 7,
        "negative": -2,
        "all": -1,
    }
    for case, offset in steps.items():
        s.check(case, delete_records(topic, offset))
    s.check("writing goes on", produce(topic, batch()))
    s.check("missing partition", delete_records(topic, 0, 1))
    s.check("missing topic", delete_records(missing_topic(s), 0))
    s.check("internal topic", delete_records(offsets_topic(s), 0))
    for short, policy in {"compact": "compact", "both": "compact,delete", "neither": ""}.items():
        other = create_topic(s, short, configs={"cleanup.policy": policy})
        append(s, other, batch(2))
        s.check(f"policy {policy!r}", delete_records(other, 1))


@scenario("DescribeLogDirs")
def directories(s: Session) -> None:
    def describe(topic: Topic, *partitions: int) -> Request:
        return request("DescribeLogDirs", Topics=[{"Topic": topic.name, "Partitions": partitions}])

    topic = create_topic(s, "t", 2)
    append(s, topic, batch(3), batch(1))
    s.check("two partitions", describe(topic, 0, 1))
    s.check("missing partition", describe(topic, 0, 5))
    s.check("no partitions", describe(topic))
    s.check("missing topic", describe(missing_topic(s), 0))
    s.check("no topics", request("DescribeLogDirs", Topics=[]))
    s.check_listing("all topics", request("DescribeLogDirs", Topics=None))
