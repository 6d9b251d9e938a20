"""Members of groups with `group.protocol=consumer`, and the steps that move such a group on."""

from dataclasses import dataclass, replace
from typing import Any

from harness.connection import Request, request
from harness.session import Session
from harness.spec import Struct

from .common import Topic, create_topic, require_success, settle
from .members import Member

JOINING, LEAVING, AWAY = 0, -1, -2


@dataclass(frozen=True)
class Consumer:
    """Its id is its own choice and its assignor is `range`, so that its share is foreseeable."""

    group: str
    id: str
    topics: tuple[Topic, ...]
    epoch: int = JOINING
    instance: str | None = None
    assigned: tuple[Struct, ...] = ()

    def but(self, **changes: Any) -> "Consumer":
        return replace(self, **changes)

    def after(self, reply: Struct) -> "Consumer":
        require_success(f"a heartbeat of {self.id}", reply)
        assignment = reply["Assignment"] or {"TopicPartitions": self.assigned}
        return self.but(
            id=reply["MemberId"],
            epoch=reply["MemberEpoch"],
            assigned=tuple(assignment["TopicPartitions"]),
        )

    def heartbeat(self, **changed: Any) -> Request:
        plain = request(
            "ConsumerGroupHeartbeat", GroupId=self.group, MemberId=self.id, MemberEpoch=self.epoch
        )
        return plain.but(**changed)

    def acknowledge(self) -> Request:
        return self.heartbeat(TopicPartitions=self.assigned)

    def in_full(self) -> Request:
        return self.acknowledge().but(
            InstanceId=self.instance,
            RebalanceTimeoutMs=60_000,
            SubscribedTopicNames=[topic.name for topic in self.topics],
            ServerAssignor="range",
        )

    def join(self) -> Request:
        return self.but(epoch=JOINING, assigned=()).in_full()

    def leave(self, epoch: int = LEAVING) -> Request:
        return self.heartbeat(MemberEpoch=epoch, InstanceId=self.instance)

    def as_committer(self) -> Member:
        return Member(self.group, self.id, self.epoch, self.instance)


def assignable(s: Session, short: str, partitions: int = 1) -> Topic:
    """A new topic that the coordinator knows already. Noticing it later would cost an epoch."""
    topic = create_topic(s, short, partitions)
    settle(s)
    return topic


def describe_consumers(*groups: str) -> Request:
    return request("ConsumerGroupDescribe", GroupIds=groups)


def check_consumers(s: Session, case: str, group: str) -> None:
    s.check(case, describe_consumers(group))


def settled(s: Session, *consumers: Consumer) -> list[Consumer]:
    """Joins those who are new, and goes on until each has its share."""
    current = [c.after(s.send(c.join())) if c.epoch == JOINING else c for c in consumers]
    # To hear what to give up, to give it up, and to be given what others gave up.
    for _ in range(3):
        current = [c.after(s.send(c.acknowledge())) for c in current]
    return current


def alone_in(s: Session, short: str, *topics: Topic, **fields: Any) -> Consumer:
    return settled(s, Consumer(s.name(short), "a", topics, **fields))[0]
