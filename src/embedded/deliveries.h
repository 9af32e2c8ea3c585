// Tells a producer's on_delivery what became of each record.
#ifndef ONCELOG_EMBEDDED_DELIVERIES_H_
#define ONCELOG_EMBEDDED_DELIVERIES_H_

#include <cstddef>
#include <list>
#include <mutex>
#include <thread>

#include "engine/core.h"
#include "oncelog/producer.h"
#include "os/sync.h"

namespace oncelog::embedded {

struct Delivery {
  TopicPartition partition = {};
  std::size_t count = 0;
  absl::StatusOr<Offset> first_offset = 0;
  engine::Position position = 0;
};

// Thread-safe. No lock is held while the callback runs, so that may call the producer.
class Deliveries {
 public:
  using Callback = decltype(ProducerOptions::on_delivery);
  explicit Deliveries(Callback callback) : callback_(std::move(callback)) {}

  // A batch's place in the queue. It is made before the batch takes its first record, so that no
  // lack of memory can leave a record untold. Empty if there is no callback.
  using Ticket = std::list<Delivery>;
  void Prepare(const TopicPartition& partition, Ticket& ticket) const {
    if (callback_ && ticket.empty()) ticket.push_back({partition});
  }

  // Takes one batch's ticket. Its result stands once the journal is readable up to `position`.
  void Add(Ticket& ticket, std::size_t count, absl::StatusOr<Offset> first_offset,
           engine::Position position);

  // The journal is readable up to `position`; and with an error, it never will be any further.
  void Reach(engine::Position position, const absl::Status& status);

  // Runs the callbacks that are due, unless another thread is doing so; with `wait`, it waits for
  // that thread.
  void Run(bool wait) {
    if (callback_) RunDue(wait);
  }

 private:
  void RunDue(bool wait);

  const Callback callback_;
  os::Mutex mutex_;
  os::CondVar idle_;
  std::list<Delivery> queue_;
  engine::Position reached_ = 0;
  absl::Status failure_;  // Of all that lies past reached_.
  const void* runner_ = nullptr;
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_DELIVERIES_H_
