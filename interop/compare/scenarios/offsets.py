"""OffsetCommit, OffsetFetch and OffsetDelete."""

from typing import Any

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .common import Topic, create_topic, delete_topic, missing_topic
from .members import Member, check_group, consumer, joined, preparing, stable
from .membership import strangers


def committed(group: str, wanted: dict[Topic, list[int]] | None, **fields: Any) -> Request:
    by_name = by_either = None
    if wanted is not None:
        by_name = [
            {"Name": topic.name, "PartitionIndexes": indexes} for topic, indexes in wanted.items()
        ]
        by_either = [topic.entry(PartitionIndexes=indexes) for topic, indexes in wanted.items()]
    batched = {"GroupId": group, "Topics": by_either} | fields
    return request("OffsetFetch", GroupId=group, Topics=by_name, Groups=[batched])


@scenario("OffsetCommit")
def standalone(s: Session) -> None:
    topic, alone = create_topic(s, "t", 5), Member(s.name("g"))
    s.check("a generation on an unknown group", alone.but(id="nobody", generation=1).commit(topic))
    s.check(
        "creates the group",
        alone.commit(topic, 5, CommittedLeaderEpoch=3, CommittedMetadata="note"),
    )
    s.check("null metadata", alone.commit(topic, PartitionIndex=1, CommittedMetadata=None))
    s.check("longest metadata", alone.commit(topic, PartitionIndex=2, CommittedMetadata="m" * 4096))
    s.check(
        "metadata too long", alone.commit(topic, 9, PartitionIndex=2, CommittedMetadata="m" * 4097)
    )
    s.check("negative offset", alone.commit(topic, -5, PartitionIndex=3))
    s.check(
        "with a retention time",
        alone.commit(topic, PartitionIndex=4).but(RetentionTimeMs=3_600_000),
    )
    s.check("missing topic", alone.commit(missing_topic(s)))
    mixed = [{"PartitionIndex": index, "CommittedOffset": 7} for index in (5, 4, -1)]
    s.check(
        "partitions fail alone", alone.commit(topic).but(Topics=[topic.entry(Partitions=mixed)])
    )
    s.check("no topics", alone.commit(topic).but(Topics=[]))
    s.check(
        "a member id without a generation",
        alone.but(id="nobody").commit(topic, 8, PartitionIndex=4),
    )
    s.check("a generation on an empty group", alone.but(id="nobody", generation=1).commit(topic))
    s.check("what was stored", committed(alone.group, None))
    check_group(s, "the group", alone.group)
    s.check("only to a missing topic", Member(s.name("h")).commit(missing_topic(s)))
    check_group(s, "creates no group", s.name("h"))


@scenario("OffsetCommit", once=True, alone=True)
def nameless_group(s: Session) -> None:
    topic = create_topic(s, "t")
    s.check("commit", Member("").commit(topic))
    s.check("fetch", committed("", {topic: [0]}))
    s.check("delete", request("DeleteGroups", GroupsNames=[""]))


@scenario("OffsetCommit")
def by_members(s: Session) -> None:
    topic, member = create_topic(s, "t"), joined(s, Member(s.name("g"), instance="one"))
    s.check("while completing", member.commit(topic, 1))
    s.send(member.sync(member))
    s.check("when stable", member.commit(topic, 2))
    s.check("from outside the group", Member(member.group).commit(topic, 3))
    s.check("no generation", member.but(generation=-1).commit(topic, 4))
    strangers(s, member, lambda stranger: stranger.commit(topic, 5))
    preparing(s, Member(member.group))
    s.check("while preparing", member.commit(topic, 6))
    s.check("what was stored", committed(member.group, None))


@scenario("OffsetFetch")
def fetched(s: Session) -> None:
    topic, other, alone = create_topic(s, "t", 2), create_topic(s, "u"), Member(s.name("g"))
    s.send(alone.commit(topic, 5, CommittedLeaderEpoch=3, CommittedMetadata="note"))
    s.send(alone.commit(other, 6))
    some = committed(alone.group, {topic: [0, 1, 2], other: [0]})
    s.check("stored, absent and missing partitions", some)
    s.check("stable ones", some.but(RequireStable=True))
    s.check("missing topic", committed(alone.group, {missing_topic(s): [0]}))
    s.check("no topics", committed(alone.group, {}))
    s.check("no partitions", committed(alone.group, {topic: []}))
    s.check("unknown group", committed(s.name("missing"), {topic: [0]}))
    if s.version >= 2:
        s.check("all", committed(alone.group, None))
        s.check("all of an unknown group", committed(s.name("missing"), None))
    if s.version >= 8:
        groups = [{"GroupId": group, "Topics": None} for group in (alone.group, s.name("missing"))]
        s.check("several groups", request("OffsetFetch", Groups=groups))
    if s.version >= 9:
        s.check(
            "a member is not checked",
            committed(alone.group, None, MemberId="nobody", MemberEpoch=4),
        )
    delete_topic(s, other)
    other = create_topic(s, "u")
    s.check("a deleted topic's namesake", committed(alone.group, {other: [0]}))


@scenario("OffsetDelete")
def deleted(s: Session) -> None:
    def delete(group: str, *topics: Topic, partition: int = 0) -> Request:
        entries = [
            {"Name": topic.name, "Partitions": [{"PartitionIndex": partition}]} for topic in topics
        ]
        return request("OffsetDelete", GroupId=group, Topics=entries)

    topic, other = create_topic(s, "t"), create_topic(s, "u")
    member = stable(s, consumer(s, s.name("g"), topic))
    s.send(member.commit(topic))
    s.send(member.commit(other))
    s.check("subscribed and not", delete(member.group, topic, other))
    s.check("what is left", committed(member.group, None))
    s.check("nothing stored", delete(member.group, other))
    s.check("missing partition", delete(member.group, other, partition=1))
    s.check("missing topic", delete(member.group, missing_topic(s)))
    s.check("no topics", delete(member.group))
    s.send(member.leave())
    s.check("once empty", delete(member.group, topic))
    s.check("nothing is left", committed(member.group, None))
    s.check("unknown group", delete(s.name("missing"), topic))
    s.check("empty group id", delete("", topic))
    s.check("not a consumer group", delete(stable(s, Member(s.name("workers"))).group, topic))
    garbled = stable(s, Member(s.name("garbled"), protocol_type="consumer", metadata=b"\0"))
    s.check("unreadable subscription", delete(garbled.group, topic))
