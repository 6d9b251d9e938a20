"""Who may see, read, write and change topics."""

from uuid import uuid4

from harness.connection import Request, request
from harness.errors import Error
from harness.records import batch
from harness.runner import scenario
from harness.session import Session
from harness.spec import Struct
from scenarios.common import (
    BROKER_RESOURCE,
    GROUP_RESOURCE,
    LATEST,
    NODE,
    TIMEOUT_MS,
    TOPIC_RESOURCE,
    Topic,
    create_topics,
    fetch_entry,
    list_offsets_of,
    metadata,
    missing_topic,
    new_topic,
)

from .cast import USERS, check_all, check_as, hidden, topics_named, two_topics

# Those who may delete some topic, each of whom needs topics of their own.
DELETERS = [user for user in USERS if user.startswith("all") or user.endswith("delete")]


def four_topics(s: Session) -> list[Topic]:
    """Covered by the ACLs or not, and existing or not."""
    gone = Topic(hidden(s, "missing"), uuid4())
    s.name_topic_id(gone.id, gone.name)
    return [*two_topics(s), missing_topic(s), gone]


@scenario("Produce")
def writing(s: Session) -> None:
    records = [{"Index": 0, "Records": batch()}]
    data = [topic.entry(PartitionData=records) for topic in four_topics(s)]
    check_all(s, request("Produce", Acks=-1, TimeoutMs=TIMEOUT_MS, TopicData=data))


@scenario("Fetch")
def reading(s: Session) -> None:
    check_all(s, request("Fetch", Topics=[fetch_entry(topic) for topic in four_topics(s)]))


@scenario("ListOffsets")
def ends(s: Session) -> None:
    asks = [{"Name": it.name, "Partitions": [{"Timestamp": LATEST}]} for it in four_topics(s)]
    check_all(s, list_offsets_of(*asks))


@scenario("OffsetForLeaderEpoch")
def epochs(s: Session) -> None:
    asks = [{"Topic": topic.name, "Partitions": [{"Partition": 0}]} for topic in four_topics(s)]
    check_all(s, request("OffsetForLeaderEpoch", ReplicaId=-1, Topics=asks))


@scenario("DescribeProducers")
def producers(s: Session) -> None:
    asks = [{"Name": topic.name, "PartitionIndexes": [0]} for topic in four_topics(s)]
    check_all(s, request("DescribeProducers", Topics=asks))


@scenario("DeleteRecords")
def trimming(s: Session) -> None:
    asks = [{"Name": topic.name, "Partitions": [{"Offset": 1}]} for topic in four_topics(s)]
    check_all(s, request("DeleteRecords", Topics=asks, TimeoutMs=TIMEOUT_MS))


@scenario("Metadata")
def looking_up(s: Session) -> None:
    topics = four_topics(s)
    rights = {"IncludeClusterAuthorizedOperations": True, "IncludeTopicAuthorizedOperations": True}
    cases = {"all": request("Metadata", Topics=None if s.version else [], **rights)}
    if s.version >= 4:
        cases["by name"] = metadata(*(topic.name for topic in topics)).but(**rights)
    if s.version >= 12:
        ids = [{"Name": None, "TopicId": topic.id} for topic in topics]
        cases["by id"] = request("Metadata", Topics=ids, **rights)
    check_as(s, USERS, cases, s.only_ours)


@scenario("Metadata")
def creating_on_demand(s: Session) -> None:
    for user in ("nobody", "describe", "create", "all", "cluster-create"):
        names = [s.name(user), hidden(s, user), s.name(f"{user} is no name")]
        s.topics += names[:2]
        check_as(s, [user], {"it": metadata(*names).but(AllowAutoTopicCreation=True)})


@scenario("DescribeTopicPartitions")
def paging(s: Session) -> None:
    named = request("DescribeTopicPartitions", Topics=[{"Name": t.name} for t in four_topics(s)])
    cases = {
        "named": named,
        "from a cursor": named.but(Cursor={"TopicName": hidden(s, "t")}),
        "all": named.but(Topics=[]),
    }

    def keep(reply: Struct) -> Struct:
        """The denied topics come last, and Kafka has them in no order."""
        topics = s.only_ours(reply)["Topics"]
        denied = [it for it in topics if it["ErrorCode"] == Error.TOPIC_AUTHORIZATION_FAILED]
        topics[len(topics) - len(denied) :] = sorted(denied, key=lambda topic: topic["Name"])
        return reply | {"Topics": topics}

    check_as(s, USERS, cases, keep)


@scenario("CreateTopics")
def creating(s: Session) -> None:
    def keep(reply: Struct) -> Struct:
        """Only whether settings are shown, and no id, since nothing is created."""
        shown = [it | {"Configs": bool(it.get("Configs")), "TopicId": 0} for it in reply["Topics"]]
        return {"Topics": shown}

    names = [topic.name for topic in four_topics(s)]
    cases = {"it": names, "twice": [s.name("twice")] * 2}
    checked = {
        case: create_topics(*map(new_topic, names)).but(ValidateOnly=True)
        for case, names in cases.items()
    }
    check_as(s, USERS, checked, keep)


@scenario("CreatePartitions")
def growing(s: Session) -> None:
    def grow(*names: str) -> Request:
        topics = [{"Name": name, "Count": 2, "Assignments": None} for name in names]
        return request("CreatePartitions", Topics=topics, TimeoutMs=TIMEOUT_MS, ValidateOnly=True)

    names = [topic.name for topic in four_topics(s)]
    check_as(s, USERS, {"it": grow(*names), "twice": grow(names[0], names[0])})


def deletion(names: list[str], by_id: list[Topic]) -> Request:
    topics: list[Struct] = [{"Name": name} for name in names]
    topics += [{"Name": None, "TopicId": topic.id} for topic in by_id]
    return request("DeleteTopics", Topics=topics, TopicNames=names, TimeoutMs=TIMEOUT_MS)


@scenario("DeleteTopics")
def deleting(s: Session) -> None:
    topics = four_topics(s)
    cases = {"by name": deletion([topic.name for topic in topics], [])}
    if s.version >= 6:
        cases["by id"] = deletion([], topics)
    check_as(s, [user for user in USERS if user not in DELETERS], cases)

    for user in ("delete", "cluster-delete", "all-but-topic-describe"):
        names = [s.name(user), hidden(s, user), s.name(f"{user}-id"), hidden(s, f"{user}-id")]
        by_id = topics_named(s, *names)[2:]
        both = deletion(names[:2] + [topic.name for topic in topics[2:]], by_id)
        check_as(s, [user], {"their own": both})


def resources(s: Session) -> list[Struct]:
    named = [(TOPIC_RESOURCE, topic.name) for topic in four_topics(s)]
    named += [(GROUP_RESOURCE, s.name("g")), (GROUP_RESOURCE, hidden(s, "g"))]
    named += [(BROKER_RESOURCE, str(NODE))]
    return [{"ResourceType": kind, "ResourceName": name} for kind, name in named]


@scenario("DescribeConfigs")
def settings(s: Session) -> None:
    asks = [resource | {"ConfigurationKeys": ["cleanup.policy"]} for resource in resources(s)]
    check_all(s, request("DescribeConfigs", Resources=asks))


@scenario("AlterConfigs")
def replacing_settings(s: Session) -> None:
    check_all(s, request("AlterConfigs", Resources=resources(s), ValidateOnly=True))


@scenario("IncrementalAlterConfigs")
def changing_settings(s: Session) -> None:
    check_all(s, request("IncrementalAlterConfigs", Resources=resources(s), ValidateOnly=True))
