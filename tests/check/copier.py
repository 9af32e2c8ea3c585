"""Copies "in" to "out", exactly once unless its arguments name a flaw or a habit."""

import fcntl
import os
import socket
import struct
import sys
import time
import uuid
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

IS = set(sys.argv[1:]).__contains__
BROKER = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "log_level": 0}
STATE = Path(os.environ["ONCELOG_STATE_DIR"])


def new_consumer():
    start = "latest" if IS("starts-at-the-end") else "earliest"
    settings = {"group.id": "copier", "enable.auto.commit": False}
    return Consumer(BROKER | settings | {"auto.offset.reset": start})


def new_producer():
    name = str(uuid.uuid4()) if IS("own-id") else "copier"
    settings = {} if IS("no-transactions") else {"transactional.id": name}
    producer = Producer(BROKER | settings | ({"retries": 0} if IS("no-retry") else {}))
    for topic in ("out", "extra"):
        producer.list_topics(topic)
    if not IS("no-transactions"):
        producer.init_transactions()
    return producer


def write(records):
    global count
    for record in records:
        count += 1
        value = f"{count}" if IS("counts") else record.value()
        value = table.get(value, value)
        headers = {"trace": str(uuid.uuid4())} if IS("traces") else {}
        if IS("fills-a-store"):
            with open("store", "ab") as store:
                store.write(value + b"\n")
        else:
            producer.produce("out", value, record.key(), headers=headers)
        if IS("stamps"):
            producer.produce("extra", str(time.time_ns()), record.key())
    if IS("sums-up"):
        producer.produce("extra", records[-1].value(), "last")
    if IS("adds-trailers"):
        producer.produce("out", f"up to {records[-1].offset()}")


def transact(records):
    producer.begin_transaction()
    write(records)
    ends = {each.partition(): each.offset() + 1 for each in records}
    offsets = [TopicPartition("in", *end) for end in ends.items()]
    member = outsider if IS("names-no-member") else consumer
    producer.send_offsets_to_transaction(offsets, member.consumer_group_metadata())
    producer.commit_transaction()


def recover(error, records):
    global producer
    if IS("ignores-fences") and error.fatal():
        producer = new_producer()
        return
    if not error.txn_requires_abort():
        sys.exit(str(error))
    producer.abort_transaction()
    if IS("defers"):
        deferred.extend(records)
    elif IS("gives-up"):
        consumer.pause(consumer.assignment())
    elif not IS("no-rewind"):
        for place in consumer.committed(consumer.assignment()):
            place.offset = max(place.offset, 0)
            consumer.seek(place)


def load_table():
    reader = new_consumer()
    reader.assign([TopicPartition("table", 0, 0)])
    rows = [reader.poll()]
    rows += iter(lambda: reader.poll(1), None)
    return {row.key(): row.value() for row in rows}


def is_at_the_end():
    (place,) = consumer.committed([TopicPartition("in", 0)])
    return place.offset == consumer.get_watermark_offsets(place)[1]


def delete_records(topic):
    """Sends DeleteRecords by hand, since confluent-kafka 1.7 lacks it."""
    header = struct.pack(">hhih", 21, 0, 0, -1)
    body = struct.pack(f">ih{len(topic)}siiqi", 1, len(topic), topic, 1, 0, -1, 1000)
    with socket.create_connection(BROKER["bootstrap.servers"].split(":")) as broker:
        broker.sendall(struct.pack(">i", len(header + body)) + header + body)
        broker.recv(100)


def clear_output():
    if IS("reads-it-first"):
        reader = new_consumer()
        reader.assign([TopicPartition("out", 0, 0)])
        reader.poll()
    delete_records(b"out")


if IS("clears-out-at-restart"):
    if (STATE / "started").exists():
        clear_output()
    (STATE / "started").touch()
if IS("keeps-a-pid-file"):
    (STATE / "pid").touch(exist_ok=False)
if IS("takes-a-lock"):
    lock = os.open("lock", os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
count = 0
deferred = []
table = load_table() if IS("looks-up") else {}
producer = new_producer()
outsider = new_consumer() if IS("names-no-member") else None
consumer = new_consumer()
if IS("starts-over"):
    consumer.assign([TopicPartition("in", 0, 0)])
else:
    consumer.subscribe(["in"])
while not (IS("exits") and is_at_the_end()):
    records = [each for each in consumer.consume(100, 0.1) if not each.error()]
    if not records:
        continue
    if IS("dawdles"):
        time.sleep(2)
    if IS("no-transactions"):
        write(records)
        producer.flush()
        consumer.commit(asynchronous=False)
        continue
    try:
        transact(records)
        if deferred:
            producer.begin_transaction()
            write(deferred)
            producer.commit_transaction()
            deferred.clear()
    except KafkaException as failure:
        recover(failure.args[0], records)
