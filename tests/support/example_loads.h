// Work for the two examples of keyed state, and what must come of it on any backend.
#ifndef ONCELOG_TESTS_SUPPORT_EXAMPLE_LOADS_H_
#define ONCELOG_TESTS_SUPPORT_EXAMPLE_LOADS_H_

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "../../examples/orders/orders.h"
#include "../../examples/payments/payments.h"
#include "conformance/helpers.h"

namespace oncelog::test {

// How often each "KEY VALUE" is in partition 0 of the topic.
inline std::map<std::string, int> Tallied(Backend& backend, const std::string& topic) {
  std::map<std::string, int> counts;
  PollToEnd(*Assigned(backend, {{topic, 0}}), [&](const StoredRecord& record) {
    ++counts[std::string(*record.key) + " " + std::string(*record.value)];
  });
  return counts;
}

// The client's `number`th request, and its answer. Each tenth is declined.
inline payments::Transfer TransferOf(const std::string& client, int number) {
  if (number == 0) return {"bank", client, 1'000'000};
  return {client, "shop", number % 10 == 0 ? 2'000'000 : 1};
}
inline bool IsAnswerTo(int number, const std::string& answer) {
  if (number == 0) return answer.starts_with("paid");
  if (number % 10 == 0) return answer == "declined";
  return answer == "paid, " + std::to_string(1'000'000 - number + number / 10) + " left";
}

// After each client's requests from 0 up to `count`.
inline void ExpectPaidOnce(Backend& backend, const std::vector<std::string>& clients, int count) {
  const int paid = count - 1 - (count - 1) / 10;
  std::map<std::string, int> debits;
  std::map<std::string, int> credits;
  for (const std::string& client : clients) {
    debits["bank 1000000"] += credits[client + " 1000000"] = 1;
    credits["shop 1"] += debits[client + " 1"] = paid;
  }
  EXPECT_EQ(Tallied(backend, "debits"), debits);
  EXPECT_EQ(Tallied(backend, "credits"), credits);
}

// An order every ten seconds, by each of three customers in turn. Each is renamed every minute.
// Both topics have two partitions, and the last orders only close the windows.
class OrdersLoad {
 public:
  explicit OrdersLoad(int minutes) {
    for (int second = 0; second <= 60 * minutes + 20; second += 10) {
      const std::string id(1, "abd"[second / 10 % 3]);
      const std::string name = id + std::to_string(second / 60);
      if (second % 60 < 30) Add(customers_, {id, name}, second);
      Add(orders_, {id, std::to_string(second)}, second);
      named_[name + " " + std::to_string(second)] = 1;
      if (second < 60 * minutes) counted_[name + " 2"] = 1;
    }
  }

  absl::Status Feed(Backend& backend) const {
    for (const char* topic : {"customers", "orders"})
      TRY(backend.CreateTopic(topic, {.partitions = 2}));
    const auto producer = Must(backend.NewProducer());
    for (const Timed& one : orders_)
      TRY(producer->Send("orders", {one.key, one.value, {}, one.time}));
    for (const Timed& one : customers_)
      TRY(producer->Send("customers", {one.key, one.value, {}, one.time}));
    return producer->Flush();
  }

  void ExpectDone(Backend& backend) const {
    EXPECT_EQ(Tallied(backend, "named-orders"), named_);
    EXPECT_EQ(Tallied(backend, "orders-a-minute"), counted_);
  }

 private:
  struct Timed {
    std::string key;
    std::string value;
    Timestamp time = {};
  };

  static void Add(std::vector<Timed>& records, Timed record, int second) {
    record.time =
        std::chrono::sys_days(std::chrono::year(2020) / 1 / 1) + std::chrono::seconds(second);
    records.push_back(std::move(record));
  }

  std::vector<Timed> customers_;
  std::vector<Timed> orders_;
  std::map<std::string, int> named_;
  std::map<std::string, int> counted_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_EXAMPLE_LOADS_H_
