"""FindCoordinator, DescribeGroups, ListGroups and DeleteGroups."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .common import create_topic
from .members import (
    Member,
    completing_pair,
    describe_groups,
    joined,
    preparing,
    stable,
    stable_pair,
)
from .offsets import committed


def in_every_state(s: Session) -> list[str]:
    stable_pair(
        s, Member(s.name("stable"), instance="one"), Member(s.name("stable"), metadata=b"second")
    )
    joined(s, Member(s.name("completing")))
    stable(s, Member(s.name("preparing")))
    preparing(s, Member(s.name("preparing")))
    s.send(stable(s, Member(s.name("empty"))).leave())
    s.send(Member(s.name("standalone")).commit(create_topic(s, "t")))
    return ["stable", "completing", "preparing", "empty", "standalone"]


@scenario("FindCoordinator")
def coordinators(s: Session) -> None:
    def find(*keys: str) -> Request:
        return request("FindCoordinator", Key=keys[0], CoordinatorKeys=keys)

    s.check("a group", find(s.name("g")))
    s.check("empty key", find(""))
    if s.version >= 1:
        s.check("unknown key type", find(s.name("g")).but(KeyType=9))
        s.check("malformed share key", find(s.name("g")).but(KeyType=2))
    if s.version >= 4:
        s.check("several", find(s.name("a"), s.name("b"), s.name("a")))
        s.check("none", request("FindCoordinator"))


@scenario("DescribeGroups")
def described(s: Session) -> None:
    for state in in_every_state(s):
        s.check(state, describe_groups(s.name(state)))
    leader, _ = completing_pair(s, Member(s.name("again")), Member(s.name("again")))
    s.check("completing a second generation", describe_groups(leader.group))
    s.check("unknown group", describe_groups(s.name("missing")))
    s.check("empty group id", describe_groups(""))
    s.check("one group twice", describe_groups(s.name("empty"), s.name("empty")))
    s.check("no groups", describe_groups())
    both = describe_groups(s.name("empty"), s.name("missing"))
    s.check("authorized operations", both.but(IncludeAuthorizedOperations=True))


@scenario("ListGroups")
def listed(s: Session) -> None:
    in_every_state(s)
    s.check_listing("all", request("ListGroups"))
    if s.version >= 4:
        for states in (["Stable"], ["empty", "PREPARINGREBALANCE"], [" Stable "], ["nonsense"]):
            s.check_listing(f"states {states}", request("ListGroups", StatesFilter=states))
    if s.version >= 5:
        for types in (["classic"], ["Classic", "share"], ["consumer"], ["nonsense"]):
            s.check_listing(f"types {types}", request("ListGroups", TypesFilter=types))


@scenario("DeleteGroups")
def deleted(s: Session) -> None:
    def delete(*groups: str) -> Request:
        return request("DeleteGroups", GroupsNames=groups)

    for state in in_every_state(s):
        s.check(state, delete(s.name(state)))
    s.check("again", delete(s.name("empty")))
    s.check("unknown group twice", delete(s.name("missing"), s.name("missing")))
    s.check("empty group id", delete(""))
    s.check("no groups", delete())
    s.check_listing("what is left", request("ListGroups"))
    s.check("the offsets are gone", committed(s.name("standalone"), None))
