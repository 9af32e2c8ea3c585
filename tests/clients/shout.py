"""A consume-transform-produce loop on confluent-kafka.

It copies "in" to "out" in capitals, a few records to a transaction, until it has
committed as many as it is told. Arguments: the broker, and that number.
"""

import sys

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

COMMON = {"bootstrap.servers": sys.argv[1], "log_level": 0}


def persist(call, *arguments):
    while True:
        try:
            return call(*arguments)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def copy(consumer, producer, total):
    everywhere = [TopicPartition("in", 0), TopicPartition("in", 1)]
    persist(producer.init_transactions)
    consumer.subscribe(["in"])
    while sum(max(each.offset, 0) for each in consumer.committed(everywhere)) < total:
        records = [each for each in consumer.consume(5, 0.1) if not each.error()]
        if not records:
            continue
        producer.begin_transaction()
        for record in records:
            producer.produce("out", record.value().upper(), record.key())
        persist(
            producer.send_offsets_to_transaction,
            consumer.position(consumer.assignment()),
            consumer.consumer_group_metadata(),
        )
        persist(producer.commit_transaction)


def main():
    admin = AdminClient(COMMON)
    admin.create_topics([NewTopic("out", 2, 3)])["out"].result()
    while True:
        consumer = Consumer(
            COMMON
            | {
                "group.id": "shout",
                "auto.offset.reset": "earliest",
                "enable.auto.commit": False,
            }
        )
        producer = Producer(COMMON | {"transactional.id": "shout"})
        try:
            return copy(consumer, producer, int(sys.argv[2]))
        except (KafkaException, SystemError):  # A fatal error may come as either.
            print("starts again")
        finally:
            consumer.close()


main()
