"""Groups with `group.protocol=consumer`, as the APIs for offsets and for operators see them."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .consumers import AWAY, Consumer, alone_in, assignable, describe_consumers, settled
from .members import Member, describe_groups, stable
from .offsets import committed
from .transactors import new_transactor


def in_every_state(s: Session) -> list[str]:
    topic = assignable(s, "t", 2)
    first = Consumer(s.name("stable"), "a", (topic,), instance="one")
    settled(s, first, first.but(id="b", instance="two"))
    s.send(alone_in(s, "reconciling", topic).but(id="b").join())
    first = first.but(group=s.name("assigning"))
    s.send(settled(s, first, first.but(id="b", instance="two"))[0].leave())
    s.send(alone_in(s, "empty", topic).leave())
    stable(s, Member(s.name("classic")))
    return ["stable", "reconciling", "assigning", "empty", "classic"]


@scenario("ConsumerGroupDescribe")
def described(s: Session) -> None:
    for state in in_every_state(s):
        s.check(state, describe_consumers(s.name(state)))
    s.check("unknown group", describe_consumers(s.name("missing")))
    s.check("empty group id", describe_consumers(""))
    s.check("one group twice", describe_consumers(s.name("empty"), s.name("empty")))
    s.check("no groups", describe_consumers())
    both = describe_consumers(s.name("empty"), s.name("missing"))
    s.check("authorized operations", both.but(IncludeAuthorizedOperations=True))


@scenario("DescribeGroups", since=5)
def described_as_classic(s: Session) -> None:
    s.check("not found", describe_groups(alone_in(s, "g", assignable(s, "t")).group))


@scenario("ListGroups", since=3)
def listed(s: Session) -> None:
    in_every_state(s)
    s.check_listing("all", request("ListGroups"))
    for states in (["Stable"], ["reconciling", "ASSIGNING", "Empty"]):
        s.check_listing(f"states {states}", request("ListGroups", StatesFilter=states))
    for types in (["classic"], ["Consumer"]):
        s.check_listing(f"types {types}", request("ListGroups", TypesFilter=types))


@scenario("DeleteGroups", once=True)
def deleted(s: Session) -> None:
    for state in in_every_state(s):
        s.check(state, request("DeleteGroups", GroupsNames=[s.name(state)]))
    s.check_listing("what is left", request("ListGroups"))


@scenario("LeaveGroup", once=True)
def removed_by_an_operator(s: Session) -> None:
    group = s.name(in_every_state(s)[0])
    for case, member in {
        "unknown member": Member(group, "nobody"),
        "unknown instance": Member(group, instance="three"),
        "another's instance": Member(group, "a", instance="two"),
        "by instance id": Member(group, instance="one"),
        "by member id": Member(group, "b"),
    }.items():
        s.check(case, member.leave())
    s.check("nobody is left", describe_consumers(group))


def committing(s: Session) -> None:
    topic, producer, group = assignable(s, "t", 2), new_transactor(s), s.name("g")
    s.send(producer.add_offsets(group))

    def commit(by: Member, partition: int = 0) -> Request:
        if s.api == "OffsetCommit":
            return by.commit(topic, PartitionIndex=partition)
        return producer.commit_offset(by, topic, PartitionIndex=partition)

    first = alone_in(s, "g", topic, instance="one")
    s.check("this epoch", commit(first.as_committer()))
    s.check("a later epoch", commit(first.but(epoch=first.epoch + 1).as_committer()))
    s.check("an epoch before it joined", commit(first.but(epoch=first.epoch - 1).as_committer()))
    s.check("no epoch", commit(first.but(epoch=-1).as_committer()))
    s.check("unknown member", commit(first.but(id="nobody", instance=None).as_committer()))
    s.check("another instance id", commit(first.but(instance="nobody").as_committer()))
    s.check("from outside the group", commit(Member(group)))
    a, b = settled(s, first, Consumer(group, "b", (topic,), instance="two"))
    s.check("the last epoch, a partition kept", commit(first.as_committer(), 0))
    s.check("the last epoch, a partition given up", commit(first.as_committer(), 1))
    s.check("this epoch, another's partition", commit(a.as_committer(), 1))
    s.send(b.leave())
    [again] = settled(s, a)
    s.check("the last epoch, a partition regained", commit(a.as_committer(), 1))
    s.send(again.leave(AWAY))
    s.check("while away", commit(again.as_committer()))
    s.send(again.leave())
    s.check("a member of an empty group", commit(again.as_committer()))
    s.check("from outside an empty group", commit(Member(group)))


@scenario("OffsetCommit", since=8)
def commits(s: Session) -> None:
    committing(s)


@scenario("TxnOffsetCommit", since=2)
def commits_in_a_transaction(s: Session) -> None:
    committing(s)


@scenario("OffsetFetch", since=8)
def fetched(s: Session) -> None:
    topic = assignable(s, "t")
    a = alone_in(s, "g", topic)
    s.send(a.as_committer().commit(topic, 5))
    for case, (member, epoch) in {
        "from outside the group": (None, -1),
        "this epoch": (a.id, a.epoch),
        "an earlier epoch": (a.id, a.epoch - 1),
        "a later epoch": (a.id, a.epoch + 1),
        "no epoch": (a.id, -1),
        "unknown member": ("nobody", a.epoch),
        "an empty member id": ("", -1),
    }.items():
        s.check(case, committed(a.group, {topic: [0]}, MemberId=member, MemberEpoch=epoch))


@scenario("OffsetDelete")
def offsets_deleted(s: Session) -> None:
    topic, other = assignable(s, "t"), assignable(s, "u")
    a = alone_in(s, "g", topic)
    for each in (topic, other):
        s.send(a.as_committer().commit(each))
    entries = [{"Name": t.name, "Partitions": [{"PartitionIndex": 0}]} for t in (topic, other)]
    s.check("subscribed and not", request("OffsetDelete", GroupId=a.group, Topics=entries))
    s.check("what is left", committed(a.group, None))
