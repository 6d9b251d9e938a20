"""Drives librdkafka through confluent-kafka."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

import contract


def give_up(error: KafkaError) -> None:
    """librdkafka would try again for ever, and an orderly exit would wait for that."""
    print(error, file=sys.stderr, flush=True)
    os._exit(1)


def login_settings() -> dict[str, Any]:
    login = contract.login()
    if login is None:
        return {}
    settings = {
        "security.protocol": login.protocol,
        "ssl.ca.location": login.authority,
        "error_cb": give_up,
    }
    if login.key:
        return settings | {"ssl.key.location": login.key, "ssl.certificate.location": login.key}
    settings["sasl.mechanism"] = login.mechanism
    if login.mechanism == "OAUTHBEARER":
        return settings | {"oauth_cb": lambda _: (login.secret, time.time() + 3600)}
    return settings | {"sasl.username": login.user, "sasl.password": login.secret}


def produce(bootstrap: str, topic: str, codec: str, headers: contract.Headers) -> None:
    failures: list[KafkaError] = []

    def on_delivery(error: KafkaError | None, _message: Message) -> None:
        if error:
            failures.append(error)

    producer = Producer(
        {"bootstrap.servers": bootstrap, "compression.type": codec, "enable.idempotence": True}
        | login_settings()
    )
    for key, value in contract.input_records():
        producer.produce(topic, value, key, headers=[*headers], on_delivery=on_delivery)
    producer.flush()
    if failures:
        raise KafkaException(failures[0])


def transact(bootstrap: str, topic: str, transactional_id: str) -> None:
    producer = Producer(
        {
            "bootstrap.servers": bootstrap,
            "transactional.id": transactional_id,
            "transaction.timeout.ms": 600_000,
            # After bootstrapping again, librdkafka waits to send offsets over a connection that
            # it has retired, on Kafka too.
            "metadata.recovery.strategy": "none",
        }
    )
    group = Consumer(group_settings(bootstrap, transactional_id))
    producer.init_transactions()
    producer.begin_transaction()
    try:
        for line in sys.stdin:
            match line.removesuffix("\n").split("\t", 1):
                case [key, value]:
                    producer.produce(topic, value, key)
                case [step]:
                    take_step(producer, group, topic, step)
                    print("done", flush=True)
    except KafkaException as exception:
        if exception.args[0].code() != KafkaError._FENCED:
            raise
        print("fenced", flush=True)
    group.close()


def take_step(producer: Producer, group: Consumer, topic: str, step: str) -> None:
    # An abort would drop the records that are not sent yet.
    producer.flush()
    match step.split():
        case ["flush"]:
            pass
        case ["offset", offset]:
            offsets = [TopicPartition(topic, 0, int(offset))]
            producer.send_offsets_to_transaction(offsets, group.consumer_group_metadata())
        case ["commit"]:
            producer.commit_transaction()
            producer.begin_transaction()
        case ["abort"]:
            producer.abort_transaction()
            producer.begin_transaction()
        case _:
            sys.exit(f"cannot take the step {step!r}: interop/README.md lists the steps")


def consume(bootstrap: str, topic: str, group: str, count: int) -> None:
    settings = group_settings(bootstrap, group) | {"enable.auto.commit": False}
    consumer = Consumer(settings | login_settings())
    consumer.subscribe([topic])
    while count > 0:
        count -= poll_and_print(consumer)
    for partition in consumer.commit(asynchronous=False):
        if partition.error:
            raise KafkaException(partition.error)
    consumer.close()


def member(bootstrap: str, topic: str, group: str, protocol: str, instance: str | None) -> None:
    settings = group_settings(bootstrap, group)
    settings["group.protocol"] = protocol
    if protocol == "classic":
        settings["partition.assignment.strategy"] = "cooperative-sticky"
        settings["heartbeat.interval.ms"] = 200
    if instance:
        settings["group.instance.id"] = instance
    consumer = Consumer(settings)
    consumer.subscribe(
        [topic],
        on_assign=printer("assigned"),
        on_revoke=printer("revoked"),
        on_lost=printer("lost"),
    )
    standard_input = threading.Thread(target=sys.stdin.read, daemon=True)
    standard_input.start()
    while standard_input.is_alive():
        poll_and_print(consumer)
    consumer.close()


def group_settings(bootstrap: str, group: str) -> dict[str, str | int | bool]:
    return {"bootstrap.servers": bootstrap, "group.id": group, "auto.offset.reset": "earliest"}


def printer(event: str) -> Callable[[Consumer, list[TopicPartition]], None]:
    return lambda _, partitions: contract.print_rebalance(event, (p.partition for p in partitions))


def poll_and_print(consumer: Consumer) -> int:
    message = consumer.poll(0.1)
    if message is None:
        return 0
    if message.error():
        raise KafkaException(message.error())
    contract.print_record(
        cast(int, message.partition()),
        cast(int, message.offset()),
        message.key() or b"",
        message.value() or b"",
        cast(contract.Headers, message.headers() or []),
    )
    return 1


if __name__ == "__main__":
    contract.run(produce, consume, member, transact)
