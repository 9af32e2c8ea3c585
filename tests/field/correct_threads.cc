// Correct apps that run on several threads.
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "field/correct_apps.h"
#include "oncelog/crash_point.h"

namespace oncelog::field::correct {

// ---- StagedPipeline
//
// One thread reads lines and splits them into words, and hands them through a bounded queue to
// another, which commits them through the TransactionManager.
//
// The reader runs ahead, so its position is never committed: each line carries its own offset,
// which commits with its words. The place to start from is read after Init(). A thread that ends
// for any reason closes the queue, and the next life reads again what was left in it.
namespace {

struct SplitLine {
  std::vector<std::string> words = {};
  Offset next_offset = 0;
};

class LineQueue {
 public:
  // False once the queue is closed.
  bool Push(SplitLine line) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || lines_.size() < 2; });
    if (closed_) return false;
    lines_.push_back(std::move(line));
    changed_.notify_all();
    return true;
  }

  // None once the queue is closed and empty.
  std::optional<SplitLine> Pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !lines_.empty(); });
    if (lines_.empty()) return std::nullopt;
    SplitLine line = std::move(lines_.front());
    lines_.pop_front();
    changed_.notify_all();
    return line;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<SplitLine> lines_;
  bool closed_ = false;
};

absl::Status ReadLines(Log& log, Offset start, LineQueue& queue) {
  const absl::Cleanup close = [&queue] { queue.Close(); };
  ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.max_poll_records = 2}));
  RETURN_IF_ERROR(consumer->Assign({{"lines", 0}}));
  RETURN_IF_ERROR(consumer->Seek({"lines", 0}, start));
  Records lines;
  while (true) {
    ASSIGN_OR_RETURN(const bool at_end, consumer->AtEnd());
    if (at_end) return absl::OkStatus();
    RETURN_IF_ERROR(consumer->Poll(Duration(50), lines));
    for (const StoredRecord& line : lines) {
      std::vector<std::string> words = absl::StrSplit(ValueText(line), ' ');
      if (!queue.Push({std::move(words), line.offset + 1})) return absl::OkStatus();
    }
  }
}

// Makes a repeatable call once more if its answer was lost.
absl::Status AskTwice(const auto& call) {
  const absl::Status status = call();
  return ErrorOf(status) == Error::kOutcomeUnknown ? call() : status;
}

absl::Status WriteWords(TransactionManager& manager, ProducerIdentity identity, LineQueue& queue) {
  const absl::Cleanup close = [&queue] { queue.Close(); };
  while (const std::optional<SplitLine> line = queue.Pop()) {
    RecordBatch words;
    for (const std::string& word : line->words) words.Add({.value = word});
    const Offsets offsets = {{{"lines", 0}, line->next_offset}};
    ASSIGN_OR_RETURN(const TransactionId id, manager.Begin(identity));
    RETURN_IF_ERROR(AskTwice([&] { return manager.Append(id, {"words", 0}, 0, words).status(); }));
    RETURN_IF_ERROR(AskTwice([&] { return manager.AddOffsets(id, "splitter", offsets); }));
    RETURN_IF_ERROR(AskTwice([&] { return manager.Commit(id); }));
  }
  return absl::OkStatus();
}

absl::Status RunStages(Log& log) {
  TransactionManager& manager = log.transactions();
  ASSIGN_OR_RETURN(const ProducerIdentity identity, manager.Init("splitter"));
  ASSIGN_OR_RETURN(Offsets committed, manager.StableOffsets("splitter"));
  const Offset start = committed[{"lines", 0}];
  LineQueue queue;
  return harness::RunTogether({[&] { return ReadLines(log, start, queue); },
                               [&] { return WriteWords(manager, identity, queue); }});
}

}  // namespace

Case StagedPipeline() {
  const auto setup = [](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("words"));
    return harness::Feed(log, "lines", {"to be", "or", "not", "to be"});
  };
  const auto verify = [](Log& log) {
    return ExpectValues(log, "words", {"to", "be", "or", "not", "to", "be"});
  };
  return {.scenario = {.setup = setup, .app = RunStages, .verify = verify}};
}

