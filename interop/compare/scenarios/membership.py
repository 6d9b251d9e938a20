"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup."""

from collections.abc import Callable

from harness.connection import Request
from harness.runner import scenario
from harness.session import Session

from .common import require_success
from .members import (
    Member,
    await_group,
    check_group,
    completing_pair,
    joined,
    preparing,
    stable,
    stable_pair,
    start_join,
)


@scenario("JoinGroup")
def first_join(s: Session) -> None:
    member = Member(s.name("g"))
    member = member.after(s.check("without an id", member.join()))
    check_group(s, "the group after it", member.group)
    s.check("with the id", member.join().but(Reason="starting"))
    s.check("unchanged while completing", member.join())
    s.check("changed while completing", member.but(metadata=b"changed").join())


@scenario("JoinGroup")
def join_refused(s: Session) -> None:
    fresh = Member(s.name("fresh"))
    s.check("empty group id", Member("").join())
    s.check("session too short", fresh.join().but(SessionTimeoutMs=5999))
    s.check("session too long", fresh.join().but(SessionTimeoutMs=1_800_001))
    s.check("unknown member of an unknown group", fresh.but(id="nobody").join())
    s.check("no protocols", fresh.but(protocols=()).join())
    s.check("no protocol type", fresh.but(protocol_type="").join())
    check_group(s, "the group after refusals", fresh.group)
    newcomer = Member(s.name("g"))
    member = stable(s, newcomer)
    s.check("unknown member", member.but(id="nobody").join())
    s.check("another protocol type", newcomer.but(protocol_type="other").join())
    s.check("no common protocol", newcomer.but(protocols=("other",)).join())
    s.check("a member changes its protocol type", member.but(protocol_type="other").join())
    s.check("the group is undisturbed", member.heartbeat())


@scenario("JoinGroup")
def rebalances(s: Session) -> None:
    group = s.name("g")
    first = stable(s, Member(group, protocols=("only", "range", "sticky")))
    second = Member(group, protocols=("sticky", "range"), metadata=b"second")
    third = Member(group, protocols=("other", "sticky", "range"), metadata=b"third")
    second_join, third_join = preparing(s, second), preparing(s, third, 3)
    s.check_parked("newcomers wait", second_join)
    first = first.after(s.check("the leader is outvoted", first.join()))
    second = second.after(s.finish("a follower", second_join))
    third = third.after(s.finish("another follower", third_join))
    require_success("syncing", s.send(first.sync(first, second, third).but(ProtocolName="sticky")))
    s.check("unchanged follower", second.join())
    s.check("causes no rebalance", first.heartbeat())
    changed = preparing(s, second.but(metadata=b"changed"), 3)
    s.send(first.leave())
    s.send(third.leave())
    s.finish("a follower takes the lead", changed)


@scenario("JoinGroup")
def leader_rejoins(s: Session) -> None:
    leader, follower = stable_pair(s, Member(s.name("g")), Member(s.name("g")))
    parked = preparing(s, leader)
    s.check("the follower is told", follower.heartbeat())
    s.check("the follower rejoins", follower.join())
    s.finish("the leader", parked)


@scenario("JoinGroup", since=1)
def rebalance_timeout(s: Session) -> None:
    """A member that has not synced when its rebalance timeout ends is evicted."""
    absentee = stable(s, Member(s.name("g")))
    s.check("shortening the timeout", absentee.join().but(RebalanceTimeoutMs=1))
    await_group(s, absentee.group, "Empty", 0)
    s.check("the member that never synced is gone", absentee.heartbeat())


@scenario("JoinGroup", since=5)
def static_members(s: Session) -> None:
    one, two = Member(s.name("g"), instance="one"), Member(s.name("g"), instance="two")
    leader, follower = stable_pair(s, one, two)
    restarted = two.after(s.check("a follower restarts", two.join()))
    s.check("without a rebalance", leader.heartbeat())
    s.check("it keeps its assignment", restarted.sync())
    s.check("its old id is fenced", follower.join())
    s.check("an id under another instance", leader.but(instance="two").join())
    s.check("an id under an unknown instance", leader.but(instance="three").join())
    leader = one.after(s.check("the leader restarts", one.join()))
    s.check("the leader keeps its assignment", leader.sync())
    check_group(s, "the group", one.group)


