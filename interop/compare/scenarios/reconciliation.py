"""ConsumerGroupHeartbeat: joining, handing partitions over, fencing and leaving."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct

from .common import (
    GROUP_RESOURCE,
    SET,
    TIMEOUT_MS,
    alter_incrementally,
    await_partitions,
    delete_topic,
    missing_topic,
    settle,
)
from .consumers import (
    AWAY,
    LEAVING,
    Consumer,
    alone_in,
    assignable,
    check_consumers,
    describe_consumers,
    settled,
)


@scenario("ConsumerGroupHeartbeat")
def refused(s: Session) -> None:
    topic = assignable(s, "t")
    a = Consumer(s.name("g"), "a", (topic,))
    faults: dict[str, Struct] = {
        "empty group id": {"GroupId": ""},
        "blank group id": {"GroupId": " "},
        "empty instance id": {"InstanceId": ""},
        "empty rack": {"RackId": ""},
        "no rebalance timeout": {"RebalanceTimeoutMs": -1},
        "no subscription": {"SubscribedTopicNames": None},
        "no list of partitions": {"TopicPartitions": None},
        "partitions before joining": {
            "TopicPartitions": [{"TopicId": topic.id, "Partitions": [0]}]
        },
        "unknown assignor": {"ServerAssignor": "nope"},
        "impossible epoch": {"MemberEpoch": -3},
        "away without an instance id": {"MemberEpoch": AWAY},
        "an epoch in an unknown group": {"MemberEpoch": 1},
        "leaving an unknown group": {"MemberEpoch": LEAVING},
        "an epoch without a member id": {"MemberEpoch": 1, "MemberId": ""},
    }
    for case, fields in faults.items():
        s.check(case, a.join().but(**fields))
    if s.version >= 1:
        s.check("bad pattern", a.join().but(SubscribedTopicRegex="("))
    check_consumers(s, "refusals create nothing", a.group)
    s.check("no member id", a.but(id="").join())


@scenario("ConsumerGroupHeartbeat")
def handing_over(s: Session) -> None:
    topic, group = assignable(s, "t", 4), s.name("g")
    a, b = Consumer(group, "a", (topic,)), Consumer(group, "b", (topic,))
    a = a.after(s.check("the first joins", a.join()))
    s.check("acknowledges", a.acknowledge())
    s.check("nothing new", a.heartbeat())
    s.check("in full", a.in_full())
    b = b.after(s.check("the second joins", b.join()))
    check_consumers(s, "a new target", group)
    owner = a
    a = a.after(s.check("the first is to give up half", a.heartbeat()))
    s.check("it says nothing of them", a.heartbeat())
    s.check("it still has them", owner.acknowledge())
    s.check("the second waits", b.acknowledge())
    check_consumers(s, "while revoking", group)
    previous = a
    a = a.after(s.check("it has given them up", a.acknowledge()))
    s.check("the reply was lost", previous.acknowledge())
    s.check("the last epoch, without partitions", previous.heartbeat())
    s.check("the last epoch, with too many", owner.acknowledge())
    s.check("a later epoch", a.but(epoch=a.epoch + 1).acknowledge())
    s.check("unknown member", a.but(id="nobody").heartbeat())
    b = b.after(s.check("the second gets them", b.heartbeat()))
    check_consumers(s, "stable", group)
    s.check("joining again", b.join())
    s.check("the second leaves", b.leave())
    s.check("and again", b.leave())
    s.check("and is unknown", b.heartbeat())
    check_consumers(s, "after it left", group)
    a = a.after(s.check("the first gets all", a.heartbeat()))
    s.check("the last leaves", a.leave())
    check_consumers(s, "empty", group)
    s.check("a new start", a.join())


@scenario("ConsumerGroupHeartbeat")
def subscribing(s: Session) -> None:
    topic, other, later = assignable(s, "t", 2), assignable(s, "u"), missing_topic(s)
    a = alone_in(s, "g", topic)

    def step(case: str, **changed: object) -> None:
        nonlocal a
        a = a.after(s.check(case, a.heartbeat(**changed)))
        a = a.after(s.check(f"{case}, acknowledged", a.acknowledge()))

    step("more topics", SubscribedTopicNames=[topic.name, other.name])
    step("the same in another order", SubscribedTopicNames=[other.name, topic.name, topic.name])
    step("a missing topic", SubscribedTopicNames=[topic.name, other.name, later.name])
    assignable(s, "missing")
    step("it is created")
    growth = {"Name": topic.name, "Count": 3, "Assignments": None}
    s.send(request("CreatePartitions", Topics=[growth], TimeoutMs=TIMEOUT_MS))
    await_partitions(s, topic.name, 3)
    settle(s)
    step("a topic grows")
    delete_topic(s, other)
    step("a topic is deleted")
    step("fewer topics", SubscribedTopicNames=[later.name])
    step("a rack", RackId="east")
    step("another assignor", ServerAssignor="uniform")
    step("another rebalance timeout", RebalanceTimeoutMs=70_000)
    step("no topics", SubscribedTopicNames=[])
    check_consumers(s, "in the end", a.group)


@scenario("ConsumerGroupHeartbeat", since=1)
def by_pattern(s: Session) -> None:
    """Kafka resolves a pattern in the background, so only where it comes to rest is compared."""
    topic, _, named = assignable(s, "t1", 2), assignable(s, "t1x"), assignable(s, "u")
    a = Consumer(s.name("g"), "a", (named,))
    a = a.after(s.send(a.join().but(SubscribedTopicRegex=topic.name[:-1] + r"\d")))

    def has_both(reply: Struct) -> bool:
        return len(a.after(reply).assigned) == 2

    a = a.after(s.until("the pattern is resolved", a.heartbeat(), has_both))
    check_consumers(s, "matches whole names", a.group)
    s.check("a bad pattern", a.heartbeat(SubscribedTopicRegex="["))
    a = a.after(s.check("no pattern", a.heartbeat(SubscribedTopicRegex="")))
    s.check("acknowledged", a.acknowledge())


@scenario("ConsumerGroupHeartbeat")
def static(s: Session) -> None:
    topic, group = assignable(s, "t", 2), s.name("g")
    a, b = settled(
        s,
        Consumer(group, "a", (topic,), instance="one"),
        Consumer(group, "b", (topic,), instance="two"),
    )
    heir = a.but(id="c")
    s.check("the instance id is in use", heir.join())
    s.check("another's instance id", b.heartbeat(InstanceId="one"))
    s.check("unknown instance id", b.heartbeat(InstanceId="three"))
    s.check("leaving for another", b.but(instance="one").leave(AWAY))
    s.check("away", a.leave(AWAY))
    check_consumers(s, "its share is kept", group)
    s.check("the other notices nothing", b.heartbeat())
    s.check("a heartbeat while away", a.heartbeat(InstanceId="one"))
    heir = heir.after(s.check("back under a new id", heir.join()))
    s.check("the old id", a.heartbeat(InstanceId="one"))
    check_consumers(s, "replaced", group)
    s.check("the same join again", heir.join())
    s.check("gone for good", heir.leave())
    s.check("the other gets all", b.heartbeat())


@scenario("ConsumerGroupHeartbeat", once=True)
def too_slow(s: Session) -> None:
    topic = assignable(s, "t", 2)
    a = alone_in(s, "g", topic)
    b = a.but(id="b")
    b = b.after(s.send(b.join()))
    s.check("told to give up half", a.heartbeat(RebalanceTimeoutMs=1))
    s.until(
        "it is removed",
        describe_consumers(a.group),
        lambda reply: len(reply["Groups"][0]["Members"]) == 1,
    )
    s.check("it is unknown", a.heartbeat())
    s.check("the other gets all", b.heartbeat())


@scenario("ConsumerGroupHeartbeat", once=True)
def restarting_while_revoking(s: Session) -> None:
    topic = assignable(s, "t", 2)
    for how in ("again", "away"):
        a = alone_in(s, how, topic, instance="one" if how == "away" else None)
        b = a.but(id="b", instance="two")
        b = b.after(s.send(b.join()))
        s.send(a.heartbeat())
        if how == "away":
            s.send(a.leave(AWAY))
            check_consumers(s, "away, the group", a.group)
        s.check(f"{how}, it joins", a.but(id="c" if how == "away" else a.id).join())
        s.check(f"{how}, the other gets its share", b.heartbeat())
        check_consumers(s, f"{how}, in the end", a.group)


@scenario("ConsumerGroupHeartbeat", once=True)
def pausing(s: Session) -> None:
    topic, other = assignable(s, "t", 2), assignable(s, "u")
    pause = ("consumer.assignment.interval.ms", SET, "15000")
    s.send(alter_incrementally(GROUP_RESOURCE, s.name("g"), pause))
    settle(s)
    a = alone_in(s, "g", topic, other)
    b = a.but(id="b")
    b = b.after(s.check("the second has to wait", b.join()))
    s.check("the first notices nothing", a.heartbeat())
    a = a.after(s.check("but can drop a topic", a.heartbeat(SubscribedTopicNames=[topic.name])))
    s.check("which it gives up", a.acknowledge())
    check_consumers(s, "the old target", a.group)
    s.send(a.leave())
    s.send(b.leave())
    s.check("an empty group does not wait", b.join())
