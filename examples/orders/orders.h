// Joins orders with their customers, and counts each customer's orders in windows of one minute.
// Both inputs have the customer's id as their key.
#ifndef ONCELOG_EXAMPLES_ORDERS_ORDERS_H_
#define ONCELOG_EXAMPLES_ORDERS_ORDERS_H_

#include <oncelog/oncelog.h>

#include <chrono>
#include <string>

#include "../errors.h"

namespace orders {

inline absl::Status Join(const oncelog::StoredRecord& record, oncelog::Context& context) {
  const std::string customer = "customer/" + std::string(record.key.value_or(""));
  if (record.topic == "customers") {
    return record.value ? context.Put(customer, *record.value) : context.Erase(customer);
  }
  const std::string name = context.Get(customer).value_or("unknown");
  TRY(context.Send("named-orders", {name, record.value, {}, record.timestamp}));

  const auto minute = std::chrono::floor<std::chrono::minutes>(record.timestamp);
  const std::string window = "window/" + std::to_string(minute.time_since_epoch().count()) + "/";
  const int count = std::stoi(context.Get(window + name).value_or("0"));
  TRY(context.Put(window + name, std::to_string(count + 1)));
  return context.SetTimer(window, minute + std::chrono::minutes(1));
}

// An order that comes after its window has closed opens it again, and is reported by itself.
inline absl::Status Close(std::string_view window, oncelog::Timestamp end,
                          oncelog::Context& context) {
  absl::Status status;
  TRY(context.Scan(window, [&](std::string_view key, std::string_view count) {
    status.Update(context.Send("orders-a-minute", {key.substr(window.size()), count, {}, end}));
    status.Update(context.Erase(key));
    return status.ok();
  }));
  return status;
}

inline absl::Status Run(oncelog::Backend& backend,
                        std::shared_ptr<oncelog::StateStorage> storage = {}) {
  TRY(backend.EnsureTopic("named-orders"));
  TRY(backend.EnsureTopic("orders-a-minute"));
  const oncelog::ProcessorOptions options = {.group = "orders",
                                             .transactional_id = "orders-1",
                                             .inputs = {"customers", "orders"},
                                             .state_topic = "orders-state",
                                             .share_state = true,
                                             .order_by_timestamp = true,
                                             .time = oncelog::TimeSource::kRecords,
                                             .on_timer = Close,
                                             .storage = std::move(storage)};
  const auto processor = oncelog::Processor::Create(backend, options, Join);
  TRY(processor.status());
  return (*processor)->RunUntilIdle();
}

}  // namespace orders

#endif  // ONCELOG_EXAMPLES_ORDERS_ORDERS_H_
