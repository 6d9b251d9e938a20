"""Offsets in a transaction: AddOffsetsToTxn, TxnOffsetCommit, and OffsetFetch of stable offsets."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session

from .common import Topic, create_topic, missing_topic, require_success
from .members import Member, check_group, joined, preparing
from .membership import strangers
from .offsets import committed
from .transactors import (
    ABORT,
    COMMIT,
    Transactor,
    check_state,
    ended,
    impostors,
    new_transactor,
    protocol_of,
    replaced,
)


def pending(s: Session, producer: Transactor, by: Member, topic: Topic, offset: int) -> Transactor:
    reply = s.send(producer.commit_offset(by, topic, offset))
    require_success("committing in a transaction", reply["Topics"][0]["Partitions"][0])
    return producer


@scenario("AddOffsetsToTxn")
def enrolling(s: Session) -> None:
    group, fenced = s.name("g"), new_transactor(s)
    producer = replaced(s, fenced)
    s.check("fenced", fenced.add_offsets(group))
    for case, impostor in impostors(producer).items():
        s.check(case, impostor.add_offsets(group))
    check_state(s, "refusals begin nothing", producer)
    s.check("first", producer.add_offsets(group))
    s.check("again", producer.add_offsets(group))
    s.check("empty group id", producer.add_offsets(""))
    check_state(s, "the transaction", producer)
    check_group(s, "creates no group", group)
    s.send(producer.end(ABORT))


@scenario("TxnOffsetCommit", alone=True)
def standalone(s: Session) -> None:
    """Alone, for the same reason as `isolation.writes`."""
    topic, alone, protocol = create_topic(s, "t", 4), Member(s.name("g")), protocol_of(s)
    fenced = new_transactor(s)
    producer = replaced(s, fenced)
    s.check("not enrolled", producer.commit_offset(alone, topic, 3, PartitionIndex=3))
    s.send(producer.add_offsets(alone.group))
    s.check("fenced", fenced.commit_offset(alone, topic))
    for case, impostor in impostors(producer).items():
        s.check(case, impostor.commit_offset(alone, topic))
    first = producer.commit_offset(
        alone, topic, 5, CommittedLeaderEpoch=3, CommittedMetadata="note"
    )
    s.check("first", first)
    s.check("fenced, known to the group", fenced.commit_offset(alone, topic))
    s.check(
        "null metadata",
        producer.commit_offset(alone, topic, PartitionIndex=1, CommittedMetadata=None),
    )
    s.check("metadata too long", producer.commit_offset(alone, topic, CommittedMetadata="m" * 4097))
    s.check("missing topic", producer.commit_offset(alone, missing_topic(s)))
    mixed = [{"PartitionIndex": index, "CommittedOffset": 7} for index in (4, 2, -1)]
    s.check("partitions fail alone", first.but(Topics=[topic.entry(Partitions=mixed)]))
    s.check("no topics", first.but(Topics=[]))
    s.check("nothing counts yet", committed(alone.group, None))
    check_group(s, "the group", alone.group)
    successor = ended(s, producer, COMMIT, protocol)
    s.check("a late commit", producer.commit_offset(alone, topic, 9))
    s.check("what was stored", committed(alone.group, None).but(RequireStable=True))
    s.send(successor.add_offsets(alone.group))
    s.check("the next transaction", successor.commit_offset(alone, topic, 11))
    ended(s, successor, ABORT, protocol)
    s.check("an abort changes nothing", committed(alone.group, None).but(RequireStable=True))


@scenario("TxnOffsetCommit", since=3, alone=True)
def by_members(s: Session) -> None:
    """Alone, for the same reason as `isolation.writes`."""
    topic, producer, group = create_topic(s, "t"), new_transactor(s), s.name("g")
    s.send(producer.add_offsets(group))
    unknown = Member(group, id="nobody", generation=1)
    s.check("a generation on an unknown group", producer.commit_offset(unknown, topic))
    member = joined(s, Member(group, instance="one"))
    s.check("while completing", producer.commit_offset(member, topic, 1))
    s.send(member.sync(member))
    s.check("when stable", producer.commit_offset(member, topic, 2))
    s.check("from outside the group", producer.commit_offset(Member(group), topic, 3))
    s.check("no generation", producer.commit_offset(member.but(generation=-1), topic, 4))
    s.check("only a generation", producer.commit_offset(Member(group, generation=1), topic, 4))
    strangers(s, member, lambda stranger: producer.commit_offset(stranger, topic, 5))
    preparing(s, Member(group))
    s.check("while preparing", producer.commit_offset(member, topic, 6))
    ended(s, producer, COMMIT, protocol_of(s))
    s.check("what was stored", committed(group, None))


@scenario("OffsetFetch", since=6)
def stable_ones(s: Session) -> None:
    topic, other, alone = create_topic(s, "t", 3), create_topic(s, "u"), Member(s.name("g"))

    def check(case: str) -> None:
        for which, wanted in {"some": {topic: [0, 1, 2], other: [0]}, "all": None}.items():
            s.check(f"{case}, {which}", committed(alone.group, wanted))
            s.check(
                f"{case}, {which} stable", committed(alone.group, wanted).but(RequireStable=True)
            )

    first, second = new_transactor(s), new_transactor(s, "y")
    pending(s, first, alone, other, 1)
    check("only pending")
    s.send(alone.commit(topic, 2))
    s.send(alone.commit(topic, 3, PartitionIndex=1))
    pending(s, first, alone, topic, 4)
    pending(s, second, alone, topic, 5)
    check("two transactions")
    second = ended(s, second, COMMIT)
    check("the later has committed")
    first = ended(s, first, COMMIT)
    check("both have committed")
    pending(s, first, alone, topic, 6)
    s.send(alone.commit(topic, 7))
    ended(s, first, COMMIT)
    check("a plain commit came between")
    replaced(s, pending(s, second, alone, topic, 8))
    check("taken over")


@scenario("TxnOffsetCommit", once=True)
def deleted_meanwhile(s: Session) -> None:
    topic, producer = create_topic(s, "t"), new_transactor(s)
    offsetless, groupless = Member(s.name("g")), Member(s.name("h"))
    pending(s, pending(s, producer, offsetless, topic, 1), groupless, topic, 2)
    entry = {"Name": topic.name, "Partitions": [{"PartitionIndex": 0}]}
    s.check("the offset", request("OffsetDelete", GroupId=offsetless.group, Topics=[entry]))
    s.check("the group", request("DeleteGroups", GroupsNames=[groupless.group]))
    ended(s, producer, COMMIT)
    s.check("without the offset", committed(offsetless.group, {topic: [0]}))
    s.check("without the group", committed(groupless.group, {topic: [0]}))
