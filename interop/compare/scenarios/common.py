"""Requests and set-up steps that several families of scenarios need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from harness.connection import Request, request
from harness.errors import Error, error_name
from harness.records import batch
from harness.session import Session, Stuck
from harness.spec import Struct

NODE = 1
TIMEOUT_MS = 30_000
MIB = 1 << 20
OFFSETS_TOPIC, TRANSACTIONS_TOPIC = "__consumer_offsets", "__transaction_state"
GROUP_KEY, TRANSACTION_KEY = 0, 1
LATEST, EARLIEST, MAX_TIMESTAMP = -1, -2, -3
TOPIC_RESOURCE, BROKER_RESOURCE, GROUP_RESOURCE = 2, 4, 32
SET, DELETE, APPEND, SUBTRACT = range(4)

Configs = Mapping[str, str | None]


@dataclass(frozen=True)
class Topic:
    name: str
    id: UUID

    def entry(self, **fields: Any) -> Struct:
        """The topic's part of a request in which some versions take its name and others its id."""
        return {"Name": self.name, "TopicId": self.id} | fields


def require_success(what: str, result: Struct) -> None:
    if result["ErrorCode"]:
        raise Stuck(f"{what}: {error_name(result['ErrorCode'])} {result.get('ErrorMessage') or ''}")


def config_list(configs: Configs | None) -> list[Struct]:
    return [{"Name": name, "Value": value} for name, value in (configs or {}).items()]


def new_topic(
    name: str, partitions: int = 1, configs: Configs | None = None, **fields: Any
) -> Struct:
    entry = {
        "Name": name,
        "NumPartitions": partitions,
        "ReplicationFactor": 1,
        "Configs": config_list(configs),
    }
    return entry | fields


def create_topics(*topics: Struct) -> Request:
    return request("CreateTopics", Topics=topics, TimeoutMs=TIMEOUT_MS)


def create_topic(
    s: Session, short: str, partitions: int = 1, configs: Configs | None = None
) -> Topic:
    """Creates a topic, and waits until all of its partitions are served."""
    created = s.send(create_topics(new_topic(s.name(short), partitions, configs)))["Topics"][0]
    require_success(f"creating {short}", created)
    topic = Topic(created["Name"], created["TopicId"])
    s.topics.append(topic.name)
    await_partitions(s, topic.name, partitions)
    return topic


def await_partitions(s: Session, name: str, count: int) -> None:
    partitions = [{"PartitionIndex": index, "Timestamp": LATEST} for index in range(count)]
    s.until(
        f"{name} is served",
        list_offsets_of({"Name": name, "Partitions": partitions}),
        lambda reply: (
            not any(partition["ErrorCode"] for partition in reply["Topics"][0]["Partitions"])
        ),
    )


def delete_topic(s: Session, topic: Topic) -> None:
    deletion = request("DeleteTopics", Topics=[{"Name": topic.name}], TimeoutMs=TIMEOUT_MS)
    require_success(f"deleting {topic.name}", s.send(deletion)["Responses"][0])
    settle(s)


def missing_topic(s: Session) -> Topic:
    topic = Topic(s.name("missing"), uuid4())
    s.name_topic_id(topic.id, topic.name)
    return topic


def offsets_topic(s: Session) -> Topic:
    return Topic(OFFSETS_TOPIC, s.send(metadata(OFFSETS_TOPIC))["Topics"][0]["TopicId"])


def settle(s: Session) -> None:
    """Waits until the broker has applied every admin write so far; Kafka answers them earlier.

    Changes apply in order, so a later one that shows proves that the earlier ones are there. It
    takes two, because a change shows in replies before it reaches the logs and coordinators.
    """
    marker = s.name("marker")
    if marker not in s.topics:
        create_topic(s, "marker")
    for value in ("1", "2"):
        s.send(alter_incrementally(TOPIC_RESOURCE, marker, ("file.delete.delay.ms", SET, value)))
        _await_config(s, marker, "file.delete.delay.ms", value)


