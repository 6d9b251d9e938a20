"""Users and quotas, and what a broker with neither SASL nor an authorizer says of logins and ACLs."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .common import settle
from .rights import (
    SHA_256,
    SHA_512,
    TOPIC,
    Op,
    acl,
    alter_quota,
    create_acls,
    credential,
    delete_acls,
    describe_acls,
    describe_quotas,
    describe_users,
    set_credentials,
)

EXACT, DEFAULT, NAMED = 0, 1, 2


@scenario("SaslHandshake")
def no_handshake(s: Session) -> None:
    s.check("on a plain listener", request("SaslHandshake", Mechanism="PLAIN"))
    s.check("the connection goes on", describe_users(s.name("u")))


@scenario("SaslAuthenticate")
def no_login(s: Session) -> None:
    s.check("on a plain listener", request("SaslAuthenticate", AuthBytes=b"\0user\0password"))


@scenario("CreateAcls")
def no_acls_created(s: Session) -> None:
    s.check("off", create_acls(acl("ann", Op.READ, TOPIC, s.name("t"))))


@scenario("DescribeAcls")
def no_acls_described(s: Session) -> None:
    s.check("off", describe_acls("ann"))


@scenario("DeleteAcls")
def no_acls_deleted(s: Session) -> None:
    s.check("off", delete_acls("ann"))


def delete_credential(user: str, mechanism: int = SHA_256) -> Request:
    return request("AlterUserScramCredentials", Deletions=[{"Name": user, "Mechanism": mechanism}])


@scenario("AlterUserScramCredentials")
def users(s: Session) -> None:
    user, other = s.name("u"), s.name("other")
    s.check("new", set_credentials(credential(user)))
    s.check("a second mechanism", set_credentials(credential(user, SHA_512)))
    s.check("replaced", set_credentials(credential(user, Iterations=16384)))
    s.check("twice", set_credentials(credential(other), credential(other)))
    s.check("both mechanisms", set_credentials(credential(other), credential(other, SHA_512)))
    both = set_credentials(credential(user)).but(**delete_credential(user).fields)
    s.check("set and deleted", both)
    s.check("no name", set_credentials(credential("")))
    s.check("unknown mechanism", set_credentials(credential(other, Mechanism=3)))
    s.check("too few iterations", set_credentials(credential(other, Iterations=4095)))
    s.check("too many iterations", set_credentials(credential(other, Iterations=16385)))
    s.check("no salt", set_credentials(credential(s.name("unsalted"), Salt=b"")))
    s.check("a short hash", set_credentials(credential(s.name("short"), SaltedPassword=b"x")))
    s.check("nothing", set_credentials())
    s.check("deleting the unknown", delete_credential(s.name("missing")))
    s.check("deleting no mechanism", delete_credential(user, 0))
    settle(s)
    s.check("described", describe_users(user))
    s.check("deleted", delete_credential(user))
    s.check("deleted again", delete_credential(user))
    settle(s)
    s.check("what is left", describe_users(user, s.name("missing")))
    s.check("described twice", describe_users(user, user))


@scenario("AlterClientQuotas")
def quotas(s: Session) -> None:
    user, client = ("user", s.name("u")), ("client-id", s.name("c"))
    s.check("a user", alter_quota([user], producer_byte_rate=1024, request_percentage=12.5))
    s.check("a client", alter_quota([client], consumer_byte_rate=2048))
    s.check("both", alter_quota([user, client], consumer_byte_rate=4096))
    s.check("removing what is not set", alter_quota([user], consumer_byte_rate=None))
    s.check("only validated", alter_quota([user], consumer_byte_rate=1).but(ValidateOnly=True))
    s.check("no changes", alter_quota([user]))
    s.check("no entity", alter_quota([], producer_byte_rate=1))
    s.check("an empty name", alter_quota([("user", "")], producer_byte_rate=1))
    s.check("an unknown type", alter_quota([("team", "a")], producer_byte_rate=1))
    s.check("an unknown key", alter_quota([user], speed=1))
    s.check("zero", alter_quota([user], producer_byte_rate=0))
    s.check("negative", alter_quota([user], producer_byte_rate=-1))
    s.check("a fraction of a byte", alter_quota([user], producer_byte_rate=1.5))
    for case, unserved in {
        "one type twice": alter_quota([user, ("user", s.name("v"))], producer_byte_rate=1),
        "an address": alter_quota([("ip", "192.0.2.1")], connection_creation_rate=10),
        "mutations": alter_quota([user], controller_mutation_rate=10),
    }.items():
        s.check(case, unserved.but(ValidateOnly=True))
    s.check("removed", alter_quota([user], request_percentage=None))
    settle(s)
    s.check("what is set", describe_quotas(("user", EXACT, user[1])))


@scenario("DescribeClientQuotas")
def quota_filters(s: Session) -> None:
    user, client = s.name("u"), s.name("c")
    s.send(alter_quota([("user", user)], producer_byte_rate=1024))
    s.send(alter_quota([("user", user), ("client-id", client)], producer_byte_rate=2048))
    s.send(alter_quota([("user", user), ("client-id", None)], producer_byte_rate=4096))
    settle(s)
    exact = ("user", EXACT, user)
    s.check("a user", describe_quotas(exact))
    s.check("strictly", describe_quotas(exact, strict=True))
    s.check("a client", describe_quotas(("client-id", EXACT, client)))
    s.check("the default client", describe_quotas(exact, ("client-id", DEFAULT, None)))
    s.check("any client", describe_quotas(exact, ("client-id", NAMED, None)))
    s.check("nobody", describe_quotas(("user", EXACT, s.name("missing"))))
    s.check("one type twice", describe_quotas(exact, exact))
    s.check("an unknown type", describe_quotas(("team", EXACT, "a")))
    s.check("no name to match", describe_quotas(("user", EXACT, None)))
    s.check("a name for the default", describe_quotas(("user", DEFAULT, user)))
    s.check("an unknown way to match", describe_quotas(("user", 3, None)))