@scenario("JoinGroup", since=5)
def static_restarts_in_a_rebalance(s: Session) -> None:
    one, two = Member(s.name("g"), instance="one"), Member(s.name("g"), instance="two")
    leader, _ = completing_pair(s, one, two)
    replaced = preparing(s, two)
    s.check("a restart while completing rebalances", leader.heartbeat())
    replacement = start_join(s, two)
    s.finish("the parked join is fenced", replaced)
    s.check("the leader", leader.join())
    s.finish("the replacement", replacement)


def strangers(s: Session, member: Member, ask: Callable[[Member], Request]) -> None:
    """The ways in which a request can fail to come from the static, current `member`."""
    s.check("empty group id", ask(member.but(group="")))
    s.check("unknown group", ask(member.but(group=s.name("missing"))))
    s.check("unknown member", ask(member.but(id="nobody", instance=None)))
    s.check("empty member id", ask(member.but(id="", instance=None)))
    s.check("fenced instance", ask(member.but(id="nobody")))
    s.check("unknown instance", ask(member.but(instance="nobody")))
    s.check("older generation", ask(member.but(generation=member.generation - 1)))
    s.check("newer generation", ask(member.but(generation=member.generation + 1)))


@scenario("SyncGroup")
def syncing(s: Session) -> None:
    group = s.name("g")
    leader, follower = completing_pair(s, Member(group, instance="one"), Member(group))
    if s.version >= 5:
        s.check("wrong protocol type", leader.sync().but(ProtocolType="other"))
        s.check("wrong protocol name", leader.sync().but(ProtocolName="other"))
    parked = s.start(follower.sync())
    s.check_parked("a follower waits", parked)
    s.check("the leader", leader.sync(leader, follower.but(id="nobody")))
    s.finish("a follower that was left out", parked)
    s.check("again when stable", leader.sync(follower, leader))
    if s.version >= 5:
        s.check("protocol not named", leader.sync().but(ProtocolType=None, ProtocolName=None))
    strangers(s, leader, Member.sync)
    preparing(s, Member(group), 3)
    s.check("while preparing", leader.sync())


@scenario("SyncGroup")
def sync_interrupted(s: Session) -> None:
    leader, follower = completing_pair(s, Member(s.name("g")), Member(s.name("g")))
    parked = s.start(follower.sync())
    s.check_parked("a follower waits", parked)
    s.send(leader.leave())
    s.finish("the leader leaves", parked)


@scenario("Heartbeat")
def heartbeats(s: Session) -> None:
    member = joined(s, Member(s.name("g"), instance="one"))
    s.check("while completing", member.heartbeat())
    s.send(member.sync(member))
    s.check("when stable", member.heartbeat())
    strangers(s, member, Member.heartbeat)
    preparing(s, Member(member.group))
    s.check("while preparing", member.heartbeat())
    gone = stable(s, Member(s.name("empty")))
    s.send(gone.leave())
    s.check("when empty", gone.heartbeat())


@scenario("LeaveGroup")
def leaving(s: Session) -> None:
    group = s.name("g")
    leader, follower = stable_pair(s, Member(group), Member(group))
    s.check("empty group id", leader.but(group="").leave())
    s.check("unknown group", leader.but(group=s.name("missing")).leave())
    s.check("unknown member", leader.but(id="nobody").leave())
    s.check("a follower", follower.leave())
    s.check("again", follower.leave())
    s.check("the leader is told", leader.heartbeat())
    s.check("the last member", leader.leave())
    check_group(s, "the group", group)
    s.check(
        "a member that only has an id", Member(group).after(s.send(Member(group).join())).leave()
    )
    s.finish("the next generation", start_join(s, Member(group)))


@scenario("LeaveGroup", since=3)
def leaving_together(s: Session) -> None:
    group = s.name("g")
    one, two = stable_pair(s, Member(group, instance="one"), Member(group, instance="two"))
    s.check("nobody", one.leave().but(Members=[]))
    s.check("fenced instance", one.but(id="nobody").leave())
    s.check("unknown instance", one.but(id="", instance="three").leave())
    s.check("neither id nor instance", Member(group).leave())
    s.check("by instance, by both, and unknown", one.but(id="").leave(two, Member(group, "nobody")))
    check_group(s, "the group", group)
