"""Rewrites a reply so that two brokers that behave alike give equal values."""

import time
from typing import Any
from uuid import UUID

from .codec import NO_ID
from .errors import error_name
from .records import BASE_TIME_MS, HOUR_MS, STARTED_MS, open_batches
from .spec import Struct

# The first of these that a list's elements have tells them apart.
_IDENTITIES = (
    "Name",
    "Topic",
    "TopicName",
    "TopicId",
    "GroupId",
    "TransactionalId",
    "Key",
    "ResourceName",
    "ApiKey",
    "PartitionIndex",
    "PartitionId",
    "Partition",
    "Index",
    "BatchIndex",
    "MemberId",
    "ProducerId",
    "NodeId",
    "BrokerId",
    "ReplicaId",
)
_ORDERED = {"Records", "Synonyms"}
_UNORDERED_SCALARS = {"Partitions", "SubscribedTopicNames", "UnknownStateFilters"}
_ORDERED_APIS = {"DescribeTopicPartitions"}
_PROSE = {"ErrorMessage", "BatchIndexErrorMessage", "Documentation"}
_LOCAL = {"ClusterId", "LogDir", "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch"}
_LOCAL_TO_QUORUM = {"LeaderEpoch", "HighWatermark", "LogEndOffset", "Port"}
_TIMES = {
    "Timestamp",
    "BaseTimestamp",
    "MaxTimestamp",
    "LastTimestamp",
    "LogAppendTimeMs",
    "LastFetchTimestamp",
    "LastCaughtUpTimestamp",
    "TransactionStartTimeMs",
}
_ID_KINDS = {
    "MemberId": "member",
    "Leader": "member",
    "ProducerId": "producer",
    "SessionId": "session",
}
# Where a broker gives out each kind of id.
_ISSUED_IN = {
    "JoinGroup": "MemberId",
    "ConsumerGroupHeartbeat": "MemberId",
    "InitProducerId": "ProducerId",
    "Fetch": "SessionId",
}
# What stands for no id, and the member id that scenarios make up, which a refusal may repeat.
_NOT_ISSUED: dict[str, set[object]] = {
    "member": {None, "", "nobody"},
    "producer": {-1},
    "session": {0},
}


class ByIdentity(dict[str, Any]):
    """A list whose order means nothing."""


class Normalizer:
    """Learns one scenario's random values from its replies, then replaces them."""

    def __init__(self, prefix: str, port: int, api_names: dict[int, str]) -> None:
        self._prefix = prefix
        self._port = port
        self._api_names = api_names
        self._topics: dict[UUID, str] = {}
        self._issued: dict[str, dict[object, str]] = {kind: {} for kind in _NOT_ISSUED}

    def learn_topic(self, topic_id: UUID, name: str) -> None:
        self._topics.setdefault(topic_id, name.replace(self._prefix, ""))

    def learn(self, api: str, reply: Struct) -> None:
        if api in ("Metadata", "CreateTopics"):
            for topic in reply.get("Topics", []):
                if topic["Name"] and "TopicId" in topic:
                    self.learn_topic(topic["TopicId"], topic["Name"])
        field = _ISSUED_IN.get(api)
        if field in reply and reply[field] not in _NOT_ISSUED[kind := _ID_KINDS[field]]:
            self._issued[kind].setdefault(reply[field], f"<{kind} {len(self._issued[kind]) + 1}>")

    def reply(self, api: str, reply: Struct) -> Struct:
        if reply.get("AbortedTransactions"):
            reply = reply | {"AbortedTransactions": _aborts_that_matter(reply)}
        return {name: self._value(api, name, value) for name, value in reply.items()}

    def _value(self, api: str, name: str, value: Any) -> Any:
        if name in _PROSE:
            return "<text>" if value else None
        if api == "DescribeQuorum" and name in _LOCAL_TO_QUORUM and value > 0:
            return "<some>"
        if name == "Records" and value is not None:
            value = open_batches(value)
        if isinstance(value, dict):
            return self.reply(api, value)
        if isinstance(value, list):
            items = [self._value(api, "", item) for item in value]
            ordered = name in _ORDERED or api in _ORDERED_APIS
            if all(isinstance(item, dict) for item in items):
                return items if ordered else _by_identity(items)
            return sorted(items) if name in _UNORDERED_SCALARS else items
        return self._scalar(name, value)

    def _scalar(self, name: str, value: Any) -> Any:
        if name.endswith("ErrorCode"):
            return error_name(value)
        if name == "ApiKey":
            return self._api_names.get(value, value)
        if name == "Port" and value == self._port:
            return "<port>"
        if name in _LOCAL and value not in (None, "", -1, 0):
            return "<some>"
        if name in _TIMES:
            return _time(value)
        if name in _ID_KINDS and value in self._issued[_ID_KINDS[name]]:
            return self._issued[_ID_KINDS[name]][value]
        if isinstance(value, UUID):
            return (
                "<no id>"
                if value == NO_ID
                else f"<id of {self._topics.get(value, 'something else')}>"
            )
        if isinstance(value, str):
            return value.replace(self._prefix, "")
        if isinstance(value, bytes):
            return value.replace(self._prefix.encode(), b"")
        return value


def _aborts_that_matter(fetched: Struct) -> list[Struct]:
    """Kafka also lists transactions that begin after the records that it returns."""
    batches = open_batches(fetched["Records"] or b"")
    last = max((batch["BaseOffset"] + batch["LastOffsetDelta"] for batch in batches), default=-1)
    return [abort for abort in fetched["AbortedTransactions"] if abort["FirstOffset"] <= last]


def _time(value: int) -> int | str:
    if STARTED_MS <= value <= time.time() * 1000 + 1000:
        return "<now>"
    return f"<base{value - BASE_TIME_MS:+}>" if abs(value - BASE_TIME_MS) < 24 * HOUR_MS else value


def _by_identity(items: list[Struct]) -> ByIdentity:
    keyed = ByIdentity()
    for item in sorted(items, key=repr):
        identity = next((item[name] for name in _IDENTITIES if item.get(name) is not None), "")
        # A topic has one key whether a version names it or gives its id.
        key = str(identity)
        if key.startswith("<id of "):
            key = key.removeprefix("<id of ").removesuffix(">")
        while key in keyed:
            key += "'"
        keyed[key] = item
    return keyed
