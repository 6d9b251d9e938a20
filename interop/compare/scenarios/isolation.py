"""Transactions in a partition: writes, markers, and what readers see of them."""

from harness.connection import Request, request
from harness.records import BASE_TIME_MS, batch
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
    fetch,
    list_offsets,
    missing_topic,
    position,
    produce,
    sequenced,
)
from .fetch import LONG_POLL
from .idempotence import describe_producers
from .transactors import (
    ABORT,
    COMMIT,
    UNISSUED_ID,
    Transactor,
    await_state,
    check_state,
    ended,
    enrol,
    impostors,
    new_transactor,
    protocol_of,
    replaced,
    write,
)

READ_COMMITTED = {"IsolationLevel": 1}


def check_ends(s: Session, case: str, topic: Topic) -> None:
    s.check(f"{case}, the end", list_offsets(topic, LATEST))
    s.check(f"{case}, the stable end", list_offsets(topic, LATEST).but(**READ_COMMITTED))


@scenario("Produce", alone=True)
def writes(s: Session) -> None:
    """Alone, since Kafka verifies writes in batches, and picks error codes by the first's version."""
    topic, protocol, fenced = create_topic(s, "t", 3), protocol_of(s), new_transactor(s)
    producer = replaced(s, fenced)
    s.check("before any partition is enrolled", producer.write(topic, partition=1))
    enrol(s, producer, topic)
    s.check("a partition not enrolled", producer.write(topic, partition=2))
    s.check("missing partition", producer.write(topic, partition=3))
    s.check("missing topic", producer.write(missing_topic(s)))
    s.check("fenced, unknown to the partition", fenced.write(topic))
    for case, impostor in impostors(producer).items():
        s.check(case, impostor.write(topic))
    s.check("first", producer.write(topic))
    s.check("retry", producer.write(topic))
    s.check("gap", producer.write(topic, 2))
    s.check("second", producer.write(topic, 1))
    s.check("fenced, known to the partition", fenced.write(topic))
    outside = produce(topic, sequenced(producer.id, 2, epoch=producer.epoch))
    s.check("not transactional", outside)
    s.check("not transactional, with the id", outside.but(TransactionalId=producer.name))
    check_state(s, "the transaction", producer)
    producer = enrol(s, ended(s, producer, COMMIT, protocol), topic)
    s.check("the next transaction, counting on", producer.write(topic, 2))
    s.check("the next transaction, from zero", producer.write(topic, 0))
    last = 2 if protocol == 1 else 0
    successor = ended(s, producer, ABORT, protocol)
    s.check("a late retry", producer.write(topic, last))
    s.check("a late write", producer.write(topic, last + 1))
    check_ends(s, "after the late write", topic)
    replaced(s, enrol(s, successor, topic))
    s.check("taken over", successor.write(topic, last + 1 if protocol == 1 else 0))
    check_ends(s, "after the takeover", topic)


@scenario("Produce", since=11)
def first_writes(s: Session) -> None:
    topic, producer = create_topic(s, "t"), new_transactor(s)
    append(s, topic, batch())
    enrol(s, producer, topic)
    s.check("not from zero", producer.write(topic, 5))
    s.check("another id's producer", new_transactor(s, "y").but(name=producer.name).write(topic))
    hasty = enrol(s, new_transactor(s, "hasty", timeout_ms=1), topic)
    await_state(s, hasty, "CompleteAbort")
    s.check("timed out", hasty.write(topic))


def interleaved(s: Session, topic: Topic, protocol: int) -> Transactor:
    """Returns the producer whose transaction is open from offset 9.

    Offset    0  1  2  3  4  5  6  7  8  9  10 11 12
    Producer  -  a  b  a  a  a  b  a  -  b  a  a  -
    Marker                A     C  A           A
    """
    a, b = new_transactor(s, "a"), new_transactor(s, "b")
    counts_on = protocol == 1
    append(s, topic, batch())
    write(s, a, topic, 0, protocol)
    write(s, b, topic, 0, protocol)
    write(s, a, topic, 1, protocol)
    a = write(s, ended(s, a, ABORT, protocol), topic, 2 * counts_on, protocol)
    b = ended(s, b, COMMIT, protocol)
    a = ended(s, a, ABORT, protocol)
    append(s, topic, batch())
    write(s, b, topic, 1 * counts_on, protocol)
    ended(s, write(s, a, topic, 3 * counts_on, protocol), ABORT, protocol)
    append(s, topic, batch())
    return b


