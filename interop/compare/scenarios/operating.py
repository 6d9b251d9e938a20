"""Elections, reassignments, the quorum and unregistering, as far as one node can show them."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct

from .common import NODE, TIMEOUT_MS, create_topic

PREFERRED, UNCLEAN = 0, 1
OTHER_NODE = 99
METADATA_LOG = "__cluster_metadata"


def elect(kind: int, topics: dict[str, list[int]] | None) -> Request:
    named = [{"Topic": name, "Partitions": indexes} for name, indexes in (topics or {}).items()]
    return request(
        "ElectLeaders",
        ElectionType=kind,
        TopicPartitions=None if topics is None else named,
        TimeoutMs=TIMEOUT_MS,
    )


@scenario("ElectLeaders")
def elections(s: Session) -> None:
    topic = create_topic(s, "t", 2).name
    kinds = {"preferred": PREFERRED} | ({"unclean": UNCLEAN} if s.version >= 1 else {})
    for label, kind in kinds.items():
        s.check(f"{label}, not needed", elect(kind, {topic: [0, 1]}))
        s.check(f"{label}, missing partitions", elect(kind, {topic: [-1, 0, 2]}))
        s.check(f"{label}, missing topic", elect(kind, {s.name("missing"): [0]}))
    s.check("no topics", elect(PREFERRED, {}))
    s.check("no partitions", elect(PREFERRED, {topic: []}))
    if s.version >= 1:
        s.check("unknown type", elect(2, {topic: [0]}))


@scenario("ElectLeaders", alone=True)
def elections_everywhere(s: Session) -> None:
    create_topic(s, "t")
    sent = s.start(elect(PREFERRED, None))
    reply = s.receive(sent)
    results = reply["ReplicaElectionResults"]
    ours = [result for result in results if result["Topic"] == s.name("t")]
    s.record("none needed", sent, reply | {"ReplicaElectionResults": ours})


def reassign(name: str, replicas: list[int] | None, partition: int = 0, **fields: bool) -> Request:
    topic = {"Name": name, "Partitions": [{"PartitionIndex": partition, "Replicas": replicas}]}
    return request("AlterPartitionReassignments", TimeoutMs=TIMEOUT_MS, Topics=[topic], **fields)


@scenario("AlterPartitionReassignments")
def reassignments(s: Session) -> None:
    topic = create_topic(s, "t").name
    s.check("where it is", reassign(topic, [NODE]))
    s.check("with a fixed factor", reassign(topic, [NODE], AllowReplicationFactorChange=False))
    s.check("nothing to cancel", reassign(topic, None))
    s.check("no replicas", reassign(topic, []))
    s.check("one broker twice", reassign(topic, [NODE, NODE]))
    s.check("unknown broker", reassign(topic, [OTHER_NODE]))
    s.check("negative broker", reassign(topic, [-1]))
    s.check("missing partition", reassign(topic, [NODE], 1))
    s.check("missing topic", reassign(s.name("missing"), [NODE]))
    s.check("cancel in a missing topic", reassign(s.name("missing"), None))
    s.check("no topics", request("AlterPartitionReassignments", TimeoutMs=TIMEOUT_MS, Topics=[]))


@scenario("ListPartitionReassignments")
def listed_reassignments(s: Session) -> None:
    def listing(topics: list[Struct] | None) -> Request:
        return request("ListPartitionReassignments", TimeoutMs=TIMEOUT_MS, Topics=topics)

    topic = create_topic(s, "t").name
    s.send(reassign(topic, [NODE]))
    s.check("all", listing(None))
    s.check("no topics", listing([]))
    s.check("at rest", listing([{"Name": topic, "PartitionIndexes": [0]}]))
    s.check("missing partition", listing([{"Name": topic, "PartitionIndexes": [1]}]))
    s.check("missing topic", listing([{"Name": s.name("missing"), "PartitionIndexes": [0]}]))


@scenario("DescribeQuorum")
def quorum(s: Session) -> None:
    def describe(name: str, *indexes: int) -> Request:
        partitions = [{"PartitionIndex": index} for index in indexes]
        return request("DescribeQuorum", Topics=[{"TopicName": name, "Partitions": partitions}])

    s.check("the metadata log", describe(METADATA_LOG, 0))
    s.check("another partition", describe(METADATA_LOG, 1))
    s.check("two partitions", describe(METADATA_LOG, 0, 1))
    s.check("another topic", describe(s.name("missing"), 0))
    s.check("no topics", request("DescribeQuorum", Topics=[]))


@scenario("UnregisterBroker")
def unregistering(s: Session) -> None:
    """The only broker is left alone: Kafka would unregister it, and end the run."""
    s.check("unknown broker", request("UnregisterBroker", BrokerId=OTHER_NODE))
    s.check("negative id", request("UnregisterBroker", BrokerId=-1))
