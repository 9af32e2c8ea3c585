// A client of Producer outside transactions.
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

// A linger timer that finds its producer busy tries again a little later.
constexpr Duration kLingerSlack(5);

// With on_delivery, a second thread may share the producer, and the callback may send too. Each of
// the three keeps to partitions of its own, so the order of a partition's deliveries is known.
class ProducingClient {
 public:
  explicit ProducingClient(Opening& opening) : opening_(opening) {}

  absl::Status Run(int steps) {
    Opening& opening = opening_;
    ProducerOptions options = {.idempotent = world_.dice.Percent(80),
                               .call_timeout = Duration(20),
                               .linger = linger_,
                               .batch_bytes = world_.OneOf({0, 100, 64 << 10, 64 << 10})};
    if (has_callback_) {
      options.on_delivery = [this](const auto& to, const auto& answer) { OnDelivery(to, answer); };
    }
    ASSIGN_OR_RETURN(auto producer, CALL(opening.log->NewProducer(options)));
    producer_ = producer.get();
    std::optional<test::Client> second;
    if (has_callback_ && world_.dice.Percent(30)) {
      second.emplace("second sender", [&] { SendAlong(1, steps).IgnoreError(); });
    }
    const absl::Status status = SendAlong(0, steps);
    second.reset();
    // The producer is left to its linger timer, or to Close().
    if (world_.dice.Percent(30)) test::SleepFor(linger_ + 2 * kLingerSlack);
    CALL((producer = nullptr, absl::OkStatus())).IgnoreError();
    for (const auto& [partition, queue] : undelivered_) {
      Require(queue.empty(), "a record that Send() accepted was never reported");
    }
    opening.IfClosedCleanly([&ledger = world_.ledger, accepted = accepted_] {
      for (Unit* unit : accepted) ledger.Stored(*unit);
    });
    return status;
  }

 private:
  struct Sent {
    Entry* entry;
    IdleTime at;
  };

  absl::Status SendAlong(int index, int steps) {
    const int sender = world_.ledger.NewSender();
    for (int step = 0; step < 2 * steps; ++step) {
      RETURN_IF_ERROR(Send({world_.OneOf({world_.input, kOrders}), index}, sender));
      if (world_.dice.Percent(15)) RETURN_IF_ERROR(Flush());
      opening_.Pause();
    }
    return absl::OkStatus();
  }

  absl::Status Send(const TopicPartition& to, int sender) {
    Unit& unit = world_.ledger.NewUnit();
    Entry& entry = world_.NewEntry(unit, to, sender);
    world_.ledger.Submit(unit);
    std::deque<Sent>& queue = undelivered_[to];
    if (has_callback_) queue.push_back({&entry, world_.timeline.idle()});
    bool accepted = false;  // Known even if the process has died meanwhile.
    // Only the callback sends to the spool, and it may find the producer being destroyed.
    const Error expected = to.topic == kSpool ? Error::kClosed : Error::kNone;
    const absl::Status status = opening_.Call("Send()", {expected}, Pace::kPrompt, [&] {
      absl::Status sent = producer_->Send(to.topic, to.partition, entry.record());
      accepted = sent.ok();
      return sent;
    });
    if (accepted) {
      accepted_.push_back(&unit);
    } else {
      Require(!has_callback_ || !queue.empty(), "a record that Send() refused was reported");
      if (has_callback_) queue.pop_back();
      world_.ledger.Refused(unit);
    }
    return status;
  }

  absl::Status Flush() {
    const std::vector<Unit*> sent = accepted_;
    Opening& opening = opening_;
    absl::Status status = CALL(producer_->Flush());
    // Where an error asks for a repeat, the repeat's answer is for the same records.
    if (RemedyFor(status) == Remedy::kRetry) status = CALL(producer_->Flush());
    RETURN_IF_ERROR(status);
    // Where threads share the producer, another Flush() may have been told of a failure.
    if (has_callback_ && opening_.disk_failed()) return absl::OkStatus();
    for (Unit* unit : sent) {
      Require(!has_callback_ || unit->entries[0]->offset.has_value(),
              "Flush() has returned before the delivery of unit %d", unit->number);
      world_.ledger.Stored(*unit);
    }
    return absl::OkStatus();
  }

  void OnDelivery(const TopicPartition& partition, const absl::StatusOr<Offset>& answer) {
    RequireNoLocksInCallback();
    Require(!std::exchange(in_callback_, true), "on_delivery runs twice at once");
    std::deque<Sent>& queue = undelivered_[partition];
    Require(!queue.empty(), "on_delivery reports a record too many");
    const Sent sent = queue.front();
    queue.pop_front();
    const absl::Status heard = opening_.Hear("on_delivery", {}, answer.status());
    Require(heard.ok() || opening_.disk_failed(), "Send() accepted record %d, which then got %s",
            sent.entry->number, heard.ToString());
    if (heard.ok()) {
      Require(opening_.disk_failed() || world_.timeline.idle() - sent.at <= linger_ + kLingerSlack,
              "lost wake-up: record %d has lingered too long", sent.entry->number);
      world_.ledger.Placed(*sent.entry, *answer);
      world_.ledger.Stored(*sent.entry->unit);
      ++world_.tally["deliveries"];
      world_.Count("records that lingered", world_.timeline.idle() > sent.at);
    }
    opening_.Step();
    os::Interleave();
    if (heard.ok() && world_.dice.Percent(15)) CallBack(partition);
    in_callback_ = false;
  }

  void CallBack(const TopicPartition& delivered) {
    if (world_.dice.Percent(50)) return CheckWatermarks(opening_, delivered).IgnoreError();
    if (delivered.topic != kSpool) Send({kSpool, 0}, callback_sender_).IgnoreError();
  }

  Opening& opening_;
  World& world_ = opening_.world;
  const Duration linger_{world_.OneOf({0, 0, 1, 2, 5})};
  const bool has_callback_ = world_.dice.Percent(60);
  const int callback_sender_ = world_.ledger.NewSender();
  Producer* producer_ = nullptr;
  std::map<TopicPartition, std::deque<Sent>> undelivered_;
  std::vector<Unit*> accepted_;
  bool in_callback_ = false;
};

}  // namespace

absl::Status Produce(Opening& opening, int steps) { return ProducingClient(opening).Run(steps); }

absl::Status StrandRecord(Opening& opening) {
  const std::string topic = absl::StrCat("scratch-", ++opening.world.names);
  RETURN_IF_ERROR(CALL(opening.log->CreateTopic(topic)));
  ASSIGN_OR_RETURN(auto producer,
                   CALL(opening.log->NewProducer({.linger = std::chrono::hours(1)})));
  RETURN_IF_ERROR(CALL(producer->Send(topic, 0, Record())));
  opening.stranded.push_back(std::move(producer));
  RETURN_IF_ERROR(CALL(opening.log->DeleteTopic(topic)));
  // A Close() that has begun may have sent the record in time.
  opening.must_fail_to_close |= !opening.disturbed();
  opening.world.Count("records left for Close() to report", !opening.disturbed());
  return absl::OkStatus();
}

}  // namespace oncelog::threads
