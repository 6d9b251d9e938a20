"""Drives kafka-python."""

import logging
import os
import sys
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer
from kafka.net.sasl.oauth import AbstractTokenProvider

import contract


class GivenToken(AbstractTokenProvider):  # type: ignore[misc]  # The base has no types.
    def __init__(self, token: str) -> None:
        self._token = token

    def token(self) -> str:
        return self._token


class GiveUp(logging.Handler):
    """kafka-python only logs a refused login, and tries again until it times out."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)
        os._exit(1)


def login_settings() -> dict[str, object]:
    login = contract.login()
    if login is None:
        return {}
    logging.getLogger("kafka").addHandler(GiveUp(logging.ERROR))
    return {
        "security_protocol": login.protocol,
        "ssl_cafile": login.authority,
        "ssl_certfile": login.key or None,
        "ssl_keyfile": login.key or None,
        "sasl_mechanism": login.mechanism or None,
        "sasl_plain_username": login.user,
        "sasl_plain_password": login.secret,
        "sasl_oauth_token_provider": GivenToken(login.secret),
    }


def produce(bootstrap: str, topic: str, codec: str, headers: contract.Headers) -> None:
    producer = KafkaProducer(
        bootstrap_servers=bootstrap,
        compression_type=None if codec == "none" else codec,
        **login_settings(),
    )
    acknowledgements = [
        producer.send(topic, value, key, headers) for key, value in contract.input_records()
    ]
    for acknowledgement in acknowledgements:
        acknowledgement.get()
    producer.close()


def consume(bootstrap: str, topic: str, group: str, count: int) -> None:
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        **login_settings(),
    )
    for record in islice(consumer, count):
        contract.print_record(
            record.partition, record.offset, record.key, record.value, record.headers
        )
    consumer.commit()
    consumer.close()


if __name__ == "__main__":
    contract.run(produce, consume)