@scenario("Fetch")
def reads(s: Session) -> None:
    def read(offset: int, **fields: int) -> Request:
        return fetch(topic, position(offset, **fields)).but(**READ_COMMITTED)

    topic, protocol = create_topic(s, "t"), 1 + s.version % 2
    producer = interleaved(s, topic, protocol)
    s.check("uncommitted", fetch(topic))
    for offset in (0, 3, 4, 5, 7, 8, 9, 10, 13, 14):
        s.check(f"from {offset}", read(offset))
    for offset in (0, 1, 2):
        s.check(f"one batch from {offset}", read(offset, PartitionMaxBytes=1))
    parked = s.start(read(9).but(**LONG_POLL))
    append(s, topic, batch())
    s.check_parked("a write behind the open transaction", parked)
    ended(s, producer, ABORT, protocol)
    s.finish("its end", parked)
    s.send(delete_records(topic, 3))
    s.check("the log starts inside an aborted transaction", read(3))


@scenario("ListOffsets", since=2)
def offsets(s: Session) -> None:
    topic = create_topic(s, "t")
    producer = write(s, new_transactor(s), topic)
    append(s, topic, batch(BaseTimestamp=BASE_TIME_MS + 50))
    wanted = {"latest": LATEST, "earliest": EARLIEST, "by time": BASE_TIME_MS + 50}
    if s.version >= 7:
        wanted["newest"] = MAX_TIMESTAMP
    for case, timestamp in wanted.items():
        s.check(f"{case}, uncommitted", list_offsets(topic, timestamp))
        s.check(f"{case}, while open", list_offsets(topic, timestamp).but(**READ_COMMITTED))
    s.send(delete_records(topic, 1))
    check_ends(s, "the log starts inside the transaction", topic)
    ended(s, producer, ABORT)
    for case, timestamp in wanted.items():
        s.check(f"{case}, once ended", list_offsets(topic, timestamp).but(**READ_COMMITTED))


@scenario("DescribeProducers")
def producers(s: Session) -> None:
    for protocol in (1, 2):
        topic = create_topic(s, f"t{protocol}")
        producer = write(s, new_transactor(s, f"x{protocol}"), topic, 0, protocol)
        s.check(f"open under {protocol}", describe_producers(topic, 0))
        producer = ended(s, producer, COMMIT, protocol)
        s.check(f"committed under {protocol}", describe_producers(topic, 0))
        write(s, producer, topic, 1 if protocol == 1 else 0, protocol)
        s.check(f"open again under {protocol}", describe_producers(topic, 0))
        replaced(s, producer)
        s.check(f"taken over under {protocol}", describe_producers(topic, 0))
    topic = create_topic(s, "unwritten")
    ended(s, enrol(s, new_transactor(s), topic), ABORT)
    s.check("only a marker", describe_producers(topic, 0))


def marker(producer: Transactor, topic: Topic, *partitions: int, **fields: int) -> Request:
    entry = {
        "ProducerId": producer.id,
        "ProducerEpoch": producer.epoch,
        "Topics": [{"Name": topic.name, "PartitionIndexes": partitions or [0]}],
    }
    return request("WriteTxnMarkers", Markers=[entry | fields])


@scenario("WriteTxnMarkers")
def by_an_operator(s: Session) -> None:
    topic, fenced = create_topic(s, "t", 2), new_transactor(s)
    producer = write(s, replaced(s, fenced), topic, protocol=1)
    s.check("an old epoch", marker(fenced, topic))
    s.check("missing topic", marker(producer, missing_topic(s)))
    check_ends(s, "still open", topic)
    s.check("abort, and a missing partition", marker(producer, topic, 0, 2, CoordinatorEpoch=5))
    s.check("again", marker(producer, topic, CoordinatorEpoch=5))
    s.check("an old coordinator", marker(producer, topic, CoordinatorEpoch=4))
    s.check("no coordinator", marker(producer, topic, CoordinatorEpoch=-1))
    other = write(s, new_transactor(s, "y"), topic, protocol=1)
    s.check("commit in a new epoch", marker(other.but(epoch=3), topic, TransactionResult=COMMIT))
    s.check("the log", fetch(topic).but(**READ_COMMITTED))
    s.check("the producers", describe_producers(topic, 0))
    s.check("an unknown producer", marker(other.but(id=UNISSUED_ID), topic, 1))
    s.check("no producer", marker(Transactor(""), topic, 1))
    s.check("no markers", request("WriteTxnMarkers"))
    two = [marker(each, topic, 1).fields["Markers"][0] for each in (producer, other)]
    s.check("two markers", request("WriteTxnMarkers", Markers=two))


@scenario("WriteTxnMarkers", since=2)
def under_protocol_2(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    producer = write(s, new_transactor(s), topic)
    s.check("the transaction's own epoch", marker(producer, topic, 0, 1, TransactionVersion=2))
    check_ends(s, "after its own epoch", topic)
    raised = marker(producer.but(epoch=producer.epoch + 1), topic, TransactionVersion=2)
    s.check("the next epoch", raised)
    s.check("again", raised)
    s.check("the stable end", fetch(topic).but(**READ_COMMITTED))
