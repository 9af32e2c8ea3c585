// A windowed join of two streams: which orders are paid within ten minutes, before or after, and
// which are not. Both inputs have the order's id as their key, and each has an id at most once. A
// payment that finds no order in time is dropped; a real shop would set a timer to refund it.
#ifndef ONCELOG_EXAMPLES_ORDERS_PAID_H_
#define ONCELOG_EXAMPLES_ORDERS_PAID_H_

#include <oncelog/oncelog.h>

#include <chrono>
#include <optional>
#include <string>

#include "../errors.h"

namespace paid {

inline constexpr std::chrono::minutes kWindow(10);
inline constexpr std::chrono::minutes kGrace(2);  // How far one input may lag behind the other.

inline absl::Status Match(const oncelog::StoredRecord& record, oncelog::Context& context) {
  if (!record.key) return absl::OkStatus();  // A tick, which only moves the clock.
  const std::string id(*record.key);
  const bool is_order = record.topic == "orders";
  const oncelog::Duration time = record.timestamp.time_since_epoch();

  const std::string partner = (is_order ? "payment/" : "order/") + id;
  const std::optional<std::string> then = context.Get(partner);
  if (then && std::chrono::abs(time - oncelog::Duration(std::stoll(*then))) <= kWindow) {
    TRY(context.Erase(partner));
    TRY(context.CancelTimer(id));
    return context.Send("verdicts", {.key = id, .value = "paid"});
  }
  const std::string now = std::to_string(time.count());
  if (!is_order) return context.PutFor("payment/" + id, now, kWindow + kGrace);
  TRY(context.Put("order/" + id, now));
  return context.SetTimer(id, record.timestamp + kWindow + kGrace);
}

inline absl::Status GiveUp(std::string_view id, oncelog::Timestamp /*at*/,
                           oncelog::Context& context) {
  TRY(context.Erase("order/" + std::string(id)));
  return context.Send("verdicts", {.key = id, .value = "unpaid"});
}

inline absl::Status Run(oncelog::Backend& backend) {
  TRY(backend.EnsureTopic("verdicts"));
  const oncelog::ProcessorOptions options = {.group = "paid",
                                             .transactional_id = "paid-1",
                                             .inputs = {"orders", "payments"},
                                             .state_topic = "paid-state",
                                             .share_state = true,
                                             .order_by_timestamp = true,
                                             .time = oncelog::TimeSource::kRecords,
                                             .on_timer = GiveUp};
  const auto processor = oncelog::Processor::Create(backend, options, Match);
  TRY(processor.status());
  return (*processor)->RunUntilIdle();
}

}  // namespace paid

#endif  // ONCELOG_EXAMPLES_ORDERS_PAID_H_
