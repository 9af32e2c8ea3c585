"""A correct consume-transform-produce loop, and the four classic ways to get it wrong.

It gives each bid a receipt, which names the highest bid so far. Every variant passes a
test without faults, and `oncelog check` tells them apart; see docs/check.md.
"""

import argparse
import os

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

BUGS = ["offsets-first", "offsets-last", "no-rewind", "state-in-memory"]
BROKER = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"]}


def new_consumer(group: str) -> Consumer:
    return Consumer(
        BROKER
        | {
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.partition.eof": group == "restorers",
        }
    )


def last_highest() -> int:
    """The state is in the output: it is what the last committed receipt says."""
    reader = new_consumer("restorers")
    reader.assign([TopicPartition("receipts", 0, 0)])
    highest = 0
    while not (error := (receipt := reader.poll()).error()):
        highest = int(receipt.value().split()[-1])
    if error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    reader.close()
    return highest


class Auctioneer:
    def __init__(self, bug: str | None) -> None:
        self.bug = bug
        self.highest: int | None = None  # None until it is restored.
        self.producer = Producer(BROKER | {"transactional.id": "auctioneer"})
        self.consumer = new_consumer("auctioneers")

    def run(self) -> None:
        self.producer.list_topics("receipts")  # This creates it.
        self.producer.init_transactions()
        self.consumer.subscribe(["bids"], on_assign=lambda *_: self.forget())
        while True:
            bids = [bid for bid in self.consumer.consume(10, 0.1) if not bid.error()]
            try:
                if bids:
                    self.transact(bids)
            except KafkaException as failure:
                if not failure.args[0].txn_requires_abort():
                    raise  # The process exits, and is started again.
                self.producer.abort_transaction()
                self.forget()
                if self.bug != "no-rewind":
                    self.rewind()

    def transact(self, bids: list[Message]) -> None:
        if self.highest is None:
            self.highest = 0 if self.bug == "state-in-memory" else last_highest()
        if self.bug == "offsets-first":
            self.consumer.commit(asynchronous=False)
        self.producer.begin_transaction()
        for bid in bids:
            amount = int(bid.value())
            self.highest = max(self.highest, amount)
            self.producer.produce("receipts", f"bid {amount}, highest {self.highest}")
        if self.bug not in ("offsets-first", "offsets-last"):
            self.producer.send_offsets_to_transaction(
                [TopicPartition("bids", 0, bids[-1].offset() + 1)],
                self.consumer.consumer_group_metadata(),
            )
        self.producer.commit_transaction()
        if self.bug == "offsets-last":
            self.consumer.commit(asynchronous=False)

    def forget(self) -> None:
        self.highest = None

    def rewind(self) -> None:
        for place in self.consumer.committed(self.consumer.assignment()):
            place.offset = max(place.offset, 0)
            self.consumer.seek(place)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bug", nargs="?", choices=BUGS, help="without one, it is correct")
Auctioneer(parser.parse_args().bug).run()
