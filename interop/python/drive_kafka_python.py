"""Drives kafka-python."""

from itertools import islice

from kafka import KafkaConsumer, KafkaProducer

import contract


def produce(bootstrap: str, topic: str, codec: str, headers: contract.Headers) -> None:
    producer = KafkaProducer(
        bootstrap_servers=bootstrap, compression_type=None if codec == "none" else codec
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
    )
    for record in islice(consumer, count):
        contract.print_record(
            record.partition, record.offset, record.key, record.value, record.headers
        )
    consumer.commit()
    consumer.close()


if __name__ == "__main__":
    contract.run(produce, consume)
