"""ConsumerGroupHeartbeat: joining, handing partitions over, fencing and leaving."""

from harness.codec import encode
from harness.connection import request
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct

from .common import TIMEOUT_MS, await_partitions, create_topic, delete_topic, missing_topic, settle
from .consumers import (
    AWAY,
    LEAVING,
    Consumer,
    alone_in,
    check_consumers,
    describe_consumers,
    settled,
)
from .members import Member, check_group, consumer, joined, stable
from .offsets import committed


@scenario("ConsumerGroupHeartbeat")
def refused(s: Session) -> None:
    topic = create_topic(s, "t")
    a = Consumer(s.name("g"), "a", (topic,))
    for case, fields in {
        "empty group id": {"GroupId": ""},
        "blank group id": {"GroupId": " "},
        "empty instance id": {"InstanceId": ""},
        "empty rack": {"RackId": ""},
        "no rebalance timeout": {"RebalanceTimeoutMs": -1},
        "no subscription": {"SubscribedTopicNames": None},
        "no list of partitions": {"TopicPartitions": None},
        "partitions before joining": {"TopicPartitions": [{"TopicId": topic.id, "Partitions": [0]}]},
        "unknown assignor": {"ServerAssignor": "nope"},
        "impossible epoch": {"MemberEpoch": -3},
        "away without an instance id": {"MemberEpoch": AWAY},
        "an epoch in an unknown group": {"MemberEpoch": 1},
        "leaving an unknown group": {"MemberEpoch": LEAVING},
        "an epoch without a member id": {"MemberEpoch": 1, "MemberId": ""},
    }.items():
        s.check(case, a.join().but(**fields))
    if s.version >= 1:
        s.check("bad pattern", a.join().but(SubscribedTopicRegex="("))
    check_consumers(s, "refusals create nothing", a.group)
    s.check("no member id", a.but(id="").join())


@scenario("ConsumerGroupHeartbeat")
def handing_over(s: Session) -> None:
    topic, group = create_topic(s, "t", 4), s.name("g")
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
    topic, other, later = create_topic(s, "t", 2), create_topic(s, "u"), missing_topic(s)
    a = alone_in(s, "g", topic)

    def step(case: str, **changed: object) -> None:
        nonlocal a
        a = a.after(s.check(case, a.heartbeat(**changed)))
        a = a.after(s.check(f"{case}, acknowledged", a.acknowledge()))

    step("more topics", SubscribedTopicNames=[topic.name, other.name])
    step("the same in another order", SubscribedTopicNames=[other.name, topic.name, topic.name])
    step("a missing topic", SubscribedTopicNames=[topic.name, other.name, later.name])
    create_topic(s, "missing")
    settle(s)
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
    topic, _, named = create_topic(s, "t1", 2), create_topic(s, "t1x"), create_topic(s, "u")
    settle(s)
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
    topic, group = create_topic(s, "t", 2), s.name("g")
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
    s.check("gone for good", heir.leave())
    s.check("the other gets all", b.heartbeat())


@scenario("ConsumerGroupHeartbeat", once=True)
def too_slow(s: Session) -> None:
    topic = create_topic(s, "t", 2)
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
def in_place_of_classic(s: Session) -> None:
    topic = create_topic(s, "t")
    standalone = Member(s.name("standalone"))
    s.send(standalone.commit(topic, 5))
    s.check("a group that only has offsets", Consumer(standalone.group, "a", (topic,)).join())
    s.check("keeps them", committed(standalone.group, None))
    workers = stable(s, Member(s.name("workers")))
    s.check("a group of others than consumers", Consumer(workers.group, "a", (topic,)).join())
    s.check("an epoch in a classic group", Consumer(workers.group, "a", (topic,), 1).heartbeat())
    a = alone_in(s, "g", topic)
    s.check("others than consumers join", Member(a.group, instance="one").join())
    s.send(a.as_committer().commit(topic, 6))
    s.send(a.leave())
    s.check("a classic member joins it once empty", Member(a.group, instance="one").join())
    check_group(s, "it is classic", a.group)
    s.check("with its offsets", committed(a.group, None))


@scenario("ConsumerGroupHeartbeat", once=True)
def migrating(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    old = joined(s, consumer(s, s.name("g"), topic).but(instance="one"))
    layout = s.spec.messages["ConsumerProtocolAssignment"]
    everything = {"AssignedPartitions": [{"Topic": topic.name, "Partitions": [0, 1]}]}
    share = {"MemberId": old.id, "Assignment": b"\0\1" + encode(layout, 1, everything)}
    s.send(old.sync().but(Assignments=[share]))
    new = Consumer(old.group, "a", (topic,), instance="two")
    new = new.after(s.check("a consumer joins a classic group", new.join()))
    check_consumers(s, "both kinds", old.group)
    s.check("the classic member is to join again", old.heartbeat())
    s.check("it commits meanwhile", old.commit(topic))
    old = old.after(s.check("it joins", old.join()))
    s.check("and syncs", old.sync())
    s.check("and is at rest", old.heartbeat())
    s.check("the consumer gets its share", new.heartbeat())
    s.check("the consumer leaves", new.leave())
    s.check_listing("classic again", request("ListGroups"))
    s.check("the classic member notices", old.heartbeat())
