"""InitProducerId, sequence numbers, and DescribeProducers."""

from harness.connection import Request, request
from harness.records import batch
from harness.runner import scenario
from harness.session import Session

from .common import (
    Topic,
    append,
    create_topic,
    delete_records,
    fetch,
    missing_topic,
    new_producer,
    produce,
    sequenced,
)

LAST_SEQUENCE = 2**31 - 1


def describe_producers(topic: Topic, *partitions: int) -> Request:
    return request(
        "DescribeProducers", Topics=[{"Name": topic.name, "PartitionIndexes": partitions}]
    )


@scenario("InitProducerId")
def ids(s: Session) -> None:
    known = new_producer(s)
    init = request("InitProducerId", TransactionalId=None, TransactionTimeoutMs=60_000)
    s.check("fresh", init)
    s.check("timeout is ignored", init.but(TransactionTimeoutMs=-1))
    s.check("empty transactional id", init.but(TransactionalId=""))
    if s.version >= 3:
        s.check("fresh although one is named", init.but(ProducerId=known, ProducerEpoch=0))
        s.check("id without epoch", init.but(ProducerId=known))
        s.check("epoch without id", init.but(ProducerEpoch=0))


@scenario("Produce")
def sequences(s: Session) -> None:
    topic, producer = create_topic(s, "t"), new_producer(s)

    def write(case: str, sequence: int, count: int = 2, epoch: int = 0) -> None:
        s.check(case, produce(topic, sequenced(producer, sequence, count, epoch)))

    write("first", 0)
    write("retry", 0)
    write("retry of another length", 0, count=1)
    write("overlap", 1)
    write("gap", 3)
    append(s, topic, *(sequenced(producer, sequence, 2) for sequence in range(2, 12, 2)))
    write("retry of the fifth last", 2)
    write("retry of the sixth last", 0)
    write("new epoch not from zero", 12, epoch=1)
    write("new epoch", 0, epoch=1)
    write("old epoch", 12)
    write("retry in the old epoch", 10)
    write("epochs skipped", 0, epoch=9)
    s.check("the log", fetch(topic))
    s.send(delete_records(topic, -1))
    write("retry after DeleteRecords", 0, epoch=9)
    write("gap after DeleteRecords", 5, epoch=9)
    write("next after DeleteRecords", 2, epoch=9)


@scenario("Produce", once=True)
def unknown_producers(s: Session) -> None:
    topic, producer = create_topic(s, "t", 2), new_producer(s)
    s.check("not from zero on a partition never written", produce(topic, sequenced(producer, 5), 1))
    append(s, topic, batch())
    s.check("not from zero", produce(topic, sequenced(producer, LAST_SEQUENCE - 1, 2)))
    s.check("wraps between batches", produce(topic, sequenced(producer, 0)))
    other = new_producer(s)
    s.check("wraps inside a batch", produce(topic, sequenced(other, LAST_SEQUENCE, 3)))
    s.check("retry of the wrapping batch", produce(topic, sequenced(other, LAST_SEQUENCE, 3)))
    s.check("after the wrap", produce(topic, sequenced(other, 2)))


@scenario("Produce", once=True)
def stamped_by_the_broker(s: Session) -> None:
    topic = create_topic(s, "t", configs={"message.timestamp.type": "LogAppendTime"})
    write = produce(topic, sequenced(new_producer(s), 0))
    s.check("first", write)
    s.check("retry", write)


@scenario("DescribeProducers")
def described(s: Session) -> None:
    topic, first, second = create_topic(s, "t", 2), new_producer(s), new_producer(s)
    append(
        s,
        topic,
        batch(),
        sequenced(first, 0, 3),
        sequenced(second, 0, epoch=4),
        sequenced(first, 3, 2),
    )
    s.check("two producers and none", describe_producers(topic, 0, 1))
    s.check("missing partition", describe_producers(topic, 2))
    s.check("no partitions", describe_producers(topic))
    s.check("missing topic", describe_producers(missing_topic(s), 0))
    s.check("illegal name", describe_producers(Topic("a b", topic.id), 0))
    s.send(delete_records(topic, -1))
    s.check("after DeleteRecords", describe_producers(topic, 0))
