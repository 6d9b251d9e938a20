"""Who may join, see and delete groups, and commit their offsets."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct
from scenarios.common import GROUP_KEY, TRANSACTION_KEY, Topic, missing_topic, settle
from scenarios.consumers import Consumer, describe_consumers, settled
from scenarios.members import Member, describe_groups

from .cast import USERS, check_all, check_as, hidden, log_in, two_topics


def with_offsets(s: Session, topics: list[Topic], *groups: str) -> None:
    for group in groups:
        for topic in topics:
            s.send(Member(group).commit(topic))


def two_groups(s: Session) -> list[str]:
    groups = [s.name("g"), hidden(s, "g")]
    with_offsets(s, two_topics(s)[:1], *groups)
    return groups


@scenario("FindCoordinator")
def coordinators(s: Session) -> None:
    kinds = {"group": GROUP_KEY} | ({"transaction": TRANSACTION_KEY} if s.version else {})
    keys = [s.name("g"), hidden(s, "g")]
    find = request("FindCoordinator", Key=keys[0], CoordinatorKeys=keys)
    check_as(s, USERS, {case: find.but(KeyType=kind) for case, kind in kinds.items()})


@scenario("JoinGroup")
def joining(s: Session) -> None:
    check_all(s, Member(s.name("g"), "nobody").join())


@scenario("SyncGroup")
def syncing(s: Session) -> None:
    check_all(s, Member(s.name("g"), "nobody").sync())


@scenario("Heartbeat")
def beating(s: Session) -> None:
    check_all(s, Member(s.name("g"), "nobody").heartbeat())


@scenario("LeaveGroup")
def leaving(s: Session) -> None:
    check_all(s, Member(two_groups(s)[0], "nobody").leave())


@scenario("DescribeGroups")
def described(s: Session) -> None:
    check_all(s, describe_groups(*two_groups(s)).but(IncludeAuthorizedOperations=True))


@scenario("ListGroups")
def listed(s: Session) -> None:
    two_groups(s)
    check_as(s, USERS, {"it": request("ListGroups")}, s.only_ours)


@scenario("DeleteGroups")
def deleted(s: Session) -> None:
    check_all(s, request("DeleteGroups", GroupsNames=two_groups(s)))


@scenario("OffsetCommit")
def committing(s: Session) -> None:
    topics = [*two_topics(s), missing_topic(s)]
    entries = [topic.entry(Partitions=[{"CommittedOffset": 1}]) for topic in topics]
    check_all(s, Member(s.name("g")).commit(topics[0]).but(Topics=entries))


@scenario("OffsetFetch")
def committed(s: Session) -> None:
    group, topics = s.name("g"), two_topics(s)
    with_offsets(s, topics, group)
    asked: dict[str, list[Struct] | None] = {
        "named": [topic.entry(PartitionIndexes=[0]) for topic in [*topics, missing_topic(s)]]
    }
    if s.version >= 2:
        asked["all"] = None
    cases = {
        case: request(
            "OffsetFetch",
            GroupId=group,
            Topics=entries and [{"Name": it["Name"], "PartitionIndexes": [0]} for it in entries],
            Groups=[{"GroupId": name, "Topics": entries} for name in (group, hidden(s, "g"))],
        )
        for case, entries in asked.items()
    }
    check_as(s, USERS, cases)


@scenario("OffsetDelete")
def forgetting(s: Session) -> None:
    topics = two_topics(s)
    with_offsets(s, topics, s.name("g"))
    entries = [{"Name": it.name, "Partitions": [{}]} for it in [*topics, missing_topic(s)]]
    delete = request("OffsetDelete", GroupId=s.name("g"), Topics=entries)
    check_as(s, USERS, {"it": delete, "no such group": delete.but(GroupId=s.name("missing"))})


@scenario("ConsumerGroupHeartbeat")
def subscribing(s: Session) -> None:
    topics = two_topics(s)
    settle(s)
    for user in USERS:
        cases = {
            case: Consumer(s.name(f"{case}-{user}"), "a", tuple(subscribed)).join()
            for case, subscribed in {"one": topics[:1], "both": topics}.items()
        }
        check_as(s, [user], cases)


@scenario("ConsumerGroupHeartbeat", since=1)
def by_pattern(s: Session) -> None:
    two_topics(s)
    settle(s)
    connection, member = log_in(s, "read"), Consumer(s.name("g"), "a", ())
    beat = member.join().but(SubscribedTopicRegex=f".*{s.prefix}t")
    # Kafka resolves a pattern in the background.
    for _ in range(500):
        sent = s.start(beat, on=connection)
        reply = s.receive(sent)
        member = member.after(reply)
        if member.assigned:
            s.record("assigned", sent, {"Assignment": reply["Assignment"]})
            return
        connection.is_silent_for(0.02)
        beat = member.acknowledge()


@scenario("ConsumerGroupDescribe")
def consumers(s: Session) -> None:
    topics = two_topics(s)
    settle(s)
    groups = {s.name("g"): topics[:1], s.name("wider"): topics, hidden(s, "g"): topics[:1]}
    for group, subscribed in groups.items():
        settled(s, Consumer(group, "a", tuple(subscribed)))
    check_all(s, describe_consumers(*groups).but(IncludeAuthorizedOperations=True))
