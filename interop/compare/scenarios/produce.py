"""Produce: what is accepted, what is refused, and what the log then holds."""

from harness.connection import request
from harness.records import (
    BASE_TIME_MS,
    HOUR_MS,
    STARTED_MS,
    Codec,
    Record,
    batch,
    compress,
    legacy_message,
    serialize,
    xerial,
)
from harness.runner import scenario
from harness.session import Session

from .common import (
    LATEST,
    MAX_TIMESTAMP,
    MIB,
    create_topic,
    fetch,
    list_offsets,
    metadata,
    missing_topic,
    offsets_topic,
    produce,
    settle,
)

LOG_APPEND_TIME, TRANSACTIONAL, CONTROL, DELETE_HORIZON = 0x08, 0x10, 0x20, 0x40


@scenario("Produce", once=True)
def advertised_but_refused(s: Session) -> None:
    topic = create_topic(s, "t")
    for version in range(3):
        s.check(f"version {version}", produce(topic, legacy_message(version // 2)), version)


@scenario("Produce")
def accepted(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    odd = [
        Record(None, None),
        Record(b"", b""),
        Record(headers=[(b"h", b"1"), (b"h", None), (b"", b"")]),
    ]
    s.check("acks=1", produce(topic, batch(2)).but(Acks=1))
    s.check_unanswered("acks=0", produce(topic, batch()).but(Acks=0))
    s.check("acks=all", produce(topic, batch(3)))
    s.check("nulls and headers", produce(topic, batch(odd)))
    s.check("leader epoch set", produce(topic, batch(LeaderEpoch=7)))
    for codec in Codec:
        s.check(f"codec {codec.name}", produce(topic, batch(3, codec)))
    framed = xerial(compress(Codec.SNAPPY, serialize([Record()])))
    s.check("framed snappy", produce(topic, batch([Record()], Codec.SNAPPY, framed)))
    partitions = [{"Index": index, "Records": batch()} for index in (1, 0, 2)]
    entries = [
        topic.entry(PartitionData=partitions),
        missing_topic(s).entry(PartitionData=partitions[:1]),
    ]
    s.check("partitions fail alone", produce(topic, None).but(TopicData=entries))
    s.check("the log", fetch(topic))


@scenario("Produce")
def misaddressed(s: Session) -> None:
    topic, missing = create_topic(s, "t"), missing_topic(s)
    s.check("missing topic", produce(missing, batch()))
    s.check("missing partition", produce(topic, batch(), 1))
    s.check("negative partition", produce(topic, batch(), -1))
    s.check("internal topic", produce(offsets_topic(s), batch()))
    s.check("acks=2", produce(topic, batch()).but(Acks=2))
    s.check("acks=2 to a missing topic", produce(missing, batch()).but(Acks=2))
    s.check("no topics", request("Produce", Acks=1))
    s.check("no partitions", request("Produce", Acks=1, TopicData=[topic.entry()]))
    s.check_unanswered("acks=0 to a missing topic", produce(missing, batch()).but(Acks=0))
    s.check_unanswered("acks=0 with a bad checksum", produce(topic, batch(Crc=1)).but(Acks=0))
    settle(s)
    s.check("no topic was created", metadata(missing.name))


@scenario("Produce")
def bad_batches(s: Session) -> None:
    topic, one = create_topic(s, "t"), serialize([Record()])
    batches = {
        "bad checksum": batch(Crc=1),
        "empty records": b"",
        "five bytes": bytes(5),
        "cut inside the header": batch()[:30],
        "cut inside the records": batch(3)[:-4],
        "length below a header's": batch(Length=5),
        "negative length": batch(Length=-1),
        "two batches": batch() + batch(),
        "magic 0": legacy_message(0),
        "magic 1": legacy_message(1),
        "magic 3": batch(Magic=3),
        "base offset set": batch(BaseOffset=5),
        "no records": batch(0),
        "negative count": batch(Count=-1),
        "last offset delta too high": batch(2, LastOffsetDelta=5),
        "last offset delta too low": batch(2, LastOffsetDelta=0),
        "control batch": batch(Attributes=CONTROL),
        "unknown codec": batch(Attributes=5),
        "producer without sequence": batch(ProducerId=123456789, ProducerEpoch=0),
        "transactional without an id": batch(
            Attributes=TRANSACTIONAL, ProducerId=123456789, ProducerEpoch=0, BaseSequence=0
        ),
    }
    for codec in (Codec.NONE, Codec.GZIP):
        batches |= {
            f"{codec.name} fewer records than counted": batch(2, codec, Count=3, LastOffsetDelta=2),
            f"{codec.name} more records than counted": batch(3, codec, Count=2, LastOffsetDelta=1),
            f"{codec.name} record cut short": batch(1, codec, compress(codec, one[:-3])),
            f"{codec.name} record longer than its fields": batch(
                1, codec, compress(codec, bytes([one[0] + 2]) + one[1:] + b"\0")
            ),
        }
    for codec in list(Codec)[1:]:
        batches[f"undecodable {codec.name}"] = batch(1, codec, b"not compressed at all")
    for case, records in batches.items():
        s.check(case, produce(topic, records))
    s.check("nothing was written", list_offsets(topic, LATEST))


@scenario("Produce", once=True)
def null_records(s: Session) -> None:
    s.check_briefly("refused", produce(create_topic(s, "t"), None))


@scenario("Produce")
def odd_batches(s: Session) -> None:
    """Each goes to a partition of its own, since it is not obvious which are accepted."""
    gap = [Record(), Record(offset_delta=5)]
    batches = {
        "bytes after the batch": batch() + b"abc",
        "offset deltas with a gap": batch(gap),
        "gzip offset deltas with a gap": batch(gap, Codec.GZIP),
        "log append time claimed": batch(Attributes=LOG_APPEND_TIME),
        "delete horizon claimed": batch(Attributes=DELETE_HORIZON),
    }
    topic = create_topic(s, "t", len(batches))
    for partition, (case, records) in enumerate(batches.items()):
        s.check(case, produce(topic, records, partition))


@scenario("Produce")
def compacted(s: Session) -> None:
    topic = create_topic(s, "t", configs={"cleanup.policy": "compact"})
    keyless = [Record(), Record(key=None), Record(), Record(key=None)]
    s.check("null keys", produce(topic, batch(keyless)))
    s.check("null keys in gzip", produce(topic, batch(keyless, Codec.GZIP)))
    s.check("empty key and tombstone", produce(topic, batch([Record(key=b""), Record(value=None)])))


@scenario("Produce")
def timestamps(s: Session) -> None:
    topic = create_topic(s, "t")
    unordered = [Record(time=5), Record(time=9), Record(time=-3)]
    for codec in (Codec.NONE, Codec.GZIP):
        s.check(f"{codec.name} max unset", produce(topic, batch(unordered, codec, MaxTimestamp=-1)))
        too_high = batch(unordered, codec, MaxTimestamp=BASE_TIME_MS + 99)
        s.check(f"{codec.name} max too high", produce(topic, too_high))
        s.check(f"{codec.name} none", produce(topic, batch(1, codec, BaseTimestamp=-1)))
        s.check(
            f"{codec.name} far ahead",
            produce(topic, batch([Record(), Record(time=5 * HOUR_MS)], codec)),
        )
    s.check("a little ahead", produce(topic, batch(BaseTimestamp=STARTED_MS + HOUR_MS // 2)))
    s.check("the log", fetch(topic))
    strict = create_topic(s, "strict", configs={"message.timestamp.before.max.ms": "60000"})
    s.check("too old", produce(strict, batch(2)))


@scenario("Produce")
def log_append_time(s: Session) -> None:
    topic = create_topic(s, "t", configs={"message.timestamp.type": "LogAppendTime"})
    s.check("plain", produce(topic, batch(3)))
    s.check("first by the broker's clock", list_offsets(topic, MAX_TIMESTAMP))
    s.check("gzip", produce(topic, batch(3, Codec.GZIP)))
    s.check("far ahead", produce(topic, batch([Record(time=5 * HOUR_MS)])))
    s.check("the log", fetch(topic))
    s.check("search by the broker's clock", list_offsets(topic, BASE_TIME_MS + 1))


@scenario("Produce", once=True)
def recompression(s: Session) -> None:
    for target in ("uncompressed", "gzip", "snappy", "lz4", "zstd"):
        topic = create_topic(s, target, configs={"compression.type": target})
        for codec in Codec:
            s.check(f"{codec.name} to {target}", produce(topic, batch(3, codec)))
        s.check(f"the {target} log", fetch(topic))


@scenario("Produce", once=True)
def sizes(s: Session) -> None:
    large = [Record(value=bytes(2000))]
    limit = len(batch(large))
    exact = create_topic(s, "exact", configs={"max.message.bytes": str(limit)})
    s.check("at the limit", produce(exact, batch(large)))
    s.check("one byte over", produce(exact, batch([Record(value=bytes(2001))])))
    s.check("under it once compressed", produce(exact, batch(large * 3, Codec.GZIP)))
    opened = create_topic(
        s, "opened", configs={"max.message.bytes": "999", "compression.type": "uncompressed"}
    )
    s.check("over it once recompressed", produce(opened, batch(large, Codec.GZIP)))
    huge = batch([Record(value=bytes(MIB + 100))])
    s.check("over the default", produce(create_topic(s, "default"), huge))
    small = create_topic(
        s, "small", configs={"max.message.bytes": str(2 * MIB), "segment.bytes": str(MIB)}
    )
    s.check("larger than a segment", produce(small, huge))


@scenario("Produce", once=True)
def minimum_in_sync(s: Session) -> None:
    topic = create_topic(s, "t", configs={"min.insync.replicas": "2"})
    s.check("capped at the replica count", produce(topic, batch()))