// ---- PaymentWorkers
//
// A thread for each partition charges cards at a payment gateway, and writes receipts. After a
// passing error, a worker starts afresh with a new producer and consumer.
//
// A charge may be repeated, but the order is its idempotency key, so the gateway takes the money
// once and repeats its answer. Each partition has its own transactional id, taken before the offset
// is read. A card's orders share a partition, so their answers do not depend on the threads' turns.
namespace {

class CardGateway {
 public:
  void Reset(Amounts funds) {
    const std::lock_guard lock(mutex_);
    funds_ = std::move(funds);
    approved_.clear();
  }

  bool Charge(const std::string& idempotency_key, const std::string& card, int amount) {
    const std::lock_guard lock(mutex_);
    const auto [answer, first] = approved_.try_emplace(idempotency_key, funds_[card] >= amount);
    if (first && answer->second) funds_[card] -= amount;
    return answer->second;
  }

  Amounts funds() {
    const std::lock_guard lock(mutex_);
    return funds_;
  }

 private:
  std::mutex mutex_;
  Amounts funds_;
  std::map<std::string, bool> approved_;
};

absl::Status ChargeOrders(Log& log, int partition, CardGateway& gateway) {
  const TopicPartition source = {"orders", partition};
  ASSIGN_OR_RETURN(const auto producer,
                   log.NewProducer({.transactional_id = "cashier-" + std::to_string(partition)}));
  RETURN_IF_ERROR(producer->InitTransactions());
  ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.group = "cashiers"}));
  RETURN_IF_ERROR(consumer->Assign({source}));
  Records orders;
  for (bool done = false; !done;) {
    RETURN_IF_ERROR(consumer->Poll(Duration(100), orders));
    for (const StoredRecord& order : orders) {
      // The key is the card, and the value is "ORDER:AMOUNT".
      const std::pair<std::string, std::string> fields = absl::StrSplit(ValueText(order), ':');
      RETURN_IF_ERROR(CrashPoint("before the charge"));
      const bool paid = gateway.Charge(fields.first, KeyText(order), std::stoi(fields.second));
      const std::string receipt = fields.first + (paid ? " paid" : " declined");
      RETURN_IF_ERROR(producer->BeginTransaction());
      RETURN_IF_ERROR(producer->Send("receipts", partition, {.key = order.key, .value = receipt}));
      RETURN_IF_ERROR(producer->SendOffsetsToTransaction(*consumer, {{source, order.offset + 1}}));
      RETURN_IF_ERROR(producer->CommitTransaction());
    }
    ASSIGN_OR_RETURN(done, CaughtUp(log, *consumer, source));
  }
  return absl::OkStatus();
}

absl::Status SuperviseCashier(Log& log, int partition, CardGateway& gateway) {
  for (int attempt = 1;; ++attempt) {
    absl::Status status = ChargeOrders(log, partition, gateway);
    if (status.ok() || RemedyFor(status) == Remedy::kRestart || attempt == 3) return status;
  }
}

}  // namespace

Case PaymentWorkers() {
  const auto gateway = std::make_shared<CardGateway>();
  const auto setup = [gateway](Log& log) {
    gateway->Reset({{"ann", 50}, {"eve", 100}});
    RETURN_IF_ERROR(log.CreateTopic("receipts", {.partitions = 2}));
    std::vector<harness::Message> orders = {
        {"ann", "A1:30"}, {"eve", "E1:10"}, {"ann", "A2:30"}, {"eve", "E2:25"}};
    for (harness::Message& order : orders) order.partition = order.key == "ann" ? 0 : 1;
    return harness::Feed(log, "orders", orders, {.partitions = 2});
  };
  const auto app = [gateway](Log& log) {
    return harness::RunTogether({[&] { return SuperviseCashier(log, 0, *gateway); },
                                 [&] { return SuperviseCashier(log, 1, *gateway); }});
  };
  const auto verify = [gateway](Log& log) {
    RETURN_IF_ERROR(ExpectAmounts(gateway->funds(), {{"ann", 20}, {"eve", 65}}));
    return ExpectValues(log, "receipts", {"A1 paid", "A2 declined", "E1 paid", "E2 paid"});
  };
  return {.scenario = {.setup = setup, .app = app, .verify = verify}};
}

}  // namespace oncelog::field::correct
