"""The requests about ACLs, users and quotas, which scenarios with and without ACLs both send."""

import hashlib
from enum import IntEnum
from functools import cache
from typing import Any

from harness.connection import Request, request
from harness.spec import Struct

ANY = 1
TOPIC, GROUP, CLUSTER, TRANSACTION = 2, 3, 4, 5
MATCH, LITERAL, PREFIXED = 2, 3, 4
DENY, ALLOW = 2, 3
CLUSTER_NAME = "kafka-cluster"

SHA_256, SHA_512 = 1, 2
PASSWORD, SALT, ITERATIONS = "open sesame", b"sixteen bytes ok", 4096


class Op(IntEnum):
    ALL = 2
    READ = 3
    WRITE = 4
    CREATE = 5
    DELETE = 6
    ALTER = 7
    DESCRIBE = 8
    CLUSTER_ACTION = 9
    DESCRIBE_CONFIGS = 10
    ALTER_CONFIGS = 11
    IDEMPOTENT_WRITE = 12


def acl(user: str, operation: int, kind: int, name: str, **fields: Any) -> Struct:
    return {
        "ResourceType": kind,
        "ResourceName": name,
        "ResourcePatternType": LITERAL,
        "Principal": f"User:{user}",
        "Host": "*",
        "Operation": operation,
        "PermissionType": ALLOW,
    } | fields


def create_acls(*acls: Struct) -> Request:
    return request("CreateAcls", Creations=acls)


def acl_filter(user: str, **fields: Any) -> Struct:
    return {
        "ResourceTypeFilter": ANY,
        "ResourceNameFilter": None,
        "PatternTypeFilter": ANY,
        "PrincipalFilter": f"User:{user}",
        "HostFilter": None,
        "Operation": ANY,
        "PermissionType": ANY,
    } | fields


def describe_acls(user: str, **fields: Any) -> Request:
    return request("DescribeAcls", **acl_filter(user, **fields))


def delete_acls(user: str, **fields: Any) -> Request:
    return request("DeleteAcls", Filters=[acl_filter(user, **fields)])


@cache
def salted(password: str, mechanism: int = SHA_256) -> bytes:
    digest = "sha256" if mechanism == SHA_256 else "sha512"
    return hashlib.pbkdf2_hmac(digest, password.encode(), SALT, ITERATIONS)


def credential(user: str, mechanism: int = SHA_256, **fields: Any) -> Struct:
    return {
        "Name": user,
        "Mechanism": mechanism,
        "Iterations": ITERATIONS,
        "Salt": SALT,
        "SaltedPassword": salted(PASSWORD, mechanism),
    } | fields


def set_credentials(*credentials: Struct) -> Request:
    return request("AlterUserScramCredentials", Upsertions=credentials)


def describe_users(*users: str) -> Request:
    return request("DescribeUserScramCredentials", Users=[{"Name": user} for user in users])


def alter_quota(entity: list[tuple[str, str | None]], **rates: float | None) -> Request:
    """A rate of `None` is removed."""
    entry = {
        "Entity": [{"EntityType": kind, "EntityName": name} for kind, name in entity],
        "Ops": [
            {"Key": key, "Value": rate or 0.0, "Remove": rate is None}
            for key, rate in rates.items()
        ],
    }
    return request("AlterClientQuotas", Entries=[entry])


def describe_quotas(*components: tuple[str, int, str | None], strict: bool = False) -> Request:
    parts = [
        {"EntityType": kind, "MatchType": match, "Match": name} for kind, match, name in components
    ]
    return request("DescribeClientQuotas", Components=parts, Strict=strict)
