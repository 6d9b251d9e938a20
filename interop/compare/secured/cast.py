"""Users with different rights, and sending a request as each of them.

Their ACLs cover the names that `Session.name` gives, and no ACL covers those from `hidden`. The
session itself is anonymous, and a super user.
"""

import hashlib
import hmac
from base64 import b64encode
from collections.abc import Callable, Iterable
from typing import Any

from harness.connection import Connection, Request, request
from harness.records import batch
from harness.session import Session
from harness.spec import Struct
from scenarios.common import (
    Topic,
    append,
    await_partitions,
    create_topics,
    new_topic,
    require_success,
    settle,
)
from scenarios.rights import (
    CLUSTER,
    CLUSTER_NAME,
    DENY,
    GROUP,
    PASSWORD,
    PREFIXED,
    TOPIC,
    TRANSACTION,
    Op,
    acl,
    create_acls,
    credential,
    salted,
    set_credentials,
)

MECHANISM = "SCRAM-SHA-256"
_RUN_PREFIX = "c"
_KINDS = {"topic": TOPIC, "group": GROUP, "transaction": TRANSACTION}


def _on_ours(user: str, operation: Op, kinds: Iterable[int], **fields: Any) -> list[Struct]:
    fields["ResourcePatternType"] = PREFIXED
    return [acl(user, operation, kind, _RUN_PREFIX, **fields) for kind in kinds]


def _cast() -> dict[str, list[Struct]]:
    """Such as `read`, `cluster-alter` and `all-but-group-read`."""
    users: dict[str, list[Struct]] = {"nobody": []}
    for operation in Op:
        user = operation.name.lower()
        if operation not in (Op.CLUSTER_ACTION, Op.IDEMPOTENT_WRITE):
            users[user] = _on_ours(user, operation, _KINDS.values())
        if operation not in (Op.ALL, Op.READ, Op.WRITE):
            users[f"cluster-{user}"] = [acl(f"cluster-{user}", operation, CLUSTER, CLUSTER_NAME)]
    for kind, operations in {
        "topic": (Op.READ, Op.WRITE, Op.DESCRIBE),
        "group": (Op.READ, Op.DESCRIBE),
        "transaction": (Op.WRITE,),
    }.items():
        for operation in operations:
            user = f"all-but-{kind}-{operation.name.lower()}"
            users[user] = _on_ours(user, Op.ALL, _KINDS.values())
            users[user] += _on_ours(user, operation, [_KINDS[kind]], PermissionType=DENY)
    return users


USERS = _cast()


def create_cast(s: Session) -> None:
    credentials = set_credentials(*map(credential, USERS))
    acls = create_acls(*(entry for entries in USERS.values() for entry in entries))
    for message in (credentials, acls):
        for result in s.send(message)["Results"]:
            require_success(message.api, result)
    settle(s)


def hidden(s: Session, short: str) -> str:
    return "hidden-" + s.name(short)


def topics_named(s: Session, *names: str) -> list[Topic]:
    """New topics with one record each."""
    created = s.send(create_topics(*map(new_topic, names)))["Topics"]
    ids = {topic["Name"]: topic["TopicId"] for topic in created}
    topics = [Topic(name, ids[name]) for name in names]
    s.topics += names
    for topic in topics:
        await_partitions(s, topic.name, 1)
        append(s, topic, batch())
    return topics


def two_topics(s: Session) -> list[Topic]:
    """One that the ACLs cover, and one that they do not."""
    return topics_named(s, s.name("t"), hidden(s, "t"))


def first_message(user: str) -> bytes:
    return f"n,,n={user},r=nonce".encode()


def final_message(user: str, challenge: bytes, password: str = PASSWORD) -> bytes:
    """SCRAM's proof, by RFC 5802."""
    unproven = b"c=biws," + challenge.partition(b",")[0]
    exchange = b",".join([first_message(user)[3:], challenge, unproven])
    key = hmac.digest(salted(password), b"Client Key", "sha256")
    signature = hmac.digest(hashlib.sha256(key).digest(), exchange, "sha256")
    return unproven + b",p=" + b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))


def log_in(s: Session, user: str) -> Connection:
    connection = s.connect(for_login=True)

    def step(api: str, **fields: Any) -> Struct:
        reply = connection.receive(connection.send(request(api, **fields), 1))
        require_success(f"logging in as {user}", reply)
        return reply

    step("SaslHandshake", Mechanism=MECHANISM)
    challenge = step("SaslAuthenticate", AuthBytes=first_message(user))["AuthBytes"]
    step("SaslAuthenticate", AuthBytes=final_message(user, challenge))
    return connection


def check_as(
    s: Session,
    users: Iterable[str],
    cases: dict[str, Request],
    keep: Callable[[Struct], Struct] = lambda reply: reply,
) -> None:
    """Records what `keep` leaves of each user's reply to each case."""
    for user in users:
        connection = log_in(s, user)
        for case, message in cases.items():
            if not connection.is_open:
                connection = log_in(s, user)
            sent = s.start(message, on=connection)
            s.record(f"{case}, as {user}", sent, keep(s.receive(sent)))
        connection.close()


def check_all(s: Session, message: Request) -> None:
    check_as(s, USERS, {"it": message})


def errors_only(reply: Struct) -> Struct:
    """For a request whose success the plain scenarios know to differ in its details."""
    return {
        name: [errors_only(item) for item in value] if isinstance(value, list) else value
        for name, value in reply.items()
        if name.endswith("ErrorCode")
        or name in ("Name", "ResourceName", "Results", "Topics", "Outcome")
    }
