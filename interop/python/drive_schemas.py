"""Drives confluent-kafka's registry client and serializers. The contract is in ../README.md."""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format
from grpc_tools import protoc

Convert = Callable[[Any, SerializationContext], Any]


def order_schema(client: SchemaRegistryClient, kind: str, directory: Path) -> Schema:
    suffix, name = ("avsc", "shop.Customer") if kind == "AVRO" else ("json", "customer.json")
    customer = Schema((directory / f"customer.{suffix}").read_text(), kind)
    client.register_schema(name, customer)
    reference = SchemaReference(name, name, client.lookup_schema(name, customer).version)
    return Schema((directory / f"order.{suffix}").read_text(), kind, [reference])


def order_class(directory: Path) -> Any:
    with tempfile.TemporaryDirectory() as out:
        protoc.main(["", f"-I{directory}", f"--python_out={out}", "order.proto", "customer.proto"])
        sys.path.append(out)
        return importlib.import_module("order_pb2").Order


def serializer(client: SchemaRegistryClient, kind: str, directory: Path) -> Convert:
    if kind == "PROTOBUF":
        order = order_class(directory)
        write: Convert = ProtobufSerializer(order, client)
        return lambda value, context: write(json_format.ParseDict(value, order()), context)
    schema = order_schema(client, kind, directory)
    plain = AvroSerializer(client, schema) if kind == "AVRO" else JSONSerializer(schema, client)
    return cast(Convert, plain)


def deserializer(client: SchemaRegistryClient, kind: str, directory: Path) -> Convert:
    if kind == "PROTOBUF":
        read: Convert = ProtobufDeserializer(order_class(directory), {}, client)
        return lambda data, context: json_format.MessageToDict(read(data, context))
    plain = AvroDeserializer(client) if kind == "AVRO" else JSONDeserializer(None, None, client)
    return cast(Convert, plain)


def refusal(call: Callable[[], object]) -> int | None:
    try:
        call()
    except SchemaRegistryError as error:
        return int(error.error_code)
    return None


def manage(client: SchemaRegistryClient, subject: str) -> dict[str, object]:
    first, second, unfit = (Schema(f'"{name}"', "AVRO") for name in ("int", "long", "string"))
    ids = [client.register_schema(subject, schema) for schema in (first, second)]
    seen: dict[str, object] = {
        "refused": refusal(lambda: client.register_schema(subject, unfit)),
        "compatible": [client.test_compatibility(subject, it) for it in (second, unfit)],
    }
    client.clear_caches()  # type: ignore[no-untyped-call]
    seen["latest"] = client.get_latest_version(subject).schema_id == ids[1]
    seen["found"] = client.lookup_schema(subject, first).version
    seen["text"] = client.get_schema(ids[1]).schema_str
    seen["listed"] = subject in client.get_subjects()
    seen["used"] = subject in client.get_subjects_by_schema_id(ids[0])
    client.set_compatibility(subject, "NONE")
    seen["level"] = client.get_compatibility(subject)
    client.update_mode(subject, "READONLY")
    seen["frozen"] = refusal(lambda: client.register_schema(subject, unfit))
    client.delete_mode(subject)
    client.register_schema(subject, unfit)
    client.delete_version(subject, 1)
    seen["versions"] = client.get_versions(subject)
    seen["deleted"] = client.delete_subject(subject)
    seen["gone"] = refusal(lambda: client.get_versions(subject))
    return seen


def main(command: str, url: str, name: str, kind: str = "", directory: str = "") -> None:
    client = SchemaRegistryClient({"url": url})
    context = SerializationContext(name, MessageField.VALUE)
    if command == "manage":
        print(json.dumps(manage(client, name)))
    elif command == "encode":
        write = serializer(client, kind, Path(directory))
        for line in sys.stdin:
            print(write(json.loads(line), context).hex())
    else:
        read = deserializer(client, kind, Path(directory))
        for line in sys.stdin:
            print(json.dumps(read(bytes.fromhex(line), context)))


if __name__ == "__main__":
    main(*sys.argv[1:])
