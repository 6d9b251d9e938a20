"""Drives aiokafka."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

import contract


async def produce(bootstrap: str, topic: str, codec: str, headers: contract.Headers) -> None:
    records = contract.input_records()
    async with AIOKafkaProducer(
        bootstrap_servers=bootstrap,
        compression_type=None if codec == "none" else codec,
        enable_idempotence=True,
    ) as producer:
        acknowledgements = []
        # On a thread, so that the producer goes on sending while no line arrives.
        while record := await asyncio.to_thread(lambda: next(records, None)):
            key, value = record
            acknowledgements.append(await producer.send(topic, value, key, headers=headers))
        await asyncio.gather(*acknowledgements)


async def consume(bootstrap: str, topic: str, group: str, count: int) -> None:
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    ) as consumer:
        for _ in range(count):
            record = await consumer.getone()
            contract.print_record(
                record.partition, record.offset, record.key, record.value, record.headers
            )
        await consumer.commit()


if __name__ == "__main__":
    contract.run(
        lambda *arguments: asyncio.run(produce(*arguments)),
        lambda *arguments: asyncio.run(consume(*arguments)),
    )
