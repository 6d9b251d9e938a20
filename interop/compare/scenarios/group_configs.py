"""The settings of groups, and ListConfigResources."""

from harness.connection import request
from harness.runner import scenario
from harness.session import Session

from .common import (
    APPEND,
    BROKER_RESOURCE,
    DELETE,
    GROUP_RESOURCE,
    SET,
    TOPIC_RESOURCE,
    alter_incrementally,
    describe_configs,
    settle,
)
from .configs import assign, with_synonyms
from .consumers import alone_in, assignable

HEARTBEAT, SESSION = "consumer.heartbeat.interval.ms", "consumer.session.timeout.ms"
LOGGER_RESOURCE, METRICS_RESOURCE = 8, 16


@scenario("DescribeConfigs")
def described(s: Session) -> None:
    group = s.name("g")
    s.check("every key", describe_configs(GROUP_RESOURCE, group, None))
    s.send(alter_incrementally(GROUP_RESOURCE, group, (SESSION, SET, "50000")))
    settle(s)
    chosen = with_synonyms(GROUP_RESOURCE, group, HEARTBEAT, SESSION, "no.such.key")
    s.check("chosen keys", chosen)
    s.check("documentation", chosen.but(IncludeDocumentation=True))
    s.check("empty name", describe_configs(GROUP_RESOURCE, "", None))


def altering(s: Session) -> None:
    member = alone_in(s, "g", assignable(s, "t"))
    group, keys = member.group, with_synonyms(GROUP_RESOURCE, member.group, HEARTBEAT, SESSION)
    s.check("set", assign(s, GROUP_RESOURCE, group, {HEARTBEAT: "7000"}))
    dry = assign(s, GROUP_RESOURCE, group, {SESSION: "50000"})
    s.check("validating only", dry.but(ValidateOnly=True))
    refused: dict[str, dict[str, str | None]] = {
        "too low": {HEARTBEAT: "4999"},
        "too high": {SESSION: "60001"},
        "not a number": {SESSION: "long"},
        "no value": {SESSION: None},
        "unknown key": {"no.such.key": "1"},
        "all or nothing": {SESSION: "50000", HEARTBEAT: "1"},
    }
    for case, configs in refused.items():
        s.check(case, assign(s, GROUP_RESOURCE, group, configs))
    s.check("empty name", assign(s, GROUP_RESOURCE, "", {SESSION: "50000"}))
    shared = assign(s, GROUP_RESOURCE, group, {"share.auto.offset.reset": "earliest"})
    s.check("a share group's key", shared.but(ValidateOnly=True))
    settle(s)
    s.check("the result", keys)
    s.check("takes effect", member.heartbeat())
    s.check("another key", dry)
    settle(s)
    s.check("the result of another key", keys)
    s.send(member.leave())
    s.send(request("DeleteGroups", GroupsNames=[group]))
    settle(s)
    s.check("outlives the group", keys)


@scenario("AlterConfigs")
def replaced(s: Session) -> None:
    altering(s)


@scenario("IncrementalAlterConfigs")
def incremental(s: Session) -> None:
    altering(s)
    group = s.name("g")
    s.check("append", alter_incrementally(GROUP_RESOURCE, group, (SESSION, APPEND, "1")))
    s.check("delete", alter_incrementally(GROUP_RESOURCE, group, (SESSION, DELETE, None)))
    settle(s)
    s.check("deleted", with_synonyms(GROUP_RESOURCE, group, HEARTBEAT, SESSION))


@scenario("ListConfigResources", alone=True)
def resources(s: Session) -> None:
    def check(case: str, *kinds: int) -> None:
        s.check_listing(case, request("ListConfigResources", ResourceTypes=kinds))

    alone_in(s, "unconfigured", assignable(s, "t"))
    for short in ("configured", "cleared"):
        s.send(alter_incrementally(GROUP_RESOURCE, s.name(short), (SESSION, SET, "50000")))
    s.send(alter_incrementally(GROUP_RESOURCE, s.name("cleared"), (SESSION, DELETE, None)))
    settle(s)
    check("all")
    if s.version >= 1:
        check("groups", GROUP_RESOURCE)
        check("topics, twice", TOPIC_RESOURCE, TOPIC_RESOURCE)
        check("client metrics", METRICS_RESOURCE)
        check("unknown type", TOPIC_RESOURCE, 99)
        s.check("brokers", request("ListConfigResources", ResourceTypes=[BROKER_RESOURCE]))
        s.check("loggers", request("ListConfigResources", ResourceTypes=[LOGGER_RESOURCE]))
