"""Members of classic groups, and the steps that bring a group into each of its states."""

from dataclasses import dataclass, replace
from typing import Any

from harness.codec import encode
from harness.connection import Request, Sent, request
from harness.errors import Error
from harness.session import Session
from harness.spec import Struct

from .common import Topic, require_success


@dataclass(frozen=True)
class Member:
    """With only a group, it stands for a consumer that commits offsets without joining."""

    group: str
    id: str = ""
    generation: int = -1
    instance: str | None = None
    protocols: tuple[str, ...] = ("range",)
    protocol_type: str = "compare"
    metadata: bytes = b"metadata"

    def but(self, **changes: Any) -> "Member":
        return replace(self, **changes)

    def after(self, joined: Struct) -> "Member":
        return self.but(id=joined["MemberId"], generation=joined["GenerationId"])

    def _request(self, api: str, **fields: Any) -> Request:
        return request(
            api, GroupId=self.group, MemberId=self.id, GroupInstanceId=self.instance, **fields
        )

    def join(self) -> Request:
        return self._request(
            "JoinGroup",
            SessionTimeoutMs=60_000,
            RebalanceTimeoutMs=60_000,
            ProtocolType=self.protocol_type,
            Protocols=[{"Name": name, "Metadata": self.metadata} for name in self.protocols],
        )

    def sync(self, *assigned: "Member") -> Request:
        shares = [{"MemberId": m.id, "Assignment": b"share %d" % n} for n, m in enumerate(assigned)]
        sync = self._request("SyncGroup", GenerationId=self.generation, Assignments=shares)
        return sync.but(ProtocolType=self.protocol_type, ProtocolName=self.protocols[0])

    def heartbeat(self) -> Request:
        return self._request("Heartbeat", GenerationId=self.generation)

    def leave(self, *others: "Member") -> Request:
        members = [
            {"MemberId": m.id, "GroupInstanceId": m.instance, "Reason": "done"}
            for m in (self, *others)
        ]
        return request("LeaveGroup", GroupId=self.group, MemberId=self.id, Members=members)

    def commit(self, topic: Topic, offset: int = 1, **fields: Any) -> Request:
        entry = topic.entry(Partitions=[{"CommittedOffset": offset} | fields])
        return self._request(
            "OffsetCommit", GenerationIdOrMemberEpoch=self.generation, Topics=[entry]
        )


def consumer(s: Session, group: str, *topics: Topic) -> Member:
    layout = s.spec.messages["ConsumerProtocolSubscription"]
    subscription = b"\0\1" + encode(layout, 1, {"Topics": [topic.name for topic in topics]})
    return Member(group, protocol_type="consumer", metadata=subscription)


def describe_groups(*groups: str) -> Request:
    return request("DescribeGroups", Groups=groups)


def check_group(s: Session, case: str, group: str) -> None:
    """Kafka describes only what it has committed. A write that changes nothing waits for that."""
    s.send(request("OffsetDelete", GroupId=group))
    s.check(case, describe_groups(group))


def await_group(s: Session, group: str, state: str, members: int) -> None:
    s.until(
        f"{group} is {state} with {members} members",
        describe_groups(group),
        lambda reply: (
            [(g["GroupState"], len(g["Members"])) for g in reply["Groups"]] == [(state, members)]
        ),
    )


def start_join(s: Session, member: Member) -> Sent:
    """Sends the JoinGroup that counts, after fetching a member id if the version demands that."""
    version = s.version if s.api == "JoinGroup" else s.served["JoinGroup"][-1]
    if version >= 4 and not member.id and member.instance is None:
        reply = s.receive(s.start(member.join(), on=s.connection()))
        if reply["ErrorCode"] != Error.MEMBER_ID_REQUIRED:
            require_success("asking for a member id", reply)
        member = member.but(id=reply["MemberId"])
    return s.start(member.join())


def joined(s: Session, member: Member, sent: Sent | None = None) -> Member:
    """Completes a join. A group's only member leaves it in CompletingRebalance."""
    reply = s.receive(sent or start_join(s, member))
    require_success("joining", reply)
    return member.after(reply)


def stable(s: Session, member: Member) -> Member:
    member = joined(s, member)
    require_success("syncing", s.send(member.sync(member)))
    return member


def preparing(s: Session, newcomer: Member, members: int = 2) -> Sent:
    """Parks a newcomer's join, which leaves the group in PreparingRebalance."""
    sent = start_join(s, newcomer)
    await_group(s, newcomer.group, "PreparingRebalance", members)
    return sent


def completing_pair(s: Session, leader: Member, follower: Member) -> tuple[Member, Member]:
    leader = stable(s, leader)
    parked = preparing(s, follower)
    return joined(s, leader), joined(s, follower, parked)


def stable_pair(s: Session, leader: Member, follower: Member) -> tuple[Member, Member]:
    leader, follower = completing_pair(s, leader, follower)
    require_success("syncing the leader", s.send(leader.sync(leader, follower)))
    require_success("syncing the follower", s.send(follower.sync()))
    return leader, follower
