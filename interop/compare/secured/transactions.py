"""Who may be an idempotent or transactional producer, and see or abort transactions."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session
from scenarios.common import missing_topic, offsets_topic
from scenarios.members import Member
from scenarios.transactors import (
    ABORT,
    Transactor,
    describe_transactions,
    initialised,
    send_under,
)

from .cast import USERS, check_all, check_as, errors_only, hidden, two_topics


def producer(s: Session) -> Transactor:
    return initialised(s, Transactor(s.name("x")))


@scenario("InitProducerId")
def starting(s: Session) -> None:
    init = producer(s).but(id=-1, epoch=-1).init()
    check_as(s, USERS, {"idempotent": init.but(TransactionalId=None), "transactional": init})


@scenario("Produce", since=12)
def writing(s: Session) -> None:
    check_as(s, USERS, {"it": producer(s).write(two_topics(s)[0])}, errors_only)


@scenario("AddPartitionsToTxn")
def enrolling(s: Session) -> None:
    (topic, other), by = two_topics(s), producer(s)
    cases = {
        "one": by.add({topic: [0]}),
        "several": by.add({topic: [0], other: [0], missing_topic(s): [0]}),
        "internal": by.add({offsets_topic(s): [0]}),
    }
    check_as(s, USERS, cases)


@scenario("AddOffsetsToTxn")
def enrolling_a_group(s: Session) -> None:
    check_all(s, producer(s).add_offsets(s.name("g")))


@scenario("TxnOffsetCommit")
def committing(s: Session) -> None:
    topics, by, group = [*two_topics(s), missing_topic(s)], producer(s), s.name("g")
    s.send(by.add_offsets(group))
    entries = [topic.entry(Partitions=[{"CommittedOffset": 1}]) for topic in topics]
    check_all(s, by.commit_offset(Member(group), topics[0]).but(Topics=entries))


@scenario("EndTxn")
def ending(s: Session) -> None:
    check_all(s, producer(s).but(id=123456789).end(ABORT))


@scenario("WriteTxnMarkers")
def aborting(s: Session) -> None:
    topics = [{"Name": topic.name, "PartitionIndexes": [0]} for topic in two_topics(s)]
    marker = {"ProducerId": producer(s).id, "Topics": topics}
    check_all(s, request("WriteTxnMarkers", Markers=[marker]))


@scenario("DescribeTransactions")
def described(s: Session) -> None:
    by = producer(s)
    for topic in two_topics(s):
        send_under(s, 2, by.write(topic))
    check_all(s, describe_transactions(by.name, hidden(s, "x"), s.name("missing")))


@scenario("ListTransactions")
def listed(s: Session) -> None:
    producer(s)
    initialised(s, Transactor(hidden(s, "x")))
    check_as(s, USERS, {"it": request("ListTransactions")}, s.only_ours)
