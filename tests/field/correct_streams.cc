// Correct apps that read one topic and write others.
#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "field/correct_apps.h"

namespace oncelog::field::correct {

// ---- ClickEnricher
//
// A stateless member of a group, deployed as pods that each have a new transactional id. It mends
// an aborted transaction in place, and gives each record a trace id that names the pod.
//
// No pod fences another's producer, so the group does that work: a pod that has lost a partition
// cannot add its offsets, and offsets that are already added hold the next owner back until their
// transaction ends. AtEnd() is false for that long, so the wait is not taken for idleness.
namespace {

absl::Status EnrichBatch(const std::string& pod, const Records& clicks, Consumer& consumer,
                         Producer& producer) {
  RETURN_IF_ERROR(producer.BeginTransaction());
  for (const StoredRecord& click : clicks) {
    if (click.key == "crawler") continue;
    const std::string trace_id = pod + "/" + std::to_string(click.offset);
    const std::string url = "https://shop.example" + ValueText(click);
    const Header headers[] = {{"trace-id", trace_id}, {"schema", "2"}};
    RETURN_IF_ERROR(producer.Send("views", {.key = click.key, .value = url, .headers = headers}));
  }
  RETURN_IF_ERROR(producer.SendOffsetsToTransaction(consumer));
  absl::Status status = producer.CommitTransaction();
  while (ErrorOf(status) == Error::kOutcomeUnknown) status = producer.CommitTransaction();
  return status;
}

absl::Status RunEnricherPod(Log& log, const std::string& pod) {
  ASSIGN_OR_RETURN(
      const auto producer,
      log.NewProducer({.transactional_id = pod, .transaction_timeout = std::chrono::seconds(10)}));
  RETURN_IF_ERROR(producer->InitTransactions());
  ASSIGN_OR_RETURN(const auto consumer,
                   log.NewConsumer({.group = "enrichers", .max_poll_records = 3}));
  RETURN_IF_ERROR(consumer->Subscribe({"clicks"}));

  Records clicks;
  while (true) {
    RETURN_IF_ERROR(consumer->Poll(std::chrono::seconds(1), clicks));
    if (clicks.empty()) {
      ASSIGN_OR_RETURN(const bool idle, consumer->AtEnd());
      if (idle) return absl::OkStatus();
      continue;
    }
    const absl::Status status = EnrichBatch(pod, clicks, *consumer, *producer);
    if (status.ok()) continue;
    if (RemedyFor(status) != Remedy::kAbortTransaction) return status;
    RETURN_IF_ERROR(producer->AbortTransaction());
    RETURN_IF_ERROR(consumer->Rewind());
  }
}

}  // namespace

Case ClickEnricher() {
  const auto pods_started = std::make_shared<int>();
  const auto setup = [pods_started](Log& log) {
    *pods_started = 0;
    RETURN_IF_ERROR(log.CreateTopic("views"));
    return harness::Feed(log, "clicks",
                         {{"ann", "/home"},
                          {"bob", "/home"},
                          {"crawler", "/robots.txt"},
                          {"kim", "/sale"},
                          {"ann", "/cart"},
                          {"kim", "/cart"}},
                         {.partitions = 2});
  };
  const auto app = [pods_started](Log& log) {
    return RunEnricherPod(log, "enricher-" + std::to_string(++*pods_started));
  };
  return {.scenario = {.setup = setup, .app = app}, .options = {.ignore_headers = {"trace-id"}}};
}

// ---- OpenTabs
//
// A bar's running tabs, held in memory and restored from a compacted changelog. Each transaction
// writes only the last value of the tabs that it changed. Any error ends the process.
//
// InitTransactions() comes before the changelog and the offsets are read, so no older instance can
// move either afterwards. Bills, changelog and offsets commit together, and memory that is ahead of
// them dies with the process.
namespace {

class TabKeeper {
 public:
  explicit TabKeeper(Log& log) : log_(log) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(producer_, log_.NewProducer({.transactional_id = "tab-keeper"}));
    RETURN_IF_ERROR(producer_->InitTransactions());
    RETURN_IF_ERROR(Restore());
    ASSIGN_OR_RETURN(consumer_, log_.NewConsumer({.group = "tab-keeper", .max_poll_records = 2}));
    RETURN_IF_ERROR(consumer_->Assign({{"drinks", 0}}));
    Records events;
    for (bool idle = false; !idle;) {
      RETURN_IF_ERROR(consumer_->Poll(Duration(200), events));
      if (!events.empty()) RETURN_IF_ERROR(Handle(events));
      ASSIGN_OR_RETURN(idle, consumer_->AtEnd());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Restore() {
    const TopicPartition changelog = {"tabs", 0};
    ASSIGN_OR_RETURN(const auto reader, log_.NewConsumer());
    RETURN_IF_ERROR(reader->Assign({changelog}));
    Records changes;
    for (bool restored = false; !restored;) {
      RETURN_IF_ERROR(reader->Poll(Duration(200), changes));
      for (const StoredRecord& change : changes) {
        if (change.value.has_value()) {
          tabs_[KeyText(change)] = std::stoi(ValueText(change));
        } else {
          tabs_.erase(KeyText(change));
        }
      }
      ASSIGN_OR_RETURN(restored, CaughtUp(log_, *reader, changelog));
    }
    return absl::OkStatus();
  }

  absl::Status Handle(const Records& events) {
    RETURN_IF_ERROR(producer_->BeginTransaction());
    std::set<std::string> changed;
    for (const StoredRecord& event : events) {
      const std::string guest = KeyText(event);
      changed.insert(guest);
      if (event.value == "pay") {
        const std::string bill = guest + " pays " + std::to_string(tabs_[guest]);
        RETURN_IF_ERROR(producer_->Send("bills", {.key = guest, .value = bill}));
        tabs_.erase(guest);
      } else {
        tabs_[guest] += std::stoi(ValueText(event));
      }
    }
    for (const std::string& guest : changed) {
      std::optional<std::string> tab;
      if (tabs_.contains(guest)) tab = std::to_string(tabs_[guest]);
      RETURN_IF_ERROR(producer_->Send("tabs", {.key = guest, .value = tab}));
    }
    RETURN_IF_ERROR(producer_->SendOffsetsToTransaction(*consumer_));
    return producer_->CommitTransaction();
  }

  Log& log_;
  std::unique_ptr<Producer> producer_;
  std::unique_ptr<Consumer> consumer_;
  Amounts tabs_;
};

}  // namespace

Case OpenTabs() {
  const auto setup = [](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("tabs", {.compact = true}));
    RETURN_IF_ERROR(log.CreateTopic("bills"));
    return harness::Feed(log, "drinks", {{"ann", "4"}, {"bob", "7"}, {"ann", "5"}, {"ann", "pay"}});
  };
  const auto last_orders = [](Log& log) {
    return harness::Feed(log, "drinks", {{"ann", "3"}, {"bob", "pay"}});
  };
  const auto app = [](Log& log) { return TabKeeper(log).Run(); };
  const auto verify = [](Log& log) {
    return ExpectValues(log, "bills", {"ann pays 9", "bob pays 7"});
  };
  return {.scenario = {.setup = setup, .app = app, .verify = verify, .meanwhile = {last_orders}}};
}

}  // namespace oncelog::field::correct
