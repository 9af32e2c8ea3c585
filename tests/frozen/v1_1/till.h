// A service written against release 1.0: a till stores payments, a processor sums them for each
// payer, and a spool takes the sums to another log.
#ifndef ONCELOG_TESTS_FROZEN_V1_1_TILL_H_
#define ONCELOG_TESTS_FROZEN_V1_1_TILL_H_

#include <string>

#include "oncelog/oncelog.h"

namespace oncelog::frozen::till {

inline constexpr int kPaymentsOf1_0 = 2000;

// Payment N is of N cents, and has the sequence N / 2 in partition N % 2.
inline std::string PayerOf(int number) { return "payer-" + std::to_string(number % 10); }

inline absl::StatusOr<Appended> Pay(Log& log, int number) {
  return log.Append(log.InitProducer("till").value(), {"payments", number % 2}, number / 2,
                    {{.key = PayerOf(number), .value = std::to_string(number)}});
}

inline absl::Status Sum(const StoredRecord& payment, Context& context) {
  const std::string sum = std::to_string(std::stoi(context.Get(*payment.key).value_or("0")) +
                                         std::stoi(std::string(*payment.value)));
  absl::Status status = context.Put(*payment.key, sum);
  status.Update(context.Send("sums", payment.partition, {.key = payment.key, .value = sum}));
  return status;
}

inline ProcessorOptions Summing() {
  return {.group = "sums",
          .transactional_id = "sums-1",
          .inputs = {"payments"},
          .state_topic = "sums-state",
          .max_records_per_transaction = 100};
}

inline MirrorOptions Spooling() {
  return {.name = "spool",
          .topics = {"sums"},
          .delete_after_copy = true,
          .max_records_per_transaction = 300};
}

}  // namespace oncelog::frozen::till

#endif  // ONCELOG_TESTS_FROZEN_V1_1_TILL_H_
