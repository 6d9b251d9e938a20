"""Transactional producers, and the steps that bring a transactional id into each of its states.

The steps take the `protocol`: under version 1 a producer enrols its partitions itself, and under
version 2 its writes do that, and each end raises its epoch.
"""

from dataclasses import dataclass, replace
from typing import Any

from harness.connection import Request, request
from harness.records import batch
from harness.session import Session
from harness.spec import Struct

from .common import Topic, produce, require_success
from .members import Member

TRANSACTIONAL = 0x10
COMMIT, ABORT = True, False
UNISSUED_ID = 123456789
FIRST_OF_PROTOCOL_2 = {"Produce": 12, "EndTxn": 5, "TxnOffsetCommit": 5}


@dataclass(frozen=True)
class Transactor:
    name: str
    id: int = -1
    epoch: int = -1
    timeout_ms: int = 600_000

    def but(self, **changes: Any) -> "Transactor":
        return replace(self, **changes)

    def after(self, reply: Struct) -> "Transactor":
        return self.but(
            id=reply.get("ProducerId", self.id), epoch=reply.get("ProducerEpoch", self.epoch)
        )

    def _identity(self) -> Struct:
        return {"TransactionalId": self.name, "ProducerId": self.id, "ProducerEpoch": self.epoch}

    def init(self) -> Request:
        return request("InitProducerId", TransactionTimeoutMs=self.timeout_ms, **self._identity())

    def add(self, wanted: dict[Topic, list[int]], *, verify_only: bool = False) -> Request:
        topics = [{"Name": topic.name, "Partitions": indexes} for topic, indexes in wanted.items()]
        fields = self._identity() | {"Topics": topics}
        return request(
            "AddPartitionsToTxn",
            Transactions=[fields | {"VerifyOnly": verify_only}],
            **{f"V3AndBelow{name}": value for name, value in fields.items()},
        )

    def add_offsets(self, group: str) -> Request:
        return request("AddOffsetsToTxn", GroupId=group, **self._identity())

    def write(self, topic: Topic, sequence: int = 0, partition: int = 0) -> Request:
        records = batch(
            Attributes=TRANSACTIONAL,
            ProducerId=self.id,
            ProducerEpoch=self.epoch,
            BaseSequence=sequence,
        )
        return produce(topic, records, partition).but(TransactionalId=self.name)

    def commit_offset(self, by: Member, topic: Topic, offset: int = 1, **fields: Any) -> Request:
        plain = by.commit(topic, offset, **fields)
        return request("TxnOffsetCommit", **plain.fields, **self._identity())

    def end(self, committed: bool) -> Request:
        return request("EndTxn", Committed=committed, **self._identity())


def protocol_of(s: Session) -> int:
    """The protocol that the version under test belongs to."""
    return 2 if s.version >= FIRST_OF_PROTOCOL_2[s.api] else 1


def send_under(s: Session, protocol: int, message: Request) -> Struct:
    """Set-up, in the newest version that belongs to the protocol."""
    version = FIRST_OF_PROTOCOL_2[message.api] - 1 if protocol == 1 else s.served[message.api][-1]
    return s.receive(s.start(message, version, s.connection()))


def describe_transactions(*names: str) -> Request:
    return request("DescribeTransactions", TransactionalIds=names)


def await_state(s: Session, producer: Transactor, *states: str) -> Transactor:
    """Returns the producer as the coordinator has it by then."""
    reply = s.until(
        f"{producer.name} is {' or '.join(states)}",
        describe_transactions(producer.name),
        lambda reply: reply["TransactionStates"][0]["TransactionState"] in states,
    )
    return producer.after(reply["TransactionStates"][0])


def await_markers(s: Session, producer: Transactor) -> Transactor:
    return await_state(s, producer, "Empty", "Ongoing", "CompleteCommit", "CompleteAbort")


def check_state(s: Session, case: str, producer: Transactor) -> None:
    await_markers(s, producer)
    s.check(case, describe_transactions(producer.name))


def initialised(s: Session, producer: Transactor) -> Transactor:
    reply = s.until(
        f"{producer.name} has an epoch", producer.init(), lambda reply: not reply["ErrorCode"]
    )
    return producer.after(reply)


def new_transactor(s: Session, short: str = "x", **fields: Any) -> Transactor:
    return initialised(s, Transactor(s.name(short), **fields))


def replaced(s: Session, producer: Transactor) -> Transactor:
    """A newcomer takes over the transactional id."""
    return initialised(s, Transactor(producer.name))


def enrol(s: Session, producer: Transactor, topic: Topic) -> Transactor:
    reply = s.send(producer.add({topic: [0]}))
    for result in reply["ResultsByTransaction"][0]["TopicResults"][0]["ResultsByPartition"]:
        require_success("enrolling", {"ErrorCode": result["PartitionErrorCode"]})
    return producer


def write(
    s: Session, producer: Transactor, topic: Topic, sequence: int = 0, protocol: int = 2
) -> Transactor:
    if protocol == 1:
        enrol(s, producer, topic)
    reply = send_under(s, protocol, producer.write(topic, sequence))
    require_success("writing", reply["Responses"][0]["PartitionResponses"][0])
    return producer


def ended(s: Session, producer: Transactor, committed: bool, protocol: int = 2) -> Transactor:
    """Waits for the markers, and returns the producer of the next transaction."""
    require_success("ending", send_under(s, protocol, producer.end(committed)))
    return await_markers(s, producer)


STATES = (
    "empty",
    "ongoing",
    "committed under 1",
    "aborted under 1",
    "committed under 2",
    "aborted under 2",
    "ongoing after a commit under 2",
    "renewed",
    "timed out",
    "being taken over",
)


def in_state(s: Session, state: str, short: str, topic: Topic) -> Transactor:
    """A new id in one of `STATES`, as its coordinator has it. It has had two epochs before."""
    timeout_ms = 1 if state == "timed out" else Transactor.timeout_ms
    newcomer = Transactor(s.name(short), timeout_ms=timeout_ms)
    for _ in range(3):
        producer = initialised(s, newcomer)
    if state == "empty":
        return producer
    if state == "renewed":
        return initialised(s, producer)
    enrol(s, producer, topic)
    match state.split():
        case ["ongoing"]:
            return producer
        case ["ongoing", *_]:
            return enrol(s, ended(s, producer, COMMIT), topic)
        case [outcome, "under", protocol]:
            return ended(s, producer, outcome == "committed", int(protocol))
        case ["being", *_]:
            s.send(newcomer.init())
    return await_state(s, producer, "CompleteAbort")


def impostors(producer: Transactor) -> dict[str, Transactor]:
    """Callers whom the coordinator has never told what they claim."""
    return {
        "a later epoch": producer.but(epoch=producer.epoch + 5),
        "a negative epoch": producer.but(epoch=-1),
        "another producer id": producer.but(id=UNISSUED_ID),
        "an unknown transactional id": producer.but(name=producer.name + "-unknown"),
    }
