"""Creating, finding and deleting ACLs, and who may."""

from typing import Any

from harness.runner import scenario
from harness.session import Session
from scenarios.common import settle
from scenarios.rights import (
    ANY,
    CLUSTER,
    DENY,
    GROUP,
    LITERAL,
    MATCH,
    PREFIXED,
    TOPIC,
    Op,
    acl,
    create_acls,
    delete_acls,
    describe_acls,
)

from .cast import check_all


@scenario("CreateAcls")
def creating(s: Session) -> None:
    user, topic = s.name("u"), s.name("t")
    plain = acl(user, Op.READ, TOPIC, topic)
    check_all(s, create_acls(plain))
    s.check("twice", create_acls(plain, plain))
    s.check("none", create_acls())
    s.check("one good, one bad", create_acls(plain, plain | {"ResourceName": ""}))
    changes: dict[str, dict[str, Any]] = {
        "from an address": {"Host": "192.0.2.1"},
        "from a host name": {"Host": "example.org"},
        "from a network": {"Host": "192.0.2.0/24"},
        "another cluster": {"ResourceType": CLUSTER},
        "a principal without a type": {"Principal": user},
        "a principal of another type": {"Principal": f"Team:{user}"},
        "matching names": {"ResourcePatternType": MATCH},
    }
    for field in ("ResourceType", "ResourcePatternType", "Operation", "PermissionType"):
        changes |= {f"any {field}": {field: ANY}, f"unknown {field}": {field: 0}}
    for case, change in changes.items():
        s.check(case, create_acls(plain | change))


def filters(s: Session) -> dict[str, dict[str, Any]]:
    """Stores some ACLs for the user `u`, and returns filters for them, narrowest first."""
    user, topic = s.name("u"), s.name("topic")
    s.send(
        create_acls(
            acl(user, Op.READ, TOPIC, topic),
            acl(user, Op.WRITE, TOPIC, topic, PermissionType=DENY),
            acl(user, Op.ALL, TOPIC, s.name("top"), ResourcePatternType=PREFIXED),
            acl(user, Op.DESCRIBE, TOPIC, "*"),
            acl(user, Op.READ, GROUP, topic, Host="192.0.2.1"),
            acl(user, Op.DELETE, GROUP, s.name("g")),
        )
    )
    settle(s)
    named = {"ResourceTypeFilter": TOPIC, "ResourceNameFilter": topic}
    return {
        "another user": {"PrincipalFilter": f"User:{s.name('missing')}"},
        "an operation": {"Operation": Op.WRITE},
        "denials": {"PermissionType": DENY},
        "a host": {"HostFilter": "192.0.2.1"},
        "a prefix that is not there": named | {"PatternTypeFilter": PREFIXED},
        "a literal name": named | {"PatternTypeFilter": LITERAL},
        "all that apply": named | {"PatternTypeFilter": MATCH},
        "all": {},
    }


@scenario("DescribeAcls")
def finding(s: Session) -> None:
    for case, fields in filters(s).items():
        s.check(case, describe_acls(s.name("u"), **fields))
    check_all(s, describe_acls(s.name("u"), Operation=Op.WRITE))


@scenario("DeleteAcls")
def deleting(s: Session) -> None:
    cases = filters(s)
    check_all(s, delete_acls(s.name("u"), Operation=Op.DELETE))
    for case, fields in cases.items():
        s.check(case, delete_acls(s.name("u"), **fields))