def _await_config(s: Session, topic: str, key: str, value: str) -> None:
    s.until(
        f"{key} is {value}",
        describe_configs(TOPIC_RESOURCE, topic, [key]),
        lambda reply: [config["Value"] for config in reply["Results"][0]["Configs"]] == [value],
    )


def await_coordinators(s: Session) -> None:
    for kind in (GROUP_KEY, TRANSACTION_KEY):
        s.until(
            "the coordinators' topics exist",
            request("FindCoordinator", KeyType=kind, CoordinatorKeys=["compare"]),
            lambda reply: reply["Coordinators"][0]["ErrorCode"] == Error.NONE,
        )
    new_producer(s)
    # These one-letter names hash to each of the 50 partitions of either topic.
    names = [chr(ord("A") + index) for index in range(50)]
    s.until(
        "every group coordinator has loaded",
        request("OffsetFetch", Groups=[{"GroupId": name, "Topics": None} for name in names]),
        lambda reply: not any(group["ErrorCode"] for group in reply["Groups"]),
    )
    s.until(
        "every transaction coordinator has loaded",
        request("DescribeTransactions", TransactionalIds=names),
        lambda reply: all(
            state["ErrorCode"] == Error.TRANSACTIONAL_ID_NOT_FOUND
            for state in reply["TransactionStates"]
        ),
    )


def metadata(*names: str) -> Request:
    return request(
        "Metadata", Topics=[{"Name": name} for name in names], AllowAutoTopicCreation=False
    )


def produce(topic: Topic, records: bytes | None, partition: int = 0) -> Request:
    data = topic.entry(PartitionData=[{"Index": partition, "Records": records}])
    return request("Produce", Acks=-1, TimeoutMs=TIMEOUT_MS, TopicData=[data])


def append(s: Session, topic: Topic, *batches: bytes, partition: int = 0) -> None:
    for records in batches:
        reply = s.send(produce(topic, records, partition))
        require_success(
            f"appending to {topic.name}", reply["Responses"][0]["PartitionResponses"][0]
        )


def new_producer(s: Session) -> int:
    init = request("InitProducerId", TransactionalId=None)
    return int(
        s.until("a producer id is free", init, lambda reply: not reply["ErrorCode"])["ProducerId"]
    )


def sequenced(producer: int, sequence: int, count: int = 1, epoch: int = 0) -> bytes:
    return batch(count, ProducerId=producer, ProducerEpoch=epoch, BaseSequence=sequence)


def position(offset: int = 0, partition: int = 0, **fields: Any) -> Struct:
    return {"Partition": partition, "FetchOffset": offset, "PartitionMaxBytes": MIB} | fields


def fetch_entry(topic: Topic, *positions: Struct) -> Struct:
    return {"Topic": topic.name, "TopicId": topic.id, "Partitions": positions or [position()]}


def fetch(topic: Topic, *positions: Struct) -> Request:
    return request("Fetch", Topics=[fetch_entry(topic, *positions)])


def list_offsets_of(*topics: Struct) -> Request:
    return request("ListOffsets", ReplicaId=-1, TimeoutMs=TIMEOUT_MS, Topics=topics)


def list_offsets(topic: Topic, timestamp: int, **fields: Any) -> Request:
    return list_offsets_of({"Name": topic.name, "Partitions": [{"Timestamp": timestamp} | fields]})


def delete_records(topic: Topic, offset: int, partition: int = 0) -> Request:
    entry = {"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Offset": offset}]}
    return request("DeleteRecords", Topics=[entry], TimeoutMs=TIMEOUT_MS)


def describe_configs(kind: int, name: str, keys: list[str] | None) -> Request:
    resource = {"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": keys}
    return request("DescribeConfigs", Resources=[resource])


def alter_incrementally(kind: int, name: str, *changes: tuple[str, int, str | None]) -> Request:
    configs = [
        {"Name": key, "ConfigOperation": operation, "Value": value}
        for key, operation, value in changes
    ]
    resource = {"ResourceType": kind, "ResourceName": name, "Configs": configs}
    return request("IncrementalAlterConfigs", Resources=[resource])
