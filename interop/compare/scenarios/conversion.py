"""Groups that change protocol, and those that have members of both."""

from harness.codec import encode
from harness.connection import request
from harness.runner import scenario
from harness.session import Session

from .common import Topic
from .consumers import AWAY, Consumer, alone_in, assignable, check_consumers, settled
from .members import Member, check_group, consumer, joined, preparing, stable
from .offsets import committed


def owning(s: Session, member: Member, topic: Topic, *partitions: int) -> Member:
    owned = [{"Topic": topic.name, "Partitions": partitions}]
    layout = s.spec.messages["ConsumerProtocolSubscription"]
    subscription = {"Topics": [topic.name], "OwnedPartitions": owned}
    return member.but(metadata=b"\0\1" + encode(layout, 1, subscription))


def classic_owner(s: Session, short: str, topic: Topic, user_data: bytes | None = None) -> Member:
    """The one member of a stable classic group. It has partitions 0 and 1."""
    member = joined(s, consumer(s, s.name(short), topic).but(instance="one"))
    both = [{"Topic": topic.name, "Partitions": [0, 1]}]
    layout = s.spec.messages["ConsumerProtocolAssignment"]
    share = b"\0\1" + encode(layout, 1, {"AssignedPartitions": both, "UserData": user_data})
    s.send(member.sync().but(Assignments=[{"MemberId": member.id, "Assignment": share}]))
    return member


@scenario("ConsumerGroupHeartbeat", once=True)
def in_place_of_classic(s: Session) -> None:
    topic = assignable(s, "t")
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
def there_and_back(s: Session) -> None:
    topic = assignable(s, "t", 2)
    old = classic_owner(s, "g", topic)
    new = Consumer(old.group, "a", (topic,), instance="two")
    new = new.after(s.check("a consumer joins a classic group", new.join()))
    check_consumers(s, "both kinds", old.group)
    s.check("the classic member is to join again", old.heartbeat())
    s.check("it commits meanwhile", old.commit(topic))
    old = old.after(s.check("it joins with all it has", owning(s, old, topic, 0, 1).join()))
    s.check("is told what to keep", old.sync())
    s.check("and to join once more", old.heartbeat())
    s.check("the consumer waits", new.heartbeat())
    old = old.after(s.check("it joins with half", owning(s, old, topic, 0).join()))
    s.check("and syncs", old.sync())
    s.check("and is at rest", old.heartbeat())
    s.check("the consumer gets its share", new.heartbeat())
    s.check("the consumer leaves", new.leave())
    s.check_listing("classic again", request("ListGroups"))
    s.check("the classic member notices", old.heartbeat())
    s.check("and leads the next generation", old.join())


@scenario("ConsumerGroupHeartbeat", once=True)
def at_a_bad_time(s: Session) -> None:
    topic = assignable(s, "t", 2)
    custom = classic_owner(s, "custom", topic, user_data=b"state")
    s.check("an assignor with data of its own", Consumer(custom.group, "a", (topic,)).join())
    s.check("its group goes on", custom.heartbeat())
    old = classic_owner(s, "g", topic)
    parked = preparing(s, consumer(s, old.group, topic).but(instance="two"))
    s.check("during a rebalance", Consumer(old.group, "a", (topic,), instance="zero").join())
    s.finish("the join that was waiting", parked)
    s.check("the old member", old.heartbeat())


@scenario("ConsumerGroupHeartbeat", once=True)
def by_restarting_a_static_member(s: Session) -> None:
    topic = assignable(s, "t", 2)
    old = classic_owner(s, "g", topic)
    new = Consumer(old.group, "a", (topic,), instance=old.instance)
    new = new.after(s.check("back with the new protocol", new.join()))
    s.check("its old self", old.heartbeat())
    check_consumers(s, "converted", old.group)
    s.send(new.leave(AWAY))
    old = old.after(s.check("back with the classic protocol", old.but(id="").join()))
    s.check_listing("the group", request("ListGroups"))
    s.check("its heartbeat", old.heartbeat())


@scenario("JoinGroup", since=3)
def classic_newcomers(s: Session) -> None:
    topic = assignable(s, "t", 2)
    a = alone_in(s, "g", topic, instance="one")
    guest = consumer(s, a.group, topic)
    s.check("no protocols", guest.but(protocols=()).join())
    s.check("too short a session", guest.join().but(SessionTimeoutMs=1))
    guest = guest.after(s.check("without an id", guest.join()))
    guest = guest.after(s.check("with its id", guest.join()))
    s.check("no protocol in common", guest.but(id="", protocols=("other",)).join())
    if s.version >= 5:
        s.check("a consumer's instance id", guest.but(instance="one").join())
        s.check("an unknown instance id", guest.but(instance="three").join())


@scenario("SyncGroup", since=4)
def classic_members(s: Session) -> None:
    topic = assignable(s, "t", 2)
    a = alone_in(s, "g", topic, instance="one")
    guest = joined(s, consumer(s, a.group, topic).but(instance="two"))
    s.check("nothing is free yet", guest.sync())
    s.check("so it rests", guest.heartbeat())
    settled(s, a)
    s.check("its share is free", guest.heartbeat())
    guest = joined(s, guest)
    s.check("its share", guest.sync())
    s.check("another protocol", guest.but(protocols=("other",)).sync())
    for case, stranger in {
        "an old generation": guest.but(generation=guest.generation - 1),
        "unknown member": guest.but(id="nobody", instance=None),
        "another's instance id": guest.but(instance="one"),
        "a consumer": a.as_committer(),
    }.items():
        s.check(f"{case} syncs", stranger.sync())
        s.check(f"{case} beats", stranger.heartbeat())
        s.check(f"{case} commits", stranger.commit(topic, PartitionIndex=1))
    heir = guest.after(s.check("restarted", guest.but(id="").join()))
    s.check("with the same share", heir.sync())
    s.check("it leaves", heir.leave())
    check_consumers(s, "in the end", a.group)
