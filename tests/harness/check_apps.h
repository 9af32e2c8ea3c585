// The scenario and the app from which the tests of CheckExactlyOnce() start.
#ifndef ONCELOG_TESTS_HARNESS_CHECK_APPS_H_
#define ONCELOG_TESTS_HARNESS_CHECK_APPS_H_

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "harness/names.h"
#include "support/words.h"

namespace oncelog::test {

using harness::CheckExactlyOnce;
using harness::CheckOptions;
using harness::Fault;
using harness::Feed;
using harness::Finding;
using harness::Report;
using harness::Scenario;
using App = std::function<absl::Status(Log&)>;

inline Scenario Copying(App app, int partitions = 1) {
  const auto setup = [partitions](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("out"));
    return Feed(log, "in", Words("a b c d e f"), {.partitions = partitions});
  };
  return {setup, std::move(app)};
}

// For an app that puts the input's values into `stored`.
template <typename Store>
Scenario Storing(Store& stored, App app) {
  const auto setup = [&](Log& log) {
    stored = {};
    return Feed(log, "in", Words("a b c d e f"));
  };
  const auto verify = [&](Log&) {
    std::string all;
    for (const std::string& value : stored) all += value;
    return all == "abcdef" ? absl::OkStatus() : absl::DataLossError("stored " + all);
  };
  return {setup, std::move(app), verify};
}

template <typename... Faults>
std::vector<Fault> AllBut(Faults... kept) {
  std::vector<Fault> others;
  for (const harness::FaultName& named : harness::kFaultNames) {
    if (((named.fault != kept) && ...)) others.push_back(named.fault);
  }
  return others;
}

// A correct app, unless one of its two steps is replaced.
struct Copier {
  using Send = std::function<absl::Status(Producer&, const Records&)>;
  static absl::Status SendAll(Producer& producer, const Records& records) {
    for (const StoredRecord& record : records) RETURN_IF_ERROR(producer.Send("out", record));
    return absl::OkStatus();
  }

  Send send = SendAll;
  std::function<absl::Status(Producer&)> commit = &Producer::CommitTransaction;
  int batch = 2;
  std::string id = "id";

  absl::Status operator()(Log& log) const {
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = id}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto consumer,
                     log.NewConsumer({.group = "g", .max_poll_records = batch}));
    RETURN_IF_ERROR(consumer->Subscribe({"in"}));
    for (Records records;;) {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      if (records.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(producer->BeginTransaction());
      RETURN_IF_ERROR(send(*producer, records));
      RETURN_IF_ERROR(producer->SendOffsetsToTransaction(*consumer));
      RETURN_IF_ERROR(commit(*producer));
    }
  }
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_HARNESS_CHECK_APPS_H_
